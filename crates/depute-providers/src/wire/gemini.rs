//! Google's `streamGenerateContent`.

use std::collections::BTreeSet;

use depute_types::{
    AssistantMessage, Bill, Image, Message, ModelSpec, Opaque, Quirk, Reply, Request, Stop,
    ToolCall, ToolResult, Usage,
};
use serde_json::{Map, Value, json};

use super::{
    adapter::{Adapter, Decoder, Envelope, Flow, Path},
    common::{self, OWN_ID_PREFIX, count, list, string},
};
use crate::failure::Failure;

/// Stands in for a signature on a call that this model didn't make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

impl Adapter for Gemini {
    fn path(&self, spec: &ModelSpec) -> Path {
        let version = if spec.quirks.contains(&Quirk::Vertex) {
            ""
        } else {
            "/v1beta"
        };
        Path::BeneathBase(format!(
            "{version}/models/{}:streamGenerateContent?alt=sse",
            common::id_in_path(spec)
        ))
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-goog-api-key")
    }

    fn envelope(&self, spec: &ModelSpec, request: &Request<'_>) -> Envelope {
        let declarations = request.tools.iter().map(
            |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": without_const(tool.parameters.clone())}),
        );
        let functions = (!request.tools.is_empty())
            .then(|| json!({"functionDeclarations": declarations.collect::<Value>()}));
        let limit =
            common::output_limit(spec, request).map(|limit| ("maxOutputTokens", json!(limit)));
        let generation = Vec::from_iter(
            limit
                .into_iter()
                .chain(request.temperature.map(|it| ("temperature", json!(it)))),
        );
        let fields = json!({
            "systemInstruction": {"parts": [{"text": request.system}]},
            "generationConfig": (!generation.is_empty()).then(|| Value::from_iter(generation)),
            "tools": Value::from_iter(functions.into_iter().chain(request.searches.then(|| json!({"googleSearch": {}})))),
        });
        Envelope::new(fields, "contents", None)
    }

    fn items(&self, spec: &ModelSpec, message: &Message, _last: bool) -> Vec<Value> {
        let early = spec.quirks.contains(&Quirk::EarlyGemini);
        let turns = match message {
            Message::User(text) => vec![("user", vec![json!({"text": text})])],
            Message::Assistant(message) => match common::own_opaque(spec, message) {
                Some(parts) => vec![("model", list(parts).to_vec())],
                None => vec![("model", foreign_parts(message, early))],
            },
            Message::Results(results) => {
                let late_images = results
                    .iter()
                    .filter(|_| early)
                    .filter_map(|result| result.image.as_ref());
                let responses = results.iter().map(|result| response_part(result, early));
                vec![
                    ("user", responses.collect()),
                    ("user", late_images.map(image_part).collect()),
                ]
            }
            _ => Vec::new(),
        };
        let turns = turns.into_iter().filter(|(_, parts)| !parts.is_empty());
        turns
            .map(|(role, parts)| common::object([("role", role.into()), ("parts", parts.into())]))
            .collect()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Parts>::default()
    }
}

/// The service ignores `const`, but keeps to an `enum` of one.
fn without_const(mut schema: Value) -> Value {
    let Value::Object(keywords) = &mut schema else {
        return schema;
    };
    if let Some(only) = keywords
        .get("const")
        .filter(|only| only.is_string() || only.is_number())
    {
        keywords.insert("enum".into(), json!([only]));
        keywords.remove("const");
    }
    for (keyword, value) in keywords {
        let inner = match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                all.iter_mut().collect()
            }
            ("items" | "additionalProperties", one) => vec![one],
            _ => Vec::new(),
        };
        inner
            .into_iter()
            .for_each(|it| *it = without_const(it.take()));
    }
    schema
}

/// Adds the id, unless the server never knew the call by one.
fn with_id(mut function: Value, id: &str, early: bool) -> Value {
    if !early && !id.starts_with(OWN_ID_PREFIX) {
        function["id"] = id.into();
    }
    function
}

fn foreign_parts(message: &AssistantMessage, early: bool) -> Vec<Value> {
    let calls = message.calls.iter().map(|call| {
        let function =
            json!({"name": call.name, "args": common::arguments_object(&call.arguments)});
        let mut part = json!({"functionCall": with_id(function, &call.id, early)});
        if !early {
            part["thoughtSignature"] = FOREIGN_SIGNATURE.into();
        }
        part
    });
    (!message.text.is_empty())
        .then(|| json!({"text": message.text}))
        .into_iter()
        .chain(calls)
        .collect()
}

fn response_part(result: &ToolResult, early: bool) -> Value {
    let key = if result.is_error { "error" } else { "output" };
    let mut function = with_id(
        json!({"name": result.name, "response": {key: result.text}}),
        &result.call_id,
        early,
    );
    if let Some(image) = result.image.as_ref().filter(|_| !early) {
        function["parts"] = json!([image_part(image)]);
    }
    common::object([("functionResponse", function)])
}

fn image_part(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}

#[derive(Default)]
struct Parts {
    parts: Vec<Map<String, Value>>,
    finish_reason: String,
    usage: Value,
    queries: BTreeSet<String>,
    sources: Vec<(String, String)>,
}

/// Text that can be joined to its neighbour. A signature must stay on the part that brought it.
fn is_plain_text(part: &Map<String, Value>) -> bool {
    part.contains_key("text") && part.keys().all(|key| key == "text" || key == "thought")
}

impl Decoder for Parts {
    fn feed(&mut self, data: &str, on_text: &dyn Fn(&str)) -> Result<Flow, Failure> {
        let chunk = common::parse(data)?;
        if chunk["usageMetadata"].is_object() {
            self.usage = chunk["usageMetadata"].clone();
        }
        if !chunk["error"].is_null() {
            return Err(Failure::in_stream(&chunk));
        }
        let candidate = &chunk["candidates"][0];
        let grounding = &candidate["groundingMetadata"];
        self.queries.extend(
            list(&grounding["webSearchQueries"])
                .iter()
                .map(|query| string(query).to_owned()),
        );
        self.sources.extend(
            list(&grounding["groundingChunks"])
                .iter()
                .filter_map(|it| common::source(&it["web"], "uri")),
        );
        let mut flow = Flow::Idle;
        for part in list(&candidate["content"]["parts"])
            .iter()
            .filter_map(Value::as_object)
        {
            let text = part.get("text").map_or("", string);
            if is_plain_text(part) && text.is_empty() {
                continue;
            }
            flow = Flow::Progress;
            if !text.is_empty() && part.get("thought").is_none_or(|thought| thought != true) {
                on_text(text);
            }
            match self.parts.last_mut() {
                Some(last)
                    if is_plain_text(last)
                        && is_plain_text(part)
                        && last.get("thought") == part.get("thought") =>
                {
                    common::push_str(last, "text", text);
                }
                _ => self.parts.push(part.clone()),
            }
        }
        let reason = candidate["finishReason"]
            .as_str()
            .or(chunk["promptFeedback"]["blockReason"].as_str());
        let Some(reason) =
            reason.filter(|reason| !["", "FINISH_REASON_UNSPECIFIED"].contains(reason))
        else {
            return Ok(flow);
        };
        reason.clone_into(&mut self.finish_reason);
        Ok(Flow::Done)
    }

    fn bill(&self, _: &ModelSpec) -> Bill {
        let thoughts = count(&self.usage["thoughtsTokenCount"]);
        let output = count(&self.usage["candidatesTokenCount"]).saturating_add(thoughts);
        let mut bill = Bill::new(Usage::new(count(&self.usage["promptTokenCount"]), output));
        bill.usage.cache_read_tokens = count(&self.usage["cachedContentTokenCount"]);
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
            other => common::odd_stop(other),
        };
        let (mut message, parts) = (AssistantMessage::default(), Value::from(self.parts));
        for part in list(&parts).iter().filter(|part| part["thought"] != true) {
            message.text.push_str(string(&part["text"]));
            if let Some(call) = part.get("functionCall").filter(|call| call.is_object()) {
                let arguments = call
                    .get("args")
                    .map_or_else(|| "{}".to_owned(), Value::to_string);
                message.calls.push(ToolCall::new(
                    common::call_id(string(&call["id"])),
                    string(&call["name"]),
                    arguments,
                ));
            }
        }
        message.opaque = Some(Opaque::new(spec.model.clone(), parts));
        let mut reply = common::reply(message, stop, bill);
        reply.sources = self.sources;
        Ok(reply)
    }
}
