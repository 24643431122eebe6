//! "Sign in with ChatGPT": OAuth with PKCE, in which the application registers itself.

use std::{fmt, io, sync::Arc};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use depute_catalog::SignIn;
use depute_http::Callback;
use depute_types::ModelErrorKind;
use secrecy::ExposeSecret;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::service::{self, Access, SignInError};
use crate::{
    failure::{Class, Failure},
    http::Http,
};

const RESOURCE: &str = "https://api.openai.com/v1";
/// Without this one of the scopes, a token calls no model.
const MODEL_SCOPE: &str = "chatgpt.tokens.use.direct";
const SCOPE: &str = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";

/// What a ChatGPT sign-in yields. Its `Debug` form hides the tokens.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChatGptTokens {
    /// The id that the sign-in issued to this installation.
    pub client_id: String,
    /// Sent with requests.
    pub access_token: String,
    /// Gets the next pair, and works once.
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

/// How ChatGPT knows this installation. Keep it from before the first sign-in on, and past any sign-out, or each
/// sign-in adds an application to the user's account.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registration {
    /// A UUID of our own making.
    pub host_id: String,
    /// What the first sign-in issued.
    pub client_id: Option<String>,
}

impl Registration {
    /// An installation that has never signed in.
    pub fn new() -> Result<Self, SignInError> {
        Ok(Self {
            host_id: random_uuid()?,
            client_id: None,
        })
    }
}

/// Where a sign-in's tokens are kept.
pub trait TokenStore: Send + Sync {
    /// Waits until no other process holds the tokens. It is called on a thread that may block.
    fn hold(&self) -> io::Result<Box<dyn HeldTokens>>;
}

/// Sole use of the stored tokens, until it is dropped.
pub trait HeldTokens: Send {
    /// The tokens as they are stored now.
    fn load(&self) -> io::Result<ChatGptTokens>;
    /// Replaces them.
    fn save(&mut self, tokens: &ChatGptTokens) -> io::Result<()>;
}

fn random<const N: usize>() -> Result<[u8; N], Failure> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map(|()| bytes)
        .map_err(|error| Failure::rejected(format!("no randomness: {error}")))
}

fn random_uuid() -> Result<String, Failure> {
    let hex = format!("{:032x}", u128::from_be_bytes(random()?));
    Ok(format!(
        "{}-{}-4{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[13..16],
        &hex[17..20],
        &hex[20..]
    ))
}

pub(crate) async fn sign_in(
    http: &Http,
    sign_in: &SignIn,
    registration: &Registration,
    visit: impl FnOnce(&str),
) -> Result<ChatGptTokens, Failure> {
    let secret = || random::<32>().map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(bytes));
    let (verifier, state) = (secret()?, secret()?);
    let callback = Callback::listen(sign_in.callback_port, "/auth/callback")
        .await
        .map_err(Failure::rejected)?;
    let (mut url, known) = (
        service::url(sign_in, "/api/accounts/authorize")?,
        registration.client_id.as_deref(),
    );
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("client_id", known.unwrap_or("dynamic_agent_client")),
        (
            "ext_agent_host_id",
            &format!("urn:uuid:{}", registration.host_id),
        ),
        ("redirect_uri", callback.url.as_str()),
        ("resource", RESOURCE),
        ("scope", SCOPE),
        ("state", &state),
        ("nonce", &secret()?),
        (
            "code_challenge",
            &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)),
        ),
        ("code_challenge_method", "S256"),
    ]);
    url.query_pairs_mut()
        .extend_pairs(known.is_none().then_some(("agent_name_hint", "Depute")));
    visit(url.as_str());
    let answer = Value::from_iter(
        callback
            .visited(&state)
            .await
            .map_err(Failure::rejected)?
            .query_pairs(),
    );
    if let Some(error) = answer["error"].as_str() {
        let failure = Failure::rejected(format!(
            "{error} {}",
            answer["error_description"].as_str().unwrap_or_default()
        ));
        return Err(match known.filter(|_| error != "access_denied") {
            Some(_) => failure.fixed_by(
                "To register afresh, log out and remove `registrations` from credentials.json",
            ),
            None => failure,
        });
    }
    let code = service::field(&answer, "code")?;
    let client_id = service::field(&answer, "client_id").or_else(|missing| known.ok_or(missing))?;
    let grant = [
        ("grant_type", "authorization_code"),
        ("code", code),
        ("code_verifier", &verifier),
        ("redirect_uri", callback.url.as_str()),
    ];
    redeem(http, sign_in, client_id, (&grant, code), None).await
}

async fn redeem(
    http: &Http,
    sign_in: &SignIn,
    client_id: &str,
    (grant, secret): (&[(&str, &str)], &str),
    earlier_refresh_token: Option<&str>,
) -> Result<ChatGptTokens, Failure> {
    let url = service::url(sign_in, "/api/accounts/oauth/token")?;
    let form = [grant, &[("client_id", client_id), ("resource", RESOURCE)]].concat();
    let reply = service::fetch(http.client(&url).await?.post(url).form(&form), secret).await?;
    if reply["scope"]
        .as_str()
        .is_some_and(|granted| !granted.split(' ').any(|it| it == MODEL_SCOPE))
    {
        let message =
            format!("the account did not grant `{MODEL_SCOPE}`, which lets Depute use its plan");
        return Err(Failure::new(
            Class::Final(ModelErrorKind::Credentials),
            message,
        ));
    }
    let refresh_token = service::field(&reply, "refresh_token")
        .or_else(|missing| earlier_refresh_token.ok_or(missing))?;
    Ok(ChatGptTokens {
        client_id: client_id.to_owned(),
        access_token: service::field(&reply, "access_token")?.to_owned(),
        refresh_token: refresh_token.to_owned(),
        expires_at: service::renew_at(
            service::now().saturating_add(reply["expires_in"].as_u64().unwrap_or(3600)),
        ),
    })
}

pub(crate) async fn revoke(
    http: &Http,
    sign_in: &SignIn,
    tokens: &ChatGptTokens,
) -> Result<(), Failure> {
    let (url, token) = (
        service::url(sign_in, "/api/accounts/oauth/revoke")?,
        tokens.refresh_token.as_str(),
    );
    let form = [
        ("token", token),
        ("token_type_hint", "refresh_token"),
        ("client_id", &tokens.client_id),
    ];
    service::send(http.client(&url).await?.post(url).form(&form), token)
        .await
        .map(drop)
}

/// The stored access token, refreshed first unless it is good, as when another process has just done so.
pub(crate) async fn renew(
    http: &Http,
    sign_in: &SignIn,
    store: Arc<dyn TokenStore>,
    rejected: Option<&Access>,
) -> Result<Access, Failure> {
    let unusable = |error: io::Error| {
        Failure::new(Class::Final(ModelErrorKind::Credentials), error.to_string())
    };
    let held = spawn_blocking(move || store.hold().and_then(|held| Ok((held.load()?, held)))).await;
    let (mut tokens, mut held) = held.map_err(io::Error::from).flatten().map_err(unusable)?;
    if tokens.expires_at <= service::now()
        || rejected.is_some_and(|it| it.secret.expose_secret() == tokens.access_token)
    {
        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", &tokens.refresh_token),
        ];
        let token = tokens.refresh_token.as_str();
        tokens = redeem(
            http,
            sign_in,
            &tokens.client_id,
            (&grant, token),
            Some(token),
        )
        .await?;
        let saved = spawn_blocking(move || held.save(&tokens).map(|()| tokens)).await;
        tokens = saved.map_err(io::Error::from).flatten().map_err(unusable)?;
    }
    Ok(Access {
        secret: tokens.access_token.into(),
        bearer: true,
        renew_at: Some(tokens.expires_at),
        base_url: sign_in.base_url.clone(),
    })
}

/// For the Codex backend, which takes an access token that the user supplies.
pub(super) fn codex_headers(access: &Access) -> Vec<(&'static str, String)> {
    let claims = access
        .secret
        .expose_secret()
        .split('.')
        .nth(1)
        .unwrap_or_default();
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(claims.trim_end_matches('='))
        .unwrap_or_default();
    let claims: Value = serde_json::from_slice(&claims).unwrap_or_default();
    let account = claims["https://api.openai.com/auth"]["chatgpt_account_id"].as_str();
    let always = [
        ("originator", "depute"),
        ("openai-beta", "responses=experimental"),
    ];
    let all = always
        .into_iter()
        .chain(account.map(|id| ("chatgpt-account-id", id)));
    all.map(|(name, value)| (name, value.to_owned())).collect()
}
