//! The crate's error, and readable messages for those of the SDK.

use depute_text::one_line;

/// Why a server gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server wants a [sign-in](crate::Server::sign_in), or one with more rights.
    #[error("it wants a sign-in")]
    SignIn,
    /// Any other failure, with its cause.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn from_source(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::brief(&full_message(error))
    }

    /// A failure whose message is cut down to one line.
    pub(crate) fn brief(message: &str) -> Self {
        Self::Failed(one_line(message, 1000))
    }
}

/// An error's message, followed by that of its root cause unless it already includes that.
pub(crate) fn full_message(error: &(dyn std::error::Error + 'static)) -> String {
    let message = without_type_name(error);
    let cause = without_type_name(depute_http::root_cause(error));
    if message.contains(&cause) {
        message
    } else {
        format!("{message}: {cause}")
    }
}

/// The SDK starts a transport's errors with the name of its Rust type, in brackets.
fn without_type_name(error: &dyn std::error::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once("] error: ") {
        Some((_, rest)) => rest.to_owned(),
        None => message,
    }
}
