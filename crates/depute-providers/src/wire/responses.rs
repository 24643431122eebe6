//! OpenAI's Responses.

use std::collections::BTreeMap;

use depute_types::{
    AssistantMessage, Bill, HostedSearch, Message, ModelSpec, Opaque, Progress, Quirk, Reply,
    Request, Stop, ToolCall, ToolResult, ToolSpec, Usage,
};
use serde_json::{Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, EventOutcome, OnOutput, Route},
    common::{self, Source},
    json::JsonExt,
};
use crate::{classify, failure::Failure};

const MAX_ID_CHARS: usize = 64;

pub(super) struct Responses;

impl Adapter for Responses {
    fn route(&self, _: &ModelSpec) -> Route {
        Route::UnderBaseUrl("/responses".into())
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let mut tools: Vec<Value> = request.tools.iter().map(encode_tool).collect();
        if request.searches {
            tools.push(json!({"type": "web_search"}));
        }
        let limits_searches = request.searches && !spec.quirks.contains(&Quirk::NoOutputLimit);
        let fields = json!({
            "model": spec.model.id(),
            "stream": true,
            "store": false,
            "temperature": request.temperature,
            "include": spec.reasons.then_some(["reasoning.encrypted_content"]),
            "prompt_cache_key": truncate_id(request.cache_key.unwrap_or(request.conversation)),
            "max_output_tokens": common::output_limit(spec, request).map(|limit| limit.max(16)),
            "tools": tools,
            "max_tool_calls": limits_searches.then_some(HostedSearch::MAX_USES),
        });
        Envelope::new(
            fields,
            "input",
            Some(developer_message(spec, request.system)),
        )
    }

    fn encode_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value> {
        match message {
            Message::User(text) => {
                vec![json!({"role": "user", "content": [{"type": "input_text", "text": text}]})]
            }
            Message::Assistant(message) => match common::own_opaque(spec, message) {
                Some(items) => items.items().to_vec(),
                None => plain_items(message),
            },
            Message::Results(results) => results.iter().map(result_item).collect(),
            _ => Vec::new(),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<ResponsesDecoder>::default()
    }
}

/// As `instructions`, the system prompt would defeat the cache.
fn developer_message(spec: &ModelSpec, system: &str) -> Value {
    if !spec.quirks.contains(&Quirk::CacheBreakpoints) {
        return json!({"role": "developer", "content": system});
    }
    // The implicit breakpoint follows the latest message, which no two siblings share.
    let block = json!({"type": "input_text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}});
    json!({"role": "developer", "content": [block]})
}

fn encode_tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "strict": false,
    })
}

fn truncate_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(MAX_ID_CHARS)]
}

/// The items of a reply that another model gave. They have no ids, which would tie them to reasoning
/// that isn't there.
fn plain_items(message: &AssistantMessage) -> Vec<Value> {
    let mut items = Vec::new();
    if !message.text.is_empty() {
        let content = json!([{"type": "output_text", "text": message.text, "annotations": []}]);
        items.push(json!({"type": "message", "role": "assistant", "content": content}));
    }
    for call in &message.calls {
        items.push(json!({
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": common::arguments_text(&call.arguments),
        }));
    }
    items
}

fn result_item(result: &ToolResult) -> Value {
    let mut output = json!(result.text);
    if !result.images.is_empty() {
        let text = json!({"type": "input_text", "text": result.text});
        let images = result.images.iter().map(|image| {
            json!({"type": "input_image", "image_url": common::data_url(image), "detail": "auto"})
        });
        output = [text].into_iter().chain(images).collect();
    }
    json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
}

/// Deltas only show progress. The items are taken whole, when they are done.
#[derive(Default)]
struct ResponsesDecoder {
    items: BTreeMap<u64, Value>,
    started_items: usize,
    /// Whether the item that is streaming is commentary.
    is_in_commentary: bool,
    citations: Vec<Source>,
    response: Value,
    usage: Value,
}

/// Whether a message is a remark on the work in progress, and no part of the answer.
fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

fn count_searches<'a>(items: impl IntoIterator<Item = &'a Value>) -> u64 {
    let is_search = |item: &&Value| {
        item["type"] == "web_search_call"
            && item["action"]["type"]
                .as_str()
                .is_none_or(|action| action == "search")
    };
    items.into_iter().filter(is_search).count() as u64
}

/// Classifies a failed response by its error alone. The rest repeats the tools and the output, whose
/// words must not be taken for the error's.
fn response_failure(response: &Value) -> Failure {
    match &response["error"] {
        Value::Null => Failure::transient("the reply failed, and gave no reason"),
        error => classify::stream_error(&json!({"error": error})),
    }
}

/// Azure gives the ciphertext only in the final response.
fn add_ciphertext(reasoning: &mut Value, output: &[Value]) {
    if !reasoning["encrypted_content"].text().is_empty() {
        return;
    }
    let final_item = output
        .iter()
        .find(|item| item["id"] == reasoning["id"] && item["encrypted_content"].is_string());
    if let Some(item) = final_item {
        reasoning["encrypted_content"] = item["encrypted_content"].clone();
    }
}

/// Appends a message item's text as a paragraph.
fn append_paragraph(text: &mut String, item: &Value) {
    if !text.is_empty() {
        text.push_str("\n\n");
    }
    for part in item["content"].items() {
        text.push_str(part["text"].text());
        text.push_str(part["refusal"].text());
    }
}

/// Copilot issues ids that are longer than it takes back.
fn shorten_message_id(item: &mut Value) {
    let id = item["id"].text();
    if id.len() > MAX_ID_CHARS {
        let start: String = id
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(56)
            .collect();
        item["id"] = format!("msg_{start}").into();
    }
}

/// Reads a call from its item, and makes the item valid for sending back.
fn extract_call(item: &mut Value) -> ToolCall {
    let call_id = common::call_id(&item["call_id"]);
    let call = ToolCall::new(call_id, item["name"].text(), item["arguments"].text());
    item["call_id"] = call.id.as_str().into();
    item["arguments"] = common::arguments_text(&call.arguments).into();
    // The item's own id is optional, and is taken back only in OpenAI's form, which Copilot's lack.
    let id = item["id"].text();
    let is_valid_id = id.starts_with("fc_") && id.len() <= MAX_ID_CHARS;
    if !is_valid_id && let Some(fields) = item.as_object_mut() {
        fields.remove("id");
    }
    call
}

impl Decoder for ResponsesDecoder {
    fn feed(&mut self, data: &str, on_output: &OnOutput<'_>) -> Result<EventOutcome, Failure> {
        let mut event: Value = common::parse_event(data)?;
        if event["response"]["usage"].is_object() {
            self.usage = event["response"]["usage"].clone();
        }
        let kind = event["type"].text().to_owned();
        match kind.trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" if !self.is_in_commentary => {
                on_output(Progress::Text(event["delta"].text()));
            }
            "output_item.added" => {
                self.started_items += 1;
                self.is_in_commentary = is_commentary(&event["item"]);
            }
            "output_item.done" => {
                let index = event["output_index"]
                    .as_u64()
                    .unwrap_or(self.items.len() as u64);
                self.items.insert(index, event["item"].take());
            }
            "output_text.annotation.added" => {
                if let Some(source) = common::source(&event["annotation"], "url") {
                    self.citations.push(source);
                }
            }
            "failed" => return Err(response_failure(&event["response"])),
            "error" => return Err(classify::stream_error(&event)),
            ending @ ("completed" | "incomplete" | "done") => {
                let mut response = event["response"].as_object().cloned().unwrap_or_default();
                response.entry("status").or_insert(ending.into());
                self.response = response.into();
                return Ok(EventOutcome::Done);
            }
            other if other.ends_with(".delta") => {
                on_output(Progress::OtherOutput(event["delta"].text()));
            }
            other if other.ends_with(".added") => {}
            _ => return Ok(EventOutcome::Idle),
        }
        Ok(EventOutcome::Progress)
    }

    fn bill(&self, _: &ModelSpec) -> Bill {
        let reported = &self.usage;
        let mut usage = Usage::new(
            reported["input_tokens"].count(),
            reported["output_tokens"].count(),
        );
        usage.cache_read_tokens = reported["input_tokens_details"]["cached_tokens"].count();
        usage.cache_write_tokens = reported["input_tokens_details"]["cache_write_tokens"].count();
        usage.reasoning_tokens = reported["output_tokens_details"]["reasoning_tokens"].count();
        let mut bill = Bill::new(usage);
        // Either the streamed items or the final list may lack some.
        bill.searches = count_searches(self.items.values())
            .max(count_searches(self.response["output"].items()));
        bill
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        let bill = self.bill(spec);
        let response = &self.response;
        let stop = match (
            response["status"].text(),
            response["incomplete_details"]["reason"].text(),
        ) {
            ("completed" | "done", _) => Stop::Finished,
            ("incomplete", "content_filter") => Stop::Refused("content_filter".into()),
            ("incomplete", _) => Stop::CutOff,
            _ => return Err(response_failure(response)),
        };
        let output = response["output"].items();
        let mut items = if self.items.len() < output.len() {
            output.to_vec()
        } else {
            self.items.into_values().collect()
        };
        if stop == Stop::Finished && items.len() < self.started_items {
            return Err(Failure::transient("an item of the reply has no end"));
        }
        let has_calls = items.iter().any(|item| item["type"] == "function_call");
        let mut message = AssistantMessage::default();
        for item in &mut items {
            match item["type"].text() {
                "message" => {
                    // Commentary beside a call is kept, since the final answer may refer to it.
                    if has_calls || !is_commentary(item) {
                        append_paragraph(&mut message.text, item);
                    }
                    shorten_message_id(item);
                }
                "function_call" => message.calls.push(extract_call(item)),
                "reasoning" => add_ciphertext(item, output),
                _ => {}
            }
        }
        let sources = items
            .iter()
            .flat_map(|item| item["content"].items())
            .flat_map(|part| common::sources(&part["annotations"]))
            .chain(self.citations)
            .collect();
        message.opaque = Some(Opaque::new(spec.model.clone(), items.into()));
        Ok(common::reply(message, stop, bill, sources))
    }
}
