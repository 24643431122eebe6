//! Recording, reopening and undoing runs, in scratch projects.

#![allow(clippy::unwrap_used)]

mod commands;
mod file_tools;
mod history;
mod pruning;
mod records;
mod reopening;
mod scene;
mod scripted;
mod stack;
