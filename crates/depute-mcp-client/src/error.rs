use depute_types::text::one_line;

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
    /// With the error's own words and those of its first cause.
    pub(crate) fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        // The SDK names its transport's Rust type.
        let [own, root] =
            [error, root].map(|it| it.to_string().rsplit("] error: ").next().unwrap_or_default().to_owned());
        Self::Failed(one_line(&if own.contains(&root) { own } else { format!("{own}: {root}") }, 1000))
    }
}
