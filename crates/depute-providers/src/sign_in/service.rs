//! Requests to a sign-in service, and their errors.

use std::time::Duration;

use depute_catalog::SignIn;
use depute_types::ModelErrorKind;
use reqwest::{RequestBuilder, Url};
use serde_json::Value;

use crate::{
    classify,
    failure::{Class, Failure},
    http,
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Why a sign-in failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the sign-in failed: {0}")]
pub struct SignInError(String);

impl SignInError {
    /// The error's message, without the leading "the sign-in failed".
    pub fn cause(&self) -> &str {
        &self.0
    }
}

impl From<Failure> for SignInError {
    fn from(failure: Failure) -> Self {
        let cause = depute_text::one_line(&failure.message, 500);
        match failure.advice {
            Some(advice) => Self(format!("{cause}. {advice}")),
            None => Self(cause),
        }
    }
}

pub(super) fn url(sign_in: &SignIn, path: &str) -> Result<Url, Failure> {
    http::parse_url(&format!("{}{path}", sign_in.url.trim_end_matches('/')))
}

/// Sends a request and returns the JSON of its response. `secret` is kept out of any error.
pub(super) async fn fetch_json(request: RequestBuilder, secret: &str) -> Result<Value, Failure> {
    let body = fetch_text(request, secret).await?;
    serde_json::from_str(&body)
        .map_err(|_| Failure::transient("the sign-in service's reply is not JSON"))
}

/// Sends a request and returns the body of its response. `secret` is kept out of any error.
pub(super) async fn fetch_text(request: RequestBuilder, secret: &str) -> Result<String, Failure> {
    let response = request
        .header("accept", "application/json")
        .timeout(TIMEOUT)
        .send()
        .await
        .map_err(|error| Failure::connection(&error))?;
    if response.status().is_success() {
        return Ok(http::read_text(response).await);
    }
    let response = http::read_error_response(response, http::deadline_in(TIMEOUT)).await;
    let mut failure = classify::http_response(&response);
    failure.message = depute_http::redact_secrets(&failure.message, Some(secret), []);
    // Whatever its words, a sign-in service's error is about the credential, not a model request.
    failure.rejected_part = None;
    if let Class::Permanent(kind) = &mut failure.class {
        *kind = ModelErrorKind::Credentials;
    }
    Err(failure)
}

/// A string field of a sign-in service's reply, which must not be empty.
pub(super) fn required_field<'a>(reply: &'a Value, name: &str) -> Result<&'a str, Failure> {
    match reply[name].as_str() {
        Some(value) if !value.is_empty() => Ok(value),
        _ => Err(Failure::rejected(format!(
            "the sign-in service's reply has no `{name}`"
        ))),
    }
}
