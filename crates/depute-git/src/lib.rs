#![doc = include_str!("../README.md")]

mod blame;
mod blobs;
pub mod configuration;
mod error;
mod folder;
mod git;
mod history;
mod index;
pub mod layout;
mod objects;
mod page;
mod patch;
mod process;
mod query;
mod refs;
mod reftable;
mod repository;
mod scope;
mod scratch_repository;
mod small_file;
mod view;

pub use configuration::Setting;
pub use error::{Error, QueryError};
pub use folder::GitFolder;
pub use git::Git;
pub use history::CommittedFile;
pub use index::IndexEntry;
pub use layout::{Layout, branch};
pub use process::environment;
pub use query::{Command, Query};
pub use refs::{Refs, Stash};
pub use repository::Repository;
pub use scratch_repository::{SCRATCH_DATE, ScratchRepository};
