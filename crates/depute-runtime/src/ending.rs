use depute_types::{Status, ToolError};

/// Why an agent stopped without a real answer.
#[derive(Debug, Clone)]
pub(crate) struct Ending {
    pub(crate) status: Status,
    pub(crate) reason: String,
}

impl Ending {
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

/// Why a call has no output.
pub(crate) enum Fault {
    /// The model is told, and goes on.
    Tool(ToolError),
    /// The agent stops.
    End(Ending),
}

impl From<ToolError> for Fault {
    fn from(error: ToolError) -> Self {
        Self::Tool(error)
    }
}

impl From<Ending> for Fault {
    fn from(ending: Ending) -> Self {
        Self::End(ending)
    }
}
