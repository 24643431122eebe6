//! Shows an edit as a unified diff.

use depute_types::{Content, Edit};

use crate::hunks;

/// Formats an edit as a unified diff.
///
/// After the two lines that name the file, an extra line describes a link, a change of mode or
/// binary content.
pub fn unified(edit: &Edit) -> String {
    let old = edit.old.as_ref();
    let new = edit.new.as_ref();
    // A line break in a name would let the rest of it pass for lines of the diff.
    let path = edit.path.as_str().replace('\n', "\\n");
    let name = |side: Option<&Content>, prefix: &str| match side {
        Some(_) => format!("{prefix}/{path}"),
        None => "/dev/null".to_owned(),
    };
    let mut diff = format!("--- {}\n+++ {}\n", name(old, "a"), name(new, "b"));
    if let Some(line) = mode_line(old, new) {
        diff += &line;
    }
    diff + &body(bytes_of(old), bytes_of(new))
}

/// Formats an edit as a unified diff that shows even binary content line by line, for a person who
/// is to approve it.
///
/// A shell runs a script that holds a zero byte, so "binary" would hide what it does. Zero bytes,
/// and bytes that are not UTF-8, are escaped.
pub fn unified_as_text(edit: &Edit) -> String {
    let as_text =
        |content: &Content| Content::from((escape(&content.bytes).into_bytes(), content.mode));
    unified(&Edit::new(
        &edit.path,
        edit.old.as_ref().map(as_text),
        edit.new.as_ref().map(as_text),
    ))
}

fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += &chunk.valid().replace('\0', "\\u{0}");
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Returns the line that reports a change of mode, or that the file is a link.
fn mode_line(old: Option<&Content>, new: Option<&Content>) -> Option<String> {
    if let (Some(old), Some(new)) = (old, new)
        && old.mode != new.mode
    {
        let old = describe_mode(old.mode);
        let new = describe_mode(new.mode);
        return Some(format!("Was {old}, is {new}\n"));
    }
    let is_link = old.or(new)?.mode == Content::LINK;
    is_link.then(|| "A link\n".into())
}

fn describe_mode(mode: u32) -> String {
    if mode == Content::LINK {
        "a link".into()
    } else {
        format!("mode {mode:o}")
    }
}

fn body(old: &[u8], new: &[u8]) -> String {
    if old != new && (old.contains(&0) || new.contains(&0)) {
        return format!("Binary: was {} bytes, is {}\n", old.len(), new.len());
    }
    hunks::between(&escape(old), &escape(new))
}

fn bytes_of(content: Option<&Content>) -> &[u8] {
    content.map_or(&[], |content| &content.bytes)
}
