//! Detects a tool call that arrived as text because the server didn't parse it.
//!
//! An answer that only quotes a call doesn't count. A call in text is never run, because it may have come from a
//! file that the model read.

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

/// How many possible starts of a call are checked, so that a huge text full of them takes no time.
const MAX_CANDIDATES: usize = 16;

/// Whether a reply's `text` holds a call that was meant to be run.
pub(super) fn is_in(text: &str, tools: &[ToolSpec]) -> bool {
    if tools.is_empty() {
        return false;
    }
    // Skip any thinking. Only its closing tag is looked for, since the template may have written the opening one.
    let answer = match text.split_once("</think>\n") {
        Some((_, answer)) => answer.trim(),
        None => text.trim(),
    };
    has_markup(answer, tools)
        || is_only_json(answer, tools)
        || has_json_after_sentence(answer, tools)
}

/// Whether something that starts after `before` is neither code nor part of a sentence.
fn stands_alone(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    // An odd number of backticks leaves a span or a fence open.
    let has_open_backtick = !before.matches('`').count().is_multiple_of(2);
    let is_code = has_open_backtick || line.starts_with("    ");
    let starts_sentence =
        line.trim().is_empty() || line.trim_end().ends_with(['.', '!', ':', '。']);
    !is_code && starts_sentence
}

/// Whether `text` has a call in the markup of a chat template.
fn has_markup(text: &str, tools: &[ToolSpec]) -> bool {
    for opening in OPENINGS {
        for (start, _) in text.match_indices(opening).take(MAX_CANDIDATES) {
            if is_call_at(text, start, tools) {
                return true;
            }
        }
    }
    false
}

/// Whether the markup that opens at `start` is a call. It must end the text, or start it and fill the first line.
fn is_call_at(text: &str, start: usize, tools: &[ToolSpec]) -> bool {
    let (before, markup) = text.split_at(start);
    if before.is_empty() {
        let first_line = markup.lines().next().unwrap_or_default();
        return ends_in_bracket(first_line) || ends_in_bracket(markup);
    }
    // After other words, a call of a tool that isn't on offer is a quotation.
    ends_in_bracket(markup)
        && stands_alone(before)
        && tools.iter().any(|tool| markup.contains(&tool.name))
}

fn ends_in_bracket(text: &str) -> bool {
    text.trim_end().ends_with(['>', '}', ']'])
}

/// Whether all of `text` is calls in JSON, perhaps inside a code fence or `<tools>` tags.
fn is_only_json(text: &str, tools: &[ToolSpec]) -> bool {
    let json = without_fence(text)
        .trim_start_matches("<tools>")
        .trim_end_matches("</tools>")
        .trim();
    are_json_calls(json, tools)
}

/// Removes a code fence around all of `text`, with the name of its language.
fn without_fence(text: &str) -> &str {
    if let Some(rest) = text.strip_prefix("```")
        && let Some(inner) = rest.strip_suffix("```")
    {
        return inner.trim_start_matches(char::is_alphanumeric).trim_start();
    }
    text
}

/// Whether `text` ends with calls in JSON, which start on a new line after a complete sentence.
fn has_json_after_sentence(text: &str, tools: &[ToolSpec]) -> bool {
    for (newline, _) in text.match_indices("\n{").take(MAX_CANDIDATES) {
        let (before, json) = text.split_at(newline + 1);
        let follows_sentence = stands_alone(before) && before.trim_end().ends_with(['.', '!']);
        if follows_sentence && are_json_calls(json, tools) {
            return true;
        }
    }
    false
}

/// Whether `json` is one or more values, each of which is a call or a list of calls.
fn are_json_calls(json: &str, tools: &[ToolSpec]) -> bool {
    if !json.starts_with(['{', '[']) {
        return false;
    }
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
    values.all(|value| match value {
        Ok(Value::Array(calls)) => {
            !calls.is_empty() && calls.iter().all(|call| is_json_call(call, tools))
        }
        Ok(call) => is_json_call(&call, tools),
        Err(_) => false,
    })
}

/// Whether `value` is `{"name": …, "arguments": …}` for a tool on offer, perhaps under a `function` key.
fn is_json_call(value: &Value, tools: &[ToolSpec]) -> bool {
    let call = match value.get("function") {
        Some(inner) if inner.is_object() => inner,
        _ => value,
    };
    let names_tool = tools.iter().any(|tool| call["name"] == tool.name);
    let has_arguments = call.get("arguments").is_some() || call.get("parameters").is_some();
    // A tool's definition has a name and parameters too.
    let is_definition = call.get("description").is_some();
    names_tool && has_arguments && !is_definition
}
