//! Describes an agent's calls as the protocol's tool calls.

use camino::Utf8Path;
use depute::{diff::excerpts, text::revealed};
use serde_json::{Value, json};

use crate::client::{text_block, verbatim};

/// The fields that announce a call. `summary` is its main argument.
pub(crate) fn announcement(id: &str, tool: &str, summary: &str, status: &str) -> Value {
    let title = revealed(format!("{tool} {summary}").trim()).into_owned();
    json!({"toolCallId": id, "title": title, "kind": kind_of(tool), "status": status})
}

/// The kind by which a client picks an icon, and some decide whether to ask.
fn kind_of(tool: &str) -> &'static str {
    match tool {
        "read_file" => "read",
        "write_file" | "edit_file" | "merge" | "keep_change" => "edit",
        "glob" | "grep" => "search",
        "bash" => "execute",
        "web_fetch" | "web_search" => "fetch",
        _ => "other",
    }
}

pub(crate) fn status_of(is_error: bool) -> &'static str {
    if is_error { "failed" } else { "completed" }
}

/// A call's content that shows `text` as it is.
pub(crate) fn text_content(text: &str) -> Value {
    json!({"type": "content", "content": text_block(&verbatim(text))})
}

/// The `content` and the `locations` of a call that makes the change in `diff`.
pub(crate) fn change_fields(diff: &str, project: &Utf8Path) -> (Vec<Value>, Vec<Value>) {
    // Old and new text can't show all that a diff can say, such as a new mode.
    let Some(excerpts) = excerpts(diff) else {
        return (vec![text_content(diff)], Vec::new());
    };
    let mut content = Vec::new();
    let mut locations = Vec::new();
    for excerpt in excerpts {
        let path = project.join(excerpt.path);
        content.push(
            json!({"type": "diff", "path": path, "oldText": excerpt.old, "newText": excerpt.new}),
        );
        locations.push(json!({"path": path, "line": excerpt.line}));
    }
    (content, locations)
}
