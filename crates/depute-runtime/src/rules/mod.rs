//! Rules at work: the policy's matching, with what only the file system can tell it.

mod index;
mod judge;
mod rulebook;
mod screen;
mod secrets;

pub(crate) use self::{
    judge::Judge,
    rulebook::Rulebook,
    screen::{CallScreen, WebCall},
    secrets::Secrets,
};
