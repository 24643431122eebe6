//! Snapshots and watches around real commands, in scratch trees.

#![allow(clippy::unwrap_used, clippy::panic)]

mod attribution;
mod detection;
mod limits;
mod project;
mod reopening;
