//! Finds the lines of a command's output that come from some content. The output is small and the content may be large, so
//! the output is indexed, and the content streams past it.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read},
};

use aho_corasick::AhoCorasick;

const IN_THEIR_PLACE: &str = "[hidden by a rule]";
/// A line with fewer letters and digits, such as a brace, is found all over and tells nothing.
const MIN_LETTERS: usize = 4;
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

pub(super) struct Sieve<'a> {
    lines: Vec<&'a str>,
    is_caught: Vec<bool>,
    output: &'a str,
    searches: usize,
    /// The numbers of the lines that are, or end in, each text.
    endings: HashMap<&'a [u8], Vec<usize>>,
    /// Finds the longer lines within the content. Each pattern has its line's number beside it.
    parts: Option<(AhoCorasick, Vec<usize>)>,
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphanumeric()).take(MIN_LETTERS_IN_PART).count()
}

impl<'a> Sieve<'a> {
    pub(super) fn new(output: &'a str) -> Self {
        let lines = Vec::from_iter(output.split_inclusive('\n'));
        let mut endings = HashMap::<_, Vec<_>>::new();
        for (number, line) in lines.iter().map(|line| line.trim()).enumerate() {
            let prefixes = line.char_indices().take_while(|(at, _)| *at < MAX_PREFIX_BYTES);
            let ends =
                prefixes.filter(|(_, c)| !c.is_alphanumeric()).map(|(at, c)| &line[at + c.len_utf8()..]);
            let ends = ends.filter(|end| letters(end) >= MIN_LETTERS_AFTER_PREFIX);
            for text in ends.chain((letters(line) >= MIN_LETTERS).then_some(line)) {
                endings.entry(text.as_bytes()).or_default().push(number);
            }
        }
        let long =
            Vec::from_iter((0..lines.len()).filter(|&number| letters(lines[number]) >= MIN_LETTERS_IN_PART));
        let parts = AhoCorasick::new(long.iter().map(|&number| lines[number].trim())).ok();
        Self {
            is_caught: vec![false; lines.len()],
            output,
            searches: 0,
            lines,
            endings,
            parts: parts.map(|parts| (parts, long)),
        }
    }

    /// Catches what `grep` prints of the file of this name, however little that is.
    pub(super) fn catch_lines_named(&mut self, name: &str) {
        for (line, is_caught) in self.lines.iter().zip(&mut self.is_caught) {
            *is_caught |=
                line.trim_start_matches("./").strip_prefix(name).is_some_and(|rest| rest.starts_with(':'));
        }
    }

    pub(super) fn catch_lines_of(&mut self, content: impl Read) {
        let mut content = BufReader::new(content);
        let mut line = Vec::new();
        while content
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .is_ok_and(|length| length > 0)
        {
            // The output has a question mark for each run of bytes that is not UTF-8.
            let text = crate::output::as_text(&line);
            for &number in self.endings.get(text.trim().as_bytes()).into_iter().flatten() {
                self.is_caught[number] = true;
            }
            if let Some((parts, numbers)) = &self.parts {
                for found in parts.find_overlapping_iter(&*text) {
                    self.is_caught[numbers[found.pattern()]] = true;
                }
            }
            if self.searches < MAX_SEARCHES || !line.ends_with(b"\n") {
                self.catch_lines_with(text.trim());
            }
            line.clear();
        }
    }

    fn catch_lines_with(&mut self, text: &str) {
        self.searches += 1;
        if letters(text) >= MIN_LETTERS_ANYWHERE && self.output.contains(text) {
            for (line, is_caught) in self.lines.iter().zip(&mut self.is_caught) {
                *is_caught |= line.contains(text);
            }
        }
    }

    /// The output, with one note for each run of lines that were caught.
    pub(super) fn into_text(self) -> String {
        let mut text = String::new();
        let mut was_caught = false;
        for (line, is_caught) in self.lines.into_iter().zip(self.is_caught) {
            match (is_caught, was_caught) {
                (false, _) => text.push_str(line),
                (true, false) => text.extend([IN_THEIR_PLACE, "\n"]),
                (true, true) => {}
            }
            was_caught = is_caught;
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::Sieve;

    #[test]
    fn a_files_lines_go_in_each_form_that_ordinary_commands_print() {
        let content = b"name,card\r\n  Ada Lovelace,4111 1111 1111 1111\r\nJos\xe9 Rizal,5500\n}\n";
        for line in [
            "name,card\r",
            "./a.csv:2:  Ada Lovelace,4111 1111 1111 1111",
            "+name,card",
            "gluedname,card^M$",
            "     3\tJos? Rizal,5500",
            "4111 1111 1111 1111",
            "a.csv:}",
        ] {
            let output = format!("before\n{line}\n}}\nname\n");
            let mut sieve = Sieve::new(&output);
            sieve.catch_lines_named("a.csv");
            sieve.catch_lines_of(&content[..]);
            assert_eq!(sieve.into_text(), "before\n[hidden by a rule]\n}\nname\n", "{line}");
        }
    }
}
