//! Signing in to a server by OAuth, and staying signed in.

use std::{collections::BTreeSet, io, sync::Arc};

use depute_http::{Callback, CallbackError};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
    WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{error::Error, remote::Remote, sign_in_store::SignInStore};

/// A stored sign-in. Old ones must keep opening, so this only ever gains optional keys.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SavedSignIn {
    /// The server's URL. The tokens go to no other.
    url: String,
    credentials: Option<StoredCredentials>,
    /// The secret of the client that we registered.
    client_secret: Option<String>,
    /// The server's last refusal since the sign-in, which says what it wants.
    challenge: Option<String>,
    /// The scopes that were pinned when the tokens were issued.
    pinned_scopes: Option<BTreeSet<String>>,
}

impl SavedSignIn {
    /// Whether the tokens are known to have been issued for nothing but scopes in `allowed`.
    fn is_within(&self, allowed: &BTreeSet<String>) -> bool {
        // What was asked for counts first, since a service may report its grant in other words.
        if let Some(pinned) = &self.pinned_scopes {
            return pinned.is_subset(allowed);
        }
        let Some(credentials) = &self.credentials else {
            return false;
        };
        let granted = &credentials.granted_scopes;
        !granted.is_empty() && granted.iter().all(|scope| allowed.contains(scope))
    }
}

/// A [`SignInStore`] for one URL, in the form that the SDK takes.
#[derive(Clone)]
struct StoreAdapter {
    store: Arc<dyn SignInStore>,
    url: String,
    pinned_scopes: Option<BTreeSet<String>>,
}

impl StoreAdapter {
    fn for_remote(remote: &Remote) -> Option<Self> {
        Some(Self {
            store: remote.store.clone()?,
            url: remote.url.clone(),
            pinned_scopes: remote.scopes.clone(),
        })
    }

    /// Runs `work` on a blocking thread, since a store may wait for a lock that a task of this thread holds.
    async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let adapter = self.clone();
        let outcome = tokio::task::spawn_blocking(|| work(adapter))
            .await
            .map_err(io::Error::other);
        outcome
            .flatten()
            .map_err(|error| AuthError::InternalError(error.to_string()))
    }

    async fn read(&self) -> Result<SavedSignIn, AuthError> {
        let saved = self.run_blocking(|adapter| adapter.store.load()).await?;
        let saved = saved
            .and_then(|saved| serde_json::from_value::<SavedSignIn>(saved).ok())
            .filter(|saved| saved.url == self.url);
        Ok(saved.unwrap_or_else(|| SavedSignIn {
            url: self.url.clone(),
            ..SavedSignIn::default()
        }))
    }

    async fn update(&self, update: impl FnOnce(&mut SavedSignIn)) -> Result<(), AuthError> {
        let mut saved = self.read().await?;
        update(&mut saved);
        self.run_blocking(|adapter| adapter.store.save(serde_json::to_value(saved)?))
            .await
    }
}

#[async_trait::async_trait]
impl CredentialStore for StoreAdapter {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let saved = self.read().await?;
        match &self.pinned_scopes {
            // Using or renewing an earlier, wider sign-in would get around the pin.
            Some(pinned) if !saved.is_within(pinned) => Ok(None),
            _ => Ok(saved.credentials),
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.update(|saved| {
            saved.credentials = Some(credentials);
            saved.pinned_scopes = self.pinned_scopes.clone();
        })
        .await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.update(|saved| saved.credentials = None).await
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let guard = self
            .run_blocking(|adapter| adapter.store.renewing())
            .await?;
        Ok(Some(CredentialRefreshGuard::new(guard)))
    }
}

impl From<CallbackError> for Error {
    fn from(error: CallbackError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<AuthError> for Error {
    fn from(error: AuthError) -> Self {
        Self::from_source(&error)
    }
}

/// Makes the SDK's OAuth client. It allows private addresses, since a company's sign-in service often
/// has one even if its server doesn't.
async fn manager(remote: &Remote, adapter: StoreAdapter) -> Result<AuthorizationManager, Error> {
    let mut manager =
        AuthorizationManager::new_allowing_private_addresses(remote.address()?).await?;
    manager.set_credential_store(adapter);
    Ok(manager)
}

/// The OAuth client that authorizes requests and renews the tokens, if the user has signed in.
pub(crate) async fn restore(remote: &Remote) -> Result<Option<AuthorizationManager>, Error> {
    let Some(adapter) = StoreAdapter::for_remote(remote) else {
        return Ok(None);
    };
    let SavedSignIn {
        credentials: Some(credentials),
        client_secret,
        ..
    } = adapter.read().await?
    else {
        return Ok(None);
    };
    let mut manager = manager(remote, adapter).await?;
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    if let Some(secret) = remote.client_secret.clone().or(client_secret) {
        manager.configure_client(
            OAuthClientConfig::new(credentials.client_id, remote.url.trim())
                .with_client_secret(secret),
        )?;
    }
    Ok(Some(manager))
}

/// Stores a server's challenge for the next sign-in, which may be another process's, and returns the
/// error to report.
pub(crate) async fn note_challenge(remote: &Remote, challenge: Option<&str>) -> Error {
    if remote
        .headers
        .iter()
        .any(|(name, _)| name.trim().eq_ignore_ascii_case("authorization"))
    {
        return Error::Failed("it refused the key in its `Authorization` header".into());
    }
    let Some(adapter) = StoreAdapter::for_remote(remote) else {
        return Error::SignIn;
    };
    let noted = adapter
        .update(|saved| saved.challenge = challenge.map(Into::into))
        .await;
    if let Err(error) = noted {
        return error.into();
    }
    match challenge.and_then(|challenge| unpinned_demand(remote, challenge)) {
        Some(scopes) => Error::brief(&remote.redact(&format!(
            "it wants `{scopes}`, which its `scopes` leave out; to allow that, add it there and sign in again"
        ))),
        None => Error::SignIn,
    }
}

/// The scopes that a server demands on top of a sign-in, and that another sign-in would not ask for either.
fn unpinned_demand(remote: &Remote, challenge: &str) -> Option<String> {
    let pinned = remote.scopes.as_ref()?;
    let challenge = WWWAuthenticateParams::parse(challenge, &remote.address().ok()?);
    if !challenge.is_insufficient_scope() {
        return None;
    }
    let demanded = challenge.scope?;
    let unpinned: Vec<&str> = demanded
        .split_whitespace()
        .filter(|scope| !pinned.contains(*scope))
        .collect();
    (!unpinned.is_empty()).then(|| unpinned.join(" "))
}

pub(crate) async fn has_challenge(remote: &Remote) -> Result<bool, Error> {
    let Some(adapter) = StoreAdapter::for_remote(remote) else {
        return Ok(false);
    };
    Ok(adapter.read().await?.challenge.is_some())
}

/// Runs a whole sign-in. `open_browser` is given the address that the user must visit.
pub(crate) async fn run(remote: &Remote, open_browser: impl FnOnce(&str)) -> Result<(), Error> {
    let adapter = StoreAdapter::for_remote(remote)
        .ok_or_else(|| Error::Failed("there is nowhere to keep a sign-in".into()))?;
    // The SDK and the service would both take an empty list to mean their own choice of scopes.
    if remote.scopes.as_ref().is_some_and(BTreeSet::is_empty) {
        return Err(Error::Failed(
            "its `scopes` are empty; name at least one, or remove the key".into(),
        ));
    }
    let saved = adapter.read().await?;
    let (callback, redirect_uri) = listen_for_browser(remote).await?;
    let mut manager = manager(remote, adapter.clone()).await?;
    let challenge = saved.challenge.as_deref();
    let mut metadata = manager
        .resolve_metadata_from_challenge(challenge)
        .await?
        .metadata;
    let support = metadata
        .additional_fields
        .get("client_id_metadata_document_supported");
    let takes_metadata_url = support == Some(&Value::Bool(true));
    if remote.scopes.is_some() {
        // The SDK adds `offline_access` to any request if it sees that the service offers it.
        metadata.scopes_supported = None;
    }
    manager.set_metadata(metadata);

    let scopes = match &remote.scopes {
        Some(pinned) => pinned.clone(),
        None => wanted_scopes(&manager, saved, callback.url()),
    };
    let mut request = AuthorizationRequest::new(&redirect_uri).with_scopes(&scopes);
    request.client_id = remote.client_id.clone();
    request.client_secret = remote.client_secret.clone();
    request.client_metadata_url = remote
        .client_metadata_url
        .clone()
        .filter(|_| takes_metadata_url);
    let mut issued_secret = None;
    // The SDK would register too, but would lose the secret that renewing takes.
    if request.client_id.is_none() && request.client_metadata_url.is_none() {
        let client = register(&mut manager, &redirect_uri, &scopes).await?;
        issued_secret = client.client_secret.clone();
        request.client_id = Some(client.client_id);
        request.client_secret = client.client_secret;
    }
    let session = AuthorizationSession::new(manager, request)
        .await
        .map_err(|(_, error)| error)?;
    authorize_in_browser(&session, &callback, open_browser).await?;
    let finish = |saved: &mut SavedSignIn| {
        saved.client_secret = issued_secret;
        saved.challenge = None;
    };
    Ok(adapter.update(finish).await?)
}

/// Starts listening for the browser, and also returns the redirect address to give to the service.
async fn listen_for_browser(remote: &Remote) -> Result<(Callback, String), Error> {
    let callback = match &remote.callback_url {
        Some(address) => Callback::listen_at(address).await?,
        None => Callback::listen(remote.callback_port, "/callback").await?,
    };
    let redirect_uri = match &remote.callback_url {
        // A service compares the address letter by letter, and parsing may have added a slash.
        Some(written) if Url::parse(written).as_ref() == Ok(callback.url()) => written.clone(),
        _ => callback.url().to_string(),
    };
    Ok((callback, redirect_uri))
}

/// The scopes that the server wants.
fn wanted_scopes(
    manager: &AuthorizationManager,
    saved: SavedSignIn,
    base: &Url,
) -> BTreeSet<String> {
    let demanded = saved
        .challenge
        .and_then(|challenge| WWWAuthenticateParams::parse(&challenge, base).scope);
    let mut scopes: BTreeSet<String> = manager
        .select_scopes(demanded.as_deref(), &[])
        .into_iter()
        .collect();
    // Scopes that a server demands later come on top of those that were granted.
    if demanded.is_some()
        && let Some(credentials) = saved.credentials
    {
        scopes.extend(credentials.granted_scopes);
    }
    scopes
}

async fn register(
    manager: &mut AuthorizationManager,
    redirect_uri: &str,
    scopes: &BTreeSet<String>,
) -> Result<OAuthClientConfig, Error> {
    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
    let registered = manager
        .register_client("Depute", redirect_uri, &scopes)
        .await;
    registered.map_err(|error| {
        let error = Error::from(error);
        Error::Failed(format!(
            "{error}; if you have registered a client, set `client_id`"
        ))
    })
}

async fn authorize_in_browser(
    session: &AuthorizationSession,
    callback: &Callback,
    open_browser: impl FnOnce(&str),
) -> Result<(), Error> {
    // The URL goes to a program that opens whatever it is given.
    let Some(url) = depute_http::parse_http_url(session.get_authorization_url()) else {
        return Err(Error::Failed("its sign-in is not at a web address".into()));
    };
    open_browser(url.as_str());
    let state = query_parameter(&url, "state").unwrap_or_default();
    let redirect = callback.wait_for_redirect(&state).await?;
    if let Some(error) = query_parameter(&redirect, "error") {
        let error = depute_text::one_line(&error, 200);
        return Err(Error::Failed(format!("the sign-in was refused: {error}")));
    }
    session.handle_callback_url(redirect.as_str()).await?;
    Ok(())
}

fn query_parameter(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
    Some(value.into_owned())
}
