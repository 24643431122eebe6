#![doc = include_str!("../README.md")]

mod bash;
mod confinement;
mod edit;
mod glob;
mod grep;
mod guarded;
mod output;
mod read;
mod walk;
mod workspace;
mod write;

pub use confinement::Confinement;
pub use workspace::Workspace;
