//! What an agent may do, and how much of it.

mod call_pattern;
mod limits;
mod permission;
mod restrictions;
mod tool_set;
mod written;

pub use call_pattern::{BadPattern, CallPattern};
pub use limits::Limits;
#[doc(hidden)]
pub use permission::PatternList;
pub use permission::{Permission, Verdict};
pub use restrictions::Restrictions;
pub use tool_set::ToolSet;
pub use written::Rights;
