//! Ollama's own `/api/chat`. It differs from Chat mostly in names, so it is translated to and from
//! that wire.

use depute_types::{
    AssistantMessage, Bill, Message, ModelSpec, Reply, Request, ToolCall, ToolResult,
};
use serde_json::{Map, Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, EventOutcome, OnOutput, Route},
    chat::Chat,
    common,
    json::JsonExt,
};
use crate::failure::Failure;

pub(crate) struct Ollama;

impl Ollama {
    /// Rewrites the spec's thinking levels from Chat's `reasoning_effort` to Ollama's `think`.
    pub(crate) fn translate_thinking_levels(spec: &mut ModelSpec) {
        for thinking in spec.thinking.values_mut() {
            if let Some(effort) = thinking.fields.remove("reasoning_effort") {
                let think = if effort == "none" {
                    false.into()
                } else {
                    effort
                };
                thinking.fields.insert("think".into(), think);
            }
        }
    }
}

impl Adapter for Ollama {
    fn route(&self, _: &ModelSpec) -> Route {
        Route::UnderRoot("/api/chat")
    }

    fn streams_json_lines(&self) -> bool {
        true
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let mut envelope = Chat.envelope(spec, request);
        let fields = &mut envelope.fields;
        let mut options = Map::new();
        options.insert("num_ctx".into(), spec.context_window.into());
        if let Some(limit) = fields.remove("max_tokens") {
            options.insert("num_predict".into(), limit);
        }
        if let Some(temperature) = fields.remove("temperature") {
            options.insert("temperature".into(), temperature);
        }
        fields.remove("stream_options");
        // Otherwise Ollama makes room by dropping the oldest text, and says nothing.
        fields.insert("truncate".into(), false.into());
        fields.insert("shift".into(), false.into());
        fields.insert("options".into(), options.into());
        envelope
    }

    fn encode_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value> {
        match message {
            Message::Assistant(reply) => vec![encode_reply(spec, reply)],
            Message::Results(results) => results.iter().map(encode_result).collect(),
            _ => Chat.encode_message(spec, message),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(OllamaDecoder {
            chat: Chat.decoder(),
            call_count: 0,
        })
    }
}

fn encode_reply(spec: &ModelSpec, reply: &AssistantMessage) -> Value {
    let calls: Value = reply.calls.iter().map(encode_call).collect();
    let mut item = json!({"role": "assistant", "content": reply.text, "tool_calls": calls});
    if let Some(opaque) = common::own_opaque(spec, reply)
        && let Some(thinking) = opaque.get("reasoning")
    {
        item["thinking"] = thinking.clone();
    }
    item
}

fn encode_call(call: &ToolCall) -> Value {
    let arguments = common::arguments_object(&call.arguments);
    json!({"id": call.id, "function": {"name": call.name, "arguments": arguments}})
}

fn encode_result(result: &ToolResult) -> Value {
    let images: Vec<_> = result.images.iter().map(|image| &image.base64).collect();
    json!({
        "role": "tool",
        "tool_call_id": result.call_id,
        "tool_name": result.name,
        "content": result.text,
        "images": images,
    })
}

/// Translates each line of a reply into a Chat chunk, for Chat's decoder.
struct OllamaDecoder {
    chat: Box<dyn Decoder>,
    call_count: usize,
}

impl OllamaDecoder {
    fn chat_delta(&mut self, message: &Value) -> Value {
        let mut delta = json!({"content": message["content"], "reasoning": message["thinking"]});
        // Each call comes whole, so each gets an index of its own.
        let mut calls = Vec::new();
        for call in message["tool_calls"].items() {
            self.call_count += 1;
            let index = self.call_count;
            calls.push(json!({"index": index, "id": call["id"], "function": call["function"]}));
        }
        if !calls.is_empty() {
            delta["tool_calls"] = calls.into();
        }
        delta
    }
}

impl Decoder for OllamaDecoder {
    fn feed(&mut self, data: &str, on_output: &OnOutput<'_>) -> Result<EventOutcome, Failure> {
        let line: Value = common::parse_event(data)?;
        let delta = self.chat_delta(&line["message"]);
        let mut chunk = json!({"error": line["error"], "choices": [{"delta": delta}]});
        if line["done"] != true {
            return self.chat.feed(&chunk.to_string(), on_output);
        }
        let reason = line["done_reason"].as_str().unwrap_or("stop");
        chunk["choices"][0]["finish_reason"] = reason.into();
        chunk["usage"] = json!({
            "prompt_tokens": line["prompt_eval_count"],
            "completion_tokens": line["eval_count"],
        });
        self.chat.feed(&chunk.to_string(), on_output)?;
        Ok(EventOutcome::Done)
    }

    fn bill(&self, spec: &ModelSpec) -> Bill {
        self.chat.bill(spec)
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        self.chat.finish(spec)
    }
}
