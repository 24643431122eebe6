//! What several wires need.

use depute_types::{AssistantMessage, Bill, Image, ModelSpec, Quirk, Reply, Request, Stop};
use serde_json::{Map, Value};

use crate::failure::Failure;

/// Starts the ids that we make for calls that came without one.
pub(super) const OWN_ID_PREFIX: &str = "depute_";

/// An event's JSON. Data that isn't meant as JSON is an unknown event, but broken JSON may be lost text.
pub(super) fn parse(data: &str) -> Result<Value, Failure> {
    match serde_json::from_str(data) {
        Ok(event @ Value::Object(_)) => Ok(event),
        Err(error) if data.trim_start().starts_with('{') => Err(Failure::transient(format!(
            "an event of the reply is not JSON: {error}"
        ))),
        _ => Ok(Value::Null),
    }
}

/// As `json!`, which would copy each value and all that is in it.
pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::from_iter(fields)
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds to a string field, which may not exist yet.
pub(super) fn push_str(object: &mut Map<String, Value>, key: &str, more: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(object.insert(key.to_owned(), more.into())),
    }
}

/// The server's id for a call, or one of ours.
pub(super) fn call_id(given: &str) -> String {
    if given.is_empty() {
        format!("{OWN_ID_PREFIX}{:016x}", fastrand::u64(..))
    } else {
        given.to_owned()
    }
}

/// A call's arguments for a server that insists on an object. The call's result says what was wrong.
pub(super) fn arguments_object(arguments: &str) -> Value {
    Value::Object(serde_json::from_str(arguments).unwrap_or_default())
}

/// The same as text, which stays as the model wrote it if it is sound.
pub(super) fn arguments_text(arguments: &str) -> &str {
    if serde_json::from_str::<Map<String, Value>>(arguments).is_ok() {
        arguments
    } else {
        "{}"
    }
}

/// A model's id as part of a path. It may come from an agent's file, and must not be able to name another route.
pub(super) fn id_in_path(spec: &ModelSpec) -> String {
    let escaped = spec
        .model
        .id()
        .trim_start_matches("models/")
        .bytes()
        .map(|byte| match byte {
            b'-' | b'.' | b'_' | b'@' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                char::from(byte).to_string()
            }
            _ => format!("%{byte:02X}"),
        });
    escaped.collect()
}

/// Why a reply stopped, where the reason is none of the wire's ordinary ones. Gemini's reach us on Chat too.
pub(super) fn odd_stop(reason: &str) -> Stop {
    match ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"]
        .iter()
        .any(|sign| reason.to_uppercase().contains(sign))
    {
        true => Stop::Garbled(reason.to_owned()),
        false => Stop::Refused(reason.to_owned()),
    }
}

/// The address and title of a cited page.
pub(super) fn source(page: &Value, address_key: &str) -> Option<(String, String)> {
    Some((
        page[address_key].as_str()?.to_owned(),
        string(&page["title"]).to_owned(),
    ))
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// A message's opaque data, if this model produced it.
pub(super) fn own_opaque<'a>(spec: &ModelSpec, message: &'a AssistantMessage) -> Option<&'a Value> {
    message
        .opaque
        .as_ref()
        .filter(|opaque| opaque.model == spec.model)
        .map(|opaque| &opaque.data)
}

pub(super) fn output_limit(spec: &ModelSpec, request: &Request<'_>) -> Option<u32> {
    let limit = request
        .max_output_tokens
        .filter(|_| !spec.quirks.contains(&Quirk::NoOutputLimit))?;
    Some(limit.min(spec.max_output.unwrap_or(limit)))
}

pub(super) fn reply(message: AssistantMessage, stop: Stop, bill: Bill) -> Reply {
    let mut reply = Reply::new(message, bill.usage);
    (reply.charged_usd, reply.searches) = (bill.charged_usd, bill.searches);
    reply.stop = stop;
    reply
}
