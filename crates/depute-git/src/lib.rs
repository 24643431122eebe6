#![doc = include_str!("../README.md")]

mod error;
#[doc(hidden)]
pub mod layout;
mod patch;
mod process;
mod query;
mod repository;
#[doc(hidden)]
pub mod store;
mod view;

pub use error::Error;
pub use layout::branch;
pub use query::{Command, Query};
pub use repository::Repository;
