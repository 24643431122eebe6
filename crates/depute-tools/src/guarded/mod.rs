//! Control files: those that make programs run or steer agents.
//!
//! `places` lists them, and `survey` looks at them. A file tool or a merge needs a person to write one. A command is kept
//! from them by mounts where that stops no ordinary work, and `command_guard` puts back whatever else it changes, as
//! `review` decides. If Depute is killed first, `killed` does that in the next process.

mod baseline;
mod checks;
mod command_guard;
mod git_settings;
mod handover;
mod history;
mod killed;
mod nested;
mod places;
mod planted;
mod put_back;
mod review;
mod scripts;
mod state;
mod survey;
mod tree;
mod tripwire;
mod versions;
mod warnings;

pub(crate) use self::{
    checks::is_within, command_guard::CommandGuard, state::Guarded, survey::TICK,
};
