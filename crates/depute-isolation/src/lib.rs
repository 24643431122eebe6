#![doc = include_str!("../README.md")]

mod commits;
mod copier;
mod copies;
mod copy;
mod edits;
mod error;
mod files;
mod follow_up;
mod harvest;
mod index;
mod inspector;
mod large_items;
mod lost_work;
mod merge;
mod old_layout;
mod populate;
mod recipe;
mod relocate;
mod renames;
mod repository;
mod wording;
mod write_log;

pub use copies::Copies;
pub use copy::{Mounted, WorkingCopy};
pub use error::Error;
pub use recipe::{Mounts, Recipe};
