#![doc = include_str!("../README.md")]

mod call_pattern;
mod permission;
mod restrictions;
mod servers;
mod tool_set;
mod tool_spec;
mod written;

pub use call_pattern::{BadPattern, CallPattern};
pub use permission::{PatternList, Permission, Verdict};
pub use restrictions::{Isolate, Restrictions};
pub use servers::{ServerLimits, ServerRights, is_of_servers, is_spelled_for, names_server};
pub use tool_set::ToolSet;
pub use tool_spec::{Effect, SPAWN_AGENT, ToolKind, ToolSpec};
pub use written::Rights;
