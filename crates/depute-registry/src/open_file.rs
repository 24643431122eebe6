//! An agent file that is open in an editor.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::Reading;

use crate::{EditError, Scope, files, source::Source, temporary::write_temporary};

/// An agent file as it was when it was opened, or last saved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenFile {
    path: Utf8PathBuf,
    bytes: Vec<u8>,
}

impl OpenFile {
    pub(crate) fn open(path: &Utf8Path) -> Result<Self, EditError> {
        let bytes = files::read(path).map_err(|error| EditError::Unusable(path.into(), error))?;
        Ok(Self {
            path: path.into(),
            bytes,
        })
    }

    /// The file's path.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// The file's content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The file's text, with `\n` line ends. Bytes that aren't text are shown as `�`.
    pub fn text(&self) -> String {
        let (text, _) = depute_frontmatter::decode_lossy(&self.bytes);
        text.replace("\r\n", "\n")
    }

    /// A hash of the content, by which an editor can tell whether the file is still what it shows.
    pub fn version(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.bytes.hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// Reads `text` as if it were this file's content.
    pub fn reading(&self, text: &str) -> Reading {
        let source = Source::native(self.path.clone(), Scope::Project);
        Reading::of(text, source.origin(&self.path))
    }

    /// Writes exactly `content`, atomically, unless someone else has changed the file. A link stays a link.
    pub fn save(&mut self, content: impl Into<Vec<u8>>) -> Result<(), EditError> {
        let content = content.into();
        let io_error = |error| EditError::Io(self.path.clone(), error);
        let conflict = || EditError::Conflict(self.path.clone());

        let target = self.path.canonicalize_utf8().map_err(|_| conflict())?;
        let temporary = write_temporary(target.parent().unwrap_or(&target), &content)?;
        let permissions = fs::metadata(&target).map_err(io_error)?.permissions();
        temporary
            .as_file()
            .set_permissions(permissions)
            .map_err(io_error)?;
        // This check comes last, to leave another writer the least time.
        if files::read(&target).as_ref() != Ok(&self.bytes) {
            return Err(conflict());
        }
        temporary
            .persist(&target)
            .map_err(|failure| io_error(failure.error))?;
        self.bytes = content;
        Ok(())
    }

    /// [Saves](Self::save) text from an editor that knows only UTF-8 and `\n`, in the file's own form.
    ///
    /// Each line keeps its line end, a new line takes the first line's, and a file with a byte order mark
    /// keeps its encoding. A file in any other encoding is refused, since its [text](Self::text) has lost characters.
    pub fn save_text(&mut self, text: &str) -> Result<(), EditError> {
        let old_text = depute_frontmatter::decode(&self.bytes)
            .map_err(|error| EditError::Unusable(self.path.clone(), error))?;
        let text = restore_line_ends(text, &old_text);
        self.save(encode_like(text, &self.bytes))
    }
}

/// Gives each line of `new` the line end that the same line has in `old`.
fn restore_line_ends(new: &str, old: &str) -> String {
    let old_lines = old.split_inclusive('\n').filter_map(split_line_end);
    let default_end = old_lines.clone().next().map_or("\n", |(_, end)| end);
    let mut ends_by_content: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for (content, end) in old_lines {
        ends_by_content.entry(content).or_default().push_back(end);
    }

    let mut restored = String::with_capacity(new.len());
    for line in new.split_inclusive('\n') {
        let Some((content, _)) = split_line_end(line) else {
            restored.push_str(line);
            continue;
        };
        let old_end = ends_by_content
            .get_mut(content)
            .and_then(VecDeque::pop_front);
        restored.push_str(content);
        restored.push_str(old_end.unwrap_or(default_end));
    }
    restored
}

/// Splits a line into its content and its line end, if it has one.
fn split_line_end(line: &str) -> Option<(&str, &'static str)> {
    ["\r\n", "\n"]
        .into_iter()
        .find_map(|end| Some((line.strip_suffix(end)?, end)))
}

/// Encodes `text` with the byte order mark that `old` has, and in that mark's encoding.
fn encode_like(text: String, old: &[u8]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match old {
        [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xef, 0xbb, 0xbf, ..] => marked.into_bytes(),
        _ => text.into_bytes(),
    }
}
