//! Requests in the Chat Completions format.

mod calls;
mod decoder;

use depute_types::{
    AssistantMessage, Message, ModelSpec, Quirk, Request, ToolCall, ToolResult, ToolSpec,
};
use serde_json::{Value, json};

use self::decoder::{CALL_EXTRAS_KEY, ChatDecoder};
use super::{
    adapter::{Adapter, Decoder, Envelope, Route},
    common,
};

pub(super) struct Chat;

impl Adapter for Chat {
    fn route(&self, _: &ModelSpec) -> Route {
        Route::UnderBaseUrl("/chat/completions".into())
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let mut tools: Vec<Value> = request.tools.iter().map(encode_tool).collect();
        if request.searches {
            tools.push(json!({"type": "openrouter:web_search"}));
        }
        let limit_key = if spec.quirks.contains(&Quirk::MaxCompletionTokens) {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        let has_markers = spec.quirks.contains(&Quirk::CacheControl);
        let cache_marker = has_markers.then(|| json!({"type": "ephemeral"}));
        let fields = json!({
            "model": spec.model.id(),
            "stream": true,
            "stream_options": {"include_usage": true},
            limit_key: common::output_limit(spec, request),
            "temperature": request.temperature,
            "cache_control": cache_marker,
            "tools": tools,
        });
        // The marker above is for the whole conversation, and this one for what siblings share.
        let system = if has_markers && !request.system.trim().is_empty() {
            json!([{"type": "text", "text": request.system, "cache_control": cache_marker}])
        } else {
            request.system.into()
        };
        let system_message = json!({"role": "system", "content": system});
        Envelope::new(fields, "messages", Some(system_message))
    }

    fn encode_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value> {
        match message {
            Message::User(text) => vec![json!({"role": "user", "content": text})],
            Message::Assistant(message) => vec![encode_reply(spec, message)],
            Message::Results(results) => encode_results(results),
            _ => Vec::new(),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ChatDecoder>::default()
    }
}

fn encode_tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "function": {
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
        },
    })
}

fn encode_reply(spec: &ModelSpec, message: &AssistantMessage) -> Value {
    let mut item = json!({"role": "assistant", "content": message.text});
    if spec.quirks.contains(&Quirk::AlwaysReasoningContent) {
        item["reasoning_content"] = "".into();
    }
    let opaque = common::own_opaque(spec, message).unwrap_or(&Value::Null);
    if let Some(fields) = opaque.as_object() {
        for (key, value) in fields {
            let key = match key.as_str() {
                CALL_EXTRAS_KEY => continue,
                "reasoning" if spec.quirks.contains(&Quirk::ReasoningContent) => {
                    "reasoning_content"
                }
                key => key,
            };
            item[key] = value.clone();
        }
    }
    if !message.calls.is_empty() {
        let extras = &opaque[CALL_EXTRAS_KEY];
        item["tool_calls"] = message
            .calls
            .iter()
            .map(|call| encode_call(call, extras))
            .collect();
    }
    item
}

fn encode_call(call: &ToolCall, extras: &Value) -> Value {
    let mut item = json!({
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": common::arguments_text(&call.arguments)},
    });
    if let Some(extra) = extras.get(&call.id) {
        item["extra_content"] = extra.clone();
    }
    item
}

/// A tool message holds only text, so images follow in a user message.
fn encode_results(results: &[ToolResult]) -> Vec<Value> {
    let mut items = Vec::new();
    let mut images = Vec::new();
    for result in results {
        items.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": result.text}));
        for image in &result.images {
            images
                .push(json!({"type": "image_url", "image_url": {"url": common::data_url(image)}}));
        }
    }
    if !images.is_empty() {
        items.push(json!({"role": "user", "content": images}));
    }
    items
}
