#![doc = include_str!("../README.md")]

mod approval;
mod cancel;
mod context;
mod event;
mod limits;
mod message;
mod model;
mod names;
mod record;
mod report;
mod rights;
mod spec;
pub mod text;
mod tool;
mod usage;

pub use approval::{Answer, Approver, Question};
pub use cancel::Cancel;
pub use context::ToolContext;
pub use event::{Event, EventKind, Observer};
pub use futures_core::future::BoxFuture;
pub use limits::Limits;
pub use message::{AssistantMessage, Image, Message, Opaque, ToolCall, ToolResult};
pub use model::{Model, ModelError, ModelErrorKind, ModelSource, Progress, Reply, Request, Stop};
pub use names::{ModelRef, ParseError, RunId, ThinkingLevel, Wire};
pub use record::{Brief, CallState, FileChange, Recorder, RecorderSource, Step, Transcript};
pub use report::{Report, Status};
pub use rights::{Rights, ToolSet};
pub use spec::{ModelSpec, Price, Quirk, Surcharge, Thinking};
pub use tool::{Effect, SPAWN_AGENT, Tool, ToolError, ToolOutput, ToolSpec};
pub use usage::Usage;
