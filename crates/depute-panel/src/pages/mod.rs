//! The pages, each with the handlers of its routes, and the parts that several of them show.

pub(crate) mod agents;
mod change_form;
pub(crate) mod changes;
mod diffs;
pub(crate) mod editor;
mod plan;
pub(crate) mod reach;
mod record;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod settings;
pub(crate) mod task;
pub(crate) mod tests;
mod transcript;
pub(crate) mod trial;
mod undo;
