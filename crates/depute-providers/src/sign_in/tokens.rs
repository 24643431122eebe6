//! The tokens that sign-ins yield, and where they are kept.

use std::{
    fmt, io,
    time::{SystemTime, UNIX_EPOCH},
};

use secrecy::SecretString;

/// The secret that authenticates a request: an API key or a bearer token.
pub(crate) struct AccessToken {
    pub(crate) secret: SecretString,
    /// Whether it goes in `Authorization: Bearer`, even on a wire that has a header for API keys.
    pub(crate) is_bearer: bool,
    /// When it should be renewed, in Unix seconds. `None` if it isn't known to expire.
    pub(crate) renew_at: Option<u64>,
    /// Where it is to be used, in place of the provider's address.
    pub(crate) base_url: Option<String>,
}

impl AccessToken {
    pub(crate) fn api_key(secret: &str) -> Self {
        Self {
            secret: secret.trim().into(),
            is_bearer: false,
            renew_at: None,
            base_url: None,
        }
    }

    pub(crate) fn bearer(secret: &str) -> Self {
        Self {
            is_bearer: true,
            ..Self::api_key(secret)
        }
    }

    pub(crate) fn needs_renewal(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= unix_now())
    }
}

pub(super) fn unix_now() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_secs()
}

/// What a ChatGPT sign-in yields. Its `Debug` form hides the tokens.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ChatGptTokens {
    /// The id that the sign-in issued to this installation.
    pub client_id: String,
    /// The token that is sent with requests.
    pub access_token: String,
    /// The token that gets the next pair. It works once.
    pub refresh_token: String,
    /// When to refresh, in Unix seconds, which is a little before the access token expires.
    pub expires_at: u64,
}

impl fmt::Debug for ChatGptTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatGptTokens")
            .field("expires_at", &self.expires_at)
            .finish_non_exhaustive()
    }
}

/// Where a sign-in's tokens are kept.
pub trait TokenStore: Send + Sync {
    /// Locks the tokens, waiting until no other process holds them. It is called on a thread that
    /// may block.
    fn hold(&self) -> io::Result<Box<dyn HeldTokens>>;
}

/// An exclusive lock on the stored tokens, which is released when it is dropped.
pub trait HeldTokens: Send {
    /// Reads the stored tokens.
    fn load(&self) -> io::Result<ChatGptTokens>;
    /// Replaces the stored tokens.
    fn save(&mut self, tokens: &ChatGptTokens) -> io::Result<()>;
}
