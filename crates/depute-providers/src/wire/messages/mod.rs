//! Anthropic's Messages.

mod blocks;
mod decoder;
mod events;

use depute_types::{HostedSearch, Message, ModelSpec, Quirk, Request, ToolSpec};
use serde_json::{Value, json};

use self::{
    blocks::{assistant_blocks, text_blocks, user_blocks},
    decoder::MessagesDecoder,
};
use super::{
    adapter::{Adapter, Decoder, Envelope, Route},
    common,
    json::object,
};

/// The wire needs an output limit. This one is for a model whose own isn't known.
const DEFAULT_OUTPUT_TOKENS: u32 = 8192;

pub(super) struct Messages;

impl Adapter for Messages {
    fn route(&self, spec: &ModelSpec) -> Route {
        if spec.quirks.contains(&Quirk::Vertex) {
            let id = common::escaped_model_id(spec);
            Route::UnderBaseUrl(format!("/models/{id}:streamRawPredict"))
        } else {
            Route::UnderBaseUrl("/v1/messages".into())
        }
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn headers(
        &self,
        spec: &ModelSpec,
        request: &Request<'_>,
    ) -> Vec<(&'static str, &'static str)> {
        let thinking = request
            .thinking
            .and_then(|level| spec.thinking.get(&level)?.fields.get("thinking"));
        let mut headers = Vec::new();
        if !spec.quirks.contains(&Quirk::Vertex) {
            headers.push(("anthropic-version", "2023-06-01"));
        }
        if thinking.is_some_and(|thinking| thinking["type"] == "enabled") {
            headers.push(("anthropic-beta", "interleaved-thinking-2025-05-14"));
        }
        headers
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let mut tools: Vec<Value> = request.tools.iter().map(encode_tool).collect();
        if request.searches {
            tools.push(json!({
                "type": "web_search_20250305",
                "name": "web_search",
                "max_uses": HostedSearch::MAX_USES,
            }));
        }
        // This marker covers the tools too, so that siblings share that much of the cache.
        let system = with_cache_marker(text_blocks(request.system));
        let on_vertex = spec.quirks.contains(&Quirk::Vertex);
        let fields = json!({
            "model": (!on_vertex).then_some(spec.model.id()),
            "anthropic_version": on_vertex.then_some("2026-10-21"),
            "max_tokens": max_tokens(spec, request),
            "temperature": request.temperature,
            "stream": true,
            "system": system,
            "tools": tools,
        });
        Envelope::new(fields, "messages", None)
    }

    fn encode_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value> {
        match message {
            Message::Assistant(reply) => turn("assistant", assistant_blocks(spec, reply)),
            _ => turn("user", user_blocks(message)),
        }
    }

    fn encode_last_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value> {
        match message {
            // A reply is last only if its search paused, and then it must go back unchanged.
            Message::Assistant(_) => self.encode_message(spec, message),
            _ => turn("user", with_cache_marker(user_blocks(message))),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<MessagesDecoder>::default()
    }
}

fn max_tokens(spec: &ModelSpec, request: &Request<'_>) -> u32 {
    let thinking = spec.thinking_tokens(request.thinking);
    let limit = match (common::output_limit(spec, request), spec.max_output) {
        (Some(requested), _) => requested,
        // MiniMax takes the whole limit out of the window, however little the reply uses.
        (None, Some(max_output)) => max_output.min(spec.context_window / 3 + thinking),
        (None, None) => DEFAULT_OUTPUT_TOKENS + thinking,
    };
    limit.max(thinking + 1)
}

fn encode_tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

/// One turn with these blocks, or nothing if there are none.
fn turn(role: &str, blocks: Vec<Value>) -> Vec<Value> {
    if blocks.is_empty() {
        return Vec::new();
    }
    vec![object([("role", role.into()), ("content", blocks.into())])]
}

fn with_cache_marker(mut blocks: Vec<Value>) -> Vec<Value> {
    if let Some(Value::Object(last)) = blocks.last_mut() {
        last.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
    blocks
}
