#![doc = include_str!("../README.md")]

mod agent;
mod blobs;
mod changes;
mod commands;
mod delta;
mod disk;
mod error;
mod folders;
mod format;
mod format_one;
mod history;
mod journal;
mod kept;
mod killed;
mod lines;
mod losses;
mod moving;
mod past_undo;
mod pruning;
mod recent;
mod record;
mod redo;
mod replay;
mod repository_event;
mod spawn_numbers;
mod state;
mod undo;
mod variables;
mod writer;

pub use error::JournalError;
pub use journal::{Journal, OtherProjects};
pub use moving::Left;
pub use pruning::{Prune, Pruned};
pub use record::{FileDiff, Record};
pub use redo::Redone;
pub use undo::{Undo, Undone};
