#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod against_bash;
mod agents;
mod choices;
mod commands;
mod paths;
mod properties;
mod support;
