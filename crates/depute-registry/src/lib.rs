#![doc = include_str!("../README.md")]

mod adopt;
mod agent_file;
mod agents;
mod claude_settings;
mod commands;
mod edit;
mod edit_error;
mod files;
mod folders;
mod locations;
mod open_file;
mod other_tools;
mod plugins;
mod rank;
mod registry;
mod scope;
mod skill;
mod skill_search;
mod skills;
mod source;
mod temporary;
mod walk;
#[cfg(feature = "watch")]
mod watch;
mod workflows;

pub use agent_file::{AgentFile, FileStatus};
pub use agents::{Agents, LookupError};
pub use claude_settings::{ClaudeSettingsFile, SettingsLevel};
pub use edit::template;
pub use edit_error::EditError;
pub use folders::{Folders, Personal};
pub use open_file::OpenFile;
pub use plugins::PluginHooks;
pub use registry::Registry;
pub use scope::Scope;
pub use skill::Skill;
pub use skills::{SkillError, SkillFile, Skills};
#[cfg(feature = "watch")]
pub use watch::{Watch, WatchError};
pub use workflows::WorkflowFile;
