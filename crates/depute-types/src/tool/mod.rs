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
pub use call::{Member, Tool, ToolError, ToolOutput};
pub use context::ToolContext;
#[doc(hidden)]
pub use copy::{CopyRequest, Isolator, Mirror, PrivateCopy};
pub use depute_rights::{Effect, SPAWN_AGENT, ToolKind, ToolSpec};
pub use subject::{HostAccess, Screen, Subject};
