use depute_text::one_line;

/// Why a server gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It wants a [sign-in](crate::Server::sign_in), or one with more rights.
    #[error("it wants a sign-in")]
    SignIn,
    /// Any other fault, with its cause.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::brief(&words_of(error))
    }

    pub(crate) fn brief(message: &str) -> Self {
        Self::Failed(one_line(message, 1000))
    }
}

/// The error's own, and those of its first cause.
pub(crate) fn words_of(error: &(dyn std::error::Error + 'static)) -> String {
    // The SDK names its transport's Rust type.
    let [own, root] = [error, depute_http::root_cause(error)].map(|it| {
        it.to_string()
            .rsplit("] error: ")
            .next()
            .unwrap_or_default()
            .to_owned()
    });
    if own.contains(&root) {
        own
    } else {
        format!("{own}: {root}")
    }
}
