//! Reads and writes a project's files for an undo or a redo.

use std::{collections::HashMap, io::Read};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Entry, Sandbox};
use depute_types::Content;

use crate::{
    blobs::MAX_SMALL_BYTES,
    changes::{Fault, State, Version},
    format,
};

/// What is at this path now.
pub(crate) fn state(project: &Sandbox, path: &Utf8Path) -> Result<State, Fault> {
    let Some((source, mode)) = open(&project.entry(path)?)? else {
        return Ok(None);
    };
    Ok(Some(Version {
        digest: format::digest_of(source)?,
        mode: Some(mode),
    }))
}

/// A file's bytes or a link's target, with its mode.
type Opened = (Box<dyn Read>, u32);

pub(crate) fn open(entry: &Entry) -> Result<Option<Opened>, Fault> {
    if let Some((file, mode)) = entry.file()? {
        return Ok(Some((Box::new(file), mode)));
    }
    let Some((target, mode)) = entry.content(MAX_SMALL_BYTES)? else {
        return Ok(None);
    };
    Ok(Some((Box::new(std::io::Cursor::new(target)), mode)))
}

/// Puts a file or a link there, with all that `source` gives.
pub(crate) fn put(entry: &Entry, source: &mut dyn Read, mode: Option<u32>) -> Result<(), Fault> {
    if mode != Some(Content::LINK) {
        return Ok(entry.set_file(source, mode)?);
    }
    let mut target = Vec::new();
    source.read_to_end(&mut target)?;
    Ok(entry.set(Some((&target, mode)))?)
}

/// A project in which some paths are about to be changed together.
pub(crate) struct Disk<'a> {
    pub(crate) project: &'a Sandbox,
    /// How many of those paths have each spelling in lower case.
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

    /// Whether another of the paths differs only in letter case. On some file systems both then open the same file.
    pub(crate) fn has_twin(&self, path: &Utf8Path) -> bool {
        self.spellings
            .get(&path.as_str().to_lowercase())
            .is_some_and(|&count| count > 1)
    }

    /// What is at this path now, under this very spelling.
    pub(crate) fn state(&self, path: &Utf8Path) -> Result<State, Fault> {
        if self.has_twin(path) && !self.project.has_exact_name(path) {
            return Ok(None);
        }
        state(self.project, path)
    }
}
