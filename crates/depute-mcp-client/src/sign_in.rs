//! Signing in to a server by OAuth, and staying signed in.

use std::{collections::BTreeSet, io, sync::Arc};

use depute_http::Callback;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
    WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{error::Error, remote::Remote};

/// Keeps one server's sign-in, which holds tokens. It is called on threads that may block.
pub trait SignInStore: Send + Sync {
    /// What was last saved.
    fn load(&self) -> io::Result<Option<Value>>;

    /// Replaces that.
    fn save(&self, sign_in: Value) -> io::Result<()>;

    /// Waits until no other process is renewing the tokens, and keeps them all waiting until what it gives is dropped. A
    /// service may take a second use of one refresh token for theft.
    fn renewing(&self) -> io::Result<Box<dyn Send>> {
        Ok(Box::new(()))
    }
}

/// Stored sign-ins must keep opening, so this only ever gains optional keys.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    /// Tokens go to no other address.
    url: String,
    credentials: Option<StoredCredentials>,
    /// The secret of the client that we registered.
    client_secret: Option<String>,
    /// The server's last refusal since the sign-in, which says what it wants.
    challenge: Option<String>,
}

#[derive(Clone)]
struct Vault {
    store: Arc<dyn SignInStore>,
    url: String,
}

impl Vault {
    fn of(remote: &Remote) -> Option<Self> {
        Some(Self {
            store: remote.store.clone()?,
            url: remote.url.clone(),
        })
    }

    /// A store may wait for a lock that another task of this very thread holds.
    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let vault = self.clone();
        let outcome = tokio::task::spawn_blocking(|| work(vault))
            .await
            .map_err(io::Error::other);
        outcome
            .flatten()
            .map_err(|error| AuthError::InternalError(error.to_string()))
    }

    async fn read(&self) -> Result<Saved, AuthError> {
        let saved = self.off_thread(|vault| vault.store.load()).await?;
        let saved = saved
            .and_then(|saved| serde_json::from_value::<Saved>(saved).ok())
            .filter(|saved| saved.url == self.url);
        Ok(saved.unwrap_or_else(|| Saved {
            url: self.url.clone(),
            ..Saved::default()
        }))
    }

    async fn change(&self, change: impl FnOnce(&mut Saved)) -> Result<(), AuthError> {
        let mut saved = self.read().await?;
        change(&mut saved);
        self.off_thread(|vault| vault.store.save(serde_json::to_value(saved)?))
            .await
    }
}

#[async_trait::async_trait]
impl CredentialStore for Vault {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await?.credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.change(|saved| saved.credentials = Some(credentials))
            .await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.change(|saved| saved.credentials = None).await
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let turn = self.off_thread(|vault| vault.store.renewing()).await?;
        Ok(Some(CredentialRefreshGuard::new(turn)))
    }
}

impl From<AuthError> for Error {
    fn from(error: AuthError) -> Self {
        Self::of(&error)
    }
}

/// A company's sign-in often has a private address where its server has none.
async fn manager(remote: &Remote, vault: Vault) -> Result<AuthorizationManager, Error> {
    let mut manager =
        AuthorizationManager::new_allowing_private_addresses(remote.address()?).await?;
    manager.set_credential_store(vault);
    Ok(manager)
}

/// What signs requests and renews the tokens, if the user has signed in.
pub(crate) async fn restored(remote: &Remote) -> Result<Option<AuthorizationManager>, Error> {
    let Some(vault) = Vault::of(remote) else {
        return Ok(None);
    };
    let Saved {
        credentials: Some(credentials),
        client_secret,
        ..
    } = vault.read().await?
    else {
        return Ok(None);
    };
    let mut manager = manager(remote, vault).await?;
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

/// Keeps a refusal for the next sign-in, which may be another process's.
pub(crate) async fn note_challenge(remote: &Remote, challenge: Option<&str>) -> Error {
    if remote
        .headers
        .iter()
        .any(|(name, _)| name.trim().eq_ignore_ascii_case("authorization"))
    {
        return Error::Failed("it refused the key in its `Authorization` header".into());
    }
    let Some(vault) = Vault::of(remote) else {
        return Error::SignIn;
    };
    let noted = vault
        .change(|saved| saved.challenge = challenge.map(Into::into))
        .await;
    noted.map_or_else(Into::into, |()| Error::SignIn)
}

pub(crate) async fn has_challenge(remote: &Remote) -> Result<bool, Error> {
    let Some(vault) = Vault::of(remote) else {
        return Ok(false);
    };
    Ok(vault.read().await?.challenge.is_some())
}

pub(crate) async fn run(remote: &Remote, visit: impl FnOnce(&str)) -> Result<(), Error> {
    let vault = Vault::of(remote)
        .ok_or_else(|| Error::Failed("there is nowhere to keep a sign-in".into()))?;
    let saved = vault.read().await?;
    let callback = Callback::listen(remote.callback_port, "/callback")
        .await
        .map_err(|error| Error::Failed(error.to_string()))?;
    let mut manager = manager(remote, vault.clone()).await?;
    let metadata = manager
        .resolve_metadata_from_challenge(saved.challenge.as_deref())
        .await?
        .metadata;
    let takes_documents = metadata
        .additional_fields
        .get("client_id_metadata_document_supported")
        == Some(&true.into());
    manager.set_metadata(metadata);

    // More rights come on top of those that were granted.
    let wanted = saved
        .challenge
        .and_then(|it| WWWAuthenticateParams::parse(&it, callback.url()).scope);
    let had = saved
        .credentials
        .filter(|_| wanted.is_some())
        .into_iter()
        .flat_map(|it| it.granted_scopes);
    let scopes = BTreeSet::from_iter(
        manager
            .select_scopes(wanted.as_deref(), &[])
            .into_iter()
            .chain(had),
    );

    let mut request = AuthorizationRequest::new(callback.url().as_str()).with_scopes(&scopes);
    request.client_metadata_url = remote
        .client_metadata_url
        .clone()
        .filter(|_| takes_documents);
    (request.client_id, request.client_secret) =
        (remote.client_id.clone(), remote.client_secret.clone());
    let mut own_secret = None;
    // The SDK would register too, but would lose the secret that renewing takes.
    if request.client_id.is_none() && request.client_metadata_url.is_none() {
        let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
        let registered = manager
            .register_client("Depute", callback.url().as_str(), &scopes)
            .await;
        let no_client = |error| {
            Error::Failed(format!(
                "{}; if you have registered a client, set `client_id`",
                Error::from(error)
            ))
        };
        let client = registered.map_err(no_client)?;
        own_secret.clone_from(&client.client_secret);
        (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
    }
    let session = AuthorizationSession::new(manager, request)
        .await
        .map_err(|(_, error)| error)?;
    // It goes to a program that opens whatever it is given.
    let start = depute_http::parse_http_url(session.get_authorization_url());
    let start = start.ok_or_else(|| Error::Failed("its sign-in is not at a web address".into()))?;
    let parameter = |url: &Url, wanted| {
        url.query_pairs()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    };
    visit(start.as_str());
    let visited = callback
        .wait_for_redirect(&parameter(&start, "state").unwrap_or_default())
        .await
        .map_err(|error| Error::Failed(error.to_string()))?;
    if let Some(refusal) = parameter(&visited, "error") {
        return Err(Error::Failed(format!(
            "the sign-in was refused: {}",
            depute_text::one_line(&refusal, 200)
        )));
    }
    session.handle_callback_url(visited.as_str()).await?;
    Ok(vault
        .change(|saved| (saved.client_secret, saved.challenge) = (own_secret, None))
        .await?)
}
