//! Anthropic's Messages.

use std::collections::BTreeMap;

use depute_types::{
    AssistantMessage, Bill, HostedSearch, Message, ModelSpec, Opaque, Quirk, Reply, Request, Stop,
    ToolCall, ToolResult, ToolSpec, Usage,
};
use serde_json::{Map, Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, EventOutcome, Route},
    common::{self, Source},
    json::{JsonExt, append_text, object},
};
use crate::{classify, failure::Failure};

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

/// One text block, or none for blank text, which the service rejects.
fn text_blocks(text: &str) -> Vec<Value> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    vec![json!({"type": "text", "text": text})]
}

/// Makes a call's id valid. One from another wire may be too long, or have other characters.
fn tool_id(id: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-';
    id.chars()
        .take(64)
        .map(|c| if is_allowed(c) { c } else { '_' })
        .collect()
}

fn call_block(call: &ToolCall) -> Value {
    object([
        ("type", "tool_use".into()),
        ("id", tool_id(&call.id).into()),
        ("name", call.name.as_str().into()),
        ("input", common::arguments_object(&call.arguments)),
    ])
}

fn user_blocks(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => text_blocks(text),
        Message::Results(results) => results.iter().map(result_block).collect(),
        _ => Vec::new(),
    }
}

fn assistant_blocks(spec: &ModelSpec, message: &AssistantMessage) -> Vec<Value> {
    if let Some(blocks) = common::own_opaque(spec, message) {
        return blocks.items().to_vec();
    }
    let mut blocks = text_blocks(&message.text);
    blocks.extend(message.calls.iter().map(call_block));
    blocks
}

fn result_block(result: &ToolResult) -> Value {
    let id = tool_id(&result.call_id);
    let mut block = json!({"type": "tool_result", "tool_use_id": id, "content": result.text});
    if result.is_error {
        block["is_error"] = true.into();
    } else if !result.images.is_empty() {
        let mut content = text_blocks(&result.text);
        for image in &result.images {
            let source =
                json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
            content.push(json!({"type": "image", "source": source}));
        }
        block["content"] = content.into();
    }
    block
}

#[derive(Default)]
struct MessagesDecoder {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: String,
    /// A refusal's category and explanation.
    stop_details: Vec<String>,
}

impl MessagesDecoder {
    fn note_usage(&mut self, usage: Map<String, Value>) {
        self.usage
            .extend(usage.into_iter().filter(|(_, value)| !value.is_null()));
    }

    fn add_block_delta(&mut self, event: &Value, on_text: &dyn Fn(&str)) -> Result<(), Failure> {
        let Some(block) = self.blocks.get_mut(&event["index"].count()) else {
            return Err(Failure::transient("a block has no start"));
        };
        let delta = &event["delta"];
        for key in ["text", "thinking", "signature", "partial_json"] {
            if let Some(more) = delta[key].as_str() {
                append_text(block, key, more);
            }
        }
        if delta["citation"].is_object() {
            let mut citations = block
                .get("citations")
                .map_or(&[][..], Value::items)
                .to_vec();
            citations.push(delta["citation"].clone());
            block.insert("citations".into(), citations.into());
        }
        if let Some(text) = delta["text"].as_str() {
            on_text(text);
        }
        Ok(())
    }

    fn note_stop(&mut self, delta: &Value) {
        if let Some(reason) = delta["stop_reason"].as_str() {
            self.stop_reason = reason.to_owned();
        }
        for key in ["category", "explanation"] {
            if let Some(detail) = delta["stop_details"][key].as_str() {
                self.stop_details.push(detail.to_owned());
            }
        }
    }

    fn has_block(&self, kind: &str) -> bool {
        let mut kinds = self.blocks.values().filter_map(|block| block.get("type"));
        kinds.any(|candidate| candidate == kind)
    }

    fn stop(&self) -> Result<Stop, Failure> {
        match self.stop_reason.as_str() {
            "pause_turn" if self.has_block("server_tool_use") => Ok(Stop::Paused),
            "end_turn" | "tool_use" | "stop_sequence" => Ok(Stop::Finished),
            "max_tokens" | "model_context_window_exceeded" => Ok(Stop::CutOff),
            "" | "pause_turn" => Err(Failure::transient("the reply stopped before its end")),
            other => {
                let mut parts = vec![other];
                parts.extend(self.stop_details.iter().map(String::as_str));
                Ok(Stop::Refused(parts.join(": ")))
            }
        }
    }
}

/// Moves the object at `path` out of an event. A missing one is empty.
fn take_object(event: &mut Value, path: &[&str]) -> Map<String, Value> {
    let object = path
        .iter()
        .try_fold(event, |value, key| value.get_mut(key))
        .and_then(Value::as_object_mut);
    object.map(std::mem::take).unwrap_or_default()
}

impl Decoder for MessagesDecoder {
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<EventOutcome, Failure> {
        let mut event = common::parse_event(data)?;
        match event["type"].text() {
            "message_start" => self.note_usage(take_object(&mut event, &["message", "usage"])),
            "content_block_start" => {
                self.blocks.insert(
                    event["index"].count(),
                    take_object(&mut event, &["content_block"]),
                );
            }
            "content_block_delta" => self.add_block_delta(&event, on_text)?,
            "message_delta" => {
                self.note_usage(take_object(&mut event, &["usage"]));
                self.note_stop(&event["delta"]);
            }
            "message_stop" => return Ok(EventOutcome::Done),
            "error" => return Err(classify::stream_error(&event)),
            _ => return Ok(EventOutcome::Idle),
        }
        Ok(EventOutcome::Progress)
    }

    fn bill(&self, _: &ModelSpec) -> Bill {
        let field = |key: &str| self.usage.get(key).unwrap_or(&Value::Null);
        let cache_read = field("cache_read_input_tokens").count();
        let cache_write = field("cache_creation_input_tokens").count();
        // This wire's count of input tokens leaves out the cached ones.
        let input = field("input_tokens")
            .count()
            .saturating_add(cache_read)
            .saturating_add(cache_write);
        let mut usage = Usage::new(input, field("output_tokens").count());
        usage.cache_read_tokens = cache_read;
        usage.cache_write_tokens = cache_write;
        usage.reasoning_tokens = field("output_tokens_details")["thinking_tokens"].count();
        let mut bill = Bill::new(usage);
        bill.searches = field("server_tool_use")["web_search_requests"].count();
        bill
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        let bill = self.bill(spec);
        let mut stop = self.stop()?;
        let needs_replay = ["server_tool_use", "thinking", "redacted_thinking"]
            .iter()
            .any(|kind| self.has_block(kind));
        let mut content = Content {
            replay: needs_replay.then(Vec::new),
            ..Content::default()
        };
        for block in self.blocks.into_values() {
            content.add(block.into());
        }
        if let Some(error) = content.search_error
            && content.search_results.is_empty()
            && stop == Stop::Finished
        {
            stop = Stop::Refused(error);
        }
        let mut message = content.message;
        message.opaque = content
            .replay
            .map(|blocks| Opaque::new(spec.model.clone(), blocks.into()));
        let sources = [content.citations, content.search_results].concat();
        Ok(common::reply(message, stop, bill, sources))
    }
}

/// What a reply's finished blocks amount to.
#[derive(Default)]
struct Content {
    message: AssistantMessage,
    /// The blocks to send back, for a reply that can't be rebuilt from its text and calls.
    replay: Option<Vec<Value>>,
    citations: Vec<Source>,
    search_results: Vec<Source>,
    search_error: Option<String>,
}

impl Content {
    fn add(&mut self, mut block: Value) {
        match block["type"].text() {
            "text" if block["citations"].is_array() => {
                self.message.text.push_str(block["text"].text());
                self.citations.extend(common::sources(&block["citations"]));
            }
            "text" => return self.add_plain_text(block["text"].text()),
            "tool_use" => return self.add_call(&block),
            "server_tool_use" => {
                if let Some(fields) = block.as_object_mut()
                    && let Some(streamed) = fields.remove("partial_json")
                {
                    block["input"] = common::arguments_object(streamed.text());
                }
            }
            "web_search_tool_result" => {
                self.search_results
                    .extend(common::sources(&block["content"]));
                if let Some(code) = block["content"]["error_code"].as_str() {
                    self.search_error = Some(code.to_owned());
                }
            }
            "thinking" | "redacted_thinking" => {}
            _ => return,
        }
        if let Some(replay) = &mut self.replay {
            replay.push(block);
        }
    }

    fn add_plain_text(&mut self, text: &str) {
        self.message.text.push_str(text);
        if let Some(replay) = &mut self.replay {
            replay.extend(text_blocks(text));
        }
    }

    fn add_call(&mut self, block: &Value) {
        let arguments = match block["partial_json"].text() {
            "" => common::arguments_from_json(block.get("input")),
            streamed => streamed.to_owned(),
        };
        let id = common::call_id(&block["id"]);
        let call = ToolCall::new(id, block["name"].text(), arguments);
        if let Some(replay) = &mut self.replay {
            replay.push(call_block(&call));
        }
        self.message.calls.push(call);
    }
}
