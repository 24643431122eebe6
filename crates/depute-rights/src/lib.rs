#![doc = include_str!("../README.md")]

mod call_pattern;
mod hook;
mod lists;
mod parse;
mod permission;
mod restrictions;
mod rights;
mod server_names;
mod servers;
mod tool_set;
mod tool_spec;

pub use call_pattern::CallPattern;
pub use hook::{Hook, HookAction, HookEvent, HookSource, Owner};
pub use parse::BadPattern;
pub use permission::{PatternList, Permission, RuleSource, Verdict};
pub use restrictions::{Isolate, Restrictions};
pub use rights::Rights;
pub use server_names::{is_spelled_for, looks_like_server_tool, names_server};
pub use servers::{ServerLimits, ServerRights};
pub use tool_set::ToolSet;
pub use tool_spec::{Effect, RUN_WORKFLOW, SPAWN_AGENT, STOP, ToolKind, ToolSpec};
