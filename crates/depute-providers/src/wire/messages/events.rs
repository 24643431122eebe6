//! The events of a reply on the Messages wire.
//!
//! A reply has an event for every few tokens, and a struct is much cheaper to parse than a map. Its fields are still
//! `Value`s, since a gateway may leave any of them out or give it another type.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{failure::Failure, wire::common};

/// Any event. The shape of its parts depends on its kind, so they stay unparsed until [`parse_part`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event<'a> {
    #[serde(rename = "type")]
    pub(super) kind: Value,
    pub(super) index: Value,
    #[serde(borrow)]
    pub(super) message: Option<&'a RawValue>,
    pub(super) content_block: Option<&'a RawValue>,
    pub(super) delta: Option<&'a RawValue>,
    pub(super) usage: Option<&'a RawValue>,
}

/// Parses one part of an event. A part that is missing or no object is empty.
pub(super) fn parse_part<'a, T>(part: Option<&'a RawValue>) -> Result<T, Failure>
where
    T: Default + Deserialize<'a>,
{
    common::parse_event(part.map_or("", RawValue::get))
}

/// The `message` of a `message_start`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MessageStart<'a> {
    #[serde(borrow)]
    pub(super) usage: Option<&'a RawValue>,
}

/// The `delta` of a `content_block_delta`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct BlockDelta {
    pub(super) text: Value,
    pub(super) thinking: Value,
    pub(super) signature: Value,
    pub(super) partial_json: Value,
    pub(super) citation: Value,
}

/// The `delta` of a `message_delta`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MessageDelta {
    pub(super) stop_reason: Value,
    pub(super) stop_details: Value,
}

/// What the server has counted so far.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ReportedUsage {
    pub(super) input_tokens: Value,
    pub(super) output_tokens: Value,
    pub(super) cache_read_input_tokens: Value,
    pub(super) cache_creation_input_tokens: Value,
    pub(super) output_tokens_details: Value,
    pub(super) server_tool_use: Value,
}

impl ReportedUsage {
    /// Takes the counts that `later` has, and keeps the others.
    pub(super) fn update(&mut self, later: Self) {
        replace_unless_null(&mut self.input_tokens, later.input_tokens);
        replace_unless_null(&mut self.output_tokens, later.output_tokens);
        replace_unless_null(
            &mut self.cache_read_input_tokens,
            later.cache_read_input_tokens,
        );
        replace_unless_null(
            &mut self.cache_creation_input_tokens,
            later.cache_creation_input_tokens,
        );
        replace_unless_null(&mut self.output_tokens_details, later.output_tokens_details);
        replace_unless_null(&mut self.server_tool_use, later.server_tool_use);
    }
}

fn replace_unless_null(field: &mut Value, later: Value) {
    if !later.is_null() {
        *field = later;
    }
}
