//! Moves a run's files from one version to another, for an undo, a redo, or the rollback of an
//! interrupted merge.
//!
//! Files are restored before any is removed, and a file that may be the last copy of something stays.

mod file_move;
mod folder_changes;
mod last_copies;

use std::{
    collections::{BTreeMap, HashSet},
    fs, mem,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::PreparedFile;
use depute_types::{ChangedFolder, Content};
use serde::Serialize;

pub(crate) use self::file_move::Move;
use self::last_copies::LastCopies;
use crate::{
    blobs::Blobs,
    disk::{self, Disk},
    error::RestoreError,
    format::StoredEdit,
};

/// Each file of a batch is open until its move is made.
const MAX_BATCH_FILES: usize = 64;
/// A batch takes this much further space on the disk, and at most one file more.
const MAX_BATCH_BYTES: u64 = 8 << 20;

/// A file that an undo or a redo did not restore.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Left {
    /// The file, relative to the project.
    pub path: Utf8PathBuf,
    /// Why it was not restored.
    pub reason: String,
}

/// What a [`Mover`] did.
#[derive(Default)]
pub(crate) struct MoveReport<'a> {
    /// The moves that were made. A file that was only partly restored is among those left too.
    pub(crate) files: Vec<Move<'a>>,
    pub(crate) folders: Vec<ChangedFolder>,
    /// The first reason why each path was not restored.
    left: BTreeMap<Utf8PathBuf, String>,
}

impl MoveReport<'_> {
    /// The files that were fully restored, sorted.
    pub(crate) fn restored(&self) -> Vec<Utf8PathBuf> {
        let mut paths: Vec<_> = self.files.iter().map(|file| file.path.to_owned()).collect();
        paths.retain(|path| !self.left.contains_key(path));
        paths.sort();
        paths
    }

    /// The paths that were not fully restored, sorted.
    pub(crate) fn left(&self) -> Vec<Left> {
        self.left
            .iter()
            .map(|(path, reason)| Left {
                path: path.clone(),
                reason: reason.clone(),
            })
            .collect()
    }

    /// The changed folders, except those that were merely created or removed along with a file.
    pub(crate) fn notable_folders(&self) -> Vec<Utf8PathBuf> {
        let above_files: HashSet<&Utf8Path> = self
            .files
            .iter()
            .flat_map(|file| file.path.ancestors())
            .collect();
        let is_notable = |folder: &&ChangedFolder| {
            let is_change_of_mode = folder.old.is_some() && folder.new.is_some();
            is_change_of_mode || !above_files.contains(folder.path.as_path())
        };
        self.folders
            .iter()
            .filter(is_notable)
            .map(|folder| disk::display_path(&folder.path).to_owned())
            .collect()
    }
}

/// Collects moves, and then makes them in a safe order.
pub(crate) struct Mover<'a> {
    disk: &'a Disk<'a>,
    run_folder: &'a Utf8Path,
    dry_run: bool,
    planned: Vec<Move<'a>>,
    pub(crate) last_copies: LastCopies,
    report: MoveReport<'a>,
}

impl<'a> Mover<'a> {
    pub(crate) fn new(disk: &'a Disk<'a>, run_folder: &'a Utf8Path, dry_run: bool) -> Self {
        Self {
            disk,
            run_folder,
            dry_run,
            planned: Vec::new(),
            last_copies: LastCopies::default(),
            report: MoveReport::default(),
        }
    }

    /// Adds a move to the plan, provided that the record has the version that it needs.
    pub(crate) fn plan(&mut self, file: Move<'a>) {
        if file.from == file.to {
            return;
        }
        if let Some(version) = &file.to
            && let Err(error) = file.changes.open(version, self.run_folder)
        {
            self.fail(&file, error.into());
            return;
        }
        self.planned.push(file);
    }

    /// The planned moves, in the form that the record stores.
    pub(crate) fn planned(&self) -> Vec<StoredEdit> {
        self.planned.iter().map(Move::to_stored).collect()
    }

    /// Reports that `path` is not restored, unless there is already a reason for that.
    pub(crate) fn leave(&mut self, path: &Utf8Path, reason: impl ToString) {
        self.report
            .left
            .entry(path.into())
            .or_insert_with(|| reason.to_string());
    }

    /// Makes the planned moves, and the changes of `folders`, which must be sorted by path.
    pub(crate) fn finish(mut self, folders: &[ChangedFolder]) -> MoveReport<'a> {
        let planned = mem::take(&mut self.planned);
        let planned = self.spare_last_copies(planned);
        let folders = self.with_read_only_parents(folders, &planned);
        let (later, first) = self.split_off_removals_and_blocked(planned);

        // Old versions are restored first. If one fails, its last copy can then still be spared.
        self.prepare_folders(&folders);
        let mut without_room = Vec::new();
        let mut first = first.into_iter().peekable();
        while first.peek().is_some() {
            for (file, prepared) in self.prepare_batch(&mut first) {
                match self.write(&file, prepared) {
                    // The removals may free enough space.
                    Err(error) if error.is_disk_full() => without_room.push(file),
                    result => self.note_result(file, result),
                }
            }
        }

        let later = self.spare_last_copies(later);
        let (removals, blocked): (Vec<_>, Vec<_>) = later.into_iter().partition(Move::is_removal);
        self.write_all(removals);
        self.remove_folders(&folders);

        // Now the way is clear for a folder in the place of a file, and for the reverse.
        self.prepare_folders(&folders);
        self.write_all(blocked);
        self.write_all(without_room);
        self.finish_folders(&folders);
        self.report
    }

    /// Returns the removals together with the moves that they may be blocking, and then all other moves.
    fn split_off_removals_and_blocked(
        &self,
        moves: Vec<Move<'a>>,
    ) -> (Vec<Move<'a>>, Vec<Move<'a>>) {
        let removed: HashSet<&Utf8Path> = moves
            .iter()
            .filter(|file| file.is_removal())
            .map(|file| file.path)
            .collect();
        let at_or_above_removed: HashSet<&Utf8Path> =
            removed.iter().flat_map(|path| path.ancestors()).collect();
        moves.into_iter().partition(|file| {
            at_or_above_removed.contains(file.path)
                || file.path.ancestors().any(|folder| removed.contains(folder))
                || self.disk.has_case_variant(file.path)
        })
    }

    /// Drops each move that may destroy the last copy of something.
    fn spare_last_copies(&mut self, mut moves: Vec<Move<'a>>) -> Vec<Move<'a>> {
        // A file that stays doesn't get its old version back either, which may make another file the
        // last copy of that.
        loop {
            let count = moves.len();
            moves.retain(|file| {
                let Some(reason) = self.last_copies.reason_to_spare(file) else {
                    return true;
                };
                self.leave(file.path, reason);
                self.last_copies.spare_copies_of(file.path, &file.to);
                false
            });
            if moves.len() == count {
                return moves;
            }
        }
    }

    fn write_all(&mut self, moves: Vec<Move<'a>>) {
        for file in moves {
            let result = self.write(&file, None);
            self.note_result(file, result);
        }
    }

    fn note_result(&mut self, file: Move<'a>, result: Result<(), RestoreError>) {
        match result {
            Ok(()) => self.report.files.push(file),
            Err(error) => self.fail(&file, error),
        }
    }

    fn fail(&mut self, file: &Move<'_>, error: RestoreError) {
        self.leave(file.path, error);
        if !file.is_removal() {
            self.last_copies.spare_copies_of(file.path, &file.to);
            self.last_copies.spare_all_created_files(file.path);
        }
    }

    /// Takes the next few moves, and sends their content to the disk together. Waiting for each alone is far slower.
    fn prepare_batch(
        &self,
        moves: impl Iterator<Item = Move<'a>>,
    ) -> Vec<(Move<'a>, Option<PreparedFile>)> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        for file in moves.take(MAX_BATCH_FILES) {
            let prepared = self.prepare_content(&file);
            bytes += prepared.as_ref().map_or(0, PreparedFile::size);
            batch.push((file, prepared));
            if bytes >= MAX_BATCH_BYTES {
                break;
            }
        }
        batch
    }

    fn prepare_content(&self, file: &Move<'_>) -> Option<PreparedFile> {
        let version = file.to.as_ref()?;
        if self.dry_run || version.mode == Some(Content::LINK) {
            return None;
        }
        let entry = self.disk.project.entry(file.path).ok()?;
        let open_content = || file.changes.open(version, self.run_folder).ok();
        entry.prepare_file(open_content, version.mode)
    }

    /// Makes one move on the disk, unless this is a dry run.
    fn write(&self, file: &Move<'_>, prepared: Option<PreparedFile>) -> Result<(), RestoreError> {
        if self.dry_run {
            return Ok(());
        }
        let entry = self.disk.project.entry(file.path)?;
        let _lock = entry.lock()?;

        // The version that is replaced must be in the record first, so that the move can be reverted.
        let blobs = Blobs::new(self.run_folder.into());
        let current_digest = file.from.as_ref().map(|version| version.digest.as_str());
        let unsaved_digest =
            current_digest.filter(|digest| !blobs.has(digest) && !file.changes.can_rebuild(digest));
        if let Some(digest) = unsaved_digest
            && let Some(current) = disk::open(&entry)?
        {
            blobs
                .write(digest, current.content)
                .map_err(RestoreError::BackupFailed)?;
        }
        if self.disk.state(file.path)? != file.from {
            // What was just saved may not be the version that its name says.
            if let Some(digest) = unsaved_digest {
                let _ = fs::remove_file(self.run_folder.join(digest));
            }
            return Err(RestoreError::ChangedMeanwhile);
        }

        let Some(version) = &file.to else {
            return Ok(entry.set(None)?);
        };
        // Placing fails without hard links or `/proc`. The file is then written the plain way.
        if let Some(prepared) = prepared
            && prepared.place().is_ok()
        {
            return Ok(());
        }
        let mut content = file.changes.open(version, self.run_folder)?;
        disk::write(&entry, &mut content, version.mode)
    }
}
