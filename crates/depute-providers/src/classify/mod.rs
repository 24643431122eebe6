//! Turns a server's error into a [`Failure`].

mod echoes;
mod phrases;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use depute_types::{
    ModelErrorKind::{Credentials, Overflow, Quota, Rejected, UnknownModel},
    Request,
};
use reqwest::Url;
use serde_json::{Value, json};

use self::echoes::Sent;
use crate::{
    failure::{Class, Failure, RejectedPart},
    http::ErrorResponse,
};

const REJECTED: Class = Class::Permanent(Rejected);

/// Classifies the response to a request for `model` at `url`.
pub(crate) fn model_response(response: &ErrorResponse, url: &Url, model: &str) -> Failure {
    // A success gets here only if it is a web page.
    if matches!(response.status, 200..300 | 404 | 405) {
        return not_found(response, url, model);
    }
    let mut failure = http_response(response);
    let is_deprecated =
        deprecated_subject(&failure.message).is_some_and(|subject| has_word(subject, model));
    if failure.class == REJECTED && is_deprecated {
        failure.class = Class::Permanent(UnknownModel);
    }
    failure
}

/// Tells a model that doesn't exist from an address that has no such API.
fn not_found(response: &ErrorResponse, url: &Url, model: &str) -> Failure {
    let is_html = response.body.trim_start().starts_with('<');
    let body = if is_html {
        "a web page"
    } else {
        &response.body
    };
    let mut failure = from_response_with_body(response, body);

    // Some servers echo the path, which may name the model.
    let text = body.replace(url.path(), "");
    let mentions_model = text.to_lowercase().contains("model") || has_word(&text, model);
    if failure.class == REJECTED && response.status == 404 && mentions_model {
        failure.class = Class::Permanent(UnknownModel);
        failure
    } else if text.contains("No endpoints found") {
        failure.with_advice("Choose another model, or widen the account's provider settings")
    } else if failure.class == REJECTED {
        let address = format!("{}{}", url.origin().ascii_serialization(), url.path());
        failure.with_advice(format!(
            "No such API is at {address}: check the provider's `base_url` and `wire`"
        ))
    } else {
        failure
    }
}

/// Classifies a response by its status, headers and body alone.
pub(crate) fn http_response(response: &ErrorResponse) -> Failure {
    from_response_with_body(response, &response.body)
}

fn from_response_with_body(response: &ErrorResponse, body: &str) -> Failure {
    let status = response.status;
    let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
    // Gemini wraps its error in an array.
    let json = json.get(0).unwrap_or(&json);
    let mut failure = ErrorBody::new(Some(status), json).into_failure();

    failure.message = match response.header("location") {
        Some(target) if (300..400).contains(&status) => {
            format!("HTTP {status} redirects to {target}, where the key is not sent")
        }
        _ => format!("HTTP {status}: {}", failure.message),
    };
    failure.class = match (response.header("x-should-retry"), failure.class) {
        (Some("true"), REJECTED) => Class::Transient,
        (Some("false"), Class::Transient | Class::Throttled) => REJECTED,
        (_, class) => class,
    };
    failure.retry_after = retry_after_header(response).or(failure.retry_after);
    failure
}

/// Classifies an error event that came in a stream, after a 200.
pub(crate) fn stream_error(event: &Value) -> Failure {
    let code = event["error"]["code"].as_u64();
    let status = code.and_then(|code| code.try_into().ok());
    ErrorBody::new(status, event).into_failure()
}

/// Classifies a failure again without the words that it has echoed from `request`, if those have swayed its class.
pub(crate) fn without_echoes(mut failure: Failure, request: &Request<'_>) -> Failure {
    let Some(mut body) = failure.body.take() else {
        return failure;
    };
    // The status says as much, and a throttled fan-out fails often.
    if failure.status == Some(429) && failure.class == Class::Throttled {
        return failure;
    }
    let echoing_class = ErrorBody::new(failure.status, &body).class();
    Sent::in_request(request).remove_from(&mut body);
    let own = ErrorBody::new(failure.status, &body);
    let class = own.class();
    if class != echoing_class {
        failure.class = class;
    }
    failure.rejected_part = own.rejected_part(class);
    failure
}

/// The JSON of an error, in any provider's form.
struct ErrorBody<'a> {
    /// An error in a stream may have no status.
    status: Option<u16>,
    body: &'a Value,
    message: String,
    /// The whole body in lower case, to search for phrases.
    text: String,
    /// Google's structured details.
    details: &'a [Value],
}

impl<'a> ErrorBody<'a> {
    fn new(status: Option<u16>, body: &'a Value) -> Self {
        let error = error_in(body);
        Self {
            status,
            body,
            message: error_message(error),
            text: body.to_string().to_lowercase(),
            details: error["details"].as_array().map_or(&[], Vec::as_slice),
        }
    }

    fn into_failure(self) -> Failure {
        let class = self.class();
        Failure {
            is_hang_up: false,
            body: Some(Box::new(self.body.clone())),
            class,
            retry_after: self.retry_after(),
            status: self.status,
            rejected_part: self.rejected_part(class),
            advice: None,
            message: self.message,
        }
    }

    /// Phrases outrank the status, since a spent quota also uses 429.
    fn class(&self) -> Class {
        if self.is_daily_quota() {
            return Class::Permanent(Quota);
        }
        match (phrases::class(&self.text), self.status) {
            // A limit on tokens a minute may be worded like a full window.
            (Some(Class::Permanent(Overflow)), Some(429 | 529)) => Class::Throttled,
            // These statuses say that the request itself is at fault, whatever words it holds.
            (Some(Class::Throttled), Some(400 | 422)) if !self.has_code_for_throttling() => {
                REJECTED
            }
            (Some(class), _) => class,
            (None, Some(status)) => self.class_by_status(status),
            (None, None) => self.class_without_status(),
        }
    }

    fn has_code_for_throttling(&self) -> bool {
        let error = error_in(self.body);
        let codes = json!([error["type"], error["code"], error["status"]]);
        phrases::class(&codes.to_string().to_lowercase()) == Some(Class::Throttled)
    }

    fn class_by_status(&self, status: u16) -> Class {
        match status {
            429 | 529 => Class::Throttled,
            401 | 403 => Class::Permanent(Credentials),
            402 => Class::Permanent(Quota),
            400 | 404 | 410 if self.is_model_deprecated() => Class::Permanent(UnknownModel),
            410 if self.text.contains("model") => Class::Permanent(UnknownModel),
            413 => Class::Permanent(Overflow),
            408 | 409 | 500.. => Class::Transient,
            _ => REJECTED,
        }
    }

    fn class_without_status(&self) -> Class {
        let is_model_missing = self.text.contains("not_found") && self.message.contains("model");
        if is_model_missing || self.is_model_deprecated() {
            Class::Permanent(UnknownModel)
        } else if phrases::is_invalid_request(&self.text) {
            REJECTED
        } else {
            Class::Transient
        }
    }

    fn is_daily_quota(&self) -> bool {
        self.details
            .iter()
            .filter_map(|detail| detail["violations"].as_array())
            .flatten()
            .filter_map(|violation| violation["quotaId"].as_str())
            .any(|quota| quota.contains("PerDay") || quota.contains("Daily"))
    }

    fn is_model_deprecated(&self) -> bool {
        deprecated_subject(&self.message.to_lowercase())
            .is_some_and(|subject| subject.contains("model"))
    }

    /// How long a subscription's usage limit still lasts.
    fn time_to_reset(&self) -> Option<Duration> {
        let error = error_in(self.body);
        if let Some(seconds) = error["resets_in_seconds"].as_u64() {
            return Some(Duration::from_secs(seconds));
        }
        let end = UNIX_EPOCH.checked_add(Duration::from_secs(error["resets_at"].as_u64()?))?;
        Some(end.duration_since(SystemTime::now()).unwrap_or_default())
    }

    fn retry_after(&self) -> Option<Duration> {
        // Google names a delay of seconds even for a quota that lasts all day.
        if self.is_daily_quota() {
            return None;
        }
        if let Some(time) = self.time_to_reset() {
            return Some(time);
        }
        let in_details = self.details.iter().find_map(|detail| {
            let delay = detail["retryDelay"].as_str()?;
            parse_seconds(delay.trim_end_matches('s'))
        });
        // An error in a stream has no headers, so OpenAI gives the delay only in its message.
        if in_details.is_none() && self.status.is_none() {
            return delay_in_words(&self.text);
        }
        in_details
    }

    fn rejected_part(&self, class: Class) -> Option<RejectedPart> {
        let is_about_account = matches!(
            class,
            Class::Throttled | Class::Permanent(Credentials | Quota)
        );
        let is_outage = matches!(self.status, Some(501..));
        if is_about_account || is_outage {
            return None;
        }
        // Only the message is searched, since the rest of the body may echo the request.
        if class == REJECTED && self.message.to_lowercase().contains("temperature") {
            return Some(RejectedPart::Temperature);
        }
        phrases::rejected_part(&self.text)
    }
}

fn error_in(body: &Value) -> &Value {
    match &body["error"] {
        Value::Null => body,
        error => error,
    }
}

fn error_message(error: &Value) -> String {
    let candidates = [&error["message"], &error["detail"], error];
    let message = match candidates.into_iter().find_map(Value::as_str) {
        Some(text) => text.to_owned(),
        None => error.to_string(),
    };
    // OpenRouter's own message is only "Provider returned error".
    match &error["metadata"]["raw"] {
        Value::Null => message,
        raw => format!("{message}: {}", depute_text::of_json(raw)),
    }
}

/// The text before "has been deprecated", unless it speaks of a parameter.
fn deprecated_subject(message: &str) -> Option<&str> {
    let (subject, _) = message.split_once("has been deprecated")?;
    (!subject.contains("parameter")).then_some(subject)
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| c.is_whitespace() || "\"'`".contains(c))
        .any(|candidate| candidate.trim_end_matches('.') == word)
}

fn retry_after_header(response: &ErrorResponse) -> Option<Duration> {
    if let Some(delay) = response.header("retry-after-ms").and_then(parse_millis) {
        return Some(delay);
    }
    let value = response.header("retry-after")?;
    if let Some(delay) = parse_seconds(value) {
        return Some(delay);
    }
    let date = httpdate::parse_http_date(value).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

/// Reads the delay in "try again in 11.5s" or "try again in 20ms".
fn delay_in_words(text: &str) -> Option<Duration> {
    let (_, rest) = text.split_once("try again in ")?;
    let number_end = rest.find(|c: char| !c.is_ascii_digit() && c != '.')?;
    let (number, unit) = rest.split_at(number_end);
    let unit = unit.trim_start();
    if unit.starts_with("ms") {
        parse_millis(number)
    } else if unit.starts_with('s') {
        parse_seconds(number)
    } else {
        None
    }
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn parse_millis(text: &str) -> Option<Duration> {
    Some(parse_seconds(text)? / 1000)
}
