//! Replies in the Chat Completions format.

use depute_types::{
    AssistantMessage, Bill, ModelSpec, Opaque, Progress, Quirk, Reply, Stop, Usage,
};
use serde_json::{Map, Value};

use super::calls::{self, StreamedCall};
use crate::{
    classify,
    failure::Failure,
    wire::{
        adapter::{Decoder, EventOutcome, OnOutput},
        common::{self, Source},
        json::{JsonExt, append_text},
    },
};

/// The names under which servers stream the model's reasoning.
const REASONING_KEYS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
/// The key in a reply's opaque data for each call's `extra_content`, by the call's id. Gemini's
/// signature is in there.
pub(super) const CALL_EXTRAS_KEY: &str = "call_extras";

#[derive(Default)]
pub(super) struct ChatDecoder {
    text: String,
    calls: Vec<StreamedCall>,
    /// The reasoning fields, under the names by which they are sent back.
    reasoning: Map<String, Value>,
    /// OpenRouter's signed blocks of reasoning.
    reasoning_details: Vec<Map<String, Value>>,
    sources: Vec<Source>,
    finish_reason: String,
    usage: Value,
}

impl ChatDecoder {
    fn add_delta(&mut self, delta: &Value, on_output: &OnOutput<'_>) {
        for key in ["content", "refusal"] {
            let text = delta[key].text();
            if !text.is_empty() {
                self.text.push_str(text);
                on_output(Progress::Text(text));
            }
        }
        self.add_reasoning(delta, on_output);
        for annotation in delta["annotations"].items() {
            if let Some(source) = common::source(&annotation["url_citation"], "url") {
                self.sources.push(source);
            }
        }
        for fragment in delta["tool_calls"].items() {
            calls::add_fragment(&mut self.calls, fragment);
            on_output(Progress::OtherOutput(
                fragment["function"]["arguments"].text(),
            ));
        }
    }

    fn add_reasoning(&mut self, delta: &Value, on_output: &OnOutput<'_>) {
        if let Some(key) = REASONING_KEYS
            .into_iter()
            .find(|key| !delta[key].text().is_empty())
        {
            append_text(&mut self.reasoning, key, delta[key].text());
            on_output(Progress::OtherOutput(delta[key].text()));
        }
        // Each of Copilot's opaque values is whole, so the latest replaces the one before.
        let opaque = delta["reasoning_opaque"].text();
        if !opaque.is_empty() {
            self.reasoning
                .insert("reasoning_opaque".into(), opaque.into());
        }
        // OpenRouter streams each signed block in fragments, and wants it back whole.
        for fragment in delta["reasoning_details"]
            .items()
            .iter()
            .filter_map(Value::as_object)
        {
            match self.reasoning_details.last_mut() {
                Some(block) if continues_block(block, fragment) => extend_block(block, fragment),
                _ => self.reasoning_details.push(fragment.clone()),
            }
        }
    }

    fn stop(&self) -> Result<Stop, Failure> {
        match self.finish_reason.as_str() {
            "stop" | "tool_calls" | "function_call" | "end" | "eos" => Ok(Stop::Finished),
            "length" | "model_context_window_exceeded" => Ok(Stop::CutOff),
            "" | "error" | "network_error" => {
                Err(Failure::transient("the reply stopped before its end"))
            }
            other => Ok(common::abnormal_stop(other)),
        }
    }
}

impl Decoder for ChatDecoder {
    fn feed(&mut self, data: &str, on_output: &OnOutput<'_>) -> Result<EventOutcome, Failure> {
        if data.trim() == "[DONE]" {
            return Ok(EventOutcome::Done);
        }
        let chunk: Value = common::parse_event(data)?;
        let choice = &chunk["choices"][0];
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        } else if choice["usage"].is_object() {
            self.usage = choice["usage"].clone();
        }
        if !chunk["error"].is_null() {
            return Err(classify::stream_error(&chunk));
        }
        // For a garbled call, OpenRouter's own reason is only "error".
        let native_reason = choice["native_finish_reason"].text();
        let reason = choice["finish_reason"].text();
        if common::is_garbled_call(native_reason) {
            self.finish_reason = native_reason.to_owned();
        } else if !reason.is_empty() {
            self.finish_reason = reason.to_owned();
        }
        let delta = &choice["delta"];
        self.add_delta(delta, on_output);
        Ok(if has_content(delta) {
            EventOutcome::Progress
        } else {
            EventOutcome::Idle
        })
    }

    fn bill(&self, spec: &ModelSpec) -> Bill {
        let mut bill = Bill::new(token_usage(&self.usage));
        bill.searches = self.usage["server_tool_use_details"]["web_search_requests"].count();
        if spec.quirks.contains(&Quirk::StatesCost) {
            bill.charged_usd = charged_usd(&self.usage);
        }
        bill
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        let bill = self.bill(spec);
        let stop = self.stop()?;
        let mut message = AssistantMessage::new(without_inline_thinking(&self.text), Vec::new());
        let mut opaque = self.reasoning;
        for streamed in self.calls {
            let mut call = streamed.call;
            if call.id.is_empty() || message.calls.iter().any(|earlier| earlier.id == call.id) {
                call.id = common::generate_call_id();
            }
            if let Some(extra) = streamed.extra_content {
                let extras = opaque.entry(CALL_EXTRAS_KEY).or_insert(Value::Null);
                extras[&call.id] = extra;
            }
            message.calls.push(call);
        }
        if !self.reasoning_details.is_empty() {
            opaque.insert("reasoning_details".into(), self.reasoning_details.into());
        }
        if !opaque.is_empty() {
            message.opaque = Some(Opaque::new(spec.model.clone(), opaque.into()));
        }
        Ok(common::reply(message, stop, bill, self.sources))
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn has_content(delta: &Value) -> bool {
    let Some(fields) = delta.as_object() else {
        return false;
    };
    fields
        .iter()
        .any(|(key, value)| key != "role" && !is_blank(value))
}

fn continues_block(block: &Map<String, Value>, fragment: &Map<String, Value>) -> bool {
    let agrees_on = |key: &str| match (block.get(key), fragment.get(key)) {
        (Some(earlier), Some(later)) => earlier == later,
        _ => true,
    };
    !fragment.contains_key("data") && agrees_on("type") && agrees_on("index")
}

fn extend_block(block: &mut Map<String, Value>, fragment: &Map<String, Value>) {
    for (key, value) in fragment.iter().filter(|(_, value)| !is_blank(value)) {
        if key == "text" || key == "summary" {
            append_text(block, key, value.text());
        } else {
            block.insert(key.clone(), value.clone());
        }
    }
}

/// A server without a reasoning parser leaves the thinking in the text.
fn without_inline_thinking(text: &str) -> &str {
    if let Some(rest) = text.trim_start().strip_prefix("<think>")
        && let Some((_, answer)) = rest.split_once("</think>")
    {
        return answer.trim_start();
    }
    text
}

/// OpenRouter's charge, plus that of the provider behind it if the user brought their own key.
fn charged_usd(usage: &Value) -> Option<f64> {
    let dollars = |value: &Value| value.as_f64().filter(|&dollars| dollars >= 0.0);
    let mut total = dollars(&usage["cost"])?;
    if usage["is_byok"] == true {
        total += dollars(&usage["cost_details"]["upstream_inference_cost"]).unwrap_or(0.0);
    }
    Some(total)
}

fn token_usage(usage: &Value) -> Usage {
    let details = &usage["prompt_tokens_details"];
    let cached = [
        &details["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &usage["cached_tokens"],
    ];
    let mut tokens = Usage::new(
        usage["prompt_tokens"].count(),
        usage["completion_tokens"].count(),
    );
    tokens.cache_read_tokens = cached.into_iter().find_map(Value::as_u64).unwrap_or(0);
    tokens.cache_write_tokens = details["cache_write_tokens"].count();
    tokens.reasoning_tokens = usage["completion_tokens_details"]["reasoning_tokens"].count();
    tokens
}
