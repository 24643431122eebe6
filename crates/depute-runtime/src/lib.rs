#![doc = include_str!("../README.md")]

mod agent;
mod assignment;
mod budget;
mod builder;
pub mod chat;
mod copies;
mod dispatch;
mod drivers;
mod hooks;
mod jobs;
mod model;
pub mod notices;
mod overflow;
mod plan;
mod prompts;
mod resuming;
mod rules;
mod run_error;
mod schema;
mod session;
mod session_state;
mod start_error;
mod supervisor;
mod threads;
mod tools;
mod workflow;

pub use agent::TOOL_CALL_SETTINGS;
pub use builder::SessionBuilder;
pub use drivers::{Batch, Row, Run};
pub use hooks::HookSupply;
pub use plan::{
    InstructionsFile, InstructionsState, Plan, PlanDetails, PlannedModel, ScriptSource, Spawn,
    Workflow, WorkflowCheck, WorkflowRequest, Workflows,
};
pub use prompts::{delegated_answer, output_in_message};
pub use rules::{RulesError, Secrets};
pub use session::Session;
pub use start_error::{
    FollowUpError, ImportError, NothingKept, RowFault, StartError, WorkflowError,
};
pub use supervisor::{AgentStatus, LiveAgent, LiveAgents, LiveCommand, Mailbox};
pub use threads::blocking;
pub use tools::web_search;
