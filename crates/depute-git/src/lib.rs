#![doc = include_str!("../README.md")]

mod blobs;
#[doc(hidden)]
pub mod configuration;
mod error;
mod folder;
mod history;
mod index;
#[doc(hidden)]
pub mod layout;
mod objects;
mod patch;
mod process;
mod query;
mod refs;
mod repository;
mod view;

pub use error::Error;
pub use folder::{Git, GitFolder, Setting};
pub use history::CommittedFile;
pub use index::IndexEntry;
pub use layout::{Layout, branch};
pub use process::environment;
pub use query::{Command, Query};
pub use refs::{Refs, Stash};
pub use repository::Repository;
