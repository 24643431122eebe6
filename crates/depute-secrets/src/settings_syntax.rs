//! Reads names and values from YAML, TOML, JSON, Java's properties and Terraform's syntax, without telling those apart.

use crate::assignments::is_name_char;

/// Without a limit, a long line of many separators would take quadratic time.
const MAX_VALUE_BYTES: usize = 1024;
/// A value that starts with one of these is a table, a list, an expression or a reference.
const SYNTAX: [char; 11] = ['{', '[', '(', '|', '<', '>', '=', '$', '*', '&', '!'];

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
        found.push((block.name, value));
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
    let unquoted = text.trim_end().trim_end_matches(['"', '\'']);
    unquoted.rsplit(|c| !is_name_char(c)).next()
}

/// Each `name: value` and `name = value` in a line. Either may be quoted.
fn named_values(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.match_indices([':', '=']).filter_map(|(position, _)| {
        let name = trailing_name(&line[..position])?;
        let after = line[position + 1..].trim_start();
        let start_of_value = &after[..after.floor_char_boundary(MAX_VALUE_BYTES)];
        Some((name, leading_value(start_of_value)?))
    })
}

fn leading_value(text: &str) -> Option<&str> {
    match text.chars().next()? {
        quote @ ('"' | '\'') => text[1..].split(quote).next(),
        first if SYNTAX.contains(&first) => None,
        _ => text.split([' ', '\t', ',', '}']).next(),
    }
}
