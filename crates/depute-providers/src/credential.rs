//! A provider's credential, and the renewal of the token that it yields.

use std::{
    error::Error,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use depute_catalog::{Flow, Provider, SignIn};
use depute_types::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::{
    failure::{Class, Failure},
    http::HttpClients,
    sign_in::{self, AccessToken, TokenStore, chatgpt, github},
};

/// How long a failed renewal is reused, so that a burst of requests causes only one.
const TRANSIENT_FAILURE_TTL: Duration = Duration::from_millis(300);
/// How long a renewal that failed permanently is reused.
const PERMANENT_FAILURE_TTL: Duration = Duration::from_secs(30);
/// How a JSON Web Token starts.
const JWT_PREFIX: &str = "eyJ";

type FetchError = Box<dyn Error + Send + Sync>;
type FetchKey = dyn Fn() -> BoxFuture<'static, Result<String, FetchError>> + Send + Sync;

/// What lets Depute call one provider. Its `Debug` form hides the secret.
#[derive(Clone)]
pub struct Credential {
    source: Source,
    /// The environment variable that the credential came from.
    variable: Option<Arc<str>>,
    last_renewal: Arc<Mutex<Option<Renewal>>>,
}

#[derive(Clone)]
enum Source {
    Fixed(Arc<AccessToken>),
    Fetched(Arc<FetchKey>),
    ChatGpt(Arc<dyn TokenStore>),
}

struct Renewal {
    finished_at: Instant,
    outcome: Result<Arc<AccessToken>, Failure>,
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(…)")
    }
}

impl Credential {
    /// An API key, sent in the header that the provider takes.
    pub fn key(key: impl AsRef<str>) -> Self {
        Self::new(Source::Fixed(AccessToken::api_key(key.as_ref()).into()))
    }

    /// A token that is sent as `Authorization: Bearer` on every wire, such as GitHub's for Copilot.
    pub fn bearer(token: impl AsRef<str>) -> Self {
        Self::new(Source::Fixed(AccessToken::bearer(token.as_ref()).into()))
    }

    /// A ChatGPT sign-in, whose tokens are refreshed in `store` as they expire.
    pub fn chatgpt(store: Arc<dyn TokenStore>) -> Self {
        Self::new(Source::ChatGpt(store))
    }

    /// A key that `fetch` gets: once for all conversations, when it is first needed, and again after
    /// a 401. An error is shown to the user as it is, so it should name the cause and hold no secret.
    pub fn fetched<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        Self::new(Source::Fetched(Arc::new(move || {
            let fetching = fetch();
            Box::pin(async move { fetching.await.map_err(Into::into) })
        })))
    }

    /// Records the environment variable that the credential came from, so that the error for a
    /// rejected key can name it.
    #[must_use]
    pub fn in_variable(mut self, name: &str) -> Self {
        self.variable = Some(name.into());
        self
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            variable: None,
            last_renewal: Arc::default(),
        }
    }

    pub(crate) fn is_renewable(&self) -> bool {
        !matches!(self.source, Source::Fixed(_))
    }

    /// What the user can do about a rejected key, if it came from a command or a variable.
    pub(crate) fn advice_if_rejected(&self, provider: &Provider) -> Option<String> {
        if matches!(self.source, Source::Fetched(_)) {
            let command = provider.key_command.as_deref().unwrap_or("api_key_command");
            return Some(format!(
                "The key from `{command}` was not accepted: sign in again with that program, or \
                 check the account's rights"
            ));
        }
        let name = self.variable.as_ref()?;
        Some(format!(
            "The key was not accepted: set {name} to another and start again, or unset it, since \
             it outranks a stored key"
        ))
    }

    /// The token to send now, renewed if need be. `rejected` is one that the server has just refused.
    pub(crate) async fn access_token(
        &self,
        http: &Arc<HttpClients>,
        provider: &Provider,
        rejected: Option<&Arc<AccessToken>>,
    ) -> Result<Arc<AccessToken>, Failure> {
        // A fixed GitHub token takes the long way once, to look up its account's host.
        if let Source::Fixed(token) = &self.source
            && sign_in::flow(provider) != Some(Flow::Github)
        {
            return Ok(token.clone());
        }
        let mut last_renewal = self.last_renewal.clone().lock_owned().await;
        if let Some(renewal) = &*last_renewal
            && renewal.is_reusable(rejected)
        {
            return renewal.outcome.clone();
        }

        let source = self.source.clone();
        let http = http.clone();
        let sign_in = provider.sign_in.clone();
        let rejected = rejected.cloned();
        // In a task of its own, so that a caller who gives up can't lose a single-use refresh token.
        let task = tokio::spawn(async move {
            let renewed = source.renew(&http, sign_in.as_ref(), rejected.as_deref());
            let outcome = renewed.await.map(Arc::new);
            *last_renewal = Some(Renewal {
                finished_at: Instant::now(),
                outcome: outcome.clone(),
            });
            outcome
        });
        task.await.map_err(|error| Failure::connection(&error))?
    }
}

impl Renewal {
    fn is_reusable(&self, rejected: Option<&Arc<AccessToken>>) -> bool {
        match &self.outcome {
            Ok(token) => {
                let was_rejected = rejected.is_some_and(|rejected| Arc::ptr_eq(rejected, token));
                !was_rejected && !token.needs_renewal()
            }
            Err(failure) => {
                let ttl = match failure.class {
                    Class::Permanent(_) => PERMANENT_FAILURE_TTL,
                    Class::Transient | Class::Throttled => TRANSIENT_FAILURE_TTL,
                };
                self.finished_at.elapsed() < ttl
            }
        }
    }
}

impl Source {
    async fn renew(
        self,
        http: &HttpClients,
        sign_in: Option<&SignIn>,
        rejected: Option<&AccessToken>,
    ) -> Result<AccessToken, Failure> {
        let key: SecretString = match self {
            Self::ChatGpt(store) => {
                let Some(sign_in) = sign_in else {
                    return Err(Failure::bad_credentials("this provider has no sign-in"));
                };
                return chatgpt::renew(http, sign_in, store, rejected).await;
            }
            Self::Fixed(token) => token.secret.clone(),
            Self::Fetched(fetch) => match fetch().await {
                Ok(key) => key.into(),
                Err(error) => {
                    let failure = Failure::bad_credentials(error.to_string());
                    return Err(failure.with_advice("Nothing was sent without it"));
                }
            },
        };
        let key = key.expose_secret();
        match sign_in {
            Some(sign_in) if sign_in.flow == Flow::Github => {
                github::access_token(http, sign_in, key).await
            }
            // A JSON Web Token, such as Entra's, is never an API key.
            _ if key.starts_with(JWT_PREFIX) => Ok(AccessToken::bearer(key)),
            _ => Ok(AccessToken::api_key(key)),
        }
    }
}
