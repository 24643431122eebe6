//! Diffs and merges, through the crate's public API.

mod compare;
mod merge;
mod unified;
