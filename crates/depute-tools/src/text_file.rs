//! A text file's form, which a model neither sees nor writes: its encoding and its line ends.

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

pub(crate) struct TextFile<'a> {
    /// With U+FFFD for each byte that is no text.
    pub(crate) text: Cow<'a, str>,
    pub(crate) is_lossy: bool,
    encoding: &'static Encoding,
    mark: &'a [u8],
}

/// A line's content, and its end.
pub(crate) fn split_end(line: &str) -> (&str, &str) {
    line.split_at(
        line.strip_suffix('\n')
            .map_or(line, |rest| rest.trim_end_matches('\r'))
            .len(),
    )
}

impl<'a> TextFile<'a> {
    /// It is UTF-8, unless a byte order mark says otherwise.
    pub(crate) fn decode(bytes: &'a [u8]) -> Self {
        let (encoding, length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (text, is_lossy) = encoding.decode_without_bom_handling(&bytes[length..]);
        Self {
            text,
            is_lossy,
            encoding,
            mark: &bytes[..length],
        }
    }

    pub(crate) fn is_utf16(&self) -> bool {
        self.encoding != UTF_8
    }

    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        let unit = if self.encoding == UTF_16BE {
            u16::to_be_bytes
        } else {
            u16::to_le_bytes
        };
        match self.is_utf16() {
            true => self
                .mark
                .iter()
                .copied()
                .chain(text.encode_utf16().flat_map(unit))
                .collect(),
            false => [self.mark, text.as_bytes()].concat(),
        }
    }

    /// `content` in this file's form. A line that was there keeps its own end, and a new one gets the commonest.
    pub(crate) fn rewritten(&self, content: &str) -> Vec<u8> {
        let has_own_mark = !self.mark.is_empty() && !self.text.starts_with('\u{feff}');
        let content = content
            .strip_prefix('\u{feff}')
            .filter(|_| has_own_mark)
            .unwrap_or(content);
        let ended = || {
            self.text
                .split_inclusive('\n')
                .map(split_end)
                .filter(|(_, end)| !end.is_empty())
        };
        let (all, plain) = (
            ended().count(),
            ended().filter(|(_, end)| *end == "\n").count(),
        );
        if all == 0 {
            let ends_in_returns = self.text.contains('\r') && !content.contains('\r');
            return self.encode(&content.replace('\n', if ends_in_returns { "\r" } else { "\n" }));
        }
        let usual = if plain * 2 >= all { "\n" } else { "\r\n" };
        let mut ends: HashMap<&str, VecDeque<&str>> = HashMap::new();
        if ended().any(|(_, end)| end != usual) {
            ended().for_each(|(line, end)| ends.entry(line).or_default().push_back(end));
        }
        let lines =
            content
                .split_inclusive('\n')
                .map(split_end)
                .flat_map(|(line, end)| match end {
                    "" => [line, end],
                    _ => [
                        line,
                        ends.get_mut(line)
                            .and_then(VecDeque::pop_front)
                            .unwrap_or(usual),
                    ],
                });
        self.encode(&String::from_iter(lines))
    }
}
