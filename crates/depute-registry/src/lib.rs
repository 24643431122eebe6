#![doc = include_str!("../README.md")]

mod adopt;
mod agents;
mod edit;
mod entry;
mod files;
mod folders;
mod plugins;
mod registry;
mod skill_search;
mod skills;
mod text;
mod walk;
#[cfg(feature = "watch")]
mod watch;

pub use agents::{Agents, LookupError};
pub use edit::{EditError, OpenFile, template};
pub use entry::{AgentFile, FileStatus, Scope};
pub use folders::Folders;
pub use registry::Registry;
pub use skills::{Skill, SkillError, SkillFile, Skills};
#[cfg(feature = "watch")]
pub use watch::{Watch, WatchError};
