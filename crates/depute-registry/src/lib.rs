#![doc = include_str!("../README.md")]

mod adopt;
mod agent_file;
mod agents;
mod edit;
mod edit_error;
mod files;
mod folders;
mod open_file;
mod other_tools;
mod plugins;
mod rank;
mod registry;
mod scope;
mod skill_search;
mod skills;
mod source;
mod temporary;
mod walk;
#[cfg(feature = "watch")]
mod watch;

pub use agent_file::{AgentFile, FileStatus};
pub use agents::{Agents, LookupError};
pub use edit::template;
pub use edit_error::EditError;
pub use folders::Folders;
pub use open_file::OpenFile;
pub use registry::Registry;
pub use scope::Scope;
pub use skills::{Skill, SkillError, SkillFile, Skills};
#[cfg(feature = "watch")]
pub use watch::{Watch, WatchError};
