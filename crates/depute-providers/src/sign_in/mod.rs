//! The providers' sign-ins: all about a provider that isn't data.

mod callback;
pub(crate) mod chatgpt;
pub(crate) mod github;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use chatgpt::{ChatGptTokens, HeldTokens, TokenStore};
use depute_catalog::{Flow, Provider, SignIn};
use depute_types::{ModelErrorKind, Request};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;

use crate::{
    credential::Access,
    failure::{Class, Failure},
    http,
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Why a sign-in failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the sign-in failed: {0}")]
pub struct SignInError(String);

impl From<Failure> for SignInError {
    fn from(failure: Failure) -> Self {
        Self(depute_types::text::one_line(&failure.message, 500))
    }
}

pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// Five minutes before expiry, or halfway there for a token that lives less than ten.
fn renew_at(expires_at: u64) -> u64 {
    expires_at - (expires_at.saturating_sub(now()) / 2).min(300)
}

fn url(sign_in: &SignIn, path: &str) -> Result<Url, Failure> {
    http::url(&format!("{}{path}", sign_in.url.trim_end_matches('/')))
}

/// Sends a request that holds `secret`, and gives its JSON.
async fn fetch(request: RequestBuilder, secret: &str) -> Result<Value, Failure> {
    let response = request.header("accept", "application/json").timeout(TIMEOUT).send().await;
    let response = response.map_err(|error| Failure::in_transit(&error))?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = http::text(response).await;
    if status.is_success() {
        return serde_json::from_str(&body)
            .map_err(|_| Failure::transient("the sign-in service's reply is not JSON"));
    }
    let mut failure = Failure::from_response(status.as_u16(), &headers, &body).without(secret);
    if let Class::Final(kind) = &mut failure.class {
        *kind = ModelErrorKind::Credentials;
    }
    Err(failure)
}

fn field<'a>(reply: &'a Value, name: &str) -> Result<&'a str, Failure> {
    let missing = || Failure::rejected(format!("the sign-in service's reply has no `{name}`"));
    reply[name].as_str().filter(|value| !value.is_empty()).ok_or_else(missing)
}

/// The headers that a provider with a sign-in wants on each request.
pub(crate) fn headers(
    provider: &Provider,
    access: &Access,
    request: &Request<'_>,
) -> Vec<(&'static str, String)> {
    match provider.sign_in.as_ref().map(|sign_in| sign_in.flow) {
        Some(Flow::Github) => github::headers(request),
        Some(Flow::ChatGpt) if access.renew_at.is_none() => chatgpt::codex_headers(access),
        _ => Vec::new(),
    }
}
