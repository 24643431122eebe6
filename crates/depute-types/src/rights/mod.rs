//! What an agent may do, and how much of it.

mod limits;

pub use depute_rights::{
    BadPattern, CallPattern, Hook, HookAction, HookEvent, HookSource, Isolate, Owner, PatternList,
    Permission, Restrictions, Rights, RuleSource, ServerLimits, ServerRights, ToolSet, Verdict,
};
pub use limits::Limits;
