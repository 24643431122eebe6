#![doc = include_str!("../README.md")]

mod agent;
mod arguments;
mod batch;
mod budget;
mod builder;
#[doc(hidden)]
pub mod chat;
mod ending;
mod error;
mod overflow;
mod planning;
mod prompts;
mod resuming;
mod rules;
mod run;
mod schema;
mod search_tool;
mod session;
mod shared;
mod skill_tool;
mod spawn_tool;
mod threads;
mod tree;

pub use agent::TOOL_CALL_SETTINGS;
pub use batch::{Batch, Row};
pub use builder::SessionBuilder;
pub use error::StartError;
pub use planning::{Plan, PlannedModel, Spawn};
#[doc(hidden)]
pub use rules::Secrets;
pub use run::Run;
pub use search_tool::web_search;
pub use session::Session;
#[doc(hidden)]
pub use threads::blocking;
