//! Reads the `NAME=value` lines of a `.env` file, as the many programs that load one do.

/// Each name that `text` assigns to, with its value.
///
/// An assignment in a comment counts too, since people keep a second key that way. A value that
/// programs read in different ways is returned once for each way.
pub(crate) fn assignments_in(text: &str) -> Vec<(&str, String)> {
    let mut assignments = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (line, later_lines) = rest.split_once(['\n', '\r']).unwrap_or((rest, ""));
        if let Some((name, value_start)) = assigned_name(line) {
            // A quoted value may span lines.
            let from_value_on = rest[value_start..].trim_start_matches([' ', '\t']);
            if let Some(value) = leading_quoted(from_value_on) {
                assignments.push((name, value.to_owned()));
                assignments.push((name, unescape(value)));
            } else {
                assignments.push((name, unquoted_value(&line[value_start..]).to_owned()));
            }
        }
        rest = later_lines;
    }
    assignments.dedup();
    assignments
}

/// The name that `line` assigns to, and the offset of its value.
fn assigned_name(line: &str) -> Option<(&str, usize)> {
    let separator = line.find(['=', ':'])?;
    // This skips indentation, a comment's `#`, and a diff's `+` or `-`.
    let mut name = line[..separator]
        .trim_start_matches(|c: char| !c.is_ascii_alphabetic() && c != '_')
        .trim_end();
    if let Some(rest) = name.strip_prefix("export")
        && rest.starts_with([' ', '\t'])
    {
        name = rest.trim_start();
    }
    let is_valid = !name.is_empty() && name.chars().all(is_name_char);
    is_valid.then_some((name, separator + 1))
}

/// Whether the name of a variable or a setting may have this character.
pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

/// What stands between the quotes with which `text` begins.
fn leading_quoted(text: &str) -> Option<&str> {
    let open = text.chars().next()?;
    let close = match open {
        '"' | '\'' | '`' => open,
        '“' => '”',
        '‘' => '’',
        _ => return None,
    };
    let inner = &text[open.len_utf8()..];
    let (end, _) = inner
        .match_indices(close)
        .find(|(at, _)| !inner[..*at].ends_with('\\'))?;
    Some(&inner[..end])
}

fn unescape(value: &str) -> String {
    value
        .replace("\\n", "\n")
        .replace("\\\"", "\"")
        .replace("\\$", "$")
        .replace("\\\\", "\\")
}

/// The rest of a line, without its comment and without a quote that was never closed.
fn unquoted_value(rest_of_line: &str) -> &str {
    let value = rest_of_line.trim();
    let comment_start = [" #", "\t#"]
        .iter()
        .filter_map(|marker| value.find(marker))
        .min();
    value[..comment_start.unwrap_or(value.len())]
        .trim()
        .trim_start_matches(['"', '\''])
}
