//! Tools, who calls them, and who approves a call.

mod approval;
mod arguments;
mod call;
mod context;
mod copy;
mod subject;
mod turn;

pub use approval::{Answer, Approver, Person, Question};
pub use arguments::{Argument, Arguments, arguments_schema};
pub use call::{Member, Tool, ToolError, ToolOutput};
pub use context::ToolContext;
pub use copy::{CopyRequest, Isolator, IsolatorError, Mirror, PrivateCopy};
pub use depute_rights::{Effect, SPAWN_AGENT, ToolKind, ToolSpec};
pub use subject::{AccessFilter, HostAccess, Subject};
pub use turn::CallTurn;
