//! The runtime with scripted models, under Tokio's paused clock: no socket, no process and no real wait.

#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod approvals;
mod background;
mod background_properties;
mod batches;
mod budgets;
mod delegation;
mod endings;
mod events;
mod lab;
mod loose_models;
mod nesting;
mod recording;
mod restrictions;
mod resuming;
mod summaries;
mod supervision;
mod surroundings;
mod usage_limits;
mod verifying;
mod workflows;
