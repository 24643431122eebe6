#![doc = include_str!("../README.md")]

mod agent;
mod blobs;
mod changes;
mod delta;
mod error;
mod format;
mod format_one;
mod journal;
mod lines;
mod moving;
mod recent;
mod record;
mod replay;
mod undo;
mod writer;

pub use error::JournalError;
pub use journal::{Journal, Pruned};
pub use moving::Left;
pub use record::{FileDiff, Record};
pub use undo::{Redone, Undo, Undone};
