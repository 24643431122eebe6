//! Finds secret lines in one tool result, and removes them.
//!
//! The result is small and the secret lines may be many, so the result is indexed and each secret line is looked up.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use depute_text::HIDDEN_BY_A_RULE;

use super::{
    lines::{Fingerprint, MIN_LETTERS, letters},
    memory::Timestamp,
};
use crate::output::CUT_NOTE;

/// The fewest letters that count as a match at the end of a line, after a prefix such as that of `grep -n` or a diff.
const MIN_SUFFIX_LETTERS: usize = 5;
const MAX_PREFIX_BYTES: usize = 300;
/// The fewest letters that count as an excerpt of a secret line, such as `cut` or `grep -o` prints.
const MIN_EXCERPT_LETTERS: usize = 12;
/// The fewest letters of a secret line that count as a match in the middle of a line.
const MIN_EMBEDDED_LETTERS: usize = 8;

/// Where a match starts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Position {
    line: usize,
    /// In bytes of the line's letters.
    offset: usize,
}

#[derive(Clone, Copy)]
struct Match {
    offset: usize,
    secret_since: Timestamp,
}

struct Line<'a> {
    text: &'a str,
    letters: String,
    /// The line is removed if any are left at the end.
    matches: Vec<Match>,
}

/// A tool result whose secret lines are being found.
pub(super) struct Redaction<'a> {
    lines: Vec<Line<'a>>,
    /// Each line, and each suffix of one that starts with a word.
    suffixes: HashMap<Fingerprint, Vec<Position>>,
    /// Each run of [`MIN_EMBEDDED_LETTERS`] bytes.
    windows: HashMap<[u8; MIN_EMBEDDED_LETTERS], Vec<Position>>,
    /// Finds lines of the result inside a secret line.
    excerpt_finder: Option<AhoCorasick>,
    /// Where the result has each pattern of `excerpt_finder`.
    excerpts: Vec<Vec<Position>>,
}

impl<'a> Redaction<'a> {
    pub(super) fn new(result: &'a str) -> Self {
        let mut lines = Vec::new();
        let mut suffixes = HashMap::<_, Vec<_>>::new();
        let mut windows = HashMap::<_, Vec<_>>::new();
        let mut excerpts = HashMap::<_, Vec<_>>::new();
        for (line, text) in result.split_inclusive('\n').enumerate() {
            let plain = without_decoration(text);
            let all_letters = letters(&plain);
            let position = |offset| Position { line, offset };

            for offset in suffix_offsets(&plain, all_letters.len()) {
                let suffix = Fingerprint::of(&all_letters[offset..]);
                suffixes.entry(suffix).or_default().push(position(offset));
            }
            for offset in 0..all_letters.len() {
                if let Some(&window) = all_letters.as_bytes()[offset..].first_chunk() {
                    windows.entry(window).or_default().push(position(offset));
                }
            }
            for excerpt in [all_letters.clone(), letters(without_location(&plain))] {
                if excerpt.len() >= MIN_EXCERPT_LETTERS {
                    let offset = all_letters.len() - excerpt.len();
                    excerpts.entry(excerpt).or_default().push(position(offset));
                }
            }
            lines.push(Line {
                text,
                letters: all_letters,
                matches: Vec::new(),
            });
        }
        let (patterns, excerpts): (Vec<String>, Vec<_>) = excerpts.into_iter().unzip();
        Self {
            lines,
            suffixes,
            windows,
            excerpt_finder: AhoCorasick::new(patterns).ok(),
            excerpts,
        }
    }

    /// The lines that are, or end in, the line with this fingerprint.
    pub(super) fn find_whole(&self, line: Fingerprint) -> &[Position] {
        self.suffixes.get(&line).map_or(&[], Vec::as_slice)
    }

    /// The lines that are an excerpt of the line with these letters, or that have it in their middle.
    pub(super) fn find_partial(&self, letters: &str) -> Vec<Position> {
        let mut positions = Vec::new();
        if let Some(finder) = &self.excerpt_finder {
            let found = finder.find_overlapping_iter(letters);
            let mut patterns: Vec<_> = found.map(|excerpt| excerpt.pattern()).collect();
            patterns.sort_unstable();
            patterns.dedup();
            for pattern in patterns {
                positions.extend(&self.excerpts[pattern]);
            }
        }
        if let Some(window) = letters.as_bytes().first_chunk()
            && let Some(candidates) = self.windows.get(window)
        {
            positions.extend(candidates.iter().filter(|candidate| {
                let line = self.lines[candidate.line].letters.as_bytes();
                line[candidate.offset..].starts_with(letters.as_bytes())
            }));
        }
        positions
    }

    /// Marks what `grep` prints of the files that `is_withheld` accepts by their relative paths, however short it is.
    pub(super) fn mark_grep_hits(&mut self, is_withheld: impl Fn(&str) -> bool) {
        for line in &mut self.lines {
            if let Some((path, _)) = line.text.trim_start_matches("./").split_once(':')
                && is_withheld(path)
            {
                line.matches.push(Match {
                    offset: 0,
                    secret_since: Timestamp::ALWAYS,
                });
            }
        }
    }

    /// Marks a line for removal.
    pub(super) fn mark(&mut self, position: Position, secret_since: Timestamp) {
        let matches = &mut self.lines[position.line].matches;
        let is_implied = matches
            .iter()
            .any(|known| known.offset <= position.offset && known.secret_since <= secret_since);
        if !is_implied {
            matches.push(Match {
                offset: position.offset,
                secret_since,
            });
        }
    }

    /// Drops the marks that lie within a public line, unless they were secret before that line was public.
    pub(super) fn unmark(&mut self, public_line: Fingerprint, public_since: Timestamp) {
        for position in self.suffixes.get(&public_line).into_iter().flatten() {
            self.lines[position.line].matches.retain(|found| {
                found.offset < position.offset || found.secret_since < public_since
            });
        }
    }

    pub(super) fn has_marks(&self) -> bool {
        self.lines.iter().any(|line| !line.matches.is_empty())
    }

    /// The result, with one note in the place of each run of marked lines.
    pub(super) fn into_text(self) -> String {
        // Where long output was cut, the lines on both sides are fragments, which may be too short to match.
        let cut = self
            .lines
            .iter()
            .position(|line| line.text.contains(CUT_NOTE));
        let cut = cut.filter(|_| self.has_marks());

        let mut text = String::new();
        let mut follows_removed_line = false;
        for (number, line) in self.lines.iter().enumerate() {
            let is_beside_cut = cut.is_some_and(|cut| number.abs_diff(cut) == 1);
            let is_removed = is_beside_cut || !line.matches.is_empty();
            if !is_removed {
                text.push_str(line.text);
            } else if !follows_removed_line {
                text.push_str(HIDDEN_BY_A_RULE);
                text.push('\n');
            }
            follows_removed_line = is_removed;
        }
        text
    }
}

/// A line without its colours, and without the mark that `cat -A` gives a carriage return.
fn without_decoration(line: &str) -> String {
    let mut parts = line.split("\u{1b}[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((_code, text)) = part.split_once(|c: char| c.is_ascii_alphabetic()) {
            plain.push_str(text);
        }
    }
    plain.replace("^M$", "")
}

/// A line without the number that `read_file` puts before it, or the path and number that `grep -n` does.
fn without_location(line: &str) -> &str {
    match line.split_once('\t') {
        Some((number, text)) if number.trim_start().parse::<usize>().is_ok() => text,
        _ => line.splitn(3, ':').nth(2).unwrap_or(line),
    }
}

/// Where, among the `letter_count` bytes of its letters, a line may go on after a prefix. The first is its start.
fn suffix_offsets(line: &str, letter_count: usize) -> Vec<usize> {
    if letter_count < MIN_LETTERS {
        return Vec::new();
    }
    let mut offsets = vec![0];
    let mut offset = 0;
    for c in line[..line.floor_char_boundary(MAX_PREFIX_BYTES)].chars() {
        if c.is_alphanumeric() {
            offset += c.len_utf8();
        } else if letter_count - offset >= MIN_SUFFIX_LETTERS {
            offsets.push(offset);
        }
    }
    offsets.dedup();
    offsets
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hiding::lines::significant_lines;

    const SECRET: &[u8] =
        b"name,card\r\n  Ada Lovelace,4111 1111 1111 1111\r\nJos\xe9 Rizal,5500\n}\n";

    fn secret_since() -> Timestamp {
        Timestamp::ALWAYS.next()
    }

    fn marked(result: &str, secret_since: Timestamp) -> Redaction<'_> {
        let mut redaction = Redaction::new(result);
        redaction.mark_grep_hits(|path| path == "a.csv");
        for line in significant_lines(SECRET) {
            let mut positions = redaction.find_partial(&line);
            positions.extend(redaction.find_whole(Fingerprint::of(&line)));
            for position in positions {
                redaction.mark(position, secret_since);
            }
        }
        redaction
    }

    fn with_public_line(result: &str, public: &str, is_public_first: bool) -> String {
        let secret_since = secret_since();
        let mut redaction = marked(result, secret_since);
        let public_since = if is_public_first {
            secret_since
        } else {
            secret_since.next()
        };
        redaction.unmark(Fingerprint::of(letters(public)), public_since);
        redaction.into_text()
    }

    #[test]
    fn a_secret_line_is_removed_in_each_form_that_ordinary_commands_print() {
        for line in [
            "name,card\r",
            "./a.csv:2:  Ada Lovelace,4111 1111 1111 1111",
            "+name,card",
            "gluedname,card^M$",
            "HEAD:b:\u{1b}[1;31mAda\u{1b}[m Lovelace 4111 1111 1111 1111",
            "     3\tJos? Rizal,5500",
            "4111 1111 1111 1111",
            "7\t4111 1111 1111 1111",
            "a.csv:}",
            "./b.csv:2:Ada Lovelace,4111",
        ] {
            let result = format!("before\n{line}\n}}\nname\n");
            assert_eq!(
                marked(&result, secret_since()).into_text(),
                "before\n[hidden by a rule]\n}\nname\n",
                "{line}"
            );
        }
    }

    #[test]
    fn the_fragments_beside_a_cut_are_removed() {
        let result = format!("+name,card\n+Ada Lov\n[9 {CUT_NOTE}]\n11 1111\nend\n");
        let text = marked(&result, secret_since()).into_text();
        assert!(
            !text.contains("Ada") && !text.contains("1111") && text.ends_with("end\n"),
            "{text}"
        );
    }

    #[test]
    fn a_line_that_a_source_had_too_stays() {
        assert_eq!(
            with_public_line("+name,card\n", "name,card", true),
            "+name,card\n"
        );
        let hit = "b:1:id,name,card\n";
        assert_eq!(with_public_line(hit, "id,name,card", true), hit);
    }

    #[test]
    fn a_line_that_reached_a_source_later_is_removed() {
        assert_eq!(
            with_public_line("+name,card\n", "name,card", false),
            "[hidden by a rule]\n"
        );
    }

    #[test]
    fn a_public_ending_does_not_save_the_secret_before_it() {
        assert_eq!(
            with_public_line("name,card public\n", "public", true),
            "[hidden by a rule]\n"
        );
    }
}
