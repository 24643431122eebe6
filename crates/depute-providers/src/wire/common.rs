//! What several wires need.

use depute_types::{AssistantMessage, Bill, Image, ModelSpec, Quirk, Reply, Request, Stop};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::json::JsonExt;
use crate::failure::Failure;

/// The prefix of the ids that we make for calls that came without one.
pub(super) const GENERATED_ID_PREFIX: &str = "depute_";

/// The URL and the title of a page that a search found.
pub(super) type Source = (String, String);

/// Parses an event's data. Data that isn't meant as a JSON object is an unknown event, and gives an empty `T`.
/// Broken JSON is an error, since text may have been lost.
pub(super) fn parse_event<'a, T>(data: &'a str) -> Result<T, Failure>
where
    T: Default + Deserialize<'a>,
{
    if !data.trim_start().starts_with('{') {
        return Ok(T::default());
    }
    serde_json::from_str(data)
        .map_err(|error| Failure::transient(format!("an event of the reply is not JSON: {error}")))
}

pub(super) fn generate_call_id() -> String {
    format!("{GENERATED_ID_PREFIX}{:016x}", fastrand::u64(..))
}

/// The server's id for a call, or a generated one if it gave none.
pub(super) fn call_id(given: &Value) -> String {
    match given.text() {
        "" => generate_call_id(),
        id => id.to_owned(),
    }
}

/// A call's arguments as an object, which is empty if the model's were invalid. The call's result
/// tells the model what was wrong.
pub(super) fn arguments_object(arguments: &str) -> Value {
    Value::Object(serde_json::from_str(arguments).unwrap_or_default())
}

/// A call's arguments as the model wrote them, or `{}` if they are not a JSON object.
pub(super) fn arguments_text(arguments: &str) -> &str {
    match serde_json::from_str::<Map<String, Value>>(arguments) {
        Ok(_) => arguments,
        Err(_) => "{}",
    }
}

/// The text of arguments that a server sent as JSON, or left out.
pub(super) fn arguments_from_json(arguments: Option<&Value>) -> String {
    arguments.map_or_else(|| "{}".to_owned(), Value::to_string)
}

/// A model's id, percent-encoded for a path. It may come from an agent's file, and must not be able
/// to name another route.
pub(super) fn escaped_model_id(spec: &ModelSpec) -> String {
    let mut escaped = String::new();
    for byte in spec.model.id().trim_start_matches("models/").bytes() {
        if byte.is_ascii_alphanumeric() || b"-._@".contains(&byte) {
            escaped.push(byte.into());
        } else {
            escaped.push_str(&format!("%{byte:02X}"));
        }
    }
    escaped
}

/// Whether a stop reason is Gemini's for a call that can't be read. Gateways pass those on in Chat.
pub(super) fn is_garbled_call(reason: &str) -> bool {
    let reason = reason.to_uppercase();
    reason.contains("MALFORMED_FUNCTION_CALL") || reason.contains("UNEXPECTED_TOOL_CALL")
}

/// Why a reply stopped, for a reason that is none of the wire's ordinary ones.
pub(super) fn abnormal_stop(reason: &str) -> Stop {
    if is_garbled_call(reason) {
        Stop::Garbled(reason.to_owned())
    } else {
        Stop::Refused(reason.to_owned())
    }
}

/// Reads a cited page, whose URL is under `url_key`.
pub(super) fn source(page: &Value, url_key: &str) -> Option<Source> {
    let url = page[url_key].as_str()?;
    Some((url.to_owned(), page["title"].text().to_owned()))
}

/// Reads an array of cited pages that each have a `url`.
pub(super) fn sources(pages: &Value) -> impl Iterator<Item = Source> {
    pages.items().iter().filter_map(|page| source(page, "url"))
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// A message's opaque data, if the model of `spec` produced it. No other model can use it.
pub(super) fn own_opaque<'a>(spec: &ModelSpec, message: &'a AssistantMessage) -> Option<&'a Value> {
    let opaque = message.opaque.as_ref()?;
    (opaque.model == spec.model).then_some(&opaque.data)
}

/// The limit on output tokens to send, if the request has one and the service takes one.
pub(super) fn output_limit(spec: &ModelSpec, request: &Request<'_>) -> Option<u32> {
    if spec.quirks.contains(&Quirk::NoOutputLimit) {
        return None;
    }
    let limit = request.max_output_tokens?;
    Some(limit.min(spec.max_output.unwrap_or(limit)))
}

pub(super) fn reply(
    message: AssistantMessage,
    stop: Stop,
    bill: Bill,
    sources: Vec<Source>,
) -> Reply {
    let mut reply = Reply::new(message, bill.usage);
    reply.charged_usd = bill.charged_usd;
    reply.searches = bill.searches;
    reply.stop = stop;
    reply.sources = sources;
    reply
}
