#![doc = include_str!("../README.md")]

mod compare;
mod excerpts;
mod hunks;
mod lines;
pub mod merge;
mod unified;

pub use compare::{common_ends, compare};
pub use excerpts::{Excerpt, excerpts};
pub use lines::{LineKind, first_path, lines};
pub use unified::{unified, unified_as_text};
