//! A scripted model server that rejects what the real services reject, and scratch folders to run in.
//!
//! A script sees each [`Request`] in one form whatever its wire, and gives a [`Reply`]. When the
//! [`Server`] is dropped, it fails the test if it had to reject anything. A [`ScriptedModel`] takes the same
//! scripts in process, and waits only on Tokio's clock.

#![expect(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a panic is how a test fails"
)]

mod cache;
mod mcp;
mod model;
mod projects;
mod reply;
mod request;
mod rules;
mod script;
mod server;
mod wire;
mod world;

pub use model::ScriptedModel;
pub use projects::{RandomProject, seeds};
pub use reply::Reply;
pub use request::{Call, Outcome, Request, Step};
pub use server::Server;
pub use wire::Wire;
pub use world::{HOLD_LOCK, Output, World, is_locked, is_running, tree, wait_until};
