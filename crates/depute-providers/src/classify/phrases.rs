//! The phrases by which providers' errors are recognized. All are in lower case.

use depute_types::ModelErrorKind::{Credentials, Overflow, Quota, Rejected, UnknownModel};

use crate::failure::{Class, RejectedPart};

/// The first row that matches wins.
const CLASSES: &[(Class, &[&str])] = &[
    (Class::Permanent(Quota), QUOTA),
    (Class::Permanent(Rejected), &["input was flagged"]),
    (Class::Throttled, THROTTLED),
    (Class::Permanent(Overflow), OVERFLOW),
    (Class::Permanent(UnknownModel), UNKNOWN_MODEL),
    (Class::Permanent(Credentials), BAD_CREDENTIALS),
];

const QUOTA: &[&str] = &[
    "spend_limit_reached",
    "billing_error",
    "credit balance is too low",
    "insufficient_quota",
    "usage_limit_exceeded",
    "usage_limit_reached",
    "usage_not_included",
    "usagelimiterror",
    "creditserror",
    "monthlylimiterror",
    "prepayment credits are depleted",
];

const THROTTLED: &[&str] = &[
    "rate_limit",
    "ratelimiterror",
    "overloaded",
    "slow_down",
    "resource_exhausted",
];

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "request_too_large",
    "context_length_exceeded",
    "exceeds the context window",
    "input token count",
    "exceeds the limit of",
    "context window exceeds limit",
    "decoded body exceeds",
    "prompt too long",
    "maximum context length",
    "exceeds the available context size",
    "greater than the context length",
    "maximum prompt length is",
    "prompt exceeds max length",
    "exceeded model token limit",
    "range of input length should be",
    "context window exceeded",
    "longer than the context length",
    "exceeds the context length",
];

const UNKNOWN_MODEL: &[&str] = &[
    "model_not_found",
    "model_not_supported",
    "\"modelerror\"",
    "model is not supported",
    "not available for integrator",
    "model is unavailable",
    "deploymentnotfound",
];

const BAD_CREDENTIALS: &[&str] = &[
    "authentication_error",
    "invalid_api_key",
    "api_key_invalid",
    "\"autherror\"",
];

const INVALID_REQUEST: &[&str] = &[
    "invalid_",
    "_policy",
    "data_residency",
    "permission_error",
    "\"image_",
    "_image",
];

const IMAGES: &[&str] = &[
    "image",
    "not a multimodal",
    "support multimodal",
    "mime type",
    "too much media",
    // Gemini says no more than this of a GIF.
    "request contains an invalid argument",
    // Ollama passes on what its decoders say.
    "png: ",
    "jpeg format",
];

/// The first row that matches wins.
const REJECTED_PARTS: &[(RejectedPart, &[&str])] = &[
    (RejectedPart::ThinkingLevel, &["does not support thinking"]),
    (RejectedPart::ThinkingOff, &["reasoning is mandatory"]),
    (
        RejectedPart::EarlierThinking,
        &["bound to a different conversation", "invalid `signature`"],
    ),
    (
        RejectedPart::ConsecutiveUserTurns,
        &["roles must alternate", "unexpected role 'user' after role"],
    ),
    (RejectedPart::CacheBreakpoint, &["prompt_cache_breakpoint"]),
    (RejectedPart::Images, IMAGES),
];

/// The class that an error's body names, if any.
pub(super) fn class(body: &str) -> Option<Class> {
    first_match(CLASSES, body)
}

/// The part of the request that an error's body names, if any.
pub(super) fn rejected_part(body: &str) -> Option<RejectedPart> {
    first_match(REJECTED_PARTS, body)
}

/// Whether an error's body puts the fault in the request.
pub(super) fn is_invalid_request(body: &str) -> bool {
    contains_any(body, INVALID_REQUEST)
}

fn first_match<T: Copy>(table: &[(T, &[&str])], body: &str) -> Option<T> {
    let (value, _) = table
        .iter()
        .find(|(_, phrases)| contains_any(body, phrases))?;
    Some(*value)
}

fn contains_any(body: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| body.contains(phrase))
}
