#![doc = include_str!("../README.md")]

mod bash;
mod edit;
mod glob;
mod grep;
mod output;
mod read;
mod walk;
mod workspace;
mod write;

pub use workspace::Workspace;
