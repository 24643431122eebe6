//! The service's side of Google's `streamGenerateContent`.

use serde_json::{Value, json};

use super::parts::{list, sse, text};
use crate::{
    Call, Outcome, Reply, Request, Step,
    reply::TokenCounts,
    rules::{Violation, require},
};

pub(super) fn parse(body: &Value, request: &mut Request) -> Result<(), Violation> {
    let model = (request.path.split_once("/v1beta/models/"))
        .or(request.path.split_once("/publishers/google/models/"))
        .and_then(|(_, rest)| rest.strip_suffix(":streamGenerateContent?alt=sse"));
    request.model = model.ok_or("a bad path")?.to_owned();
    let thinking = &body["generationConfig"]["thinkingConfig"];
    require(
        thinking["thinkingLevel"].is_null() || thinking["thinkingBudget"].is_null(),
        "a level and a budget",
    )?;
    request.system = text(&body["systemInstruction"]["parts"][0]["text"]);
    let tools = list(&body["tools"][0]["functionDeclarations"]);
    request.tools = tools
        .iter()
        .map(|tool| (text(&tool["name"]), text(&tool["description"])))
        .collect();
    let mut unanswered = 0;
    for content in list(&body["contents"]) {
        let parts = list(&content["parts"]);
        require(!parts.is_empty(), "a turn has no parts")?;
        let responses: Vec<_> = parts
            .iter()
            .filter_map(|part| part.get("functionResponse"))
            .collect();
        require(
            responses.len() == std::mem::take(&mut unanswered),
            "one turn must hold every response",
        )?;
        if content["role"] == "model" {
            let call = |call: &Value| Call {
                id: text(&call["id"]),
                name: text(&call["name"]),
                arguments: call["args"].to_string(),
            };
            let calls: Vec<_> = parts
                .iter()
                .filter_map(|part| part.get("functionCall"))
                .map(call)
                .collect();
            let said = parts
                .iter()
                .filter(|part| part["thought"] != true)
                .map(|part| text(&part["text"]))
                .collect();
            let mut signatures = parts
                .iter()
                .filter_map(|part| part["thoughtSignature"].as_str());
            let signature = signatures
                .find(|signature| *signature != "skip_thought_signature_validator")
                .map(str::to_owned);
            unanswered = calls.len();
            request.steps.push(Step::Assistant(said, calls, signature));
        } else if responses.is_empty() {
            request.steps.push(Step::User(
                parts.iter().map(|part| text(&part["text"])).collect(),
            ));
        }
        request.steps.extend(responses.into_iter().map(result_step));
    }
    Ok(())
}

fn result_step(function: &Value) -> Step {
    let response = &function["response"];
    let image = function["parts"][0]["inlineData"]["mimeType"].as_str();
    Step::Result(Outcome {
        id: text(&function["id"]),
        text: text(&response["output"]) + &text(&response["error"]),
        is_error: response["error"].is_string(),
        image: image.map(str::to_owned),
    })
}

pub(super) fn events(reply: &Reply, tokens: TokenCounts) -> (String, String) {
    let TokenCounts {
        input,
        cached,
        output,
    } = tokens;
    let mut parts = Vec::new();
    if reply.signature.is_some() {
        parts.push(json!({"text": "Hmm.", "thought": true}));
    }
    parts.extend(
        reply
            .pieces()
            .into_iter()
            .map(|piece| json!({"text": piece})),
    );
    let first_call = parts.len();
    parts.extend(reply.calls.iter().map(|call| {
        let arguments =
            serde_json::from_str::<Value>(&call.arguments).unwrap_or_else(|_| json!({}));
        json!({"functionCall": {"id": call.id, "name": call.name, "args": arguments}})
    }));
    if let Some(signature) = &reply.signature {
        if reply.calls.is_empty() {
            parts.push(json!({"text": ""}));
        }
        parts[first_call]["thoughtSignature"] = json!(signature);
    }
    // Every chunk has the count so far, in which the input is already whole.
    let so_far = json!({"promptTokenCount": input, "cachedContentTokenCount": cached});
    let chunks = parts.into_iter().map(|part| {
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": so_far})
    });
    if reply.fails() {
        let error = json!({"error": {"code": 500, "status": "INTERNAL", "message": "An internal error has occurred"}});
        return (sse(chunks), sse([error]));
    }
    let usage = json!({
        "promptTokenCount": input,
        "cachedContentTokenCount": cached,
        "candidatesTokenCount": output - output / 2,
        "thoughtsTokenCount": output / 2,
    });
    let reason = if reply.cut_off { "MAX_TOKENS" } else { "STOP" };
    (
        sse(chunks),
        sse([json!({"candidates": [{"finishReason": reason}], "usageMetadata": usage})]),
    )
}
