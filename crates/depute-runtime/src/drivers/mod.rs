//! The ways to set a supervisor's tree going: a single run, a batch, and the applying of kept changes. Each turn of a
//! [chat](crate::chat) is a single run.

mod apply;
mod batch;
mod run;

pub(crate) use self::{
    apply::applying,
    run::{RunStart, new_id},
};
pub use self::{
    batch::{Batch, Row},
    run::Run,
};
