//! GitHub Copilot, which takes the user's GitHub token as it is.

use depute_catalog::SignIn;
use depute_types::{Message, Request};

use super::{service, tokens::AccessToken};
use crate::{failure::Failure, http::HttpClients};

/// The prefix and the name of each kind of token that Copilot doesn't take from Depute.
const UNSUPPORTED_TOKENS: &[(&str, &str)] = &[
    ("ghp_", "a classic personal access token"),
    ("github_pat_", "a fine-grained personal access token"),
];
/// The prefix of a token of Copilot's own, which GitHub doesn't know.
const COPILOT_TOKEN_PREFIX: &str = "tid=";

fn check_token_kind(token: &str) -> Result<(), Failure> {
    let Some((prefix, kind)) = UNSUPPORTED_TOKENS
        .iter()
        .find(|(prefix, _)| token.starts_with(prefix))
    else {
        return Ok(());
    };
    let cause = format!("this is {kind} (`{prefix}…`), which Copilot doesn't take from Depute");
    let advice =
        "Use an OAuth token (`gho_…`), such as `gh auth token` prints after `gh auth login`";
    Err(Failure::bad_credentials(cause).with_advice(advice))
}

/// Asks GitHub for the base URL that serves this token's account. It may name none.
pub(crate) async fn account_base_url(
    http: &HttpClients,
    sign_in: &SignIn,
    token: &str,
) -> Result<Option<String>, Failure> {
    check_token_kind(token)?;
    let url = service::url(sign_in, "/copilot_internal/user")?;
    let request = http
        .client_for(&url)
        .await?
        .get(url.clone())
        .bearer_auth(token);
    let account = match service::fetch_json(request, token).await {
        Ok(account) => account,
        // GitHub may withdraw this route, and most accounts work at the usual host.
        Err(failure) if matches!(failure.status, Some(403 | 404)) => return Ok(None),
        Err(failure) => return Err(failure),
    };
    let Some(base_url) = account["endpoints"]["api"].as_str() else {
        return Ok(None);
    };
    // The token will be sent there, so HTTPS must not give way to plain HTTP.
    let is_as_secure = base_url.starts_with("https://") || url.scheme() == "http";
    Ok(is_as_secure.then(|| base_url.to_owned()))
}

/// Pairs a GitHub token with its account's base URL, unless the user has configured an address.
pub(crate) async fn access_token(
    http: &HttpClients,
    sign_in: &SignIn,
    token: &str,
) -> Result<AccessToken, Failure> {
    check_token_kind(token)?;
    let mut access_token = AccessToken::bearer(token);
    if sign_in.base_url.is_some() && !token.starts_with(COPILOT_TOKEN_PREFIX) {
        let own_base_url = account_base_url(http, sign_in, token).await?;
        access_token.base_url = own_base_url.or_else(|| sign_in.base_url.clone());
    }
    Ok(access_token)
}

pub(super) fn request_headers(request: &Request<'_>) -> Vec<(&'static str, &'static str)> {
    let last_message = request.messages.last().map(AsRef::as_ref);
    let is_from_person =
        request.is_prompted_by_person && matches!(last_message, Some(Message::User(_)));
    let mut headers = vec![
        ("openai-intent", "conversation-edits"),
        ("x-initiator", if is_from_person { "user" } else { "agent" }),
    ];
    if request.messages.iter().any(|message| has_image(message)) {
        headers.push(("copilot-vision-request", "true"));
    }
    headers
}

fn has_image(message: &Message) -> bool {
    match message {
        Message::Results(results) => results.iter().any(|result| !result.images.is_empty()),
        _ => false,
    }
}
