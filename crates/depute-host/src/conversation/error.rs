use depute_runtime::StartError;

use crate::RunError;

/// Why an input came to nothing. The conversation can continue.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConversationError {
    /// A command was given arguments that it doesn't take. This is how it is written.
    #[error("write just `{0}`")]
    Usage(String),
    /// The input starts with a slash, and names no command or skill.
    #[error("there is no command or skill `/{name}`, and nothing was sent; {}", hint(.nearest.as_deref()))]
    UnknownCommand {
        /// What followed the slash.
        name: String,
        /// The command or skill that was probably meant.
        nearest: Option<String>,
    },
    /// Nothing is running under this number.
    #[error("#{0} is not running, and nothing was sent; /tasks lists what is")]
    NotRunning(String),
    /// The operation that the input stands for failed.
    #[error(transparent)]
    Run(#[from] RunError),
}

impl From<StartError> for ConversationError {
    fn from(error: StartError) -> Self {
        Self::Run(error.into())
    }
}

fn hint(nearest: Option<&str>) -> String {
    match nearest {
        Some(name) => format!("did you mean /{name}?"),
        None => "/help lists the commands".into(),
    }
}
