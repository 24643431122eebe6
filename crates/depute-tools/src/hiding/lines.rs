//! Finds the lines of a command's output that come from some content. The output is small and the content may be large, so
//! the output is indexed, and the content streams past it.
//!
//! Lines are compared by their letters and digits alone, so that no colour, separator or line end makes a difference.

use std::{
    collections::{HashMap, HashSet},
    io::{BufRead, BufReader, Read},
};

use aho_corasick::AhoCorasick;
use depute_text::HIDDEN_BY_A_RULE;

use crate::output::CUT_NOTE;

/// A line with fewer letters and digits, such as a brace, is found all over and tells nothing.
pub(super) const MIN_LETTERS: usize = 4;
/// The same for the end of a line, after what `grep -n` or a diff puts before it.
const MIN_LETTERS_AFTER_PREFIX: usize = 5;
const MAX_PREFIX_BYTES: usize = 300;
/// The same for a part of a line of the content, as `cut` or `grep -o` prints it.
const MIN_LETTERS_IN_PART: usize = 12;
/// The same for a line of the content that stands anywhere in one of the output, as when a file has no last line end.
const MIN_LETTERS_ANYWHERE: usize = 8;
/// That takes a search of all the output for each line, so it is made for so many, and for each file's last.
const MAX_SEARCHES: usize = 1000;
/// A longer line is read in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;

struct Line<'a> {
    text: &'a str,
    letters: String,
    is_caught: bool,
}

pub(super) struct Sieve<'a> {
    lines: Vec<Line<'a>>,
    /// The numbers of the lines that are, or end in, these letters.
    endings: HashMap<String, Vec<usize>>,
    /// Finds the longer lines within the content. Each pattern has its line's number beside it.
    parts: Option<(AhoCorasick, Vec<usize>)>,
    searches: usize,
}

pub(super) fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// A line of output without its colours, and without the mark that `cat -A` gives a carriage return.
fn plain(line: &str) -> String {
    let mut parts = line.split("\u{1b}[");
    let after_codes = parts.next().into_iter().chain(parts.map(|part| {
        part.split_once(|c: char| c.is_ascii_alphabetic())
            .map_or("", |(_, rest)| rest)
    }));
    String::from_iter(after_codes).replace("^M$", "")
}

pub(super) fn each_line(content: impl Read, mut take: impl FnMut(&str)) {
    let mut content = BufReader::new(content);
    let mut line = Vec::new();
    while content
        .by_ref()
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .is_ok_and(|length| length > 0)
    {
        take(&String::from_utf8_lossy(&line));
        line.clear();
    }
}

impl<'a> Sieve<'a> {
    pub(super) fn new(output: &'a str) -> Self {
        let mut lines = Vec::new();
        let mut endings = HashMap::<_, Vec<_>>::new();
        for (number, text) in output.split_inclusive('\n').enumerate() {
            let plain = plain(text);
            let prefixes = plain
                .char_indices()
                .take_while(|(at, _)| *at < MAX_PREFIX_BYTES);
            let ends = prefixes
                .filter(|(_, c)| !c.is_alphanumeric())
                .map(|(at, _)| letters(&plain[at..]));
            let whole = letters(&plain);
            let ends = ends.filter(|end| end.len() >= MIN_LETTERS_AFTER_PREFIX);
            for ending in ends.chain((whole.len() >= MIN_LETTERS).then(|| whole.clone())) {
                endings.entry(ending).or_default().push(number);
            }
            lines.push(Line {
                text,
                letters: whole,
                is_caught: false,
            });
        }
        // What `grep -n` prints has a name and a number before the text.
        let forms = |(number, line): (usize, &Line<'_>)| {
            let after_place = line
                .text
                .splitn(3, ':')
                .nth(2)
                .map(|text| letters(&plain(text)));
            after_place
                .into_iter()
                .chain([line.letters.clone()])
                .map(move |form| (form, number))
        };
        let forms = lines.iter().enumerate().flat_map(forms);
        let (patterns, long): (Vec<_>, Vec<_>) = forms
            .filter(|(form, _)| form.len() >= MIN_LETTERS_IN_PART)
            .unzip();
        let parts = AhoCorasick::new(patterns).ok();
        Self {
            lines,
            endings,
            parts: parts.map(|parts| (parts, long)),
            searches: 0,
        }
    }

    /// Catches what `grep` prints of the file of this name, however little that is.
    pub(super) fn catch_lines_named(&mut self, name: &str) {
        for line in &mut self.lines {
            let rest = line.text.trim_start_matches("./").strip_prefix(name);
            line.is_caught |= rest.is_some_and(|rest| rest.starts_with(':'));
        }
    }

    pub(super) fn catch_lines_of(&mut self, content: impl Read) {
        each_line(content, |text| {
            let letters = letters(text);
            let mut numbers = self.endings.get(&letters).cloned().unwrap_or_default();
            if let Some((parts, of_patterns)) = &self.parts {
                numbers.extend(
                    parts
                        .find_overlapping_iter(&letters)
                        .map(|found| of_patterns[found.pattern()]),
                );
            }
            if letters.len() >= MIN_LETTERS_ANYWHERE
                && (self.searches < MAX_SEARCHES || !text.ends_with('\n'))
            {
                self.searches += 1;
                numbers.extend(
                    (0..self.lines.len())
                        .filter(|&number| self.lines[number].letters.contains(&letters)),
                );
            }
            numbers
                .into_iter()
                .for_each(|number| self.lines[number].is_caught = true);
        });
    }

    pub(super) fn has_caught_any(&self) -> bool {
        self.lines.iter().any(|line| line.is_caught)
    }

    /// Lets through the lines that this content has too, which the agent may read anyway. A build's output shares many
    /// lines with its source.
    pub(super) fn spare_lines_of(&mut self, content: impl Read) {
        let mut open = HashSet::new();
        each_line(content, |text| _ = open.insert(letters(text)));
        for line in &mut self.lines {
            line.is_caught &= !open.contains(&line.letters);
        }
    }

    /// The output, with one note for each run of lines that were caught.
    pub(super) fn into_text(mut self) -> String {
        // Where long output was cut, the lines on both sides are only parts, which may have matched nothing.
        if let Some(cut) = self
            .lines
            .iter()
            .position(|line| line.text.contains(CUT_NOTE))
            && self.has_caught_any()
        {
            for (number, line) in self.lines.iter_mut().enumerate() {
                line.is_caught |= number.abs_diff(cut) == 1;
            }
        }
        let mut text = String::new();
        let mut was_caught = false;
        for line in self.lines {
            match (line.is_caught, was_caught) {
                (false, _) => text.push_str(line.text),
                (true, false) => text.extend([HIDDEN_BY_A_RULE, "\n"]),
                (true, true) => {}
            }
            was_caught = line.is_caught;
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::{CUT_NOTE, Sieve};

    const CONTENT: &[u8] =
        b"name,card\r\n  Ada Lovelace,4111 1111 1111 1111\r\nJos\xe9 Rizal,5500\n}\n";

    fn sieved(output: &str, open: &str) -> String {
        let mut sieve = Sieve::new(output);
        sieve.catch_lines_named("a.csv");
        sieve.catch_lines_of(CONTENT);
        sieve.spare_lines_of(open.as_bytes());
        sieve.into_text()
    }

    #[test]
    fn a_files_lines_go_in_each_form_that_ordinary_commands_print() {
        for line in [
            "name,card\r",
            "./a.csv:2:  Ada Lovelace,4111 1111 1111 1111",
            "+name,card",
            "gluedname,card^M$",
            "HEAD:b:\u{1b}[1;31mAda\u{1b}[m Lovelace 4111 1111 1111 1111",
            "     3\tJos? Rizal,5500",
            "4111 1111 1111 1111",
            "a.csv:}",
            "./b.csv:2:Ada Lovelace,4111",
        ] {
            let output = format!("before\n{line}\n}}\nname\n");
            assert_eq!(
                sieved(&output, ""),
                "before\n[hidden by a rule]\n}\nname\n",
                "{line}"
            );
        }
    }

    #[test]
    fn the_parts_at_a_cut_go_and_what_an_open_file_has_too_stays() {
        let said = sieved(
            &format!("+name,card\n+Ada Lov\n[9 {CUT_NOTE}]\n11 1111\nend\n"),
            "",
        );
        assert!(
            !said.contains("Ada") && !said.contains("1111") && said.ends_with("end\n"),
            "{said}"
        );
        assert_eq!(sieved("+name,card\n", "name,card"), "+name,card\n");
    }
}
