//! Takes here-documents out of a script by bash's rule, since the grammar finds their ends by another.

use super::{
    Doubt,
    words::{Word, unescaped},
};

/// Starts the name of the file that stands in for a here-document. The document's number follows.
pub(super) const STAND_IN: char = '\u{f8fd}';

/// A `<<` that starts no document costs a search of all the lines below it.
const MAX_VAIN_SEARCHES: usize = 64;

/// What looks like a here-document, which it is only if its `<<` is an operator.
pub(super) struct Heredoc {
    /// Where its `<<` was, counted from the script's end.
    pub(super) place: usize,
    pub(super) body: Word,
}

/// The script with a redirection from a stand-in for each document but those at `passed_over`. Numbers start at `first`.
pub(super) fn take_out(
    source: &str,
    passed_over: &[usize],
    first: usize,
) -> (String, Vec<Heredoc>) {
    let mut searches_left = MAX_VAIN_SEARCHES;
    let (mut kept, mut found, mut rest) = (String::new(), Vec::new(), source);
    while !rest.is_empty() {
        let (mut line, mut after) =
            rest.split_at(rest.find('\n').map_or(rest.len(), |end| end + 1));
        let below = after.len();
        while let Some(at) = line.find("<<") {
            let place = line.len() - at + below;
            let is_candidate = !line[at..].starts_with("<<<")
                && !passed_over.contains(&place)
                && searches_left > 0;
            let may_be_nested = kept.contains('(') || line[..at].contains('(');
            match is_candidate
                .then(|| document(&line[at + 2..], after, may_be_nested))
                .flatten()
            {
                Some((body, head, tail)) => {
                    kept.push_str(&format!(
                        "{}<{STAND_IN}{} ",
                        &line[..at],
                        first + found.len()
                    ));
                    found.push(Heredoc { place, body });
                    (line, after) = (head, tail);
                }
                None => {
                    searches_left -= usize::from(is_candidate);
                    let (plain, more) =
                        line.split_at(line.len() - line[at..].trim_start_matches('<').len());
                    kept.push_str(plain);
                    line = more;
                }
            }
        }
        kept.push_str(line);
        rest = after;
    }
    (kept, found)
}

/// From what follows `<<` on its line, and the lines below: the body, the rest of that line, and the lines after the body.
fn document<'a>(
    head: &'a str,
    below: &'a str,
    may_be_nested: bool,
) -> Option<(Word, &'a str, &'a str)> {
    let (indent, head): (&[char], _) = head
        .strip_prefix('-')
        .map_or((&[], head), |head| (&['\t'], head));
    let head = head.trim_start_matches([' ', '\t']);
    let (written, head) =
        head.split_at(head.find([' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')'])?);
    let in_quotes = |quote| written.strip_prefix(quote)?.strip_suffix(quote);
    let delimiter = in_quotes('\'')
        .or(in_quotes('"'))
        .or(written.strip_prefix('\\'))
        .unwrap_or(written);
    // The body starts on the next line only if this one leaves nothing open.
    let is_intricate = head.contains('$') && head.contains(['#', '\\']);
    let is_closed = shlex::split(head).is_some()
        && !head.contains('`')
        && !is_intricate
        && !head.ends_with("\\\n")
        && [('(', ')'), ('{', '}'), ('[', ']')]
            .iter()
            .all(|&(open, close)| {
                head.matches(open).count() == head.matches(close).count()
                    && head.find(open) <= head.find(close)
            });
    if !is_closed || delimiter.is_empty() || delimiter.contains(['\'', '"', '\\', '$', '`', '#']) {
        return None;
    }
    let (expands, mut body, mut line, mut end) =
        (delimiter == written, String::new(), String::new(), 0);
    for piece in below.split_inclusive('\n') {
        end += piece.len();
        if expands
            && piece.ends_with('\n')
            && unescaped(piece).last().is_none_or(|(_, c)| c != '\n')
        {
            line.push_str(&piece[..piece.len() - 2]);
            continue;
        }
        line.push_str(piece);
        if line.trim_start_matches(indent).trim_end_matches('\n') == delimiter {
            let is_literal = !expands || !body.contains(['$', '`', '\\']);
            return Some((
                Word {
                    text: body,
                    is_literal,
                },
                head,
                &below[end..],
            ));
        }
        // Within a substitution, bash ends it at `END)` too.
        if may_be_nested
            && line.trim_start_matches(indent).starts_with(delimiter)
            && line.contains(')')
        {
            return None;
        }
        body.push_str(std::mem::take(&mut line).trim_start_matches(indent));
    }
    None
}

/// A script that expands what the body does, and how far that is in doubt. There a `"` is plain text, except within a
/// substitution.
pub(super) fn expansions(body: &str) -> (String, Doubt) {
    let (mut text, mut open, mut doubt) = (body.to_owned(), Vec::new(), Doubt::None);
    for (at, c) in unescaped(body) {
        let is_inside = !open.is_empty();
        match c {
            _ if open.last() == Some(&c) => _ = open.pop(),
            '(' | '{' if is_inside || body[..at].ends_with('$') => {
                open.push(if c == '(' { ')' } else { '}' })
            }
            '`' => open.push(c),
            '"' if !is_inside => text.replace_range(at..=at, "."),
            // These can hide a bracket, or leave one without its partner.
            '"' | '\'' | '#' | '<' if is_inside => doubt = doubt.max(Doubt::Effects),
            'c' if is_inside && body[at..].starts_with("case ") => doubt = Doubt::Commands,
            _ => {}
        }
    }
    (format!("body=\"{text}\""), doubt)
}
