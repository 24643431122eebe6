#![doc = include_str!("../README.md")]

mod matcher;
mod reading;
mod reply;
mod tool_calls;
mod transcript;

pub use matcher::Matcher;
pub use reading::{HookList, is_guard_event, read_hooks};
pub use reply::{HookDecision, HookReply};
pub use tool_calls::{ClaudeCall, UnusableInput};
pub use transcript::transcript_line;
