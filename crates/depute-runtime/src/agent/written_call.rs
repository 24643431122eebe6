//! Tells a tool call that reached us as text, because the server didn't parse it, from an answer that quotes one.
//! Such text is never run: it may have come from a file that the model read.

use depute_types::ToolSpec;
use serde_json::Value;

/// What to check on a server whose model's tool calls don't arrive as calls.
pub const TOOL_CALL_SETTINGS: &str = "Check the server's tool-call setting (llama.cpp: `--jinja`; vLLM: \
    `--enable-auto-tool-choice` and `--tool-call-parser`; Ollama: a `TEMPLATE` with `.Tools`), or choose a model \
    that is made for tools";

/// How the common chat templates start a call.
const OPENINGS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<|tool_call",
    "<｜tool▁call",
    "<minimax:tool_call>",
    "<function=",
    "<function_call",
    "<invoke name=",
    "<|python_tag|>",
    "<|channel|>commentary to=",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
];

/// More than any call is written with, so that a huge text of nothing but openings takes no time.
const MAX_CANDIDATES: usize = 16;

pub(super) fn is_in(text: &str, tools: &[ToolSpec]) -> bool {
    // The template may have written the opening tag itself.
    let text = text
        .split_once("</think>\n")
        .map_or(text, |(_, answer)| answer)
        .trim();
    !tools.is_empty() && (has_markup(text, tools) || ends_in_json(text, tools))
}

/// Whether something that starts after `before` is neither code nor part of a sentence.
fn stands_alone(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    // An odd number of backticks leaves a span or a fence open.
    before.matches('`').count().is_multiple_of(2)
        && !line.starts_with("    ")
        && (line.trim().is_empty() || line.trim_end().ends_with(['.', '!', ':', '。']))
}

/// The markup ends the text, or starts it and has its lines to itself.
fn has_markup(text: &str, tools: &[ToolSpec]) -> bool {
    let closes = |text: &str| text.trim_end().ends_with(['>', '}', ']']);
    let mut starts = OPENINGS
        .iter()
        .flat_map(|opening| text.match_indices(opening).take(MAX_CANDIDATES));
    starts.any(|(at, _)| match at {
        0 => text.lines().next().is_some_and(closes) || closes(text),
        // After other words, a call of a tool that isn't on offer is a quotation.
        _ => {
            closes(text)
                && stands_alone(&text[..at])
                && tools.iter().any(|tool| text[at..].contains(&tool.name))
        }
    })
}

/// `{"name": …, "arguments": …}` for tools on offer is the whole text, perhaps in a fence, or follows a sentence.
fn ends_in_json(text: &str, tools: &[ToolSpec]) -> bool {
    let fenced = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    let whole = fenced.map_or(text, |inner| {
        inner.trim_start_matches(char::is_alphanumeric).trim_start()
    });
    let whole = whole
        .trim_start_matches("<tools>")
        .trim_end_matches("</tools>")
        .trim();
    let lines = text
        .match_indices("\n{")
        .take(MAX_CANDIDATES)
        .map(|(at, _)| text.split_at(at + 1));
    let mut after_sentences =
        lines.filter(|(before, _)| stands_alone(before) && before.trim_end().ends_with(['.', '!']));
    are_json_calls(whole, tools) || after_sentences.any(|(_, json)| are_json_calls(json, tools))
}

fn are_json_calls(json: &str, tools: &[ToolSpec]) -> bool {
    let is_call = |call: &Value| {
        let call = call
            .get("function")
            .filter(|inner| inner.is_object())
            .unwrap_or(call);
        tools.iter().any(|tool| call["name"] == tool.name)
            && call.get("description").is_none()
            && ["arguments", "parameters"]
                .iter()
                .any(|key| call.get(key).is_some())
    };
    let are_calls = |value: Value| match &value {
        Value::Array(calls) => !calls.is_empty() && calls.iter().all(is_call),
        call => is_call(call),
    };
    json.starts_with(['{', '['])
        && serde_json::Deserializer::from_str(json)
            .into_iter()
            .all(|it| it.is_ok_and(are_calls))
}
