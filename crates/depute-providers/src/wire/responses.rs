//! OpenAI's Responses.

use std::collections::BTreeMap;

use depute_types::{
    AssistantMessage, Bill, HostedSearch, Message, ModelSpec, Opaque, Quirk, Reply, Request, Stop,
    ToolCall, ToolResult, Usage,
};
use serde_json::{Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, Flow, Path},
    common::{self, count, list, string},
};
use crate::failure::Failure;

const MAX_ID_CHARS: usize = 64;

pub(super) struct Responses;

impl Adapter for Responses {
    fn path(&self, _: &ModelSpec) -> Path {
        Path::BeneathBase("/responses".into())
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let tools = request.tools.iter().map(|tool| {
            let (name, description) = (&tool.name, &tool.description);
            json!({"type": "function", "name": name, "description": description, "parameters": tool.parameters, "strict": false})
        });
        let fields = json!({
            "model": spec.model.id(),
            "stream": true,
            "store": false,
            "temperature": request.temperature,
            "include": spec.reasons.then_some(["reasoning.encrypted_content"]),
            "prompt_cache_key": short(request.cache_key.unwrap_or(request.conversation)),
            "max_output_tokens": common::output_limit(spec, request).map(|limit| limit.max(16)),
            "tools": tools.chain(request.searches.then(|| json!({"type": "web_search"}))).collect::<Value>(),
            "max_tool_calls": (request.searches && !spec.quirks.contains(&Quirk::NoOutputLimit)).then_some(HostedSearch::MAX_USES),
        });
        // As `instructions`, the system prompt would defeat the cache.
        Envelope::new(
            fields,
            "input",
            Some(json!({"role": "developer", "content": request.system})),
        )
    }

    fn items(&self, spec: &ModelSpec, message: &Message, _last: bool) -> Vec<Value> {
        match message {
            Message::User(text) => {
                vec![json!({"role": "user", "content": [{"type": "input_text", "text": text}]})]
            }
            Message::Assistant(message) => match common::own_opaque(spec, message) {
                Some(items) => list(items).to_vec(),
                None => plain_items(message),
            },
            Message::Results(results) => results.iter().map(result_item).collect(),
            _ => Vec::new(),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Items>::default()
    }
}

fn short(id: &str) -> &str {
    &id[..id.floor_char_boundary(MAX_ID_CHARS)]
}

/// Without ids, which would tie the items to reasoning that isn't there.
fn plain_items(message: &AssistantMessage) -> Vec<Value> {
    let content = json!([{"type": "output_text", "text": message.text, "annotations": []}]);
    let text = (!message.text.is_empty())
        .then(|| json!({"type": "message", "role": "assistant", "content": content}));
    let calls = message.calls.iter().map(|call| {
        let arguments = common::arguments_text(&call.arguments);
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
    });
    text.into_iter().chain(calls).collect()
}

fn result_item(result: &ToolResult) -> Value {
    let output = match &result.image {
        None => json!(result.text),
        Some(image) => json!([
            {"type": "input_text", "text": result.text},
            {"type": "input_image", "image_url": common::data_url(image), "detail": "auto"},
        ]),
    };
    json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
}

/// Deltas only show progress. The items are taken whole, when they are done.
#[derive(Default)]
struct Items {
    items: BTreeMap<u64, Value>,
    begun: usize,
    /// Whether the item that is streaming is commentary.
    commenting: bool,
    cited: Vec<(String, String)>,
    response: Value,
    usage: Value,
}

/// A remark on the way, which is no part of the answer.
fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

fn count_searches<'a>(items: impl IntoIterator<Item = &'a Value>) -> u64 {
    let is_search = |item: &&Value| {
        item["type"] == "web_search_call"
            && item["action"]["type"]
                .as_str()
                .is_none_or(|it| it == "search")
    };
    items.into_iter().filter(is_search).count() as u64
}

/// A response repeats the tools and the output, whose words must not be taken for the error's.
fn failure(response: &Value) -> Failure {
    match &response["error"] {
        Value::Null => Failure::transient("the reply failed, and gave no reason"),
        error => Failure::in_stream(&json!({"error": error})),
    }
}

/// Azure gives the ciphertext only in the final response.
fn add_ciphertext(reasoning: &mut Value, output: &[Value]) {
    let twin = output
        .iter()
        .find(|twin| twin["id"] == reasoning["id"] && twin["encrypted_content"].is_string());
    if let Some(twin) = twin.filter(|_| string(&reasoning["encrypted_content"]).is_empty()) {
        reasoning["encrypted_content"] = twin["encrypted_content"].clone();
    }
}

impl Decoder for Items {
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<Flow, Failure> {
        let mut event = common::parse(data)?;
        if event["response"]["usage"].is_object() {
            self.usage = event["response"]["usage"].clone();
        }
        let kind = string(&event["type"]).to_owned();
        match kind.trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" if !self.commenting => {
                on_text(string(&event["delta"]))
            }
            "output_item.added" => {
                (self.begun, self.commenting) = (self.begun + 1, is_commentary(&event["item"]))
            }
            "output_item.done" => {
                let index = event["output_index"]
                    .as_u64()
                    .unwrap_or(self.items.len() as u64);
                self.items.insert(index, event["item"].take());
            }
            "output_text.annotation.added" => self
                .cited
                .extend(common::source(&event["annotation"], "url")),
            "failed" => return Err(failure(&event["response"])),
            "error" => return Err(Failure::in_stream(&event)),
            ending @ ("completed" | "incomplete" | "done") => {
                let mut response = event["response"].as_object().cloned().unwrap_or_default();
                response.entry("status").or_insert(ending.into());
                self.response = response.into();
                return Ok(Flow::Done);
            }
            other if other.ends_with(".delta") || other.ends_with(".added") => {}
            _ => return Ok(Flow::Idle),
        }
        Ok(Flow::Progress)
    }

    fn bill(&self, _: &ModelSpec) -> Bill {
        let counted = &self.usage;
        let mut usage = Usage::new(
            count(&counted["input_tokens"]),
            count(&counted["output_tokens"]),
        );
        usage.cache_read_tokens = count(&counted["input_tokens_details"]["cached_tokens"]);
        usage.cache_write_tokens = count(&counted["input_tokens_details"]["cache_write_tokens"]);
        usage.reasoning_tokens = count(&counted["output_tokens_details"]["reasoning_tokens"]);
        let mut bill = Bill::new(usage);
        // Either the streamed items or the final list may lack some.
        bill.searches =
            count_searches(self.items.values()).max(count_searches(list(&self.response["output"])));
        bill
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        let bill = self.bill(spec);
        let response = &self.response;
        let stop = match (
            string(&response["status"]),
            string(&response["incomplete_details"]["reason"]),
        ) {
            ("completed" | "done", _) => Stop::Finished,
            ("incomplete", "content_filter") => Stop::Refused("content_filter".into()),
            ("incomplete", _) => Stop::CutOff,
            _ => return Err(failure(response)),
        };
        let output = list(&response["output"]);
        let mut items = if self.items.len() < output.len() {
            output.to_vec()
        } else {
            self.items.into_values().collect()
        };
        if stop == Stop::Finished && items.len() < self.begun {
            return Err(Failure::transient("an item of the reply has no end"));
        }
        let has_calls = items.iter().any(|item| item["type"] == "function_call");
        let mut message = AssistantMessage::default();
        for item in &mut items {
            match string(&item["type"]) {
                "message" => {
                    // Beside a call it answers nothing, and the last words may point back to it.
                    if has_calls || !is_commentary(item) {
                        let parts = list(&item["content"])
                            .iter()
                            .flat_map(|part| [&part["text"], &part["refusal"]]);
                        message
                            .text
                            .push_str(if message.text.is_empty() { "" } else { "\n\n" });
                        message.text.extend(parts.map(string));
                    }
                    // Copilot issues ids that are longer than it takes back.
                    if let Some(Value::String(id)) = item
                        .get_mut("id")
                        .filter(|id| string(id).len() > MAX_ID_CHARS)
                    {
                        *id = format!(
                            "msg_{}",
                            id.chars()
                                .filter(char::is_ascii_alphanumeric)
                                .take(56)
                                .collect::<String>()
                        );
                    }
                }
                "function_call" => {
                    let call = ToolCall::new(
                        common::call_id(string(&item["call_id"])),
                        string(&item["name"]),
                        string(&item["arguments"]),
                    );
                    item["call_id"] = call.id.as_str().into();
                    item["arguments"] = common::arguments_text(&call.arguments).into();
                    message.calls.push(call);
                    // A call's id is optional, and is taken back only in OpenAI's form, which Copilot's lack.
                    let id = string(&item["id"]);
                    if !id.starts_with("fc_") || id.len() > MAX_ID_CHARS {
                        item.as_object_mut().map(|item| item.remove("id"));
                    }
                }
                "reasoning" => add_ciphertext(item, output),
                _ => {}
            }
        }
        let notes = items
            .iter()
            .flat_map(|item| list(&item["content"]))
            .flat_map(|part| list(&part["annotations"]));
        let cited = notes
            .filter_map(|note| common::source(note, "url"))
            .chain(self.cited);
        let sources = cited.collect();
        message.opaque = Some(Opaque::new(spec.model.clone(), items.into()));
        let mut reply = common::reply(message, stop, bill);
        reply.sources = sources;
        Ok(reply)
    }
}
