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
    /// No agent with this id is at work in the current turn.
    #[error("the agent {0} is not running")]
    NotRunning(RunId),
    /// The question was answered already, or its agent was stopped.
    #[error("that question is no longer open")]
    QuestionClosed,
}
