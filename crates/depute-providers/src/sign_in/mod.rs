//! The providers' sign-ins: all about a provider that can't be data in the catalogue.

pub(crate) mod chatgpt;
pub(crate) mod github;
mod service;
mod tokens;

use depute_catalog::{Flow, Provider};
use depute_types::Request;

pub(crate) use self::tokens::AccessToken;
pub use self::{
    chatgpt::Registration,
    service::SignInError,
    tokens::{ChatGptTokens, HeldTokens, TokenStore},
};

pub(crate) fn flow(provider: &Provider) -> Option<Flow> {
    provider.sign_in.as_ref().map(|sign_in| sign_in.flow)
}

/// The headers that describe a request, for a provider that wants any.
pub(crate) fn request_headers(
    provider: &Provider,
    request: &Request<'_>,
) -> Vec<(&'static str, &'static str)> {
    if flow(provider) == Some(Flow::Github) {
        github::request_headers(request)
    } else {
        Vec::new()
    }
}

/// The headers that describe the account, for a provider that wants any.
pub(crate) fn account_headers(
    provider: &Provider,
    token: &AccessToken,
) -> Vec<(&'static str, String)> {
    // Only a token from our own sign-in has a time for its renewal.
    let is_from_user = token.renew_at.is_none();
    if flow(provider) == Some(Flow::ChatGpt) && is_from_user {
        chatgpt::codex_headers(token)
    } else {
        Vec::new()
    }
}

/// Tells the user how to give Depute a credential for `provider`.
pub(crate) fn how_to_sign_in(provider: &Provider) -> String {
    let login = format!("run `depute login {}`", provider.id);
    let variables: Vec<&str> = provider
        .key_env
        .iter()
        .chain(&provider.bearer_env)
        .map(String::as_str)
        .collect();
    if variables.is_empty() {
        login
    } else {
        format!("set {}, or {login}", variables.join(" or "))
    }
}
