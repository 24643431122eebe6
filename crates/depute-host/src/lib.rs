#![doc = include_str!("../README.md")]

mod bundled;
mod check;
mod confining;
mod conversation;
mod credentials;
mod descriptors;
mod endpoints;
mod environment;
mod error;
mod host;
mod imports;
mod key_command;
mod listing;
mod options;
mod project;
#[cfg(feature = "mcp")]
mod project_filter;
mod rules;
mod runs;
mod secrets;
#[cfg(feature = "mcp")]
mod servers;
mod sign_in;

pub use check::ModelCheck;
pub use confining::SandboxReport;
pub use conversation::{Completions, Conversation, ConversationError, Inbox, Opening, Response};
pub use depute_tools::supervise_if_asked;
pub use environment::Environment;
pub use error::HostError;
pub use host::Host;
pub use imports::FoundServer;
pub use listing::Listing;
pub use options::RunOptions;
pub use project::Project;
pub use rules::RulesError;
pub use sign_in::{SignInPrompt, SignedOut};
