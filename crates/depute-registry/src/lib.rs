#![doc = include_str!("../README.md")]

mod adopt;
mod agent_file;
mod agents;
mod edit;
mod files;
mod folders;
mod open_file;
mod other_tools;
mod plugins;
mod registry;
mod skill_search;
mod skills;
mod source;
mod walk;
#[cfg(feature = "watch")]
mod watch;

pub use agent_file::{AgentFile, FileStatus, Scope};
pub use agents::{Agents, LookupError};
pub use edit::{EditError, template};
pub use folders::Folders;
pub use open_file::OpenFile;
pub use registry::Registry;
pub use skills::{Skill, SkillError, SkillFile, Skills};
#[cfg(feature = "watch")]
pub use watch::{Watch, WatchError};
