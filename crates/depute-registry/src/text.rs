//! Agent files as text, for editors that know only UTF-8 and `\n`.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use camino::Utf8PathBuf;
use depute_definition::{Diagnostic, Dialect, Origin, Reading, respelled};

use crate::{EditError, Entry, OpenFile, Registry, Scope, edit::name_line, files, folders::Source};

impl OpenFile {
    /// Its text, with `\n` line ends. Bytes that aren't text are shown as `�`.
    pub fn text(&self) -> String {
        depute_frontmatter::decode_lossy(self.bytes()).0.replace("\r\n", "\n")
    }

    /// Differs when the content does, so that an editor can tell whether the file is still what it shows.
    pub fn version(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.bytes().hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// What would be made of `text` in this file's place.
    pub fn reading(&self, text: &str) -> Reading {
        Reading::of(text, Source::native(self.path().into(), Scope::Project).origin(self.path()))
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
        let usual = old.split_inclusive('\n').find_map(parts).map_or("\n", |(_, end)| end);
        let line = |line| {
            parts(line).map_or([line, ""], |(content, _)| {
                [content, ends.get_mut(content).and_then(Vec::pop).unwrap_or(usual)]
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

impl Entry {
    /// Whether it is of a kind that [`Registry::adopt`] copies.
    #[doc(hidden)]
    pub fn can_be_adopted(&self) -> bool {
        [Dialect::Common, Dialect::Copilot].contains(&self.dialect)
    }

    /// Whether it would win its name over a file at `path`, in a scope's own folder.
    #[doc(hidden)]
    pub fn outranks(&self, scope: Scope, path: &str) -> bool {
        (self.rank(), self.place()) < ((0, scope), path)
    }
}

impl Registry {
    /// Copies another tool's file into a scope's own folder, where it wins and can be edited.
    pub fn adopt(&self, entry: &Entry, scope: Scope) -> Result<Utf8PathBuf, EditError> {
        let path = entry.path.as_ref().ok_or_else(|| EditError::Builtin(entry.name.clone()))?;
        let would_differ = || {
            let fault = Diagnostic::error("a copy would not mean the same outside its own tool's folder");
            EditError::Unusable(path.clone(), fault.with_help("edit it there, or write a new agent"))
        };
        if !entry.can_be_adopted() {
            return Err(would_differ());
        }
        let text = files::read(path).and_then(|bytes| Ok(depute_frontmatter::decode(&bytes)?.into_owned()));
        let text = text.map_err(|fault| EditError::Unusable(path.clone(), fault))?;
        let origin = Origin::imported(&entry.name).dialect(entry.dialect);
        let mut text = respelled(&text, origin).ok_or_else(would_differ)?;
        // Only other tools' files may leave the name out.
        if Reading::of(&text, Origin::native()).name.is_none()
            && let Some((fence, end)) =
                text.find("---").and_then(|at| Some((at, at + text[at..].find('\n')?)))
        {
            let indent = text[..fence].rsplit('\n').next().unwrap_or_default();
            let line = format!(
                "{indent}{}{}",
                name_line(&entry.name),
                if text[..end].ends_with('\r') { "\r\n" } else { "\n" }
            );
            text.insert_str(end + 1, &line);
        }
        self.create(scope, &text)
    }
}
