//! Why an operation on a run failed.

use depute_journal::JournalError;
use depute_runtime::StartError;
use depute_types::RunId;

/// Why an operation on a run failed. Nothing was sent to a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The work could not start.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The run's record can't be used.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// The id names an agent that the run doesn't have.
    #[error("the run {run} has no child `{number}`")]
    NoSuchChild {
        /// The run.
        run: RunId,
        /// What followed the dot.
        number: String,
    },
    /// The operation needs a record, and the run has had no turn.
    #[error("the run has not started")]
    NotStarted,
    /// The operation only begins a run, and this one has begun.
    #[error("the run has started already")]
    AlreadyStarted,
    /// The handle's last turn has not ended.
    #[error("a turn is under way; wait for it, or cancel it")]
    TurnUnderWay,
    /// The operation is one of a chat's, and the run is no chat.
    #[error("only a chat takes that operation")]
    NotAChat,
    /// No agent or background command with this id is at work.
    #[error("{0} is not running")]
    NotRunning(RunId),
    /// The process that runs this agent doesn't answer.
    #[error("the process that runs {0} can't be reached: {1}")]
    Unreachable(RunId, std::io::Error),
    /// A message for an agent has no text.
    #[error("the message is empty")]
    EmptyMessage,
    /// A message for an agent in another process is too long.
    #[error("the message is longer than the limit of 1 MiB; put it in a file, and name that")]
    LongMessage,
    /// The operation needs the record for itself, and this background command of the chat's writes to it.
    #[error("the background command {0} is still running; stop it first")]
    CommandRunning(RunId),
    /// The operation is for a whole run, and was given the id of this agent.
    #[error("{0} is one agent, and only its whole run, {run}, can be undone or redone", run = .0.root())]
    NotAWholeRun(RunId),
    /// The question was answered already, or its agent was stopped.
    #[error("that question is no longer open")]
    QuestionClosed,
}
