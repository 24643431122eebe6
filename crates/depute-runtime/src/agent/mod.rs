//! One agent: the loop, and the four parts that it works with. They know neither the loop nor each other.

mod applying;
mod assignment;
mod children;
mod client;
mod conversation;
mod dispatcher;
mod folders;
mod gate;
mod isolated;
mod keeping;
mod life;
mod merging;
mod meter;
mod search;
mod summary;
mod tokens;
mod toolkit;
mod turns;
mod written_call;

pub(crate) use self::{
    applying::applying,
    assignment::{Assignment, Occasion, Ready},
    client::ModelClient,
    life::launch,
};
pub use written_call::TOOL_CALL_SETTINGS;
