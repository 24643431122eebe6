//! The service's side of Chat Completions.

use serde_json::{Value, json};

use super::parts::{halves, list, media_type, sse, text};
use crate::{
    Call, Outcome, Reply, Request, Step,
    reply::TokenCounts,
    rules::{Violation, require},
};

pub(super) fn parse(body: &Value, request: &mut Request) -> Result<(), Violation> {
    require(
        body["stream"] == true && body["stream_options"]["include_usage"] == true,
        "not streamed with usage",
    )?;
    require(body["tools"] != json!([]), "an empty list of tools")?;
    let tools = list(&body["tools"]).iter().map(|tool| &tool["function"]);
    request.tools = tools
        .map(|tool| (text(&tool["name"]), text(&tool["description"])))
        .collect();
    for message in list(&body["messages"]) {
        let content = &message["content"];
        match (
            text(&message["role"]).as_str(),
            content.is_string(),
            request.steps.last_mut(),
        ) {
            ("system", true, None) => request.system = text(content),
            ("system", false, None) => request.system = text(&content[0]["text"]),
            ("user", true, _) => request.steps.push(Step::User(text(content))),
            ("user", false, Some(Step::Result(outcome))) => {
                outcome.image = media_type(&content[0]["image_url"]["url"])
            }
            ("tool", true, _) => {
                let outcome = Outcome {
                    id: text(&message["tool_call_id"]),
                    text: text(content),
                    ..Outcome::default()
                };
                request.steps.push(Step::Result(outcome));
            }
            ("assistant", true, _) => {
                let call = |call: &Value| Call {
                    id: text(&call["id"]),
                    name: text(&call["function"]["name"]),
                    arguments: text(&call["function"]["arguments"]),
                };
                let signature = Some(text(&message["reasoning_content"]))
                    .filter(|reasoning| !reasoning.is_empty());
                request.steps.push(Step::Assistant(
                    text(content),
                    list(&message["tool_calls"]).iter().map(call).collect(),
                    signature,
                ));
            }
            _ => return Err(Violation::Other(format!("unexpected message {message}"))),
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
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    if let Some(signature) = &reply.signature {
        deltas.extend(halves(signature).map(|half| json!({"reasoning_content": half})));
    }
    deltas.extend(
        reply
            .pieces()
            .into_iter()
            .map(|piece| json!({"content": piece})),
    );
    // The calls interleave, as parallel calls may.
    for (index, call) in reply.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": halves(&call.arguments)[0]});
        deltas.push(json!({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}));
    }
    for (index, call) in reply.calls.iter().enumerate() {
        deltas.push(
            json!({"tool_calls": [{"index": index, "function": {"arguments": halves(&call.arguments)[1]}}]}),
        );
    }
    let chunk = |delta: Value, reason: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
    let reason = if reply.cut_off {
        "length"
    } else if reply.calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": cached}});
    let end = if reply.fails() {
        let mut last = chunk(json!({}), Some("error"));
        last["error"] = json!({"code": "server_error", "message": "Provider disconnected"});
        last["usage"] = usage;
        sse([last])
    } else {
        sse([
            chunk(json!({}), Some(reason)),
            json!({"choices": [], "usage": usage}),
        ]) + "data: [DONE]\n\n"
    };
    (sse(deltas.into_iter().map(|delta| chunk(delta, None))), end)
}
