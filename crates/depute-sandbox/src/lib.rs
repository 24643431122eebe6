#![doc = include_str!("../README.md")]

mod entry;
mod error;
mod location;
mod real_path;
mod sandbox;
mod scratch;

#[doc(hidden)]
pub use entry::Entry;
pub use error::Error;
pub use location::{FolderLock, Location, is_draft};
pub use real_path::real_path;
pub use sandbox::Sandbox;
pub use scratch::{ScratchFolder, remove_tree};
