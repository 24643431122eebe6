//! The providers' sign-ins: all about a provider that isn't data.

pub(crate) mod chatgpt;
pub(crate) mod github;
mod service;

pub use chatgpt::{ChatGptTokens, HeldTokens, Registration, TokenStore};
use depute_catalog::{Flow, Provider};
use depute_types::Request;
pub use service::SignInError;
pub(crate) use service::{Access, now};

pub(crate) fn flow(provider: &Provider) -> Option<Flow> {
    provider.sign_in.as_ref().map(|sign_in| sign_in.flow)
}

/// The headers in which a provider wants to be told of a request.
pub(crate) fn request_headers(
    provider: &Provider,
    request: &Request<'_>,
) -> Vec<(&'static str, &'static str)> {
    if flow(provider) == Some(Flow::Github) {
        github::headers(request)
    } else {
        Vec::new()
    }
}

/// The headers in which it wants to be told of the account.
pub(crate) fn account_headers(provider: &Provider, access: &Access) -> Vec<(&'static str, String)> {
    let is_supplied = flow(provider) == Some(Flow::ChatGpt) && access.renew_at.is_none();
    if is_supplied {
        chatgpt::codex_headers(access)
    } else {
        Vec::new()
    }
}

pub(crate) fn how_to_sign_in(provider: &Provider) -> String {
    let variables = Vec::from_iter(
        provider
            .key_env
            .iter()
            .chain(&provider.bearer_env)
            .map(String::as_str),
    );
    let set = if variables.is_empty() {
        String::new()
    } else {
        format!("set {}, or ", variables.join(" or "))
    };
    format!("{set}run `depute login {}`", provider.id)
}
