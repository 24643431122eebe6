//! Writes an agent's messages as the lines of the file at a hook's `transcript_path`.

use camino::Utf8Path;
use depute_types::{Message, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::ClaudeCall;

/// One message as a line of JSON, in the shape of Claude Code's transcripts. It has no line end.
pub fn transcript_line(message: &Message, project: &Utf8Path) -> String {
    let (role, content) = match message {
        Message::User(text) => ("user", json!(text)),
        Message::Assistant(reply) => {
            let mut blocks = Vec::new();
            if !reply.text.is_empty() {
                blocks.push(json!({"type": "text", "text": reply.text}));
            }
            blocks.extend(reply.calls.iter().map(|call| call_block(call, project)));
            ("assistant", blocks.into())
        }
        Message::Results(results) => ("user", results.iter().map(result_block).collect()),
        _ => ("user", json!([])),
    };
    json!({"type": role, "message": {"role": role, "content": content}}).to_string()
}

fn call_block(call: &ToolCall, project: &Utf8Path) -> Value {
    let translated = ClaudeCall {
        tool: &call.name,
        arguments: &serde_json::from_str(&call.arguments).unwrap_or_default(),
        project,
        root: project,
    };
    json!({"type": "tool_use", "id": call.id, "name": translated.name(), "input": translated.input()})
}

fn result_block(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": result.text,
        "is_error": result.is_error,
    })
}
