#![doc = include_str!("../README.md")]

mod address;
mod bundled;
mod chat_commands;
mod check;
mod confining;
mod conversation;
mod credentials;
mod descriptors;
mod endpoints;
mod environment;
mod error;
mod handle;
mod host;
mod impersonal;
mod imports;
mod key_command;
mod listing;
mod migration;
mod options;
mod placeholders;
mod project;
#[cfg(feature = "mcp")]
mod project_filter;
mod rules;
mod run_error;
mod runs;
mod secrets;
#[cfg(feature = "mcp")]
mod servers;
mod setup;
mod sign_in;
mod spending;
mod steering;
mod undo_text;
mod variables;
mod view;
mod workflows;

pub use check::ModelCheck;
pub use confining::{CommandAccess, SandboxReport};
pub use conversation::{
    Completions, Conversation, ConversationError, Ending, Interjection, Interjections, OwnCommand,
    Response, SharedConversation, SlashCommand,
};
pub use depute_tools::supervise_if_asked;
pub use environment::Environment;
pub use error::HostError;
pub use handle::{Authors, Imported, LiveView, Opening, Operation, RunEvent, RunHandle, Turn};
pub use host::Host;
pub use imports::FoundServer;
pub use listing::Listing;
pub use options::RunOptions;
pub use project::Project;
pub use rules::RulesError;
pub use run_error::RunError;
pub use setup::{Fate, ProjectGrants, SetupPart, TrustState};
pub use sign_in::{SignInPrompt, SignedOut};
pub use spending::{Spending, SpendingBy, SpendingRow};
pub use steering::Steering;
pub use undo_text::{UndoWording, describe_redo, describe_undo};
pub use view::{
    Activity, AgentKind, AgentProgress, AgentView, BatchProgress, Choice, Detail, QuestionSubject,
    QuestionView, RecordedRun, Role, RunView, TranscriptItem, TurnView, Wait,
};
