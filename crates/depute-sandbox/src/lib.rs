#![doc = include_str!("../README.md")]

mod attributes;
mod draft;
mod entry;
mod error;
mod location;
mod lock;
mod own_writes;
mod prepared;
mod real_path;
mod sandbox;
mod scratch;

pub use draft::is_draft;
pub use entry::Entry;
pub use error::Error;
pub use location::Location;
pub use lock::FolderLock;
pub use own_writes::{Inbox, OwnWrites, Writing, Written};
pub use prepared::PreparedFile;
pub use real_path::real_path;
pub use sandbox::Sandbox;
pub use scratch::{ScratchFolder, remove_tree};
