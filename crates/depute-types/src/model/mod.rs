//! Models: their names and limits, what is said to them, and what that costs.

mod bill;
mod message;
mod names;
mod source;
mod spec;
mod usage;

pub use bill::{Bill, OpenBill};
pub use message::{AssistantMessage, Image, Message, Opaque, ToolCall, ToolResult};
pub use names::{ModelRef, ParseError, ThinkingLevel, Wire};
pub use source::{
    Model, ModelError, ModelErrorKind, ModelSource, Progress, Reply, Request, RetryGate, Stop,
};
pub use spec::{HostedSearch, ModelSpec, Price, Quirk, Surcharge, Thinking};
pub use usage::Usage;
