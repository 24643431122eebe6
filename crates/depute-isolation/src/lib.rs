#![doc = include_str!("../README.md")]

mod copies;
mod copy;
mod error;
mod facts;
mod ignored;
mod lines;
mod merge;
mod snapshot;
mod versions;
mod watch;

pub use copies::{Copies, Recipe};
pub use copy::WorkingCopy;
pub use error::Error;
pub use watch::{OwnWrite, Watch, Watched};
