//! Sorts what went wrong into what to do about it.

use std::{
    error::Error,
    time::{Duration, SystemTime},
};

use depute_types::ModelErrorKind::{self, Credentials, Overflow, Quota, Rejected, UnknownModel};
use reqwest::{Url, header::HeaderMap};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// Another attempt may work.
    Transient,
    /// Another attempt may work, if fewer go at once.
    Throttled,
    Final(ModelErrorKind),
}

/// A part of a request that may be the cause, and that the request can do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    AnyThinking,
    NoThinking,
    EarlierThinking,
    Images,
    /// Only those that the server has yet to accept.
    NewImages,
    TwoUserTurns,
    Temperature,
}

const BLAMES: &[(Blame, &[&str])] = &[
    (Blame::AnyThinking, &["does not support thinking"]),
    (Blame::NoThinking, &["reasoning is mandatory"]),
    (
        Blame::EarlierThinking,
        &["bound to a different conversation", "invalid `signature`"],
    ),
    (
        Blame::TwoUserTurns,
        &["roles must alternate", "unexpected role 'user' after role"],
    ),
    (Blame::Images, &["image", "multimodal", "mime type"]),
];

/// Fragments of an error's body, in lower case. They outrank the status, since a spent quota also uses
/// 429, and since an error inside a stream has no status.
const SIGNS: &[(Class, &[&str])] = &[
    (
        Class::Final(Quota),
        &[
            "spend_limit_reached",
            "billing_error",
            "credit balance is too low",
        ],
    ),
    (
        Class::Final(Quota),
        &[
            "insufficient_quota",
            "usage_limit_exceeded",
            "usage_limit_reached",
        ],
    ),
    (
        Class::Final(Quota),
        &[
            "usage_not_included",
            "usagelimiterror",
            "creditserror",
            "monthlylimiterror",
        ],
    ),
    (Class::Final(Quota), &["prepayment credits are depleted"]),
    (Class::Final(Rejected), &["input was flagged"]),
    (
        Class::Throttled,
        &[
            "rate_limit",
            "ratelimiterror",
            "overloaded",
            "slow_down",
            "resource_exhausted",
        ],
    ),
    (
        Class::Final(Overflow),
        &[
            "prompt is too long",
            "request_too_large",
            "context_length_exceeded",
        ],
    ),
    (
        Class::Final(Overflow),
        &[
            "exceeds the context window",
            "input token count",
            "exceeds the limit of",
        ],
    ),
    (
        Class::Final(Overflow),
        &[
            "context window exceeds limit",
            "decoded body exceeds",
            "prompt too long",
        ],
    ),
    (
        Class::Final(Overflow),
        &[
            "maximum context length",
            "exceeds the available context size",
        ],
    ),
    (
        Class::Final(Overflow),
        &[
            "greater than the context length",
            "maximum prompt length is",
        ],
    ),
    (
        Class::Final(Overflow),
        &["prompt exceeds max length", "exceeded model token limit"],
    ),
    (
        Class::Final(Overflow),
        &["range of input length should be", "context window exceeded"],
    ),
    (
        Class::Final(Overflow),
        &[
            "longer than the context length",
            "exceeds the context length",
        ],
    ),
    (
        Class::Final(UnknownModel),
        &["model_not_found", "model_not_supported", "\"modelerror\""],
    ),
    (
        Class::Final(UnknownModel),
        &["model is not supported", "not available for integrator"],
    ),
    (
        Class::Final(UnknownModel),
        &["model is unavailable", "deploymentnotfound"],
    ),
    (
        Class::Final(Credentials),
        &[
            "authentication_error",
            "invalid_api_key",
            "api_key_invalid",
            "\"autherror\"",
        ],
    ),
];

/// Fragments that put the fault in the request, where there is no status to say so.
const REFUSALS: &[&str] = &[
    "invalid_",
    "_policy",
    "data_residency",
    "permission_error",
    "\"image_",
    "_image",
];

/// One attempt's fault. Its message may hold anything that the server said, keys included.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Failure {
    pub(crate) class: Class,
    pub(crate) message: String,
    /// How long the server asks us to wait.
    pub(crate) delay: Option<Duration>,
    /// The response's, if one came.
    pub(crate) status: Option<u16>,
    pub(crate) blame: Option<Blame>,
    /// What the user can do, where the class doesn't tell.
    pub(crate) fix: Option<String>,
}

impl Failure {
    pub(crate) fn new(class: Class, message: impl Into<String>) -> Self {
        Self {
            class,
            message: message.into(),
            delay: None,
            status: None,
            blame: None,
            fix: None,
        }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(Class::Transient, message)
    }

    pub(crate) fn rejected(message: impl Into<String>) -> Self {
        Self::new(Class::Final(Rejected), message)
    }

    pub(crate) fn fixed_by(self, fix: impl Into<String>) -> Self {
        Self {
            fix: Some(fix.into()),
            ..self
        }
    }

    /// Servers echo keys in their errors.
    pub(crate) fn without<'a>(
        self,
        key: Option<&'a str>,
        headers: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            message: depute_http::without_secrets(&self.message, key, headers),
            ..self
        }
    }

    pub(crate) fn in_transit(error: &(dyn Error + 'static)) -> Self {
        let message = format!("the connection failed: {}", depute_http::root_cause(error));
        // The TLS library's error reaches us only as text.
        match message.contains("invalid peer certificate") {
            true => Self::rejected(message).fixed_by(
                "If a proxy or a private authority signs this server's certificate, set SSL_CERT_FILE to a PEM \
                 file that holds that authority's",
            ),
            false => Self::transient(message),
        }
    }

    /// The response to a request for `model` at `url`. A "not found" is about the model only if it speaks of one
    /// beyond echoing the path, and a web page is never a model's reply.
    pub(crate) fn at(url: &Url, model: &str, status: u16, headers: &HeaderMap, body: &str) -> Self {
        if !matches!(status, 200..300 | 404 | 405) {
            let mut failure = Self::from_response(status, headers, body);
            if failure.class == Class::Final(Rejected)
                && deprecated(&failure.message).is_some_and(|it| names(it, model))
            {
                failure.class = Class::Final(UnknownModel);
            }
            return failure;
        }
        let body = if body.trim_start().starts_with('<') {
            "a web page"
        } else {
            body
        };
        let (mut failure, said) = (
            Self::from_response(status, headers, body),
            body.replace(url.path(), ""),
        );
        let speaks_of_model = said.to_lowercase().contains("model") || names(&said, model);
        if failure.class == Class::Final(Rejected) && status == 404 && speaks_of_model {
            failure.class = Class::Final(UnknownModel);
        } else if said.contains("No endpoints found") {
            failure.fix =
                Some("Choose another model, or widen the account's provider settings".into());
        } else if failure.class == Class::Final(Rejected) {
            let address = format!("{}{}", url.origin().ascii_serialization(), url.path());
            failure.fix = Some(format!(
                "No such API is at {address}: check the provider's `base_url` and `wire`"
            ));
        }
        failure
    }

    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let mut failure = Self::from_body(Some(status), json.get(0).unwrap_or(&json));
        failure.message = match header("location").filter(|_| (300..400).contains(&status)) {
            Some(target) => {
                format!("HTTP {status} redirects to {target}, where the key is not sent")
            }
            None => format!("HTTP {status}: {}", failure.message),
        };
        failure.class = match (header("x-should-retry"), failure.class) {
            (Some("true"), Class::Final(Rejected)) => Class::Transient,
            (Some("false"), Class::Transient | Class::Throttled) => Class::Final(Rejected),
            (_, class) => class,
        };
        let until = |date| {
            Some(
                httpdate::parse_http_date(date)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        failure.delay = (header("retry-after-ms")
            .and_then(seconds)
            .map(|delay| delay / 1000))
        .or_else(|| header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
        .or(failure.delay);
        failure
    }

    /// An error event that came after a 200.
    pub(crate) fn in_stream(event: &Value) -> Self {
        Self::from_body(
            event["error"]["code"]
                .as_u64()
                .and_then(|code| code.try_into().ok()),
            event,
        )
    }

    fn from_body(status: Option<u16>, body: &Value) -> Self {
        let error = body
            .get("error")
            .filter(|error| !error.is_null())
            .unwrap_or(body);
        let said = [&error["message"], &error["detail"], error]
            .into_iter()
            .find_map(Value::as_str);
        let mut message = said.map_or_else(|| error.to_string(), str::to_owned);
        // OpenRouter's own message is only "Provider returned error".
        if let Some(raw) = error["metadata"].get("raw").filter(|raw| !raw.is_null()) {
            message = format!("{message}: {}", depute_text::of_json(raw));
        }
        let text = body.to_string().to_lowercase();
        let is_retired = deprecated(&message.to_lowercase()).is_some_and(|it| it.contains("model"));
        let details = || error["details"].as_array().into_iter().flatten();
        let daily_quota = details()
            .flat_map(|detail| detail["violations"].as_array().into_iter().flatten())
            .filter_map(|violation| violation["quotaId"].as_str())
            .any(|quota| quota.contains("PerDay") || quota.contains("Daily"));
        let by_sign = SIGNS
            .iter()
            .find(|(_, signs)| signs.iter().any(|sign| text.contains(sign)));
        let class = match (by_sign.map(|&(class, _)| class), status) {
            _ if daily_quota => Class::Final(Quota),
            (Some(Class::Final(Overflow)) | None, Some(429 | 529)) => Class::Throttled,
            (Some(class), _) => class,
            (None, Some(401 | 403)) => Class::Final(Credentials),
            (None, Some(402)) => Class::Final(Quota),
            (None, None | Some(400 | 404 | 410)) if is_retired => Class::Final(UnknownModel),
            (None, Some(410)) if text.contains("model") => Class::Final(UnknownModel),
            (None, Some(413)) => Class::Final(Overflow),
            (None, None) if text.contains("not_found") && message.contains("model") => {
                Class::Final(UnknownModel)
            }
            (None, None) if REFUSALS.iter().any(|sign| text.contains(sign)) => {
                Class::Final(Rejected)
            }
            (None, None | Some(408 | 409 | 500..)) => Class::Transient,
            (None, Some(_)) => Class::Final(Rejected),
        };
        let delay = details()
            .find_map(|detail| seconds(detail["retryDelay"].as_str()?.trim_end_matches('s')));
        let delay = delay.or_else(|| delay_in_words(&text).filter(|_| status.is_none()));
        let named = BLAMES
            .iter()
            .find(|(_, signs)| signs.iter().any(|sign| text.contains(sign)));
        let blame = match (class, named, status) {
            (Class::Throttled | Class::Final(Credentials | Quota), ..) | (.., Some(501..)) => None,
            // Not by the whole body, which may echo the request.
            (Class::Final(Rejected), ..) if message.to_lowercase().contains("temperature") => {
                Some(Blame::Temperature)
            }
            (_, Some(&(blame, _)), _) => Some(blame),
            // Some say only that an argument is invalid. A refused request costs nothing, so it is worth a try.
            (Class::Final(Rejected), None, Some(400 | 415 | 422)) => Some(Blame::Images),
            _ => None,
        };
        Self {
            delay,
            status,
            blame,
            ..Self::new(class, message)
        }
    }
}

/// What a message says has been deprecated, unless that is a parameter. A model is named after one, if at all.
fn deprecated(message: &str) -> Option<&str> {
    message
        .split_once("has been deprecated")
        .map(|(subject, _)| subject)
        .filter(|it| !it.contains("parameter"))
}

fn names(text: &str, model: &str) -> bool {
    text.split(|c: char| c.is_whitespace() || "\"'`".contains(c))
        .any(|word| word.trim_end_matches('.') == model)
}

/// An error inside a stream has no headers, so OpenAI's delay is only in its message.
fn delay_in_words(text: &str) -> Option<Duration> {
    let (_, rest) = text.split_once("try again in ")?;
    let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let (_, divisor) = [("ms", 1000), ("s", 1)]
        .into_iter()
        .find(|(name, _)| unit.trim_start().starts_with(name))?;
    Some(seconds(number)? / divisor)
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
