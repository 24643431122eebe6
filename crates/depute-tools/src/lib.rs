#![doc = include_str!("../README.md")]

mod adapter;
mod background;
mod background_log;
mod bash;
mod built_in;
mod change;
mod command_run;
mod confinement;
mod copies;
mod copy_workspace;
mod edit;
mod git;
mod glob;
mod grep;
mod guarded;
mod hiding;
mod hooks;
mod knowledge;
mod nearest;
mod normalized;
mod original;
mod output;
mod page;
mod pattern;
mod read;
mod readable;
mod shell;
mod text_file;
mod walk;
mod workspace;
mod writable;
mod write;

pub use confinement::Confinement;
pub use depute_confine::{Abilities, Backend, Confiner, Unavailable, supervise_if_asked};
pub use guarded::HookFiles;
pub use workspace::Workspace;
