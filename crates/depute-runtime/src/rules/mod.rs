//! Rules at work: the policy's matching, with what only the file system can tell it.

mod index;
mod judge;
mod rulebook;
mod screen;
mod secrets;

pub(crate) use self::{
    judge::Judge,
    rulebook::{Rereading, Rulebook},
    screen::{CallScreen, WebCall},
};
pub use secrets::Secrets;
