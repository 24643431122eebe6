//! Keeps the content that `read` rules withhold away from the model.
//!
//! There are two defences. [`conceal`] has the sandbox hide withheld files from a command. Some content stays readable
//! all the same, such as git's history, and a command can print it or copy it anywhere. So before such a command,
//! [`learn`] finds the *secret lines*: the lines of that content which no readable source file has. From then on
//! [`redact`] removes them from the result of every tool call.

mod conceal;
mod content;
mod history;
mod lines;
mod memory;
mod redaction;
mod redactor;
mod sources;
mod state;
mod store;
mod tracked;
mod version;

pub(crate) use self::{
    conceal::conceal,
    content::Exposure,
    redactor::{learn, learn_all, read_rules, redact},
    state::{CommittedCache, Secrets},
};
