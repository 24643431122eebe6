//! The services' side of each wire. It is handwritten from their documents, and shares no code with the
//! adapters that it tests.

mod chat;
mod gemini;
mod messages;
mod responses;

use serde_json::Value;

use crate::{Reply, Request, reply::TokenCounts, rules::Violation};

/// A protocol that the server speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Wire {
    Messages,
    Responses,
    Chat,
    Gemini,
}

impl Wire {
    /// Every wire.
    pub const ALL: &[Self] = &[Self::Messages, Self::Responses, Self::Chat, Self::Gemini];

    /// Its name in the settings.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn of(path: &str) -> Option<Self> {
        let endings = [
            ("/v1/messages", Self::Messages),
            (":streamRawPredict", Self::Messages),
            ("/responses", Self::Responses),
            ("/chat/completions", Self::Chat),
            (":streamGenerateContent", Self::Gemini),
        ];
        endings
            .into_iter()
            .find(|(ending, _)| path.ends_with(ending))
            .map(|(_, wire)| wire)
    }

    pub(crate) fn parse(self, request: &mut Request) -> Result<(), Violation> {
        let body = request.body.clone();
        request.model = text(&body["model"]);
        match self {
            Self::Messages => messages::parse(&body, request),
            Self::Responses => responses::parse(&body, request),
            Self::Chat => chat::parse(&body, request),
            Self::Gemini => gemini::parse(&body, request),
        }
    }

    /// The events that carry the reply's content, and the events that end it.
    pub(crate) fn events(self, reply: &Reply, usage: TokenCounts) -> (String, String) {
        match self {
            Self::Messages => messages::events(reply, usage),
            Self::Responses => responses::events(reply, usage),
            Self::Chat => chat::events(reply, usage),
            Self::Gemini => gemini::events(reply, usage),
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The media type in a `data:` URL.
fn media_type(url: &Value) -> Option<String> {
    Some(
        url.as_str()?
            .strip_prefix("data:")?
            .split_once(";base64,")?
            .0
            .to_owned(),
    )
}

/// Splits a text in two, since real services stream arguments in pieces.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

fn sse(events: impl IntoIterator<Item = Value>) -> String {
    let frame = |event: Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.into_iter().map(frame).collect()
}
