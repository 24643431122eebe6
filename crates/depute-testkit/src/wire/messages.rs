//! The service's side of Anthropic's Messages.

use serde_json::{Value, json};

use super::parts::{halves, list, sse, text};
use crate::{
    Call, Outcome, Reply, Request, Step,
    reply::TokenCounts,
    rules::{Violation, require},
};

pub(super) fn parse(body: &Value, request: &mut Request) -> Result<(), Violation> {
    check_version(body, request)?;
    check_options(body, request)?;
    parse_prompt(body, request)?;
    parse_history(body, request)
}

/// On Vertex, the version is in the body, and the model is read from the path.
fn check_version(body: &Value, request: &mut Request) -> Result<(), Violation> {
    match request.path.split_once("/publishers/anthropic/models/") {
        Some((_, rest)) => {
            require(
                body.get("model").is_none(),
                "Vertex takes no model in the body",
            )?;
            require(
                body["anthropic_version"] == "2026-10-21",
                "no anthropic_version",
            )?;
            request.model = rest.trim_end_matches(":streamRawPredict").to_owned();
        }
        None => require(
            !request.header("anthropic-version").is_empty(),
            "no anthropic-version",
        )?,
    }
    Ok(())
}

fn check_options(body: &Value, request: &Request) -> Result<(), Violation> {
    require(body["stream"] == true, "not streamed")?;
    let max_tokens = body["max_tokens"].as_u64().ok_or("no max_tokens")?;
    if body["thinking"]["type"] == "enabled" {
        let budget = body["thinking"]["budget_tokens"].as_u64().unwrap_or(0);
        require(
            (1024..max_tokens).contains(&budget),
            "the thinking budget must be from 1024 to below max_tokens",
        )?;
        require(
            !request.model.contains("-5-5"),
            "this model takes no thinking budget",
        )?;
    }
    require(
        request.text.matches("\"cache_control\"").count() <= 4,
        "more than four cache markers",
    )
}

fn parse_prompt(body: &Value, request: &mut Request) -> Result<(), Violation> {
    request.system = list(&body["system"])
        .iter()
        .map(|block| text(&block["text"]))
        .collect();
    for tool in list(&body["tools"])
        .iter()
        .filter(|tool| tool["type"].is_null())
    {
        require(
            tool["input_schema"]["type"] == "object",
            "a tool's schema is not for an object",
        )?;
        request
            .tools
            .push((text(&tool["name"]), text(&tool["description"])));
    }
    Ok(())
}

fn parse_history(body: &Value, request: &mut Request) -> Result<(), Violation> {
    for message in list(&body["messages"]) {
        let mut said = String::new();
        let mut calls = Vec::new();
        let mut signature = None;
        require(!list(&message["content"]).is_empty(), "a message is empty")?;
        for block in list(&message["content"]) {
            match (
                text(&message["role"]).as_str(),
                text(&block["type"]).as_str(),
            ) {
                (_, "text") if text(&block["text"]).trim().is_empty() => {
                    return Err("a text block is blank".into());
                }
                ("user", "text") => request.steps.push(Step::User(text(&block["text"]))),
                ("user", "tool_result") => request.steps.push(Step::Result(outcome(block)?)),
                ("assistant", "text") => said.push_str(&text(&block["text"])),
                ("assistant", "thinking") => signature = Some(text(&block["signature"])),
                ("assistant", "tool_use") => {
                    let id = text(&block["id"]);
                    require(
                        id.len() <= 64
                            && id
                                .chars()
                                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
                        "a bad id",
                    )?;
                    calls.push(Call {
                        id,
                        name: text(&block["name"]),
                        arguments: block["input"].to_string(),
                    });
                }
                ("assistant", "server_tool_use" | "web_search_tool_result") => {}
                other => return Err(Violation::Other(format!("unexpected block {other:?}"))),
            }
        }
        if message["role"] == "assistant" {
            request.steps.push(Step::Assistant(said, calls, signature));
        }
    }
    Ok(())
}

fn outcome(block: &Value) -> Result<Outcome, Violation> {
    let parts = list(&block["content"]);
    let image = parts
        .iter()
        .find_map(|part| part["source"]["media_type"].as_str())
        .map(str::to_owned);
    let is_error = block["is_error"] == true;
    require(
        !is_error || image.is_none(),
        "an error result holds an image",
    )?;
    let said = text(&block["content"])
        + &parts
            .iter()
            .map(|part| text(&part["text"]))
            .collect::<String>();
    Ok(Outcome {
        id: text(&block["tool_use_id"]),
        text: said,
        is_error,
        image,
    })
}

pub(super) fn events(reply: &Reply, tokens: TokenCounts) -> (String, String) {
    let TokenCounts {
        input,
        cached,
        output,
    } = tokens;
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if let Some(signature) = &reply.signature {
        let deltas = vec![
            json!({"type": "thinking_delta", "thinking": "Hmm."}),
            json!({"type": "signature_delta", "signature": signature}),
        ];
        blocks.push((
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            deltas,
        ));
    }
    if !reply.text.is_empty() {
        let deltas = reply
            .pieces()
            .into_iter()
            .map(|piece| json!({"type": "text_delta", "text": piece}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for call in &reply.calls {
        let deltas = halves(&call.arguments)
            .map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        blocks.push((
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}),
            deltas.into(),
        ));
    }
    let usage = json!({"input_tokens": input - cached - reply.cache_write_tokens, "cache_creation_input_tokens": reply.cache_write_tokens, "cache_read_input_tokens": cached, "output_tokens": 1});
    let mut events = vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.into_iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    if reply.fails() {
        let error = json!({"type": "error", "error": {"type": "api_error", "message": "Internal server error"}});
        return (sse(events), sse([error]));
    }
    let reason = if reply.cut_off {
        "max_tokens"
    } else if reply.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let usage = json!({"input_tokens": null, "output_tokens": output});
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    (sse(events), sse(end))
}
