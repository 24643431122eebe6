//! Reads and writes a project's files for an undo or a redo.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Entry, Sandbox};
use depute_types::Content;

use crate::{
    blobs::MAX_IN_MEMORY_BYTES,
    error::RestoreError,
    format,
    state::{State, Version},
};

/// Opens the files that a record names: the project's by relative paths, and those of added folders by absolute ones.
pub(crate) fn open_project(project: &Utf8Path) -> Result<Sandbox, depute_sandbox::Error> {
    Ok(Sandbox::new(project)?.with_absolute_entries())
}

/// Returns what is at `path` now.
pub(crate) fn state(project: &Sandbox, path: &Utf8Path) -> Result<State, RestoreError> {
    let Some(file) = open(&project.entry(path)?)? else {
        return Ok(None);
    };
    Ok(Some(Version {
        digest: format::digest_of(file.content)?,
        mode: Some(file.mode),
    }))
}

/// A file or link that is open for reading.
pub(crate) struct OpenFile {
    /// The file's bytes, or the link's target.
    pub(crate) content: Box<dyn Read>,
    mode: u32,
}

/// Opens the file or link at `entry`, if there is one.
pub(crate) fn open(entry: &Entry) -> Result<Option<OpenFile>, RestoreError> {
    if let Some((file, mode)) = entry.file()? {
        let content = Box::new(file);
        return Ok(Some(OpenFile { content, mode }));
    }
    let Some((target, mode)) = entry.content(MAX_IN_MEMORY_BYTES)? else {
        return Ok(None);
    };
    let content = Box::new(Cursor::new(target));
    Ok(Some(OpenFile { content, mode }))
}

/// Replaces `entry` with a file that has this `content`, or with a link to it if `mode` says so.
pub(crate) fn write(
    entry: &Entry,
    content: &mut dyn Read,
    mode: Option<u32>,
) -> Result<(), RestoreError> {
    if mode != Some(Content::LINK) {
        return Ok(entry.set_file(content, mode)?);
    }
    let mut target = Vec::new();
    content.read_to_end(&mut target)?;
    Ok(entry.set(Some((&target, mode)))?)
}

/// A project in which some paths are about to be changed together.
///
/// If two of them differ only in the case of their letters, some file systems open the same file for
/// both. This tells them apart.
pub(crate) struct Disk<'a> {
    pub(crate) project: &'a Sandbox,
    /// How many of the paths have each spelling in lower case.
    spellings: HashMap<String, usize>,
}

impl<'a> Disk<'a> {
    pub(crate) fn new<'p>(
        project: &'a Sandbox,
        paths: impl Iterator<Item = &'p Utf8PathBuf>,
    ) -> Self {
        let mut spellings = HashMap::new();
        for path in paths {
            *spellings.entry(path.as_str().to_lowercase()).or_default() += 1;
        }
        Self { project, spellings }
    }

    /// Whether another of the paths differs from `path` only in case.
    pub(crate) fn has_case_variant(&self, path: &Utf8Path) -> bool {
        let count = self.spellings.get(&path.as_str().to_lowercase());
        count.is_some_and(|&count| count > 1)
    }

    /// Returns what is at `path` now, under exactly that spelling.
    pub(crate) fn state(&self, path: &Utf8Path) -> Result<State, RestoreError> {
        if self.has_case_variant(path) && !self.project.has_exact_name(path) {
            return Ok(None);
        }
        state(self.project, path)
    }
}

/// Returns a path in the project as people are shown it. The root, whose path is empty, is `.`.
pub(crate) fn display_path(path: &Utf8Path) -> &Utf8Path {
    if path == "" { Utf8Path::new(".") } else { path }
}
