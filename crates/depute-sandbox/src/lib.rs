#![doc = include_str!("../README.md")]

mod entry;
mod error;
mod location;
mod real_path;
mod sandbox;

#[doc(hidden)]
pub use entry::Entry;
pub use error::Error;
pub use location::{FolderLock, Location};
pub use real_path::real_path;
pub use sandbox::Sandbox;
