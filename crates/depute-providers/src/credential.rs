use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use depute_catalog::{Flow, Provider, SignIn};
use depute_types::{BoxFuture, ModelErrorKind};
use secrecy::ExposeSecret;
use tokio::sync::Mutex;

use crate::{
    TokenStore,
    failure::{Class, Failure},
    http::Http,
    sign_in::{self, Access, chatgpt, github},
};

/// How long a failed renewal answers for those who waited on it, so that a burst causes only one.
const FAILURE_LASTS: Duration = Duration::from_millis(300);
const REJECTION_LASTS: Duration = Duration::from_secs(30);

/// What lets Depute call one provider. Its `Debug` form hides the secret.
#[derive(Clone)]
pub struct Credential {
    source: Source,
    /// The environment variable that holds it.
    variable: Option<Arc<str>>,
    latest: Arc<Mutex<Option<Renewal>>>,
}

#[derive(Clone)]
enum Source {
    Fixed(Arc<Access>),
    Fetched(Arc<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>),
    ChatGpt(Arc<dyn TokenStore>),
}

type Renewal = (Instant, Result<Arc<Access>, Failure>);

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(…)")
    }
}

impl Credential {
    /// An API key, sent in the header that the provider takes.
    pub fn key(key: impl AsRef<str>) -> Self {
        Self::fixed(key.as_ref(), false)
    }

    /// A token that is sent as `Authorization: Bearer` on every wire.
    pub fn bearer(token: impl AsRef<str>) -> Self {
        Self::fixed(token.as_ref(), true)
    }

    /// A GitHub token, for Copilot.
    pub fn github(token: impl AsRef<str>) -> Self {
        Self::bearer(token)
    }

    /// A ChatGPT sign-in, whose tokens are refreshed in `store` as they expire.
    pub fn chatgpt(store: Arc<dyn TokenStore>) -> Self {
        Self::new(Source::ChatGpt(store))
    }

    /// A key that `fetch` gets: once for all conversations, when it is first needed, and again after a 401. An
    /// error is shown to the user as it is, so it names the cause and holds no secret.
    pub fn fetched<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, String>> + Send + 'static,
    {
        Self::new(Source::Fetched(Arc::new(move || Box::pin(fetch()))))
    }

    /// Names the variable that it came from, for the advice if it is refused.
    #[doc(hidden)]
    #[must_use]
    pub fn in_variable(self, name: &str) -> Self {
        Self {
            variable: Some(name.into()),
            ..self
        }
    }

    fn fixed(secret: &str, bearer: bool) -> Self {
        Self::new(Source::Fixed(Arc::new(Access::lasting(secret, bearer))))
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            variable: None,
            latest: Arc::default(),
        }
    }

    pub(crate) fn renews(&self) -> bool {
        !matches!(self.source, Source::Fixed(_))
    }

    /// What to do about a key that came from a command or a variable, and was refused.
    pub(crate) fn advice(&self, provider: &Provider) -> Option<String> {
        if matches!(self.source, Source::Fetched(_)) {
            let command = provider.key_command.as_deref().unwrap_or("api_key_command");
            return Some(format!(
                "The key from `{command}` was not accepted: sign in again with that program, or check the \
                 account's rights"
            ));
        }
        let name = self.variable.as_ref()?;
        Some(format!(
            "The key was not accepted: set {name} to another and start again, or unset it, since it outranks a \
             stored key"
        ))
    }

    /// What to send now. `rejected` is what the server has just turned down.
    pub(crate) async fn access(
        &self,
        http: &Arc<Http>,
        provider: &Provider,
        rejected: Option<&Arc<Access>>,
    ) -> Result<Arc<Access>, Failure> {
        let is_github = sign_in::flow(provider) == Some(Flow::Github);
        let mut latest = match &self.source {
            Source::Fixed(access) if !is_github => return Ok(access.clone()),
            _ => self.latest.clone().lock_owned().await,
        };
        match &*latest {
            Some((_, Ok(access)))
                if !rejected.is_some_and(|it| Arc::ptr_eq(it, access))
                    && access.renew_at.is_none_or(|time| time > sign_in::now()) =>
            {
                return Ok(access.clone());
            }
            Some((at, Err(failure))) if at.elapsed() < lasts(failure) => {
                return Err(failure.clone());
            }
            _ => {}
        }
        let (source, http, sign_in, rejected) = (
            self.source.clone(),
            http.clone(),
            provider.sign_in.clone(),
            rejected.cloned(),
        );
        // A task of its own, so that a caller who gives up can't lose a refresh token that works only once.
        let renewal = tokio::spawn(async move {
            let renewed = source
                .renew(&http, sign_in.as_ref(), rejected.as_deref())
                .await;
            latest
                .insert((Instant::now(), renewed.map(Arc::new)))
                .1
                .clone()
        });
        renewal.await.map_err(|error| Failure::in_transit(&error))?
    }
}

impl Source {
    async fn renew(
        self,
        http: &Http,
        sign_in: Option<&SignIn>,
        rejected: Option<&Access>,
    ) -> Result<Access, Failure> {
        let unusable =
            |cause: String| Failure::new(Class::Final(ModelErrorKind::Credentials), cause);
        let key = match self {
            Self::ChatGpt(store) => {
                let sign_in =
                    sign_in.ok_or_else(|| unusable("this provider has no sign-in".into()))?;
                return chatgpt::renew(http, sign_in, store, rejected).await;
            }
            Self::Fixed(access) => access.secret.clone(),
            Self::Fetched(fetch) => fetch()
                .await
                .map_err(|cause| unusable(cause).fixed_by("Nothing was sent without it"))?
                .into(),
        };
        let key = key.expose_secret();
        match sign_in.filter(|sign_in| sign_in.flow == Flow::Github) {
            Some(sign_in) => github::access(http, sign_in, key).await,
            // A JSON Web Token, such as Entra's, is never an API key.
            None => Ok(Access::lasting(key, key.starts_with("eyJ"))),
        }
    }
}

fn lasts(failure: &Failure) -> Duration {
    if matches!(failure.class, Class::Final(_)) {
        REJECTION_LASTS
    } else {
        FAILURE_LASTS
    }
}
