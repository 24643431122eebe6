//! Runs hooks. A hook is a command like any other: it is confined, its changes are recorded, and control files are put
//! back after it. It also gets an input, and can read its own scripts.

mod own_files;
mod runner;

pub(crate) use self::runner::Runner;
