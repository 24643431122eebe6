//! Stores what commands changed, from the snapshot that holds it.

use std::{collections::HashMap, fs::File, io, os::unix::fs::FileExt};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::{ChangedFile, ChangedRepository, CommandChanges, SavedBytes, SavedFile};

use crate::{
    blobs::{Blobs, MAX_SMALL_BYTES},
    disk,
    format::{self, StoredCommand, StoredEdit, StoredRepository},
};

/// It stands for the digest of a file that couldn't be read. No file has it, so an undo leaves that one alone.
const UNREAD: &str = "unread";

/// The digest that commands last gave each ignored or large file in this turn.
///
/// Builds and databases rewrite such files with every command. An undo goes back by whole turns, so it needs only the
/// version that each unbroken series of changes began with.
pub(crate) type Series = HashMap<Utf8PathBuf, String>;

pub(crate) struct CommandStore<'a> {
    pub(crate) blobs: &'a Blobs,
    pub(crate) project: &'a Utf8Path,
    pub(crate) series: &'a mut Series,
}

impl CommandStore<'_> {
    pub(crate) fn store(&mut self, changes: &CommandChanges) -> io::Result<StoredCommand> {
        let files = changes
            .files
            .iter()
            .map(|file| self.store_change(file))
            .collect::<io::Result<_>>()?;
        for loss in &changes.losses {
            self.series.remove(&loss.path);
        }
        let repositories = changes
            .repositories
            .iter()
            .map(|it| self.store_repository(it));
        Ok(StoredCommand {
            files,
            folders: changes.folders.clone(),
            losses: changes.losses.clone(),
            repositories: repositories.collect::<io::Result<_>>()?,
            lost: Vec::new(),
        })
    }

    fn store_change(&mut self, change: &ChangedFile) -> io::Result<StoredEdit> {
        let ChangedFile {
            path,
            old,
            new,
            is_ignored,
        } = change;
        let is_large = old.iter().chain(new).any(is_large);
        let stores_every_version = !is_ignored && !is_large;
        let continued = self.series.remove(path);

        let old = old.as_ref().map(|file| {
            self.version(path, file, |digest| {
                stores_every_version || continued.as_deref() != Some(digest)
            })
        });
        let old = old.transpose()?;
        let new = new
            .as_ref()
            .map(|file| self.version(path, file, |_| stores_every_version))
            .transpose()?;
        if let Some((digest, _)) = new.as_ref().filter(|_| !stores_every_version) {
            self.series.insert(path.clone(), digest.clone());
        }
        Ok(StoredEdit {
            is_ignored: *is_ignored,
            is_large,
            ..StoredEdit::new(path.clone(), old, new)
        })
    }

    fn store_repository(&self, change: &ChangedRepository) -> io::Result<StoredRepository> {
        let mut files = Vec::new();
        for (path, file) in &change.files {
            files.push((path.clone(), self.version(path, file, |_| true)?));
        }
        Ok(StoredRepository {
            folder: change.folder.clone(),
            is_new: change.is_new,
            is_destroyed: change.is_destroyed,
            files,
            unsaved_files: change.unsaved_files,
            refs: change.refs.clone(),
        })
    }

    /// The digest and mode of one version of the file at `path`. Its bytes are stored if that digest `is_needed`.
    fn version(
        &self,
        path: &Utf8Path,
        file: &SavedFile,
        is_needed: impl Fn(&str) -> bool,
    ) -> io::Result<(String, u32)> {
        let bytes = match &file.bytes {
            SavedBytes::InProject => return Ok((self.digest_in_project(path), file.mode)),
            SavedBytes::Whole(source) if is_large(file) => {
                let digest = format::digest_of(File::open(source)?)?;
                if is_needed(&digest) {
                    self.blobs.adopt(&digest, source)?;
                }
                return Ok((digest, file.mode));
            }
            SavedBytes::Whole(source) => std::fs::read(source)?,
            SavedBytes::Part {
                file,
                offset,
                length,
            } => {
                let mut bytes = vec![0; *length as usize];
                File::open(file)?.read_exact_at(&mut bytes, *offset)?;
                bytes
            }
        };
        let digest = format::digest(&bytes);
        if is_needed(&digest) {
            self.blobs.store(path, &digest, &bytes)?;
        }
        Ok((digest, file.mode))
    }

    fn digest_in_project(&self, path: &Utf8Path) -> String {
        let state = Sandbox::new(self.project)
            .ok()
            .and_then(|project| disk::state(&project, path).ok());
        state
            .flatten()
            .map_or(UNREAD.into(), |version| version.digest)
    }
}

fn is_large(file: &SavedFile) -> bool {
    match &file.bytes {
        SavedBytes::Part { .. } => false,
        SavedBytes::Whole(path) => path
            .metadata()
            .is_ok_and(|metadata| metadata.len() > MAX_SMALL_BYTES),
        SavedBytes::InProject => true,
    }
}
