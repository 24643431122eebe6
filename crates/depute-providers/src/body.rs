//! Assembles a request's body, without encoding old messages again.

use std::sync::Arc;

use depute_types::{Message, ModelSpec};
use serde_json::Value;

use crate::wire::Adapter;

/// The messages of a conversation's earlier requests, kept with their JSON.
#[derive(Debug, Default)]
pub(crate) struct EncodedHistory {
    messages: Vec<Arc<Message>>,
    /// The messages' items, each followed by a comma.
    json: Vec<u8>,
}

impl EncodedHistory {
    /// Builds a whole body from `preamble`, which ends inside the history's array, and `messages`.
    pub(crate) fn build_body(
        &mut self,
        adapter: &dyn Adapter,
        spec: &ModelSpec,
        preamble: &[u8],
        messages: &[Arc<Message>],
    ) -> Vec<u8> {
        // The last message may get a cache marker, so its JSON is not kept.
        let earlier = &messages[..messages.len().saturating_sub(1)];
        if !self.is_prefix_of(earlier) {
            *self = Self::default();
        }
        for message in &earlier[self.messages.len()..] {
            for item in adapter.encode_message(spec, message) {
                append_item(&mut self.json, &item);
            }
            self.messages.push(message.clone());
        }

        let mut body = Vec::with_capacity(preamble.len() + self.json.len() + 1024);
        body.extend_from_slice(preamble);
        body.extend_from_slice(&self.json);
        if let Some(last) = messages.last() {
            for item in adapter.encode_last_message(spec, last) {
                append_item(&mut body, &item);
            }
        }
        body.pop_if(|byte| *byte == b',');
        body.extend(b"]}");
        body
    }

    fn is_prefix_of(&self, messages: &[Arc<Message>]) -> bool {
        let mut pairs = self.messages.iter().zip(messages);
        self.messages.len() <= messages.len() && pairs.all(|(kept, new)| Arc::ptr_eq(kept, new))
    }
}

/// Appends an element of a JSON array, and a comma.
pub(crate) fn append_item(json: &mut Vec<u8>, item: &Value) {
    // Writing a `Value` to memory can't fail.
    let _ = serde_json::to_writer(&mut *json, item);
    json.push(b',');
}
