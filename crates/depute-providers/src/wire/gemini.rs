//! Google's `streamGenerateContent`.

use std::collections::BTreeSet;

use depute_types::{
    AssistantMessage, Bill, Image, Message, ModelSpec, Opaque, Progress, Quirk, Reply, Request,
    Stop, ToolCall, ToolResult, ToolSpec, Usage,
};
use serde_json::{Map, Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, EventOutcome, OnOutput, Route},
    common::{self, Source},
    json::{JsonExt, append_text, object},
};
use crate::{classify, failure::Failure};

/// Stands in for a signature on a call that this model didn't make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

impl Adapter for Gemini {
    fn route(&self, spec: &ModelSpec) -> Route {
        let version = if spec.quirks.contains(&Quirk::Vertex) {
            ""
        } else {
            "/v1beta"
        };
        Route::UnderBaseUrl(format!(
            "{version}/models/{}:streamGenerateContent?alt=sse",
            common::escaped_model_id(spec)
        ))
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-goog-api-key")
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let mut tools = Vec::new();
        if !request.tools.is_empty() {
            let declarations: Value = request.tools.iter().map(encode_tool).collect();
            tools.push(object([("functionDeclarations", declarations)]));
        }
        if request.searches {
            tools.push(json!({"googleSearch": {}}));
        }
        // It stays `null`, and so is left out, if nothing is set.
        let mut config = Value::Null;
        if let Some(limit) = common::output_limit(spec, request) {
            config["maxOutputTokens"] = limit.into();
        }
        if let Some(temperature) = request.temperature {
            config["temperature"] = temperature.into();
        }
        let fields = json!({
            "systemInstruction": {"parts": [{"text": request.system}]},
            "generationConfig": config,
            "tools": tools,
        });
        Envelope::new(fields, "contents", None)
    }

    fn encode_message(&self, spec: &ModelSpec, message: &Message) -> Vec<Value> {
        let is_early_model = spec.quirks.contains(&Quirk::EarlyGemini);
        let mut turns = Vec::new();
        let mut add_turn = |role: &str, parts: Vec<Value>| {
            if !parts.is_empty() {
                turns.push(object([("role", role.into()), ("parts", parts.into())]));
            }
        };
        match message {
            Message::User(text) => add_turn("user", vec![json!({"text": text})]),
            Message::Assistant(message) => match common::own_opaque(spec, message) {
                Some(parts) => add_turn("model", parts.items().to_vec()),
                None => add_turn("model", foreign_parts(message, is_early_model)),
            },
            Message::Results(results) => {
                let responses = results
                    .iter()
                    .map(|result| response_part(result, is_early_model));
                add_turn("user", responses.collect());
                // Early models take no image inside a function's response.
                if is_early_model {
                    let images = results.iter().flat_map(|result| &result.images);
                    add_turn("user", images.map(image_part).collect());
                }
            }
            _ => {}
        }
        turns
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<GeminiDecoder>::default()
    }
}

fn encode_tool(tool: &ToolSpec) -> Value {
    let mut schema = tool.parameters.clone();
    replace_const_with_enum(&mut schema);
    json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": schema})
}

/// The service ignores a schema's `const`, but keeps to an `enum` of one.
fn replace_const_with_enum(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    if let Some(constant @ (Value::String(_) | Value::Number(_))) = keywords.get("const") {
        keywords.insert("enum".into(), json!([constant]));
        keywords.remove("const");
    }
    for (keyword, value) in keywords {
        let subschemas = match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(list)) => {
                list.iter_mut().collect()
            }
            ("items" | "additionalProperties", subschema) => vec![subschema],
            _ => Vec::new(),
        };
        for subschema in subschemas {
            replace_const_with_enum(subschema);
        }
    }
}

/// Adds the id, unless the server never knew the call by one.
fn with_id(mut function: Value, id: &str, is_early_model: bool) -> Value {
    if !is_early_model && !id.starts_with(common::GENERATED_ID_PREFIX) {
        function["id"] = id.into();
    }
    function
}

/// The parts of a reply that another model gave.
fn foreign_parts(message: &AssistantMessage, is_early_model: bool) -> Vec<Value> {
    let mut parts = Vec::new();
    if !message.text.is_empty() {
        parts.push(json!({"text": message.text}));
    }
    for call in &message.calls {
        let function =
            json!({"name": call.name, "args": common::arguments_object(&call.arguments)});
        let mut part = json!({"functionCall": with_id(function, &call.id, is_early_model)});
        if !is_early_model {
            part["thoughtSignature"] = FOREIGN_SIGNATURE.into();
        }
        parts.push(part);
    }
    parts
}

fn response_part(result: &ToolResult, is_early_model: bool) -> Value {
    let key = if result.is_error { "error" } else { "output" };
    let function = json!({"name": result.name, "response": {key: result.text}});
    let mut function = with_id(function, &result.call_id, is_early_model);
    if !is_early_model && !result.images.is_empty() {
        function["parts"] = result.images.iter().map(image_part).collect();
    }
    object([("functionResponse", function)])
}

fn image_part(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

#[derive(Default)]
struct GeminiDecoder {
    parts: Vec<Map<String, Value>>,
    finish_reason: String,
    usage: Value,
    queries: BTreeSet<String>,
    sources: Vec<Source>,
}

/// Text that can be joined to its neighbour. A signature must stay on the part that brought it.
fn is_plain_text(part: &Map<String, Value>) -> bool {
    part.contains_key("text") && part.keys().all(|key| key == "text" || key == "thought")
}

fn can_join(first: &Map<String, Value>, second: &Map<String, Value>) -> bool {
    is_plain_text(first) && is_plain_text(second) && first.get("thought") == second.get("thought")
}

impl GeminiDecoder {
    fn add_grounding(&mut self, grounding: &Value) {
        for query in grounding["webSearchQueries"].items() {
            self.queries.insert(query.text().to_owned());
        }
        let chunks = grounding["groundingChunks"].items().iter();
        self.sources
            .extend(chunks.filter_map(|chunk| common::source(&chunk["web"], "uri")));
    }
}

impl Decoder for GeminiDecoder {
    fn feed(&mut self, data: &str, on_output: &OnOutput<'_>) -> Result<EventOutcome, Failure> {
        let chunk: Value = common::parse_event(data)?;
        if chunk["usageMetadata"].is_object() {
            self.usage = chunk["usageMetadata"].clone();
        }
        if !chunk["error"].is_null() {
            return Err(classify::stream_error(&chunk));
        }
        let candidate = &chunk["candidates"][0];
        self.add_grounding(&candidate["groundingMetadata"]);
        let mut outcome = EventOutcome::Idle;
        let parts = candidate["content"]["parts"].items();
        for part in parts.iter().filter_map(Value::as_object) {
            let text = part.get("text").map_or("", Value::text);
            if is_plain_text(part) && text.is_empty() {
                continue;
            }
            outcome = EventOutcome::Progress;
            let is_thought = part.get("thought") == Some(&Value::Bool(true));
            if let Some(call) = part.get("functionCall") {
                on_output(Progress::OtherOutput(&call["args"].to_string()));
            } else if is_thought {
                on_output(Progress::OtherOutput(text));
            } else if !text.is_empty() {
                on_output(Progress::Text(text));
            }
            match self.parts.last_mut() {
                Some(last) if can_join(last, part) => append_text(last, "text", text),
                _ => self.parts.push(part.clone()),
            }
        }
        let block_reason = chunk["promptFeedback"]["blockReason"].text();
        match candidate["finishReason"].as_str().unwrap_or(block_reason) {
            "" | "FINISH_REASON_UNSPECIFIED" => Ok(outcome),
            reason => {
                self.finish_reason = reason.to_owned();
                Ok(EventOutcome::Done)
            }
        }
    }

    fn bill(&self, _: &ModelSpec) -> Bill {
        let thoughts = self.usage["thoughtsTokenCount"].count();
        let output = self.usage["candidatesTokenCount"]
            .count()
            .saturating_add(thoughts);
        let mut bill = Bill::new(Usage::new(self.usage["promptTokenCount"].count(), output));
        bill.usage.cache_read_tokens = self.usage["cachedContentTokenCount"].count();
        bill.usage.reasoning_tokens = thoughts;
        bill.searches = self.queries.len() as u64;
        bill
    }

    fn finish(self: Box<Self>, spec: &ModelSpec) -> Result<Reply, Failure> {
        let bill = self.bill(spec);
        let stop = match self.finish_reason.as_str() {
            "STOP" => Stop::Finished,
            "MAX_TOKENS" | "CONTINUATION" => Stop::CutOff,
            "MALFORMED_RESPONSE" => {
                return Err(Failure::transient("the model's reply was malformed"));
            }
            other => common::abnormal_stop(other),
        };
        let mut message = AssistantMessage::default();
        let parts = Value::from(self.parts);
        for part in parts.items().iter().filter(|part| part["thought"] != true) {
            message.text.push_str(part["text"].text());
            if let Some(call) = part.get("functionCall").filter(|call| call.is_object()) {
                let arguments = common::arguments_from_json(call.get("args"));
                message.calls.push(ToolCall::new(
                    common::call_id(&call["id"]),
                    call["name"].text(),
                    arguments,
                ));
            }
        }
        message.opaque = Some(Opaque::new(spec.model.clone(), parts));
        Ok(common::reply(message, stop, bill, self.sources))
    }
}
