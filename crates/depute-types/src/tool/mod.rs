//! Tools, who calls them, and who approves a call.

mod approval;
mod arguments;
mod call;
mod context;
#[doc(hidden)]
mod copy;
mod subject;

pub use approval::{Answer, Approver, Person, Question};
#[doc(hidden)]
pub use arguments::{Argument, Arguments, arguments_schema};
pub use call::{Effect, Member, SPAWN_AGENT, Tool, ToolError, ToolKind, ToolOutput, ToolSpec};
pub use context::ToolContext;
#[doc(hidden)]
pub use copy::{CopyRequest, Isolator, Mirror, PrivateCopy};
pub use subject::{HostAccess, Screen, Subject};
