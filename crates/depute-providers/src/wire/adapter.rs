//! What each wire implements.

use depute_types::{Bill, Message, ModelSpec, Reply, Request};
use serde_json::{Map, Value};

use crate::failure::Failure;

pub(crate) trait Adapter: Send + Sync {
    fn path(&self, spec: &ModelSpec) -> Path;

    /// Whether a reply is JSON Lines, not server-sent events.
    fn streams_lines(&self) -> bool {
        false
    }

    /// The header for an API key, unless that is `Authorization`.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    fn headers(
        &self,
        _spec: &ModelSpec,
        _request: &Request<'_>,
    ) -> Vec<(&'static str, &'static str)> {
        Vec::new()
    }

    /// The body, less the history and the thinking level. `Opening` must know all that this depends on.
    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope;

    /// One message's items in the history. They depend on nothing else, so the cached prefix holds; only
    /// the `last` message may differ, by a cache marker.
    fn items(&self, spec: &ModelSpec, message: &Message, last: bool) -> Vec<Value>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

pub(crate) enum Path {
    BeneathBase(String),
    /// A local server's own routes lie beside its `/v1`.
    FromRoot(&'static str),
}

pub(crate) struct Envelope {
    pub(crate) fields: Map<String, Value>,
    pub(crate) history_key: &'static str,
    /// What leads the history, such as a system message.
    pub(crate) first_item: Option<Value>,
}

impl Envelope {
    /// Leaves out the fields that are `null` or `[]`.
    pub(super) fn new(fields: Value, history_key: &'static str, first_item: Option<Value>) -> Self {
        let mut fields = if let Value::Object(fields) = fields {
            fields
        } else {
            Map::new()
        };
        fields.retain(|_, value| {
            !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty())
        });
        Self {
            fields,
            history_key,
            first_item,
        }
    }
}

pub(crate) trait Decoder: Send {
    /// Takes one event's data, and passes any of the answer's text to `on_text`.
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<Flow, Failure>;

    /// What the provider has reported so far, be it in an event that was a failure.
    fn bill(&self, spec: &ModelSpec) -> Bill;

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
