//! Tools, who calls them, and who approves a call.

mod approval;
mod arguments;
mod call;
mod context;
mod subject;

pub use approval::{Answer, Approver, Question};
#[doc(hidden)]
pub use arguments::{Argument, Arguments, arguments_schema};
pub use call::{Effect, Member, SPAWN_AGENT, Tool, ToolError, ToolKind, ToolOutput, ToolSpec};
pub use context::ToolContext;
pub use subject::{HostAccess, Screen, Subject};
