//! Chat Completions.

use depute_types::{
    AssistantMessage, Bill, Message, ModelSpec, Opaque, Quirk, Reply, Request, Stop, ToolCall,
    ToolResult, Usage,
};
use serde_json::{Map, Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, Flow, Path},
    common::{self, count, list, string},
};
use crate::failure::Failure;

const REASONING_KEYS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
/// Where a reply's opaque data keeps each call's `extra_content`, by the call's id. Gemini's signature is in it.
const CALL_EXTRAS: &str = "call_extras";

pub(super) struct Chat;

impl Adapter for Chat {
    fn path(&self, _: &ModelSpec) -> Path {
        Path::BeneathBase("/chat/completions".into())
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let tools = request.tools.iter().map(|tool| {
            let function =
                json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            json!({"type": "function", "function": function})
        });
        let renamed = spec.quirks.contains(&Quirk::MaxCompletionTokens);
        let marker = spec
            .quirks
            .contains(&Quirk::CacheControl)
            .then(|| json!({"type": "ephemeral"}));
        let fields = json!({
            "model": spec.model.id(),
            "stream": true,
            "stream_options": {"include_usage": true},
            if renamed { "max_completion_tokens" } else { "max_tokens" }: common::output_limit(spec, request),
            "temperature": request.temperature,
            "cache_control": marker,
            "tools": tools.chain(request.searches.then(|| json!({"type": "openrouter:web_search"}))).collect::<Value>(),
        });
        // The marker above is for the whole conversation, and this one for the part that siblings share.
        let system = match marker.filter(|_| !request.system.trim().is_empty()) {
            Some(marker) => {
                json!([{"type": "text", "text": request.system, "cache_control": marker}])
            }
            None => request.system.into(),
        };
        Envelope::new(
            fields,
            "messages",
            Some(json!({"role": "system", "content": system})),
        )
    }

    fn items(&self, spec: &ModelSpec, message: &Message, _last: bool) -> Vec<Value> {
        match message {
            Message::User(text) => vec![json!({"role": "user", "content": text})],
            Message::Assistant(message) => vec![assistant_item(spec, message)],
            Message::Results(results) => result_items(results),
            _ => Vec::new(),
        }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Deltas>::default()
    }
}

fn assistant_item(spec: &ModelSpec, message: &AssistantMessage) -> Value {
    let mut item = json!({"role": "assistant", "content": message.text});
    if spec.quirks.contains(&Quirk::AlwaysReasoningContent) {
        item["reasoning_content"] = "".into();
    }
    let opaque = common::own_opaque(spec, message).unwrap_or(&Value::Null);
    for (key, value) in opaque
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != CALL_EXTRAS)
    {
        let renamed = key == "reasoning" && spec.quirks.contains(&Quirk::ReasoningContent);
        item[if renamed { "reasoning_content" } else { key }] = value.clone();
    }
    if !message.calls.is_empty() {
        let call = |call: &ToolCall| {
            let function =
                json!({"name": call.name, "arguments": common::arguments_text(&call.arguments)});
            let mut item = json!({"id": call.id, "type": "function", "function": function});
            if let Some(extra) = opaque[CALL_EXTRAS].get(&call.id) {
                item["extra_content"] = extra.clone();
            }
            item
        };
        item["tool_calls"] = message.calls.iter().map(call).collect();
    }
    item
}

/// A tool message holds only text, so images follow in a user message.
fn result_items(results: &[ToolResult]) -> Vec<Value> {
    let text = |result: &ToolResult| json!({"role": "tool", "tool_call_id": result.call_id, "content": result.text});
    let images = results.iter().filter_map(|result| result.image.as_ref());
    let images: Vec<_> = images
        .map(|image| json!({"type": "image_url", "image_url": {"url": common::data_url(image)}}))
        .collect();
    let images = (!images.is_empty()).then(|| json!({"role": "user", "content": images}));
    results.iter().map(text).chain(images).collect()
}

#[derive(Default)]
struct Deltas {
    text: String,
    calls: Vec<StreamedCall>,
    /// The reasoning fields, under the names by which they go back.
    reasoning: Map<String, Value>,
    details: Vec<Map<String, Value>>,
    sources: Vec<(String, String)>,
    finish_reason: String,
    usage: Value,
}

#[derive(Default)]
struct StreamedCall {
    index: Option<u64>,
    call: ToolCall,
    extra: Option<Value>,
}

impl Deltas {
    fn call_delta(&mut self, delta: &Value) {
        let (index, id, function) = (
            delta["index"].as_u64(),
            string(&delta["id"]),
            &delta["function"],
        );
        // Some servers give every call the same index, and tell them apart by id alone.
        let continues = |StreamedCall {
                             index: known, call, ..
                         }: &StreamedCall| {
            (index.is_none() || *known == index)
                && (id.is_empty() || call.id.is_empty() || call.id == id)
        };
        let last = self.calls.iter().rposition(continues);
        let position = last
            .filter(|&at| !starts_another(&self.calls[at].call, function))
            .unwrap_or_else(|| {
                let mut new = StreamedCall {
                    index,
                    ..StreamedCall::default()
                };
                // Its name may have come in the piece before, where it looked like a repeat.
                if let Some(at) = last.filter(|_| string(&function["name"]).is_empty()) {
                    new.call.name.clone_from(&self.calls[at].call.name);
                }
                self.calls.push(new);
                self.calls.len() - 1
            });
        let StreamedCall { call, extra, .. } = &mut self.calls[position];
        if !delta["extra_content"].is_null() {
            *extra = Some(delta["extra_content"].clone());
        }
        for (field, given) in [
            (&mut call.id, id),
            (&mut call.name, string(&function["name"])),
        ] {
            if field.is_empty() {
                field.push_str(given);
            }
        }
        match &function["arguments"] {
            whole @ Value::Object(_) => call.arguments = whole.to_string(),
            more if call.arguments == "{}" && string(more).starts_with('{') => {
                string(more).clone_into(&mut call.arguments)
            }
            more => call.arguments.push_str(string(more)),
        }
    }

    fn reasoning_delta(&mut self, delta: &Value) {
        let first = REASONING_KEYS
            .into_iter()
            .find(|key| !string(&delta[key]).is_empty());
        if let Some(key) = first {
            common::push_str(&mut self.reasoning, key, string(&delta[key]));
        }
        // Each of Copilot's is whole, so two that were joined would be neither.
        if let Some(opaque) = delta["reasoning_opaque"]
            .as_str()
            .filter(|opaque| !opaque.is_empty())
        {
            self.reasoning
                .insert("reasoning_opaque".into(), opaque.into());
        }
        // OpenRouter streams each signed block in pieces, and wants it back whole.
        for detail in list(&delta["reasoning_details"])
            .iter()
            .filter_map(Value::as_object)
        {
            let same_block = |last: &&mut Map<String, Value>| {
                !detail.contains_key("data")
                    && ["type", "index"].iter().all(|&key| {
                        last.get(key)
                            .zip(detail.get(key))
                            .is_none_or(|(a, b)| a == b)
                    })
            };
            let Some(last) = self.details.last_mut().filter(same_block) else {
                self.details.push(detail.clone());
                continue;
            };
            for (key, value) in detail
                .iter()
                .filter(|(_, value)| !value.is_null() && *value != "")
            {
                match key.as_str() {
                    "text" | "summary" => common::push_str(last, key, string(value)),
                    _ => drop(last.insert(key.clone(), value.clone())),
                }
            }
        }
    }
}

/// Where neither id nor index tells, a call starts with another name, or with new arguments after some that are whole. The same
/// name proves nothing, since some servers repeat it in every piece.
fn starts_another(call: &ToolCall, function: &Value) -> bool {
    let (name, arguments) = (string(&function["name"]), &function["arguments"]);
    // Some servers open a call with `{}`, and stream its arguments after that.
    if name.is_empty() && call.arguments == "{}" {
        return false;
    }
    let opens = arguments.is_object() || string(arguments).trim_start().starts_with('{');
    let is_whole = || {
        call.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<Value>(&call.arguments).is_ok()
    };
    (!name.is_empty() && !call.name.is_empty() && name != call.name) || (opens && is_whole())
}

/// OpenRouter's own charge. With the user's key for the provider behind it, that provider's is added.
fn charged(usage: &Value) -> Option<f64> {
    let dollars = |value: &Value| value.as_f64().filter(|&dollars| dollars >= 0.0);
    let upstream = dollars(&usage["cost_details"]["upstream_inference_cost"])
        .filter(|_| usage["is_byok"] == true);
    Some(dollars(&usage["cost"])? + upstream.unwrap_or(0.0))
}

fn usage(usage: &Value) -> Usage {
    let details = &usage["prompt_tokens_details"];
    let cached = [
        &details["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &usage["cached_tokens"],
    ];
    let mut tokens = Usage::new(
        count(&usage["prompt_tokens"]),
        count(&usage["completion_tokens"]),
    );
    tokens.cache_read_tokens = cached.into_iter().find_map(Value::as_u64).unwrap_or(0);
    tokens.cache_write_tokens = count(&details["cache_write_tokens"]);
    tokens.reasoning_tokens = count(&usage["completion_tokens_details"]["reasoning_tokens"]);
    tokens
}

impl Decoder for Deltas {
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<Flow, Failure> {
        if data.trim() == "[DONE]" {
            return Ok(Flow::Done);
        }
        let chunk = common::parse(data)?;
        let choice = &chunk["choices"][0];
        if let Some(counted) = [&chunk["usage"], &choice["usage"]]
            .into_iter()
            .find(|usage| usage.is_object())
        {
            self.usage = counted.clone();
        }
        if !chunk["error"].is_null() {
            return Err(Failure::in_stream(&chunk));
        }
        if let Some(reason) = choice["finish_reason"]
            .as_str()
            .filter(|reason| !reason.is_empty())
        {
            reason.clone_into(&mut self.finish_reason);
        }
        // OpenRouter's own word for it is only "error".
        if let Stop::Garbled(reason) = common::odd_stop(string(&choice["native_finish_reason"])) {
            self.finish_reason = reason;
        }
        let delta = &choice["delta"];
        for text in [&delta["content"], &delta["refusal"]]
            .map(string)
            .into_iter()
            .filter(|text| !text.is_empty())
        {
            self.text.push_str(text);
            on_text(text);
        }
        self.reasoning_delta(delta);
        self.sources.extend(
            list(&delta["annotations"])
                .iter()
                .filter_map(|it| common::source(&it["url_citation"], "url")),
        );
        list(&delta["tool_calls"])
            .iter()
            .for_each(|call| self.call_delta(call));
        let mut fields = delta.as_object().into_iter().flatten();
        let said_something =
            fields.any(|(key, value)| key != "role" && !value.is_null() && value != "");
        Ok(if said_something {
            Flow::Progress
        } else {
            Flow::Idle
        })
    }

    fn bill(&self, spec: &ModelSpec) -> Bill {
        let mut bill = Bill::new(usage(&self.usage));
        bill.searches = count(&self.usage["server_tool_use_details"]["web_search_requests"]);
        bill.charged_usd =
            charged(&self.usage).filter(|_| spec.quirks.contains(&Quirk::StatesCost));
        bill
    }

    fn finish(mut self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        let bill = self.bill(spec);
        let stop = match self.finish_reason.as_str() {
            "stop" | "tool_calls" | "function_call" | "end" | "eos" => Stop::Finished,
            "length" | "model_context_window_exceeded" => Stop::CutOff,
            "" | "error" | "network_error" => {
                return Err(Failure::transient("the reply stopped before its end"));
            }
            other => common::odd_stop(other),
        };
        // A server without a reasoning parser leaves the thinking in the text.
        let inline = self
            .text
            .trim_start()
            .strip_prefix("<think>")
            .and_then(|rest| rest.split_once("</think>"));
        let text = inline.map_or(self.text.as_str(), |(_, answer)| answer.trim_start());
        let mut message = AssistantMessage::new(text, Vec::new());
        for StreamedCall {
            mut call, extra, ..
        } in self.calls.drain(..)
        {
            let is_taken = message.calls.iter().any(|earlier| earlier.id == call.id);
            call.id = common::call_id(if is_taken { "" } else { &call.id });
            if let Some(extra) = extra {
                self.reasoning.entry(CALL_EXTRAS).or_insert(Value::Null)[&call.id] = extra;
            }
            message.calls.push(call);
        }
        if !self.details.is_empty() {
            self.reasoning.insert(
                "reasoning_details".into(),
                std::mem::take(&mut self.details).into(),
            );
        }
        let reasoning = Some(self.reasoning).filter(|reasoning| !reasoning.is_empty());
        message.opaque =
            reasoning.map(|reasoning| Opaque::new(spec.model.clone(), reasoning.into()));
        let mut reply = common::reply(message, stop, bill);
        reply.sources = self.sources;
        Ok(reply)
    }
}
