#![doc = include_str!("../README.md")]

mod comparing;
mod hunks;
pub mod merge;
mod unified;

pub use comparing::{common_ends, compare};
pub use unified::{unified, unified_as_text};
