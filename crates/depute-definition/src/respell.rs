//! Rewrites another tool's agent file so that it means the same in one of Depute's own folders.

use depute_frontmatter::Field;
use depute_rights::Restrictions;

use crate::{
    Dialect, Origin, Reading,
    keys::{self, Key, Restriction},
    reading::frontmatter_reader,
    tool_names::{self, Sense},
};

/// The name that means both `write_file` and `edit_file` in every dialect.
const BOTH_WRITING_TOOLS: &str = "editFiles";

/// Rewrites the tool list of a file from `origin`, so that it has the same restrictions in the common
/// dialect. Returns `None` if that can't be done.
pub fn respelled(text: &str, origin: Origin<'_>) -> Option<String> {
    let wanted = restrictions(text, origin);
    let common = origin.dialect(Dialect::Common);
    if restrictions(text, common) == wanted {
        return Some(text.into());
    }

    let fields = frontmatter_reader().read(text)?.fields;
    let body = depute_frontmatter::body(text).ok()?;
    let frontmatter = text.strip_suffix(body)?;
    let mut copy = String::new();
    for (index, line) in frontmatter.split_inclusive('\n').enumerate() {
        if is_in_tool_list(&fields, index + 1) {
            copy.push_str(&respell_line(line));
        } else {
            copy.push_str(line);
        }
    }
    copy.push_str(body);
    (restrictions(&copy, common) == wanted).then_some(copy)
}

fn restrictions(text: &str, origin: Origin<'_>) -> Option<Restrictions> {
    Reading::of(text, origin)
        .definition
        .map(|agent| agent.restrictions())
}

fn is_in_tool_list(fields: &[Field], line: usize) -> bool {
    fields
        .iter()
        .filter(|field| field.key_span.line() <= line)
        .max_by_key(|field| field.key_span.line())
        .is_some_and(|field| keys::lookup(&field.key) == Some(Key::Restricts(Restriction::Tools)))
}

/// Replaces each name that means more in Copilot's dialect, except within a pattern's brackets.
fn respell_line(line: &str) -> String {
    let is_separator = |c: char| !c.is_alphanumeric() && !"_-/*".contains(c);
    let mut respelled = String::new();
    let mut depth = 0_usize;
    for piece in line.split_inclusive(is_separator) {
        let name = piece.trim_end_matches(is_separator);
        let separator = &piece[name.len()..];
        let means_more =
            tool_names::meaning(name, Sense::Wide) != tool_names::meaning(name, Sense::Narrow);
        respelled.push_str(if means_more && depth == 0 {
            BOTH_WRITING_TOOLS
        } else {
            name
        });
        respelled.push_str(separator);
        match separator {
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    respelled
}
