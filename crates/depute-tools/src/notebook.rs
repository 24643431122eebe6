//! Shows a Jupyter notebook as its cells, and keeps edits from breaking one.

use std::fmt::Write;

use camino::Utf8Path;
use depute_text::cut;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::plain_output::plain;

const HEADER: &str = "[A notebook, shown as its cells. Change it with edit_file, whose old_string must lie within one line.]\n";
const BASE64_MARKER: &str = ";base64,";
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

#[derive(Deserialize)]
struct RawNotebook<'a> {
    #[serde(borrow)]
    cells: Vec<RawCell<'a>>,
}

#[derive(Deserialize)]
struct RawCell<'a> {
    #[serde(borrow)]
    source: Option<&'a RawValue>,
}

/// For each byte of a notebook's `json`, whether a character of a cell's shown text starts there.
pub(crate) fn character_starts(json: &str) -> Vec<bool> {
    let mut starts = vec![false; json.len()];
    let Ok(notebook) = serde_json::from_str::<RawNotebook<'_>>(json) else {
        return starts;
    };
    for source in notebook.cells.iter().filter_map(|cell| cell.source) {
        let lines: Vec<&RawValue> = serde_json::from_str(source.get()).unwrap_or(vec![source]);
        for line in lines {
            let quoted = line.get();
            // A raw value is a slice of the text that it was parsed from.
            let offset = quoted.as_ptr().addr() - json.as_ptr().addr();
            mark_characters(quoted, &mut starts[offset..offset + quoted.len()]);
        }
    }
    starts
}

/// Marks where each character of the JSON string `quoted` starts, but for those of a pasted image.
fn mark_characters(quoted: &str, starts: &mut [bool]) {
    let bytes = quoted.as_bytes();
    let mut position = 1;
    while position + 1 < bytes.len() {
        starts[position] = true;
        position += match bytes[position..] {
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if bytes[..position.min(bytes.len())].ends_with(BASE64_MARKER.as_bytes()) {
            let image = bytes[position..]
                .iter()
                .take_while(|&&byte| is_base64(byte.into()));
            position += image.count();
        }
    }
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=".contains(c)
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
    let mut parts = source.split(BASE64_MARKER);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(is_base64);
        text.push_str(BASE64_MARKER);
        if rest.len() < part.len() {
            text.push('…');
        }
        text.push_str(rest);
    }
    text
}
