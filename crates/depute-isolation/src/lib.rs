#![doc = include_str!("../README.md")]

mod commits;
mod copies;
mod copy;
mod edits;
mod error;
mod examiner;
mod files;
mod follow_up;
mod git_folders;
mod harvest;
mod lending;
mod making;
mod merge;
mod old_layout;
mod relocating;
mod renames;
mod surprises;
mod versions;
mod written;

pub use copies::{Copies, Mounts, Recipe};
pub use copy::{Mounted, WorkingCopy};
pub use error::Error;
