//! The service's side of OpenAI's Responses.

use serde_json::{Value, json};

use super::parts::{list, media_type, sse, text};
use crate::{
    Call, Outcome, Reply, Request, Step,
    reply::TokenCounts,
    rules::{Violation, require},
};

fn joined(content: &Value) -> String {
    text(content)
        + &list(content)
            .iter()
            .map(|part| text(&part["text"]))
            .collect::<String>()
}

pub(super) fn parse(body: &Value, request: &mut Request) -> Result<(), Violation> {
    require(
        body["stream"] == true && body["store"] == false,
        "not streamed, or stored",
    )?;
    require(
        (1..=64).contains(&text(&body["prompt_cache_key"]).len()),
        "no fitting prompt_cache_key",
    )?;
    require(
        body["max_output_tokens"]
            .as_u64()
            .is_none_or(|limit| limit >= 16),
        "max_output_tokens is below 16",
    )?;
    require(
        body["reasoning"].get("summary").is_none(),
        "Your organization must be verified to generate reasoning summaries",
    )?;
    request.tools = list(&body["tools"])
        .iter()
        .map(|tool| (text(&tool["name"]), text(&tool["description"])))
        .collect();
    for item in list(&body["input"]) {
        match (
            item["type"].as_str().unwrap_or("message"),
            text(&item["role"]).as_str(),
        ) {
            ("message", "developer") => request.system = joined(&item["content"]),
            ("message", "user") => request.steps.push(Step::User(joined(&item["content"]))),
            ("function_call_output", _) => {
                let id = text(&item["call_id"]);
                let output = &item["output"];
                let image = media_type(&output[1]["image_url"]);
                request.steps.push(Step::Result(Outcome {
                    id,
                    text: joined(output),
                    is_error: false,
                    image,
                }));
            }
            (kind, _) => {
                if !matches!(request.steps.last(), Some(Step::Assistant(..))) {
                    request
                        .steps
                        .push(Step::Assistant(String::new(), Vec::new(), None));
                }
                let Some(Step::Assistant(said, calls, signature)) = request.steps.last_mut() else {
                    continue;
                };
                match kind {
                    "message" => said.push_str(&joined(&item["content"])),
                    "reasoning" => *signature = Some(text(&item["encrypted_content"])),
                    "function_call" => {
                        calls.push(Call {
                            id: text(&item["call_id"]),
                            name: text(&item["name"]),
                            arguments: text(&item["arguments"]),
                        });
                    }
                    _ => return Err(Violation::Other(format!("unexpected item {item}"))),
                }
            }
        }
    }
    Ok(())
}

pub(super) fn events(reply: &Reply, tokens: TokenCounts) -> (String, String) {
    let TokenCounts {
        input,
        cached,
        output,
    } = tokens;
    let mut items = Vec::new();
    if let Some(signature) = &reply.signature {
        items.push(json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature}));
    }
    if !reply.text.is_empty() {
        items.push(json!({
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "phase": "final_answer",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }));
    }
    for call in &reply.calls {
        items.push(json!({
            "type": "function_call",
            "id": "fc_1",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
            "status": "completed",
        }));
    }
    let mut events =
        vec![json!({"type": "response.created", "response": {"status": "in_progress"}})];
    for (index, item) in items.iter().enumerate() {
        let partial = json!({"type": item["type"], "encrypted_content": "partial"});
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": partial}),
        );
        let pieces = if item["type"] == "message" {
            reply.pieces()
        } else {
            Vec::new()
        };
        events.extend(pieces.iter().map(
            |piece| json!({"type": "response.output_text.delta", "output_index": index, "delta": piece}),
        ));
        if let Some(arguments) = item.get("arguments") {
            let kind = "response.function_call_arguments.delta";
            events.push(json!({"type": kind, "output_index": index, "delta": arguments}));
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let (status, details) = if reply.cut_off {
        ("incomplete", json!({"reason": "max_output_tokens"}))
    } else {
        ("completed", Value::Null)
    };
    let usage = json!({"input_tokens": input, "output_tokens": output, "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": reply.cache_write_tokens}});
    if reply.fails() {
        let error = json!({"code": "server_error", "message": "The server had an error"});
        let response = json!({"status": "failed", "error": error, "usage": usage});
        let end = [
            json!({"type": "error", "error": error}),
            json!({"type": "response.failed", "response": response}),
        ];
        return (sse(events), sse(end));
    }
    let response = json!({"status": status, "incomplete_details": details, "usage": usage});
    (
        sse(events),
        sse([json!({"type": format!("response.{status}"), "response": response})]),
    )
}
