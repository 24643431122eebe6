//! One agent, from its start to its report. The main agent and its sub-agents run the same code.
//!
//! [`lifecycle`] sets an agent up and concludes it, [`resume`] restores one from its record, and [`turns`] is the loop.

mod admission;
mod beginning;
mod delegation;
mod excerpt;
mod history;
mod hook_events;
mod hook_state;
mod instruction_changes;
mod later_instructions;
mod lifecycle;
mod notices;
mod pacing;
mod rebuilding;
mod resume;
mod summary;
mod turns;
mod verification;
mod written_call;

pub(crate) use self::lifecycle::launch;
pub use self::written_call::TOOL_CALL_SETTINGS;
