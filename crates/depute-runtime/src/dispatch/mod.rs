//! The one place where tool calls run, so that no guard can be missing on one path.
//!
//! A call is prepared once, as a [`PreparedCall`](call::PreparedCall). It then passes these stages, each a module:
//!
//! - [`rules`] decide whether it runs, is refused, or needs a person.
//! - [`hooks`] may do the same, or rewrite the call. They also follow it.
//! - [`approval`] asks that person.
//! - [`record`] puts the call's start on the disk, if it can change anything.
//! - [`run`] calls the tool.
//!
//! The [`Dispatcher`] then masks the secrets in the result, cuts it to size, and records it.

pub(crate) mod approval;
pub(crate) mod arguments;
mod attachments;
mod call;
mod check;
mod control_files;
mod dispatcher;
mod folder_instructions;
mod hooks;
mod preview;
mod record;
mod repeated_reads;
mod rules;
mod run;
mod script_calls;
mod skill_files;
mod toolkit;

pub(crate) use self::{
    check::{Check, CheckOutcome, ending_of},
    dispatcher::Dispatcher,
    hooks::{Deadline, Outcome},
};
