//! Copies what commands changed from a watch's snapshot into the run's folder.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{ChangedFile, ChangedRepository, CommandChanges, SavedBytes, SavedFile};

use crate::{
    blobs::{self, Blobs},
    disk,
    format::{self, StoredCommand, StoredEdit, StoredRepository},
};

/// Stands for the digest of a file that couldn't be read. It matches no file, so an undo leaves that
/// one alone.
const UNREADABLE_DIGEST: &str = "unread";

/// The digest that commands last gave each ignored or large file in this turn.
///
/// Builds and databases rewrite such files with every command. An undo goes back by whole turns, so
/// it needs only the version that each unbroken series of changes began with.
pub(crate) type Series = HashMap<Utf8PathBuf, String>;

pub(crate) struct CommandStore<'a> {
    pub(crate) blobs: &'a Blobs,
    pub(crate) project: &'a Utf8Path,
    pub(crate) series: &'a mut Series,
}

impl CommandStore<'_> {
    /// Stores the versions that an undo or a diff will need, and returns the step for the record.
    pub(crate) fn store(&mut self, changes: &CommandChanges) -> io::Result<StoredCommand> {
        let mut stored = StoredCommand {
            is_background: changes.is_background,
            is_shared: changes.is_shared,
            folders: changes.folders.clone(),
            losses: changes.losses.clone(),
            ..StoredCommand::default()
        };
        for file in &changes.files {
            stored.files.push(self.store_file(file)?);
        }
        // An undo can't step back over a loss, so the next change begins a new series.
        for loss in &changes.losses {
            self.series.remove(&loss.path);
        }
        for repository in &changes.repositories {
            stored.repositories.push(self.store_repository(repository)?);
        }
        Ok(stored)
    }

    fn store_file(&mut self, change: &ChangedFile) -> io::Result<StoredEdit> {
        let path = &change.path;
        let mut edit = StoredEdit::new(path.clone(), None, None);
        edit.is_ignored = change.is_ignored;
        edit.is_large =
            change.old.as_ref().is_some_and(is_large) || change.new.as_ref().is_some_and(is_large);
        let needs_every_version = !edit.is_ignored && !edit.is_large;
        let last_in_series = self.series.remove(path);

        if let Some(old) = &change.old {
            let is_needed =
                |digest: &str| needs_every_version || last_in_series.as_deref() != Some(digest);
            edit.old = Some((self.store_version(path, old, is_needed)?, old.mode));
        }
        if let Some(new) = &change.new {
            let digest = self.store_version(path, new, |_| needs_every_version)?;
            if !needs_every_version {
                self.series.insert(path.clone(), digest.clone());
            }
            edit.new = Some((digest, new.mode));
        }
        Ok(edit)
    }

    fn store_repository(&self, change: &ChangedRepository) -> io::Result<StoredRepository> {
        let mut files = Vec::new();
        for (path, file) in &change.files {
            let digest = self.store_version(path, file, |_| true)?;
            files.push((path.clone(), (digest, file.mode)));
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

    /// Returns the digest of one version of the file at `path`, and stores its bytes if `is_needed`
    /// accepts that digest.
    fn store_version(
        &self,
        path: &Utf8Path,
        file: &SavedFile,
        is_needed: impl Fn(&str) -> bool,
    ) -> io::Result<String> {
        let bytes = match &file.bytes {
            SavedBytes::InProject => {
                let digest = self.digest_in_project(path);
                return Ok(digest.unwrap_or_else(|| UNREADABLE_DIGEST.into()));
            }
            SavedBytes::Whole(source) if blobs::is_large(source) => {
                let digest = format::digest_of(File::open(source)?)?;
                if is_needed(&digest) {
                    self.blobs.store_file(&digest, source)?;
                }
                return Ok(digest);
            }
            SavedBytes::Whole(source) => fs::read(source)?,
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
        Ok(digest)
    }

    fn digest_in_project(&self, path: &Utf8Path) -> Option<String> {
        let project = disk::open_project(self.project).ok()?;
        let version = disk::state(&project, path).ok()??;
        Some(version.digest)
    }
}

fn is_large(file: &SavedFile) -> bool {
    match &file.bytes {
        SavedBytes::Part { .. } => false,
        SavedBytes::Whole(path) => blobs::is_large(path),
        SavedBytes::InProject => true,
    }
}
