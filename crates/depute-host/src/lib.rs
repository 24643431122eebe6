#![doc = include_str!("../README.md")]

mod bundled;
mod credentials;
mod descriptors;
mod endpoints;
mod environment;
mod error;
mod host;
mod listing;
mod project;
mod runs;

pub use credentials::SignInPrompt;
pub use environment::Environment;
pub use error::HostError;
pub use host::Host;
pub use listing::Listing;
pub use project::Project;
