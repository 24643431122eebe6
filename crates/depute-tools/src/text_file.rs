//! Decodes a file for the model, and writes the model's text back in the file's own encoding and line endings.

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

/// The largest file that is read or changed whole.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// A file's text, and what is needed to encode other text in the same way.
pub(crate) struct TextFile<'a> {
    /// The text without its byte order mark. U+FFFD stands for any bytes that are invalid in the encoding.
    pub(crate) text: Cow<'a, str>,
    /// Whether there were invalid bytes, which encoding `text` again would lose.
    pub(crate) is_lossy: bool,
    encoding: &'static Encoding,
    /// The file's byte order mark, which may be empty.
    bom: &'a [u8],
}

impl<'a> TextFile<'a> {
    /// Decodes `bytes` as UTF-8, unless they start with the byte order mark of UTF-16.
    pub(crate) fn decode(bytes: &'a [u8]) -> Self {
        let (encoding, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (bom, body) = bytes.split_at(bom_length);
        let (text, is_lossy) = encoding.decode_without_bom_handling(body);
        Self {
            text,
            is_lossy,
            encoding,
            bom,
        }
    }

    pub(crate) fn is_utf16(&self) -> bool {
        self.encoding != UTF_8
    }

    pub(crate) fn is_binary(&self) -> bool {
        self.text.contains('\0')
    }

    /// Encodes `text` with this file's encoding and byte order mark.
    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        let mut bytes = self.bom.to_vec();
        if self.encoding == UTF_8 {
            bytes.extend_from_slice(text.as_bytes());
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        }
        bytes
    }

    /// Encodes `content` as a replacement for this file, with the file's encoding and line endings.
    pub(crate) fn rewritten(&self, content: &str) -> Vec<u8> {
        // `encode` adds the file's mark, so one in `content` would be a second. That is right only if the file had two.
        let has_single_bom = !self.bom.is_empty() && !self.text.starts_with(BYTE_ORDER_MARK);
        let content = match content.strip_prefix(BYTE_ORDER_MARK) {
            Some(rest) if has_single_bom => rest,
            _ => content,
        };
        self.encode(&self.with_own_line_endings(content))
    }

    /// Gives each line of `content` that this file has the ending that it has here, and each new line the commonest one.
    fn with_own_line_endings(&self, content: &str) -> String {
        if !self.text.contains('\n') {
            let uses_lone_returns = self.text.contains('\r') && !content.contains('\r');
            return if uses_lone_returns {
                content.replace('\n', "\r")
            } else {
                content.to_owned()
            };
        }

        let old_lines = || lines_with_endings(&self.text).filter(|(_, ending)| !ending.is_empty());
        let lf_count = old_lines().filter(|(_, ending)| *ending == "\n").count();
        let usual_ending = if lf_count * 2 >= old_lines().count() {
            "\n"
        } else {
            "\r\n"
        };

        // A line that occurs several times gets its old endings in their order.
        let mut old_endings = HashMap::<&str, VecDeque<&str>>::new();
        if old_lines().any(|(_, ending)| ending != usual_ending) {
            for (line, ending) in old_lines() {
                old_endings.entry(line).or_default().push_back(ending);
            }
        }

        let mut text = String::with_capacity(content.len());
        for (line, ending) in lines_with_endings(content) {
            text.push_str(line);
            if !ending.is_empty() {
                let old_ending = old_endings.get_mut(line).and_then(VecDeque::pop_front);
                text.push_str(old_ending.unwrap_or(usual_ending));
            }
        }
        text
    }
}

fn lines_with_endings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_inclusive('\n').map(split_line_ending)
}

/// Splits a line into its content and its ending. The ending of a text's last line may be empty.
pub(crate) fn split_line_ending(line: &str) -> (&str, &str) {
    match line.strip_suffix('\n') {
        Some(rest) => line.split_at(rest.trim_end_matches('\r').len()),
        None => (line, ""),
    }
}
