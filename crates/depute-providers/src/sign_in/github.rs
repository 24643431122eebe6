//! GitHub Copilot, which takes the user's GitHub token as it is.

use depute_catalog::SignIn;
use depute_types::{Message, ModelErrorKind, Request};

use super::service::{self, Access};
use crate::{
    failure::{Class, Failure},
    http::Http,
};

/// The tokens that Copilot refuses from Depute, by how they start.
const UNFIT: &[(&str, &str)] = &[
    ("ghp_", "a classic personal access token"),
    ("github_pat_", "a fine-grained personal access token"),
];
/// Starts a token of Copilot's own, which GitHub doesn't know.
const COPILOT_TOKEN: &str = "tid=";

fn check_kind(token: &str) -> Result<(), Failure> {
    let Some((start, kind)) = UNFIT.iter().find(|(start, _)| token.starts_with(start)) else {
        return Ok(());
    };
    let cause = format!("this is {kind} (`{start}…`), which Copilot doesn't take from Depute");
    Err(
        Failure::new(Class::Final(ModelErrorKind::Credentials), cause).fixed_by(
            "Use an OAuth token (`gho_…`), such as `gh auth token` prints after `gh auth login`",
        ),
    )
}

/// The host that serves this token's account, if GitHub names one.
pub(crate) async fn host(
    http: &Http,
    sign_in: &SignIn,
    token: &str,
) -> Result<Option<String>, Failure> {
    check_kind(token)?;
    let url = service::url(sign_in, "/copilot_internal/user")?;
    let account = match service::fetch(
        http.client(&url).await?.get(url.clone()).bearer_auth(token),
        token,
    )
    .await
    {
        // The route is GitHub's to withdraw, and most accounts work at the usual host.
        Err(failure) if matches!(failure.status, Some(403 | 404)) => return Ok(None),
        account => account?,
    };
    // The token goes there, so it must be as safe a way as the one that it has just taken.
    let is_safe = |api: &&str| api.starts_with("https://") || url.scheme() == "http";
    Ok(account["endpoints"]["api"]
        .as_str()
        .filter(is_safe)
        .map(str::to_owned))
}

pub(crate) async fn access(http: &Http, sign_in: &SignIn, token: &str) -> Result<Access, Failure> {
    check_kind(token)?;
    let mut access = Access::lasting(token, true);
    if sign_in.base_url.is_some() && !token.starts_with(COPILOT_TOKEN) {
        access.base_url = host(http, sign_in, token)
            .await?
            .or(sign_in.base_url.clone());
    }
    Ok(access)
}

pub(super) fn headers(request: &Request<'_>) -> Vec<(&'static str, &'static str)> {
    let is_prompt = matches!(
        request.messages.last().map(|message| &**message),
        Some(Message::User(_))
    );
    let has_image = |message: &Message| matches!(message, Message::Results(all) if all.iter().any(|it| it.image.is_some()));
    let vision = request
        .messages
        .iter()
        .any(|message| has_image(message))
        .then_some(("copilot-vision-request", "true"));
    let initiator = (
        "x-initiator",
        if request.by_person && is_prompt {
            "user"
        } else {
            "agent"
        },
    );
    [("openai-intent", "conversation-edits"), initiator]
        .into_iter()
        .chain(vision)
        .collect()
}
