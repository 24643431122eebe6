//! Shows a Jupyter notebook as its cells, and keeps edits from breaking one.

use std::fmt::Write;

use camino::Utf8Path;
use depute_text::cut;
use serde_json::Value;

use crate::plain_output::plain;

const HEADER: &str = "[A notebook, shown as its cells. Change it with edit_file, whose old_string must lie within one line.]\n";
const MAX_OUTPUT_CHARS: usize = 2000;

/// Whether `bytes` are a whole notebook, in a file at `path`.
pub(crate) fn is_notebook(path: &Utf8Path, bytes: &[u8]) -> bool {
    path.extension() == Some("ipynb")
        && serde_json::from_slice::<Value>(bytes).is_ok_and(|notebook| notebook["cells"].is_array())
}

/// A cell's `text` as the notebook's file has it, inside a JSON string.
pub(crate) fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// The cells of the notebook whose file has this `text`, unless it is no notebook.
pub(crate) fn cells(text: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(text).ok()?;
    let mut shown = String::from(HEADER);
    for (index, cell) in notebook["cells"].as_array()?.iter().enumerate() {
        let kind = cell["cell_type"].as_str().unwrap_or("unknown");
        let source = joined(&cell["source"]);
        writeln!(
            shown,
            "[Cell {}, {kind}]\n{}",
            index + 1,
            without_data_urls(source.trim_end())
        )
        .ok()?;
        for output in cell["outputs"].as_array().into_iter().flatten() {
            let text = output_text(output);
            let text = String::from_utf8_lossy(&plain(text.as_bytes())).into_owned();
            writeln!(
                shown,
                "[Output]\n{}",
                cut(text.trim_end(), MAX_OUTPUT_CHARS)
            )
            .ok()?;
        }
    }
    Some(shown)
}

fn output_text(output: &Value) -> String {
    if let Some(lines) = output["traceback"].as_array() {
        let lines: Vec<_> = lines.iter().filter_map(Value::as_str).collect();
        return format!(
            "{}: {}\n{}",
            joined(&output["ename"]),
            joined(&output["evalue"]),
            lines.join("\n")
        );
    }
    let mut text = joined(&output["text"]) + &joined(&output["data"]["text/plain"]);
    let kinds = output["data"].as_object().into_iter().flatten();
    for (kind, _) in kinds.filter(|(kind, _)| *kind != "text/plain") {
        text.push_str(&format!("\n[{kind} is left out]"));
    }
    text.trim_start_matches('\n').into()
}

/// A notebook holds a text as one string, or as a list of lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        text => text.as_str().unwrap_or_default().into(),
    }
}

/// A Markdown cell may hold a pasted image.
fn without_data_urls(source: &str) -> String {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let mut parts = source.split(";base64,");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(is_base64);
        text.push_str(if rest.len() < part.len() {
            ";base64,…"
        } else {
            ";base64,"
        });
        text.push_str(rest);
    }
    text
}
