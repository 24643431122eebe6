//! Tools, who calls them, and who approves a call.

mod approval;
mod arguments;
mod background;
mod call;
mod context;
mod copy;
mod hook;
mod order;
mod output;
mod subject;

pub use approval::{Answer, Approver, Person, Question};
pub use arguments::{Argument, Arguments, arguments_schema};
pub use background::{BackgroundCommand, BackgroundCommands};
pub use call::{Member, Tool};
pub use context::ToolContext;
pub use copy::{CopyRequest, Isolator, IsolatorError, Mirror, PrivateCopy};
pub use depute_rights::{Effect, RUN_WORKFLOW, SPAWN_AGENT, STOP, ToolKind, ToolSpec};
pub use hook::{HookOutput, HookRequest, HookRunner};
pub use order::CallOrder;
pub use output::{ToolError, ToolOutput};
pub use subject::{AccessFilter, HostAccess, Subject};
