#![doc = include_str!("../README.md")]

mod changes;
mod error;
mod format;
mod journal;
mod reader;
mod undo;
mod writer;

pub use changes::FileDiff;
pub use error::JournalError;
pub use journal::{Journal, Pruned};
pub use reader::Record;
pub use undo::{Left, Undone};
