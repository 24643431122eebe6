//! A workflow: a script that starts agents and commands, in the place of a model.
//!
//! [`lifecycle`] gives it its node and its report. The [`driver`] passes the script's calls on, one reply at a time. The
//! [`ledger`] has the results of earlier runs, and [`calls`] makes the calls for which it has none.

mod calls;
mod driver;
mod gate;
mod ledger;
mod lifecycle;
mod options;
mod outcome;
mod progress;
mod scripts;

pub(crate) use self::lifecycle::{Rerun, resume, start};
