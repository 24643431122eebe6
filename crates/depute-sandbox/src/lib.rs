#![doc = include_str!("../README.md")]

mod entry;
mod error;
mod location;
mod own_writes;
mod real_path;
mod sandbox;
mod scratch;

#[doc(hidden)]
pub use entry::Entry;
pub use error::Error;
pub use location::{FolderLock, Location, is_draft};
#[doc(hidden)]
pub use own_writes::{Inbox, OwnWrites, Writing, Written};
pub use real_path::real_path;
pub use sandbox::Sandbox;
pub use scratch::{ScratchFolder, remove_tree};
