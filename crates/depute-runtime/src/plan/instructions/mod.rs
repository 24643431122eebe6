//! The user's and the project's instructions: `AGENTS.md`, `CLAUDE.md`, rule files, and what those import.
//!
//! [`places`] says which files count, and the [`collector`] reads them into sections of a prompt. A rule file that
//! names some `paths` becomes a [`path_rule`], which waits for the first file that it is about.

mod collector;
mod listed;
mod path_rule;
mod places;

pub use self::listed::{InstructionsFile, InstructionsState};
pub(crate) use self::{
    collector::{Instructions, Section},
    path_rule::PathRule,
    places::exist_in,
};
