//! The two ways in which running work fails: an agent stops, or only one of its calls fails.

use depute_types::{Status, ToolError};

/// Why an agent stopped without a real answer.
#[derive(Debug, Clone)]
pub(crate) struct RunError {
    pub(crate) status: Status,
    pub(crate) reason: String,
}

impl RunError {
    pub(crate) fn new(status: Status, reason: impl ToString) -> Self {
        Self {
            status,
            reason: reason.to_string(),
        }
    }

    pub(crate) fn failed(reason: impl ToString) -> Self {
        Self::new(Status::Failed, reason)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(Status::Cancelled, "the run was cancelled")
    }
}

/// Why a tool call has no output.
pub(crate) enum CallError {
    /// The call failed. The model is told, and the agent continues.
    Tool(ToolError),
    /// The agent stops. The call gets no result, so a resume takes it up again.
    Run(RunError),
}

impl CallError {
    /// The error as a [`Tool`](depute_types::Tool) returns it.
    pub(crate) fn into_tool_error(self) -> ToolError {
        match self {
            Self::Tool(error) => error,
            Self::Run(error) => ToolError::stopping(error.status, error.reason),
        }
    }
}

impl From<ToolError> for CallError {
    fn from(error: ToolError) -> Self {
        match error.stops_as() {
            Some(status) => Self::Run(RunError::new(status, error)),
            None => Self::Tool(error),
        }
    }
}

impl From<RunError> for CallError {
    fn from(error: RunError) -> Self {
        Self::Run(error)
    }
}

impl CallError {
    /// Separates an error that ends the agent from an outcome that its model is told.
    pub(crate) fn split<T>(outcome: Result<T, Self>) -> Result<Result<T, ToolError>, RunError> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Tool(error)) => Ok(Err(error)),
            Err(Self::Run(error)) => Err(error),
        }
    }
}
