//! What the sign-ins share: talking to their services, and what comes of it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use depute_catalog::SignIn;
use depute_types::ModelErrorKind;
use reqwest::{RequestBuilder, Url};
use secrecy::SecretString;
use serde_json::Value;

use crate::{
    failure::{Class, Failure},
    http,
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Why a sign-in failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the sign-in failed: {0}")]
pub struct SignInError(String);

impl SignInError {
    /// What went wrong, without saying in what.
    pub fn cause(&self) -> &str {
        &self.0
    }
}

impl From<Failure> for SignInError {
    fn from(failure: Failure) -> Self {
        let cause = depute_text::one_line(&failure.message, 500);
        Self(
            failure
                .fix
                .iter()
                .fold(cause, |cause, fix| format!("{cause}. {fix}")),
        )
    }
}

/// What one request is sent with.
pub(crate) struct Access {
    pub(crate) secret: SecretString,
    pub(crate) bearer: bool,
    /// When it should be renewed, in Unix seconds. `None` for a key.
    pub(crate) renew_at: Option<u64>,
    /// Where it is to be used, in place of the provider's address.
    pub(crate) base_url: Option<String>,
}

impl Access {
    pub(crate) fn lasting(secret: &str, bearer: bool) -> Self {
        Self {
            secret: secret.trim().into(),
            bearer,
            renew_at: None,
            base_url: None,
        }
    }
}

pub(crate) fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

/// Five minutes before expiry, or halfway there for a token that lives less than ten.
pub(super) fn renew_at(expires_at: u64) -> u64 {
    expires_at - (expires_at.saturating_sub(now()) / 2).min(300)
}

pub(super) fn url(sign_in: &SignIn, path: &str) -> Result<Url, Failure> {
    http::url(&format!("{}{path}", sign_in.url.trim_end_matches('/')))
}

/// Sends a request that holds `secret`, and gives its JSON.
pub(super) async fn fetch(request: RequestBuilder, secret: &str) -> Result<Value, Failure> {
    let body = send(request, secret).await?;
    serde_json::from_str(&body)
        .map_err(|_| Failure::transient("the sign-in service's reply is not JSON"))
}

pub(super) async fn send(request: RequestBuilder, secret: &str) -> Result<String, Failure> {
    let response = request
        .header("accept", "application/json")
        .timeout(TIMEOUT)
        .send()
        .await;
    let response = response.map_err(|error| Failure::in_transit(&error))?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = http::text(response).await;
    if status.is_success() {
        return Ok(body);
    }
    let mut failure =
        Failure::from_response(status.as_u16(), &headers, &body).without(Some(secret), []);
    failure.blame = None;
    if let Class::Final(kind) = &mut failure.class {
        *kind = ModelErrorKind::Credentials;
    }
    Err(failure)
}

pub(super) fn field<'a>(reply: &'a Value, name: &str) -> Result<&'a str, Failure> {
    let missing = || Failure::rejected(format!("the sign-in service's reply has no `{name}`"));
    reply[name]
        .as_str()
        .filter(|value| !value.is_empty())
        .ok_or_else(missing)
}
