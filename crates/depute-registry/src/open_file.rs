//! Agent files as text, for editors that know only UTF-8 and `\n`.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use depute_definition::Reading;

use crate::{EditError, OpenFile, Scope, folders::Source};

impl OpenFile {
    /// Its text, with `\n` line ends. Bytes that aren't text are shown as `�`.
    pub fn text(&self) -> String {
        depute_frontmatter::decode_lossy(self.bytes())
            .0
            .replace("\r\n", "\n")
    }

    /// Differs when the content does, so that an editor can tell whether the file is still what it shows.
    pub fn version(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.bytes().hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// What would be made of `text` in this file's place.
    pub fn reading(&self, text: &str) -> Reading {
        Reading::of(
            text,
            Source::native(self.path().into(), Scope::Project).origin(self.path()),
        )
    }

    /// [Saves](Self::save) text in the file's own form: each line keeps its end, a new one takes the first
    /// line's, and a byte order mark keeps its encoding. A file in another encoding is refused, since its
    /// [text](Self::text) has lost characters.
    pub fn save_text(&mut self, text: &str) -> Result<(), EditError> {
        let old = depute_frontmatter::decode(self.bytes());
        let old = old.map_err(|fault| EditError::Unusable(self.path().into(), fault))?;
        let parts = |line| {
            if let Some(content) = str::strip_suffix(line, "\r\n") {
                Some((content, "\r\n"))
            } else {
                line.strip_suffix('\n').map(|it| (it, "\n"))
            }
        };
        let mut ends: HashMap<&str, Vec<&str>> = HashMap::new();
        old.split_inclusive('\n')
            .rev()
            .filter_map(parts)
            .for_each(|(content, end)| ends.entry(content).or_default().push(end));
        let usual = old
            .split_inclusive('\n')
            .find_map(parts)
            .map_or("\n", |(_, end)| end);
        let line = |line| {
            parts(line).map_or([line, ""], |(content, _)| {
                [
                    content,
                    ends.get_mut(content).and_then(Vec::pop).unwrap_or(usual),
                ]
            })
        };
        let text: String = text.split_inclusive('\n').flat_map(line).collect();
        let marked = format!("\u{feff}{text}");
        self.save(match self.bytes() {
            [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            [0xef, 0xbb, 0xbf, ..] => marked.into_bytes(),
            _ => text.into_bytes(),
        })
    }
}
