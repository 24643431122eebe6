//! Takes here-documents out of a script by bash's rule, since the grammar finds their ends by another.

use super::{
    script::Unknown,
    words::{Word, unescaped_chars},
};

/// Starts the file name that replaces a here-document. The document's number follows.
pub(super) const PLACEHOLDER: char = '\u{f8fd}';

/// A `<<` that starts no document costs a search of all the lines below it.
const MAX_FAILED_SEARCHES: usize = 64;
/// The characters that end the word after `<<`.
const WORD_ENDS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')'];

/// What looks like a here-document. It is one only if its `<<` is an operator.
pub(super) struct Heredoc {
    /// The number in its placeholder.
    pub(super) number: usize,
    /// Where its `<<` was, counted from the script's end.
    pub(super) offset_from_end: usize,
    pub(super) body: Word,
}

/// The number of the here-document that `file_name` stands for, if it is a placeholder.
pub(super) fn placeholder_number(file_name: &str) -> Option<usize> {
    file_name.strip_prefix(PLACEHOLDER)?.parse().ok()
}

/// Replaces each here-document by a redirection from a placeholder, and returns the new script with the documents.
///
/// A `<<` is left alone if its [offset](Heredoc::offset_from_end) is among the `not_operators`.
pub(super) fn extract(
    source: &str,
    not_operators: &[usize],
    first_number: usize,
) -> (String, Vec<Heredoc>) {
    let mut script = String::new();
    let mut heredocs = Vec::new();
    let mut failed_searches = 0;
    let mut later_lines = source;
    while !later_lines.is_empty() {
        let line_len = later_lines
            .find('\n')
            .map_or(later_lines.len(), |end| end + 1);
        let mut line = &later_lines[..line_len];
        later_lines = &later_lines[line_len..];
        let bytes_after_line = later_lines.len();

        while let Some(at) = line.find("<<") {
            script.push_str(&line[..at]);
            line = &line[at..];
            let offset_from_end = line.len() + bytes_after_line;
            let may_be_operator =
                !line.starts_with("<<<") && !not_operators.contains(&offset_from_end);

            if may_be_operator && failed_searches < MAX_FAILED_SEARCHES {
                let may_be_in_substitution = script.contains('(');
                if let Some(opening) = Opening::parse(&line[2..])
                    && let Some((body, after_body)) =
                        opening.read_body(later_lines, may_be_in_substitution)
                {
                    let number = first_number + heredocs.len();
                    script.push_str(&format!("<{PLACEHOLDER}{number} "));
                    heredocs.push(Heredoc {
                        number,
                        offset_from_end,
                        body,
                    });
                    line = opening.rest_of_line;
                    later_lines = after_body;
                    continue;
                }
                failed_searches += 1;
            }
            let after_signs = line.trim_start_matches('<');
            script.push_str(&line[..line.len() - after_signs.len()]);
            line = after_signs;
        }
        script.push_str(line);
    }
    (script, heredocs)
}

/// What follows `<<` on its line.
struct Opening<'a> {
    /// The line that ends the body.
    delimiter: &'a str,
    /// Whether the operator is `<<-`.
    strips_tabs: bool,
    /// Whether the delimiter has no quotes, so that the shell expands the body.
    expands: bool,
    rest_of_line: &'a str,
}

impl<'a> Opening<'a> {
    /// Returns `None` for any form in which bash might find another body than we would.
    fn parse(after_operator: &'a str) -> Option<Self> {
        let after_dash = after_operator.strip_prefix('-');
        let text = after_dash
            .unwrap_or(after_operator)
            .trim_start_matches([' ', '\t']);
        let (word, rest_of_line) = text.split_at(text.find(WORD_ENDS)?);

        let within = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
        let delimiter = within('\'')
            .or(within('"'))
            .or(word.strip_prefix('\\'))
            .unwrap_or(word);
        let is_simple =
            !delimiter.is_empty() && !delimiter.contains(['\'', '"', '\\', '$', '`', '#']);
        if !is_simple || !leaves_nothing_open(rest_of_line) {
            return None;
        }
        Some(Self {
            delimiter,
            strips_tabs: after_dash.is_some(),
            expands: delimiter == word,
            rest_of_line,
        })
    }

    /// Reads the body from the `lines` below the opening, and returns it with the lines after its end.
    fn read_body<'s>(
        &self,
        lines: &'s str,
        may_be_in_substitution: bool,
    ) -> Option<(Word, &'s str)> {
        let mut body = String::new();
        let mut joined_line = String::new();
        let mut consumed = 0;
        for physical_line in lines.split_inclusive('\n') {
            consumed += physical_line.len();
            if self.expands
                && let Some(start) = without_continuation(physical_line)
            {
                joined_line.push_str(start);
                continue;
            }
            joined_line.push_str(physical_line);
            let line = if self.strips_tabs {
                joined_line.trim_start_matches('\t')
            } else {
                &joined_line
            };

            if line.trim_end_matches('\n') == self.delimiter {
                let is_literal = !self.expands || !body.contains(['$', '`', '\\']);
                return Some((
                    Word {
                        text: body,
                        is_literal,
                    },
                    &lines[consumed..],
                ));
            }
            // Within a substitution, bash ends the body at `END)` too.
            if may_be_in_substitution && line.starts_with(self.delimiter) && line.contains(')') {
                return None;
            }
            body.push_str(line);
            joined_line.clear();
        }
        None
    }
}

/// Whether the rest of a line surely closes each quote and bracket. Only then does a body start on the next line.
fn leaves_nothing_open(rest_of_line: &str) -> bool {
    let is_balanced = |(open, close): (char, char)| {
        rest_of_line.matches(open).count() == rest_of_line.matches(close).count()
            && rest_of_line.find(open) <= rest_of_line.find(close)
    };
    // `shlex` doesn't know `$'…'` or `${#…}`.
    let may_confuse_shlex = rest_of_line.contains('$') && rest_of_line.contains(['#', '\\']);
    shlex::split(rest_of_line).is_some()
        && !may_confuse_shlex
        && !rest_of_line.contains('`')
        && !rest_of_line.ends_with("\\\n")
        && [('(', ')'), ('{', '}'), ('[', ']')]
            .into_iter()
            .all(is_balanced)
}

/// `line` without its last backslash and newline, if those join it to the next line.
fn without_continuation(line: &str) -> Option<&str> {
    let start = line.strip_suffix("\\\n")?;
    let is_newline_escaped = unescaped_chars(line).all(|(_, c)| c != '\n');
    is_newline_escaped.then_some(start)
}

/// A script that makes the same expansions as `body` does, and what may stay unknown in reading it.
///
/// The script puts the body in double quotes. In a body, a `"` outside a substitution is plain
/// text, so each of those is replaced.
pub(super) fn expansions_as_script(body: &str) -> (String, Unknown) {
    let mut text = body.to_owned();
    let mut expected_closers = Vec::new();
    let mut unknown = Unknown::Nothing;
    for (at, c) in unescaped_chars(body) {
        let is_in_substitution = !expected_closers.is_empty();
        let opens = is_in_substitution || body[..at].ends_with('$');
        match c {
            _ if expected_closers.last() == Some(&c) => _ = expected_closers.pop(),
            '(' if opens => expected_closers.push(')'),
            '{' if opens => expected_closers.push('}'),
            '`' => expected_closers.push('`'),
            '"' if !is_in_substitution => text.replace_range(at..=at, "."),
            // These can hide a bracket, or leave one without its partner.
            '"' | '\'' | '#' | '<' if is_in_substitution => unknown = unknown.max(Unknown::Effects),
            // The patterns of a `case` end in a `)` that closes nothing.
            'c' if is_in_substitution && body[at..].starts_with("case ") => {
                unknown = Unknown::Commands
            }
            _ => {}
        }
    }
    (format!("body=\"{text}\""), unknown)
}
