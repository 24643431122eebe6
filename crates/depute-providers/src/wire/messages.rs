//! Anthropic's Messages.

use std::collections::BTreeMap;

use depute_types::{
    AssistantMessage, Bill, HostedSearch, Message, ModelSpec, Opaque, Quirk, Reply, Request, Stop,
    ToolCall, ToolResult, Usage,
};
use serde_json::{Map, Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, Flow, Path},
    common::{self, count, list, object, string},
};
use crate::failure::Failure;

/// For a model whose limit isn't known, since the wire needs one.
const ANSWER_TOKENS: u32 = 8192;

pub(super) struct Messages;

impl Adapter for Messages {
    fn path(&self, spec: &ModelSpec) -> Path {
        Path::BeneathBase(match spec.quirks.contains(&Quirk::Vertex) {
            true => format!("/models/{}:streamRawPredict", common::id_in_path(spec)),
            false => "/v1/messages".into(),
        })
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
        let has_budget = thinking.is_some_and(|thinking| thinking["type"] == "enabled");
        let beta = has_budget.then_some(("anthropic-beta", "interleaved-thinking-2025-05-14"));
        let version =
            (!spec.quirks.contains(&Quirk::Vertex)).then_some(("anthropic-version", "2023-06-01"));
        version.into_iter().chain(beta).collect()
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let thinking = spec.thinking_tokens(request.thinking);
        // MiniMax takes the whole limit out of the window, however little the reply uses.
        let longest = spec
            .max_output
            .map(|most| most.min(spec.context_window / 3 + thinking));
        let max_tokens = common::output_limit(spec, request)
            .or(longest)
            .unwrap_or(ANSWER_TOKENS + thinking);
        let tools = request.tools.iter().map(
            |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
        );
        let search = request.searches.then(|| json!({"type": "web_search_20250305", "name": "web_search", "max_uses": HostedSearch::MAX_USES}));
        // This marker covers the tools too, so that siblings share that much of the cache.
        let system = marked(text_block(request.system).into_iter().collect());
        let on_vertex = spec.quirks.contains(&Quirk::Vertex);
        let fields = json!({
            "model": (!on_vertex).then_some(spec.model.id()),
            "anthropic_version": on_vertex.then_some("2026-10-21"),
            "max_tokens": max_tokens.max(thinking + 1),
            "temperature": request.temperature,
            "stream": true,
            "system": system,
            "tools": tools.chain(search).collect::<Value>(),
        });
        Envelope::new(fields, "messages", None)
    }

    fn items(&self, spec: &ModelSpec, message: &Message, last: bool) -> Vec<Value> {
        let (role, blocks) = match message {
            Message::User(text) => ("user", Vec::from_iter(text_block(text))),
            Message::Assistant(message) => ("assistant", assistant_blocks(spec, message)),
            Message::Results(results) => ("user", results.iter().map(result_block).collect()),
            _ => return Vec::new(),
        };
        // A paused search goes back unchanged.
        let blocks = if last && role == "user" {
            marked(blocks)
        } else {
            blocks
        };
        Vec::from_iter(
            (!blocks.is_empty())
                .then(|| object([("role", role.into()), ("content", blocks.into())])),
        )
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Blocks>::default()
    }
}

fn marked(mut blocks: Vec<Value>) -> Vec<Value> {
    if let Some(Value::Object(last)) = blocks.last_mut() {
        last.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
    blocks
}

/// The service refuses blank text.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

/// An id from another wire may be too long, or have other characters.
fn tool_id(id: &str) -> String {
    id.chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .take(64)
        .collect()
}

fn call_block(call: &ToolCall) -> Value {
    let input = common::arguments_object(&call.arguments);
    let (id, name) = (tool_id(&call.id).into(), call.name.as_str().into());
    object([
        ("type", "tool_use".into()),
        ("id", id),
        ("name", name),
        ("input", input),
    ])
}

fn assistant_blocks(spec: &ModelSpec, message: &AssistantMessage) -> Vec<Value> {
    match common::own_opaque(spec, message) {
        Some(blocks) => list(blocks).to_vec(),
        None => text_block(&message.text)
            .into_iter()
            .chain(message.calls.iter().map(call_block))
            .collect(),
    }
}

fn result_block(result: &ToolResult) -> Value {
    let mut block = json!({"type": "tool_result", "tool_use_id": tool_id(&result.call_id), "content": result.text});
    if result.is_error {
        block["is_error"] = true.into();
    } else if let Some(image) = &result.image {
        let source =
            json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
        block["content"] = text_block(&result.text)
            .into_iter()
            .chain([json!({"type": "image", "source": source})])
            .collect();
    }
    block
}

#[derive(Default)]
struct Blocks {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: String,
    /// A refusal's category and explanation.
    stop_details: Vec<String>,
}

impl Blocks {
    fn note_usage(&mut self, usage: Map<String, Value>) {
        self.usage
            .extend(usage.into_iter().filter(|(_, value)| !value.is_null()));
    }
}

fn take_object(event: &mut Value, path: &[&str]) -> Map<String, Value> {
    let object = path
        .iter()
        .try_fold(event, |value, key| value.get_mut(key))
        .and_then(Value::as_object_mut);
    object.map(std::mem::take).unwrap_or_default()
}

impl Decoder for Blocks {
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<Flow, Failure> {
        let mut event = common::parse(data)?;
        match string(&event["type"]) {
            "message_start" => self.note_usage(take_object(&mut event, &["message", "usage"])),
            "content_block_start" => {
                self.blocks.insert(
                    count(&event["index"]),
                    take_object(&mut event, &["content_block"]),
                );
            }
            "content_block_delta" => {
                let (index, delta) = (count(&event["index"]), &event["delta"]);
                let block = self
                    .blocks
                    .get_mut(&index)
                    .ok_or_else(|| Failure::transient("a block has no start"))?;
                for key in ["text", "thinking", "signature", "partial_json"] {
                    delta[key]
                        .as_str()
                        .inspect(|more| common::push_str(block, key, more));
                }
                if delta["citation"].is_object() {
                    let cited = [
                        list(block.get("citations").unwrap_or_default()),
                        std::slice::from_ref(&delta["citation"]),
                    ]
                    .concat();
                    block.insert("citations".into(), cited.into());
                }
                delta["text"].as_str().map(on_text);
            }
            "message_delta" => {
                self.note_usage(take_object(&mut event, &["usage"]));
                let delta = &event["delta"];
                self.stop_reason = delta["stop_reason"]
                    .as_str()
                    .unwrap_or(&self.stop_reason)
                    .to_owned();
                let details =
                    ["category", "explanation"].map(|key| delta["stop_details"][key].as_str());
                self.stop_details
                    .extend(details.into_iter().flatten().map(str::to_owned));
            }
            "message_stop" => return Ok(Flow::Done),
            "error" => return Err(Failure::in_stream(&event)),
            _ => return Ok(Flow::Idle),
        }
        Ok(Flow::Progress)
    }

    fn bill(&self, _: &ModelSpec) -> Bill {
        let tokens = |key: &str| self.usage.get(key).map_or(0, count);
        let (read, written) = (
            tokens("cache_read_input_tokens"),
            tokens("cache_creation_input_tokens"),
        );
        let input = tokens("input_tokens")
            .saturating_add(read)
            .saturating_add(written);
        let mut usage = Usage::new(input, tokens("output_tokens"));
        (usage.cache_read_tokens, usage.cache_write_tokens) = (read, written);
        usage.reasoning_tokens = self
            .usage
            .get("output_tokens_details")
            .map_or(0, |details| count(&details["thinking_tokens"]));
        let mut bill = Bill::new(usage);
        bill.searches = self
            .usage
            .get("server_tool_use")
            .map_or(0, |used| count(&used["web_search_requests"]));
        bill
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        let bill = self.bill(spec);
        let has = |kind: &str| {
            self.blocks
                .values()
                .any(|block| block.get("type").is_some_and(|it| it == kind))
        };
        let has_searched = has("server_tool_use");
        let is_replayed = has_searched || has("thinking") || has("redacted_thinking");
        let mut stop = match self.stop_reason.as_str() {
            "pause_turn" if has_searched => Stop::Paused,
            "end_turn" | "tool_use" | "stop_sequence" => Stop::Finished,
            "max_tokens" | "model_context_window_exceeded" => Stop::CutOff,
            "" | "pause_turn" => {
                return Err(Failure::transient("the reply stopped before its end"));
            }
            other => Stop::Refused(
                self.stop_details
                    .iter()
                    .fold(other.to_owned(), |all, more| all + ": " + more),
            ),
        };
        let (mut message, mut replay) = (AssistantMessage::default(), Vec::new());
        let (mut cited, mut found, mut fault) = (Vec::new(), Vec::new(), None);
        for mut block in self.blocks.into_values().map(Value::Object) {
            match string(&block["type"]) {
                "text" if block["citations"].is_array() => {
                    message.text.push_str(string(&block["text"]));
                    cited.extend(
                        list(&block["citations"])
                            .iter()
                            .filter_map(|it| common::source(it, "url")),
                    );
                    replay.push(block);
                }
                "server_tool_use" => {
                    if let Some(streamed) = block
                        .as_object_mut()
                        .and_then(|it| it.remove("partial_json"))
                    {
                        block["input"] = common::arguments_object(string(&streamed));
                    }
                    replay.push(block);
                }
                "web_search_tool_result" => {
                    found.extend(
                        list(&block["content"])
                            .iter()
                            .filter_map(|it| common::source(it, "url")),
                    );
                    fault = block["content"]["error_code"]
                        .as_str()
                        .map(str::to_owned)
                        .or(fault);
                    replay.push(block);
                }
                "text" => {
                    message.text.push_str(string(&block["text"]));
                    replay.extend(text_block(string(&block["text"])));
                }
                "tool_use" => {
                    let arguments = match string(&block["partial_json"]) {
                        "" => block
                            .get("input")
                            .map_or_else(|| "{}".to_owned(), Value::to_string),
                        streamed => streamed.to_owned(),
                    };
                    let call = ToolCall::new(
                        common::call_id(string(&block["id"])),
                        string(&block["name"]),
                        arguments,
                    );
                    replay.extend(is_replayed.then(|| call_block(&call)));
                    message.calls.push(call);
                }
                "thinking" | "redacted_thinking" => replay.push(block),
                _ => {}
            }
        }
        message.opaque = is_replayed.then(|| Opaque::new(spec.model.clone(), replay.into()));
        if let Some(fault) = fault.filter(|_| found.is_empty() && stop == Stop::Finished) {
            stop = Stop::Refused(fault);
        }
        let mut reply = common::reply(message, stop, bill);
        reply.sources = [cited, found].concat();
        Ok(reply)
    }
}
