//! Reads names and values from YAML, TOML, JSON, Java's properties and Terraform's syntax, without telling those apart.

use crate::assignments::is_name_char;

/// Without a limit, a long line of many separators would take quadratic time.
const MAX_VALUE_BYTES: usize = 1024;
/// A value that starts with one of these is a table, a list, an expression, a reference, a comment or YAML's null.
const SYNTAX: [char; 13] = [
    '{', '[', '(', '|', '<', '>', '=', '$', '*', '&', '!', '#', '~',
];
const QUOTES: [char; 2] = ['"', '\''];

/// Each name in `text` with its value. A value of several lines gives one pair for each line.
pub(crate) fn names_and_values(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .flat_map(named_values)
        .chain(lines_of_blocks(text))
}

/// Each line of a value that stands below its name, with that name.
fn lines_of_blocks(text: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    let mut open: Option<Block<'_>> = None;
    for line in text.lines() {
        let Some(block) = open.filter(|block| !block.ends_before(line)) else {
            open = Block::opened_by(line);
            continue;
        };
        let mut value = line.trim();
        if let BlockEnd::Marker(marker) = block.end
            && let Some(last_value) = value.strip_suffix(marker)
        {
            value = last_value;
            open = None;
        }
        if value.starts_with("-----BEGIN") {
            // This may be a certificate or a public key. A private one is masked by its markers.
            open = None;
        } else {
            found.push((block.name, value));
        }
    }
    found
}

/// A value of several lines.
#[derive(Clone, Copy)]
struct Block<'a> {
    name: &'a str,
    end: BlockEnd<'a>,
}

#[derive(Clone, Copy)]
enum BlockEnd<'a> {
    /// A line that is indented no further than this, as in YAML.
    Indentation(usize),
    /// This text at the end of a line, as in Terraform and TOML.
    Marker(&'a str),
}

impl<'a> Block<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        let (before, opener) = line.split_once([':', '='])?;
        let end = match opener.trim() {
            "|" | "|-" | "|+" | ">" | ">-" | ">+" => BlockEnd::Indentation(indentation(line)),
            quotes @ ("\"\"\"" | "'''") => BlockEnd::Marker(quotes),
            other => BlockEnd::Marker(other.strip_prefix("<<")?.trim_start_matches('-')),
        };
        let name = trailing_name(before)?;
        Some(Self { name, end })
    }

    fn ends_before(&self, line: &str) -> bool {
        let BlockEnd::Indentation(outer) = self.end else {
            return false;
        };
        !line.trim().is_empty() && indentation(line) <= outer
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The name with which `text` ends. It may be quoted.
fn trailing_name(text: &str) -> Option<&str> {
    let unquoted = text.trim_end().trim_end_matches(['"', '\'', '\\']);
    unquoted.rsplit(|c| !is_name_char(c)).next()
}

/// Each `name: value`, `name = value` and `${name:-default}` in a line.
fn named_values(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let first_opener = line.find(['{', '[', '"', '\'']).unwrap_or(line.len());
    line.match_indices([':', '='])
        .filter_map(move |(position, separator)| {
            let before = &line[..position];
            let name = trailing_name(before)?;
            let mut after = &line[position + 1..];
            let is_variable = before
                .strip_suffix(name)
                .is_some_and(|start| start.ends_with("${"));
            if is_variable {
                after = default_of_variable(after)?;
            } else if separator == ":"
                && !after.starts_with([' ', '\t'])
                && !before.ends_with(QUOTES)
            {
                // Such a colon is a part of a value, as in `redis:7`.
                return None;
            }
            let after = after.trim_start();
            let start_of_value = &after[..after.floor_char_boundary(MAX_VALUE_BYTES)];
            Some((
                name,
                leading_value(start_of_value, first_opener < position)?,
            ))
        })
}

/// The default that follows `${name:`. After `?` or `+` there is a message or a substitute instead.
fn default_of_variable(text: &str) -> Option<&str> {
    if text.starts_with(['?', '+']) {
        return None;
    }
    Some(text.strip_prefix(['-', '=']).unwrap_or(text))
}

/// The value with which `text` begins. One that `is_nested` in a table, a list or quotes ends at their punctuation too.
fn leading_value(text: &str, is_nested: bool) -> Option<&str> {
    // JSON within a JSON string has a backslash before each quote.
    if let Some(rest) = text.strip_prefix("\\\"") {
        return rest.split("\\\"").next();
    }
    let first = text.chars().next()?;
    if QUOTES.contains(&first) {
        return text[1..].split(first).next();
    }
    if SYNTAX.contains(&first) {
        return None;
    }
    let word = text.split_whitespace().next()?;
    if is_nested {
        word.split([',', ';', '}', ']', '"', '\'', '\\']).next()
    } else {
        Some(word.trim_end_matches([',', ';']))
    }
}
