//! What an agent may do, and how much of it.

mod call_pattern;
mod limits;
mod permission;
mod restrictions;
mod servers;
mod tool_set;
mod written;

pub use call_pattern::{BadPattern, CallPattern};
pub use limits::Limits;
#[doc(hidden)]
pub use permission::PatternList;
pub use permission::{Permission, Verdict};
pub use restrictions::{Isolate, Restrictions};
#[doc(hidden)]
pub use servers::{ServerLimits, ServerRights, is_of_servers, is_spelled_for, names_server};
pub use tool_set::ToolSet;
pub use written::Rights;
