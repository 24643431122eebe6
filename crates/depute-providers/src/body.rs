//! Assembles a request's body, without encoding old messages again.

use std::sync::Arc;

use depute_types::{Message, ModelSpec};
use serde_json::Value;

use crate::wire::Adapter;

/// The messages of earlier requests, and their JSON, each item followed by a comma.
#[derive(Debug, Default)]
pub(crate) struct History {
    messages: Vec<Arc<Message>>,
    json: Vec<u8>,
}

impl History {
    pub(crate) fn body(
        &mut self,
        adapter: &dyn Adapter,
        spec: &ModelSpec,
        opening: &[u8],
        messages: &[Arc<Message>],
    ) -> Vec<u8> {
        let (last, settled) = messages
            .split_last()
            .map_or((None, &[][..]), |(l, s)| (Some(l), s));
        let is_prefix = self.messages.len() <= settled.len()
            && self
                .messages
                .iter()
                .zip(settled)
                .all(|(ours, theirs)| Arc::ptr_eq(ours, theirs));
        if !is_prefix {
            *self = Self::default();
        }
        for message in &settled[self.messages.len()..] {
            append(&mut self.json, adapter.items(spec, message, false));
            self.messages.push(message.clone());
        }

        let mut body = Vec::with_capacity(opening.len() + self.json.len() + 1024);
        body.extend_from_slice(opening);
        body.extend_from_slice(&self.json);
        append(
            &mut body,
            last.into_iter()
                .flat_map(|message| adapter.items(spec, message, true)),
        );
        body.pop_if(|byte| *byte == b',');
        body.extend(b"]}");
        body
    }
}

pub(crate) fn append(json: &mut Vec<u8>, items: impl IntoIterator<Item = Value>) {
    for item in items {
        // Writing a `Value` to memory can't fail.
        let _ = serde_json::to_writer(&mut *json, &item);
        json.push(b',');
    }
}
