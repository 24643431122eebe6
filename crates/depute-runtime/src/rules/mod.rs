//! The user's rules at work: the policy's matching, together with what only the file system can tell.

mod access_filter;
mod index;
mod judge;
mod rulebook;
mod secret_batches;
mod secrets;
mod withheld;

pub(crate) use self::{
    access_filter::{CallFilter, WebAccess},
    judge::{Judge, JudgedCall},
    rulebook::{Reload, Rulebook, unused_rule_warnings},
};
pub use self::{rulebook::RulesError, secrets::Secrets};
