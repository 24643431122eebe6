//! The wires. Nothing here does I/O.

mod chat;
mod gemini;
mod messages;
mod responses;
#[cfg(test)]
mod tests;

use depute_types::{AssistantMessage, Image, Message, ModelSpec, Quirk, Reply, Request, Stop, Usage, Wire};
use serde_json::{Map, Value};

use crate::failure::Failure;

pub(crate) fn adapter(wire: Wire) -> Option<&'static dyn Adapter> {
    match wire {
        Wire::Messages => Some(&messages::Messages),
        Wire::Chat => Some(&chat::Chat),
        Wire::Responses => Some(&responses::Responses),
        Wire::Gemini => Some(&gemini::Gemini),
        _ => None,
    }
}

/// Starts the ids that we make for calls that came without one.
const OWN_ID_PREFIX: &str = "depute_";

pub(crate) trait Adapter: Send + Sync {
    /// What follows the base URL.
    fn path(&self, spec: &ModelSpec) -> String;

    /// The header for an API key, unless that is `Authorization`.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    fn headers(&self, _spec: &ModelSpec, _request: &Request<'_>) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// The body, less the history and the thinking level.
    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope;

    /// One message's items in the history. They depend on nothing else, so the cached prefix holds; only
    /// the `last` message may differ, by a cache marker.
    fn items(&self, spec: &ModelSpec, message: &Message, last: bool) -> Vec<Value>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

pub(crate) struct Envelope {
    pub(crate) fields: Map<String, Value>,
    pub(crate) history_key: &'static str,
    /// What leads the history, such as a system message.
    pub(crate) first_item: Option<Value>,
}

impl Envelope {
    /// Leaves out the fields that are `null` or `[]`.
    fn new(fields: Value, history_key: &'static str, first_item: Option<Value>) -> Self {
        let mut fields = if let Value::Object(fields) = fields { fields } else { Map::new() };
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
        Self { fields, history_key, first_item }
    }
}

pub(crate) trait Decoder: Send {
    /// Takes one event's data, and passes any of the answer's text to `on_text`.
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<Flow, Failure>;

    /// The reply, once [`Flow::Done`] was seen.
    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// A ping, or an event that we don't know.
    Idle,
    Progress,
    Done,
}

/// An event's JSON. Data that isn't meant as JSON is an unknown event, but broken JSON may be lost text.
fn parse(data: &str) -> Result<Value, Failure> {
    match serde_json::from_str(data) {
        Ok(event @ Value::Object(_)) => Ok(event),
        Err(error) if data.trim_start().starts_with('{') => {
            Err(Failure::transient(format!("an event of the reply is not JSON: {error}")))
        }
        _ => Ok(Value::Null),
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds to a string field, which may not exist yet.
fn push_str(object: &mut Map<String, Value>, key: &str, more: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(object.insert(key.to_owned(), more.into())),
    }
}

/// The server's id for a call, or one of ours.
fn call_id(given: &str) -> String {
    if given.is_empty() { format!("{OWN_ID_PREFIX}{:016x}", fastrand::u64(..)) } else { given.to_owned() }
}

/// A call's arguments for a server that insists on an object. The call's result says what was wrong.
fn arguments_object(arguments: &str) -> Value {
    Value::Object(serde_json::from_str(arguments).unwrap_or_default())
}

/// The same as text, which stays as the model wrote it if it is sound.
fn arguments_text(arguments: &str) -> &str {
    if serde_json::from_str::<Map<String, Value>>(arguments).is_ok() { arguments } else { "{}" }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

/// A message's opaque data, if this model produced it.
fn own_opaque<'a>(spec: &ModelSpec, message: &'a AssistantMessage) -> Option<&'a Value> {
    message.opaque.as_ref().filter(|opaque| opaque.model == spec.model).map(|opaque| &opaque.data)
}

fn output_limit(spec: &ModelSpec, request: &Request<'_>) -> Option<u32> {
    let limit = request.max_output_tokens.filter(|_| !spec.quirks.contains(&Quirk::NoOutputLimit))?;
    Some(limit.min(spec.max_output.unwrap_or(limit)))
}

fn reply(message: AssistantMessage, stop: Stop, usage: Usage) -> Reply {
    let mut reply = Reply::new(message, usage);
    reply.stop = stop;
    reply
}
