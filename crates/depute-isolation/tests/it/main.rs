//! Private copies of scratch projects, with real git.

#![allow(clippy::unwrap_used, clippy::panic)]

mod changes;
mod commits;
mod copies;
mod follow_ups;
mod merges;
mod old_layout;
mod random;
mod support;
mod surprises;
