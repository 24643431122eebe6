//! What each wire implements.

use depute_types::{Bill, Message, ModelSpec, Progress, Reply, Request};
use serde_json::{Map, Value};

use crate::failure::Failure;

/// Builds the requests of one wire, and decodes its replies.
pub(crate) trait Adapter: Send + Sync {
    fn route(&self, spec: &ModelSpec) -> Route;

    /// Whether a reply is JSON Lines, not server-sent events.
    fn streams_json_lines(&self) -> bool {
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

    /// The body, less the history and the thinking level. The result is cached, so whatever it depends
    /// on must be among the inputs that `PreambleCache` compares.
    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope;

    /// One message's items in the history. They depend on nothing else, so that the prefix that the
    /// provider has cached stays valid.
    fn encode_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value>;

    /// The items of the history's last message, which may carry a cache marker.
    fn encode_last_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value> {
        self.encode_message(spec, message)
    }

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// A request's path, and what it is relative to.
pub(crate) enum Route {
    UnderBaseUrl(String),
    /// A local server's own routes lie beside its `/v1`.
    UnderRoot(&'static str),
}

/// A request's body without its history.
pub(crate) struct Envelope {
    pub(crate) fields: Map<String, Value>,
    /// The name of the field that holds the history.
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

/// Takes each piece of a model's output, as [`Progress::Text`] or [`Progress::OtherOutput`].
pub(crate) type OnOutput<'a> = dyn Fn(Progress<'_>) + Send + Sync + 'a;

/// Assembles one reply from the events of its stream.
pub(crate) trait Decoder: Send {
    /// Takes one event's data, and passes what the model wrote in it to `on_output`.
    fn feed(&mut self, data: &str, on_output: &OnOutput<'_>) -> Result<EventOutcome, Failure>;

    /// What the provider has reported so far, even in an event that was a failure.
    fn bill(&self, spec: &ModelSpec) -> Bill;

    /// The reply, once [`EventOutcome::Done`] was seen.
    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EventOutcome {
    /// A ping, or an event that we don't know.
    Idle,
    Progress,
    Done,
}
