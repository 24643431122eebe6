//! Ollama's own `/api/chat`. It is Chat in other words, so it is translated to and from that wire.

use depute_types::{Bill, Message, ModelSpec, Reply, Request};
use serde_json::{Map, Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, Flow, Path},
    chat::Chat,
    common::{self, list},
};
use crate::failure::Failure;

pub(crate) struct Ollama;

impl Ollama {
    /// Puts the thinking levels in this route's words.
    pub(crate) fn adapt(spec: &mut ModelSpec) {
        for thinking in spec.thinking.values_mut() {
            if let Some(effort) = thinking.fields.remove("reasoning_effort") {
                thinking.fields.insert(
                    "think".into(),
                    if effort == "none" {
                        false.into()
                    } else {
                        effort
                    },
                );
            }
        }
    }
}

impl Adapter for Ollama {
    fn path(&self, _: &ModelSpec) -> Path {
        Path::FromRoot("/api/chat")
    }

    fn streams_lines(&self) -> bool {
        true
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let mut envelope = Chat.envelope(spec, request);
        let mut options = Map::from_iter([("num_ctx".to_owned(), spec.context_window.into())]);
        options.extend(
            envelope
                .fields
                .remove("max_tokens")
                .map(|limit| ("num_predict".to_owned(), limit)),
        );
        options.extend(envelope.fields.remove_entry("temperature"));
        envelope.fields.remove("stream_options");
        // Otherwise it makes room by dropping the oldest text, and says nothing.
        envelope
            .fields
            .extend(["truncate", "shift"].map(|key| (key.to_owned(), false.into())));
        envelope.fields.insert("options".into(), options.into());
        envelope
    }

    fn items(&self, spec: &ModelSpec, message: &Message, last: bool) -> Vec<Value> {
        match message {
            Message::Assistant(reply) => {
                let calls = reply.calls.iter().map(|call| {
                    let arguments = common::arguments_object(&call.arguments);
                    json!({"id": call.id, "function": {"name": call.name, "arguments": arguments}})
                });
                let mut item =
                    json!({"role": "assistant", "content": reply.text, "tool_calls": calls.collect::<Value>()});
                if let Some(thinking) = common::own_opaque(spec, reply).and_then(|it| it.get("reasoning")) {
                    item["thinking"] = thinking.clone();
                }
                vec![item]
            }
            Message::Results(results) => Vec::from_iter(results.iter().map(|result| {
                let images = Vec::from_iter(result.image.iter().map(|image| &image.base64));
                json!({"role": "tool", "tool_call_id": result.call_id, "tool_name": result.name, "content": result.text, "images": images})
            })),
            _ => Chat.items(spec, message, last),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Lines {
            chat: Chat.decoder(),
            calls: 0,
        })
    }
}

struct Lines {
    chat: Box<dyn Decoder>,
    calls: usize,
}

impl Decoder for Lines {
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<Flow, Failure> {
        let line = common::parse(data)?;
        let (message, is_done) = (&line["message"], line["done"] == true);
        // Each call comes whole.
        let calls = list(&message["tool_calls"]).iter().map(|call| {
            self.calls += 1;
            json!({"index": self.calls, "id": call["id"], "function": call["function"]})
        });
        let calls = Some(Vec::from_iter(calls)).filter(|calls| !calls.is_empty());
        let delta = json!({"content": message["content"], "reasoning": message["thinking"], "tool_calls": calls});
        let reason = is_done.then(|| line["done_reason"].as_str().unwrap_or("stop"));
        let chunk = json!({
            "error": line["error"],
            "choices": [{"delta": delta, "finish_reason": reason}],
            "usage": is_done.then(|| json!({"prompt_tokens": line["prompt_eval_count"], "completion_tokens": line["eval_count"]})),
        });
        let flow = self.chat.feed(&chunk.to_string(), on_text)?;
        Ok(if is_done { Flow::Done } else { flow })
    }

    fn bill(&self, spec: &ModelSpec) -> Bill {
        self.chat.bill(spec)
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        self.chat.finish(spec)
    }
}
