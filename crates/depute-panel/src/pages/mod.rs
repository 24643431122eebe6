//! The pages, each with the handlers of its routes, and the parts that several of them show.

pub(crate) mod agents;
mod change_form;
pub(crate) mod changes;
pub(crate) mod chat;
mod composer;
mod diffs;
pub(crate) mod editor;
mod live_run;
mod outcome;
mod plan;
pub(crate) mod question;
pub(crate) mod reach;
mod record;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod settings;
pub(crate) mod spending;
pub(crate) mod steering;
pub(crate) mod tests;
mod time_axis;
mod transcript;
mod tree;
pub(crate) mod trust;
mod undo;
pub(crate) mod workflows;
