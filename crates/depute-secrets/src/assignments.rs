//! Reads the `NAME=value` lines of a `.env` file, as the many programs that load one do.

/// Each name with its value. One in a comment counts too, since people keep a second key that way. A value that programs
/// read in different ways comes once for each.
pub(crate) fn assignments_in(text: &str) -> Vec<(&str, String)> {
    let mut found = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (line, later) = rest.split_once(['\n', '\r']).unwrap_or((rest, ""));
        if let Some((name, at)) = name_in(line) {
            let value = line[at..].trim();
            // A quoted value may span lines.
            match quoted(rest[at..].trim_start_matches([' ', '\t'])) {
                Some(inner) => found.extend([(name, inner.to_owned()), (name, unescaped(inner))]),
                None => found.push((name, without_comment(value).to_owned())),
            }
        }
        rest = later;
    }
    found.dedup();
    found
}

/// The name that a line assigns to, and where its value starts.
fn name_in(line: &str) -> Option<(&str, usize)> {
    let at = line.find(['=', ':'])?;
    let name = line[..at]
        .trim_start_matches(|c: char| !c.is_ascii_alphabetic() && c != '_')
        .trim_end();
    let name = name
        .strip_prefix("export")
        .filter(|rest| rest.starts_with([' ', '\t']))
        .unwrap_or(name)
        .trim_start();
    let is_name = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    is_name.then_some((name, at + 1))
}

/// What stands between the quotes with which `text` begins.
fn quoted(text: &str) -> Option<&str> {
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

fn unescaped(value: &str) -> String {
    value
        .replace("\\n", "\n")
        .replace("\\\"", "\"")
        .replace("\\$", "$")
        .replace("\\\\", "\\")
}

fn without_comment(value: &str) -> &str {
    let end = [" #", "\t#"]
        .iter()
        .filter_map(|mark| value.find(mark))
        .min()
        .unwrap_or(value.len());
    value[..end].trim().trim_start_matches(['"', '\''])
}
