//! "Sign in with ChatGPT": OAuth with PKCE, in which the application registers itself.

use std::{io, sync::Arc};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use depute_catalog::SignIn;
use depute_http::{Callback, CallbackError};
use reqwest::Url;
use secrecy::ExposeSecret;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::{
    service::{self, SignInError, required_field},
    tokens::{AccessToken, ChatGptTokens, TokenStore, unix_now},
};
use crate::{failure::Failure, http::HttpClients};

const RESOURCE: &str = "https://api.openai.com/v1";
const SCOPES: &str =
    "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
/// The scope without which a token can call no model.
const MODEL_SCOPE: &str = "chatgpt.tokens.use.direct";
/// The client id with which an installation asks for one of its own.
const UNREGISTERED_CLIENT_ID: &str = "dynamic_agent_client";
const DEFAULT_TOKEN_LIFETIME_SECS: u64 = 3600;
/// How long before its expiry a token is renewed, at most.
const RENEWAL_MARGIN_SECS: u64 = 300;

/// How ChatGPT knows this installation. Store it before the first sign-in and keep it after a
/// sign-out, or each sign-in adds an application to the user's account.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Registration {
    /// A random UUID that identifies the installation.
    pub host_id: String,
    /// The client id that the first sign-in issued.
    pub client_id: Option<String>,
}

impl Registration {
    /// An installation that has never signed in.
    pub fn new() -> Result<Self, SignInError> {
        let host_id = uuid::Builder::from_random_bytes(random_bytes()?).into_uuid();
        Ok(Self {
            host_id: host_id.to_string(),
            client_id: None,
        })
    }
}

fn random_bytes<const N: usize>() -> Result<[u8; N], Failure> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Failure::rejected(format!("no randomness: {error}")))?;
    Ok(bytes)
}

fn random_secret() -> Result<String, Failure> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>()?))
}

/// One authorization request, which the user approves in a browser.
struct Authorization {
    callback: Callback,
    state: String,
    pkce_verifier: String,
}

impl Authorization {
    fn url(&self, sign_in: &SignIn, registration: &Registration) -> Result<Url, Failure> {
        let client_id = registration.client_id.as_deref();
        let host_urn = format!("urn:uuid:{}", registration.host_id);
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.pkce_verifier));
        let mut url = service::url(sign_in, "/api/accounts/authorize")?;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", client_id.unwrap_or(UNREGISTERED_CLIENT_ID)),
            ("ext_agent_host_id", &host_urn),
            ("redirect_uri", self.callback.url().as_str()),
            ("resource", RESOURCE),
            ("scope", SCOPES),
            ("state", &self.state),
            ("nonce", &random_secret()?),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        if client_id.is_none() {
            url.query_pairs_mut()
                .append_pair("agent_name_hint", "Depute");
        }
        Ok(url)
    }
}

/// What is exchanged for tokens.
enum Grant<'a> {
    Code {
        code: &'a str,
        authorization: &'a Authorization,
    },
    RefreshToken(&'a str),
}

impl Grant<'_> {
    fn form_fields(&self) -> Vec<(&str, &str)> {
        match self {
            Self::Code {
                code,
                authorization,
            } => vec![
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", &authorization.pkce_verifier),
                ("redirect_uri", authorization.callback.url().as_str()),
            ],
            Self::RefreshToken(token) => {
                vec![("grant_type", "refresh_token"), ("refresh_token", token)]
            }
        }
    }

    fn secret(&self) -> &str {
        match self {
            Self::Code { code, .. } => code,
            Self::RefreshToken(token) => token,
        }
    }
}

/// Runs a whole sign-in. `open_browser` is given the address that the user must visit.
pub(crate) async fn sign_in(
    http: &HttpClients,
    sign_in: &SignIn,
    registration: &Registration,
    open_browser: impl FnOnce(&str),
) -> Result<ChatGptTokens, Failure> {
    let callback_failure = |error: CallbackError| Failure::rejected(error.to_string());
    let callback = Callback::listen(sign_in.callback_port, "/auth/callback").await;
    let authorization = Authorization {
        callback: callback.map_err(callback_failure)?,
        state: random_secret()?,
        pkce_verifier: random_secret()?,
    };
    open_browser(authorization.url(sign_in, registration)?.as_str());
    let redirect = authorization
        .callback
        .wait_for_redirect(&authorization.state)
        .await;
    let query: Value = redirect.map_err(callback_failure)?.query_pairs().collect();
    check_authorized(&query, registration)?;

    let grant = Grant::Code {
        code: required_field(&query, "code")?,
        authorization: &authorization,
    };
    // Only the first sign-in is issued a client id.
    let client_id = required_field(&query, "client_id")
        .or_else(|missing| registration.client_id.as_deref().ok_or(missing))?;
    request_tokens(http, sign_in, client_id, grant).await
}

/// Fails if the query of the browser's redirect reports an error.
fn check_authorized(query: &Value, registration: &Registration) -> Result<(), Failure> {
    let Some(error) = query["error"].as_str() else {
        return Ok(());
    };
    let description = query["error_description"].as_str().unwrap_or_default();
    let failure = Failure::rejected(format!("{error} {description}"));
    if registration.client_id.is_some() && error != "access_denied" {
        let advice = "To register afresh, log out and remove `registrations` from credentials.json";
        return Err(failure.with_advice(advice));
    }
    Err(failure)
}

async fn request_tokens(
    http: &HttpClients,
    sign_in: &SignIn,
    client_id: &str,
    grant: Grant<'_>,
) -> Result<ChatGptTokens, Failure> {
    let url = service::url(sign_in, "/api/accounts/oauth/token")?;
    let mut form = grant.form_fields();
    form.extend([("client_id", client_id), ("resource", RESOURCE)]);
    let request = http.client_for(&url).await?.post(url).form(&form);
    let reply = service::fetch_json(request, grant.secret()).await?;

    if let Some(granted) = reply["scope"].as_str()
        && !granted.split(' ').any(|scope| scope == MODEL_SCOPE)
    {
        return Err(Failure::bad_credentials(format!(
            "the account did not grant `{MODEL_SCOPE}`, which lets Depute use its plan"
        )));
    }
    let refresh_token = match (required_field(&reply, "refresh_token"), &grant) {
        (Ok(issued), _) => issued,
        // A refresh that issues no new refresh token leaves the old one valid.
        (Err(_), Grant::RefreshToken(old)) => old,
        (Err(missing), Grant::Code { .. }) => return Err(missing),
    };
    let lifetime = reply["expires_in"]
        .as_u64()
        .unwrap_or(DEFAULT_TOKEN_LIFETIME_SECS);
    Ok(ChatGptTokens {
        client_id: client_id.to_owned(),
        access_token: required_field(&reply, "access_token")?.to_owned(),
        refresh_token: refresh_token.to_owned(),
        expires_at: renewal_time(lifetime),
    })
}

/// When to renew a token that is issued now: five minutes before it expires, or halfway through a
/// life of less than ten.
fn renewal_time(lifetime_secs: u64) -> u64 {
    let margin = (lifetime_secs / 2).min(RENEWAL_MARGIN_SECS);
    unix_now().saturating_add(lifetime_secs) - margin
}

pub(crate) async fn revoke(
    http: &HttpClients,
    sign_in: &SignIn,
    tokens: &ChatGptTokens,
) -> Result<(), Failure> {
    let url = service::url(sign_in, "/api/accounts/oauth/revoke")?;
    let form = [
        ("token", tokens.refresh_token.as_str()),
        ("token_type_hint", "refresh_token"),
        ("client_id", &tokens.client_id),
    ];
    let request = http.client_for(&url).await?.post(url).form(&form);
    service::fetch_text(request, &tokens.refresh_token).await?;
    Ok(())
}

/// Returns the stored access token, and refreshes it first if it has expired or was rejected.
/// Another process may have done that already.
pub(crate) async fn renew(
    http: &HttpClients,
    sign_in: &SignIn,
    store: Arc<dyn TokenStore>,
    rejected: Option<&AccessToken>,
) -> Result<AccessToken, Failure> {
    let (mut lock, mut tokens) = use_store(move || {
        let lock = store.hold()?;
        let tokens = lock.load()?;
        Ok((lock, tokens))
    })
    .await?;
    let was_rejected =
        rejected.is_some_and(|token| token.secret.expose_secret() == tokens.access_token);
    if was_rejected || tokens.expires_at <= unix_now() {
        let grant = Grant::RefreshToken(&tokens.refresh_token);
        tokens = request_tokens(http, sign_in, &tokens.client_id, grant).await?;
        let refreshed = tokens.clone();
        use_store(move || lock.save(&refreshed)).await?;
    }
    Ok(AccessToken {
        secret: tokens.access_token.into(),
        is_bearer: true,
        renew_at: Some(tokens.expires_at),
        base_url: sign_in.base_url.clone(),
    })
}

/// Runs an operation on the token store, on a thread that may block.
async fn use_store<T: Send + 'static>(
    operation: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    let outcome = spawn_blocking(operation).await.map_err(io::Error::from);
    outcome
        .flatten()
        .map_err(|error| Failure::bad_credentials(error.to_string()))
}

/// The headers for the Codex backend, which takes an access token that the user supplies.
pub(super) fn codex_headers(token: &AccessToken) -> Vec<(&'static str, String)> {
    let mut headers = vec![
        ("originator", "depute".to_owned()),
        ("openai-beta", "responses=experimental".to_owned()),
    ];
    if let Some(id) = account_id(token.secret.expose_secret()) {
        headers.push(("chatgpt-account-id", id));
    }
    headers
}

/// Reads the ChatGPT account's id from the claims of a JSON Web Token.
fn account_id(jwt: &str) -> Option<String> {
    let payload = jwt.split('.').nth(1)?.trim_end_matches('=');
    let payload = BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?;
    let claims: Value = serde_json::from_slice(&payload).ok()?;
    let id = claims["https://api.openai.com/auth"]["chatgpt_account_id"].as_str()?;
    Some(id.to_owned())
}
