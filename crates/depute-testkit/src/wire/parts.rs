//! Reads and writes the parts that several wires have in common.

use serde_json::Value;

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The media type in a `data:` URL.
pub(super) fn media_type(url: &Value) -> Option<String> {
    Some(
        url.as_str()?
            .strip_prefix("data:")?
            .split_once(";base64,")?
            .0
            .to_owned(),
    )
}

/// Splits a text in two, since real services stream arguments in pieces.
pub(super) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

pub(super) fn sse(events: impl IntoIterator<Item = Value>) -> String {
    let frame = |event: Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.into_iter().map(frame).collect()
}
