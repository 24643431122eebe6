//! Replies in the Messages format.

use std::collections::BTreeMap;

use depute_types::{
    AssistantMessage, Bill, ModelSpec, Opaque, Progress, Reply, Stop, ToolCall, Usage,
};
use serde_json::{Map, Value};

use super::{
    blocks::{call_block, text_blocks},
    events::{BlockDelta, Event, MessageDelta, MessageStart, ReportedUsage, parse_part},
};
use crate::{
    classify,
    failure::Failure,
    wire::{
        adapter::{Decoder, EventOutcome, OnOutput},
        common::{self, Source},
        json::{JsonExt, append_text},
    },
};

#[derive(Default)]
pub(super) struct MessagesDecoder {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: ReportedUsage,
    stop_reason: String,
    /// A refusal's category and explanation.
    stop_details: Vec<String>,
}

impl MessagesDecoder {
    fn add_block_delta(
        &mut self,
        index: u64,
        delta: BlockDelta,
        on_output: &OnOutput<'_>,
    ) -> Result<(), Failure> {
        let Some(block) = self.blocks.get_mut(&index) else {
            return Err(Failure::transient("a block has no start"));
        };
        for (key, more) in [
            ("text", &delta.text),
            ("thinking", &delta.thinking),
            ("signature", &delta.signature),
            ("partial_json", &delta.partial_json),
        ] {
            if let Some(more) = more.as_str() {
                append_text(block, key, more);
            }
        }
        if let Some(text) = delta.text.as_str() {
            on_output(Progress::Text(text));
        }
        if let Some(output) = delta.thinking.as_str().or(delta.partial_json.as_str()) {
            on_output(Progress::OtherOutput(output));
        }
        if delta.citation.is_object() {
            match block.get_mut("citations") {
                Some(Value::Array(citations)) => citations.push(delta.citation),
                _ => {
                    block.insert("citations".into(), vec![delta.citation].into());
                }
            }
        }
        Ok(())
    }

    fn note_stop(&mut self, delta: &MessageDelta) {
        if let Some(reason) = delta.stop_reason.as_str() {
            self.stop_reason = reason.to_owned();
        }
        for key in ["category", "explanation"] {
            if let Some(detail) = delta.stop_details[key].as_str() {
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

impl Decoder for MessagesDecoder {
    fn feed(&mut self, data: &str, on_output: &OnOutput<'_>) -> Result<EventOutcome, Failure> {
        let event: Event<'_> = common::parse_event(data)?;
        let index = event.index.count();
        match event.kind.text() {
            "message_start" => {
                let message: MessageStart<'_> = parse_part(event.message)?;
                self.usage.update(parse_part(message.usage)?);
            }
            "content_block_start" => {
                self.blocks.insert(index, parse_part(event.content_block)?);
            }
            "content_block_delta" => {
                self.add_block_delta(index, parse_part(event.delta)?, on_output)?;
            }
            "message_delta" => {
                self.usage.update(parse_part(event.usage)?);
                self.note_stop(&parse_part(event.delta)?);
            }
            "message_stop" => return Ok(EventOutcome::Done),
            "error" => return Err(classify::stream_error(&common::parse_event(data)?)),
            _ => return Ok(EventOutcome::Idle),
        }
        Ok(EventOutcome::Progress)
    }

    fn bill(&self, _: &ModelSpec) -> Bill {
        let reported = &self.usage;
        let cache_read = reported.cache_read_input_tokens.count();
        let cache_write = reported.cache_creation_input_tokens.count();
        // This wire's count of input tokens leaves out the cached ones.
        let input = reported
            .input_tokens
            .count()
            .saturating_add(cache_read)
            .saturating_add(cache_write);
        let mut usage = Usage::new(input, reported.output_tokens.count());
        usage.cache_read_tokens = cache_read;
        usage.cache_write_tokens = cache_write;
        usage.reasoning_tokens = reported.output_tokens_details["thinking_tokens"].count();
        let mut bill = Bill::new(usage);
        bill.searches = reported.server_tool_use["web_search_requests"].count();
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
