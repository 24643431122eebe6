//! Control files: those that make programs run or steer agents.
//!
//! `places` lists them, and `survey` looks at them. A file tool or a merge needs a person to write one. A command is kept
//! from them by mounts where that stops no ordinary work, and `command_guard` puts back whatever else it changes.

mod baseline;
mod checks;
mod command_guard;
mod git_settings;
mod history;
mod places;
mod planted;
mod put_back;
mod scripts;
mod state;
mod survey;
mod tree;
mod tripwire;
mod warnings;

pub(crate) use self::{checks::is_within, command_guard::CommandGuard, state::Guarded, survey::TICK};
