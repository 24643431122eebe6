//! Models: their names and limits, what is said to them, and what that costs.

mod bill;
mod closing_words;
mod image;
mod message;
mod names;
mod open_bill;
mod source;
mod spec;
mod usage;

pub use bill::Bill;
pub use image::Image;
pub use message::{AssistantMessage, Message, Opaque, ToolCall, ToolResult};
pub use names::{ModelRef, ParseError, ThinkingLevel, Wire};
pub use open_bill::OpenBill;
pub use source::{
    Model, ModelError, ModelErrorKind, ModelSource, Progress, Reply, Request, RetryGate, Stop,
};
pub use spec::{HostedSearch, ModelSpec, Price, Quirk, Surcharge, Thinking};
pub use usage::Usage;
