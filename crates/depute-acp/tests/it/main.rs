#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod editor;
mod permissions;
mod prompts;
mod sessions;
mod subagents;
