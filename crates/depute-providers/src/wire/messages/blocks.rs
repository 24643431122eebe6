//! The content blocks in which the Messages wire carries text, calls and results.

use depute_types::{AssistantMessage, Message, ModelSpec, ToolCall, ToolResult};
use serde_json::{Value, json};

use crate::wire::{
    common,
    json::{JsonExt, object},
};

/// One text block, or none for blank text, which the service rejects.
pub(super) fn text_blocks(text: &str) -> Vec<Value> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    vec![json!({"type": "text", "text": text})]
}

/// Makes a call's id valid. One from another wire may be too long, or have other characters.
fn tool_id(id: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-';
    id.chars()
        .take(64)
        .map(|c| if is_allowed(c) { c } else { '_' })
        .collect()
}

pub(super) fn call_block(call: &ToolCall) -> Value {
    object([
        ("type", "tool_use".into()),
        ("id", tool_id(&call.id).into()),
        ("name", call.name.as_str().into()),
        ("input", common::arguments_object(&call.arguments)),
    ])
}

pub(super) fn user_blocks(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => text_blocks(text),
        Message::Results(results) => results.iter().map(result_block).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn assistant_blocks(spec: &ModelSpec, message: &AssistantMessage) -> Vec<Value> {
    if let Some(blocks) = common::own_opaque(spec, message) {
        return blocks.items().to_vec();
    }
    let mut blocks = text_blocks(&message.text);
    blocks.extend(message.calls.iter().map(call_block));
    blocks
}

fn result_block(result: &ToolResult) -> Value {
    let id = tool_id(&result.call_id);
    let mut block = json!({"type": "tool_result", "tool_use_id": id, "content": result.text});
    if result.is_error {
        block["is_error"] = true.into();
    } else if !result.images.is_empty() {
        let mut content = text_blocks(&result.text);
        for image in &result.images {
            let source =
                json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
            content.push(json!({"type": "image", "source": source}));
        }
        block["content"] = content.into();
    }
    block
}
