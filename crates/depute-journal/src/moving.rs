//! Brings a run's files to other versions, for an undo, a redo, or a merge that was cut short.
//!
//! Files come back before any is removed, and a file that may be the last copy of something stays.

use std::collections::{BTreeMap, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::ChangedFolder;
use serde::Serialize;

use crate::{
    blobs::Blobs,
    changes::{Attempt, Changes, Fault, State, Version},
    disk::{self, Disk},
    folders,
    format::{self, StoredEdit},
};

/// What a folder's owner needs in order to change its entries.
const OWNERS_RIGHTS: u32 = 0o700;

/// A file that undoing or redoing did not bring back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Left {
    /// The file.
    pub path: Utf8PathBuf,
    /// Why.
    pub reason: String,
}

/// One file's way from what it is to what it should be.
pub(crate) struct Move<'a> {
    pub(crate) path: &'a Utf8Path,
    pub(crate) changes: &'a Changes,
    pub(crate) from: State,
    pub(crate) to: State,
}

impl Move<'_> {
    pub(crate) fn stored(&self) -> StoredEdit {
        let [from, to] =
            [&self.from, &self.to].map(|state| state.clone().map(Version::into_stored));
        StoredEdit::new(self.path.into(), from, to)
    }
}

/// What came of moving files.
#[derive(Default)]
pub(crate) struct Moved<'a> {
    /// The moves that were made. A file that got only part of the way is among those that are left too.
    pub(crate) files: Vec<Move<'a>>,
    pub(crate) folders: Vec<ChangedFolder>,
    /// The first reason for each path.
    left: BTreeMap<Utf8PathBuf, String>,
}

impl Moved<'_> {
    pub(crate) fn leave(&mut self, path: &Utf8Path, reason: impl ToString) {
        self.left
            .entry(path.into())
            .or_insert_with(|| reason.to_string());
    }

    /// The files that got all the way, sorted.
    pub(crate) fn whole(&self) -> Vec<Utf8PathBuf> {
        let whole = self
            .files
            .iter()
            .filter(|it| !self.left.contains_key(it.path));
        let mut paths = Vec::from_iter(whole.map(|it| it.path.to_owned()));
        paths.sort();
        paths
    }

    /// The others, sorted.
    pub(crate) fn left(&self) -> Vec<Left> {
        self.left
            .iter()
            .map(|(path, reason)| Left {
                path: path.clone(),
                reason: reason.clone(),
            })
            .collect()
    }

    /// The folders that were changed for their own sake, and not for a file in them.
    pub(crate) fn folders_alone(&self) -> Vec<Utf8PathBuf> {
        let with_files =
            HashSet::<&Utf8Path>::from_iter(self.files.iter().flat_map(|it| it.path.ancestors()));
        let is_alone =
            |it: &&ChangedFolder| it.old.and(it.new).is_some() || !with_files.contains(&*it.path);
        let shown = |it: &ChangedFolder| {
            if it.path == "" {
                ".".into()
            } else {
                it.path.clone()
            }
        };
        self.folders.iter().filter(is_alone).map(shown).collect()
    }
}

/// Plans moves, and then makes them.
pub(crate) struct Mover<'a> {
    disk: &'a Disk<'a>,
    /// The run's folder.
    folder: &'a Utf8Path,
    dry_run: bool,
    planned: Vec<Move<'a>>,
    /// The digest of each version that won't come back, with the path that had it.
    missing: HashMap<String, Utf8PathBuf>,
    /// A path whose old content may be in a file that a command made, as in an archive, and the number of the last
    /// command that can have done so.
    endangered: Option<(usize, Utf8PathBuf)>,
    /// The moves that found the disk full. The removals may make room.
    without_room: Vec<Move<'a>>,
    pub(crate) moved: Moved<'a>,
}

impl<'a> Mover<'a> {
    pub(crate) fn new(disk: &'a Disk<'a>, folder: &'a Utf8Path, dry_run: bool) -> Self {
        Self {
            disk,
            folder,
            dry_run,
            planned: Vec::new(),
            missing: HashMap::new(),
            endangered: None,
            without_room: Vec::new(),
            moved: Moved::default(),
        }
    }

    /// Plans a move, if the record has the version that it needs.
    pub(crate) fn plan(&mut self, planned: Move<'a>) {
        if planned.from == planned.to {
            return;
        }
        match planned
            .to
            .as_ref()
            .map(|version| planned.changes.open(version, self.folder))
        {
            Some(Err(error)) => self.fail(&planned, error.into()),
            _ => self.planned.push(planned),
        }
    }

    /// Keeps any other file that has this version, which won't come back to `path`.
    pub(crate) fn miss(&mut self, path: &Utf8Path, version: &State) {
        // Every empty file is a copy of every other.
        if let Some(version) = version
            .as_ref()
            .filter(|it| it.digest != format::digest(b""))
        {
            self.missing.insert(version.digest.clone(), path.into());
        }
    }

    /// Keeps every file that a command made, since one may hold what was at `path`.
    pub(crate) fn endanger(&mut self, path: &Utf8Path) {
        self.endanger_up_to(usize::MAX, path);
    }

    /// The same for only the commands up to this number.
    pub(crate) fn endanger_up_to(&mut self, command: usize, path: &Utf8Path) {
        if self
            .endangered
            .as_ref()
            .is_none_or(|(known, _)| *known < command)
        {
            self.endangered = Some((command, path.into()));
        }
    }

    /// The moves that are planned, as the record has them.
    pub(crate) fn planned(&self) -> Vec<StoredEdit> {
        self.planned.iter().map(Move::stored).collect()
    }

    fn fail(&mut self, failed: &Move<'_>, fault: Fault) {
        self.moved.leave(failed.path, fault);
        self.miss(failed.path, &failed.to);
        if failed.to.is_some() {
            self.endanger(failed.path);
        }
    }

    /// Makes the planned moves, and these changes of folders, which are sorted by path.
    pub(crate) fn finish(mut self, folders: &[ChangedFolder]) -> Moved<'a> {
        let planned = std::mem::take(&mut self.planned);
        let planned = self.without_last_copies(planned);
        let folders = self.with_closed_parents(folders, &planned);
        let removed = HashSet::<&Utf8Path>::from_iter(
            planned
                .iter()
                .filter(|it| it.to.is_none())
                .map(|it| it.path),
        );
        let above_removed =
            HashSet::<&Utf8Path>::from_iter(removed.iter().flat_map(|it| it.ancestors()));
        let must_wait = |planned: &Move<'_>| {
            above_removed.contains(planned.path)
                || planned
                    .path
                    .ancestors()
                    .any(|folder| removed.contains(folder))
                || self.disk.has_twin(planned.path)
        };
        let (later, first): (Vec<_>, Vec<_>) = planned.into_iter().partition(must_wait);

        // Old versions come back first. One that fails can then still keep its last copy from being removed.
        self.open_folders(&folders);
        self.make_all(first, true);
        let (removals, mut obstructed): (Vec<_>, Vec<_>) = self
            .without_last_copies(later)
            .into_iter()
            .partition(|it| it.to.is_none());
        self.make_all(removals, false);
        self.remove_folders(&folders);

        // Now the way is clear for a folder in the place of a file, and for the reverse.
        self.open_folders(&folders);
        obstructed.append(&mut self.without_room);
        self.make_all(obstructed, false);
        self.settle_folders(&folders);
        self.moved
    }

    /// These changes, and one that changes nothing for each read-only folder in which a file is to be moved.
    fn with_closed_parents(
        &self,
        changes: &[ChangedFolder],
        planned: &[Move<'_>],
    ) -> Vec<ChangedFolder> {
        let mut by_path = BTreeMap::from_iter(
            changes
                .iter()
                .map(|change| (change.path.as_path(), change.clone())),
        );
        for parent in HashSet::<_>::from_iter(planned.iter().filter_map(|it| it.path.parent())) {
            let mode = folders::mode(self.disk.project, parent).ok().flatten();
            if mode.is_some_and(|mode| mode & OWNERS_RIGHTS != OWNERS_RIGHTS) {
                by_path.entry(parent).or_insert(ChangedFolder {
                    path: parent.into(),
                    old: mode,
                    new: mode,
                });
            }
        }
        by_path.into_values().collect()
    }

    /// Leaves each file that may be the last copy of something. Its own old version is then missing too.
    fn without_last_copies(&mut self, mut planned: Vec<Move<'a>>) -> Vec<Move<'a>> {
        loop {
            let count = planned.len();
            planned.retain(|planned| {
                let Some(reason) = self.why_it_stays(planned) else {
                    return true;
                };
                self.moved.leave(planned.path, reason);
                self.miss(planned.path, &planned.to);
                false
            });
            if planned.len() == count {
                return planned;
            }
        }
    }

    fn why_it_stays(&self, planned: &Move<'_>) -> Option<String> {
        planned.from.as_ref()?;
        let versions = planned
            .changes
            .made()
            .filter_map(|attempt| attempt.new.as_ref());
        let mut origins = versions.filter_map(|version| self.missing.get(&version.digest));
        if let Some(origin) = origins.find(|origin| *origin != planned.path) {
            return Some(format!(
                "it holds what was in `{origin}`, which could not be brought back"
            ));
        }
        let (last_command, origin) = self.endangered.as_ref().filter(|_| planned.to.is_none())?;
        let mut makings = planned
            .changes
            .made()
            .filter(|it| it.old.is_none())
            .filter_map(Attempt::command);
        makings.find(|command| command <= last_command)?;
        Some(format!(
            "a command made it, so it may hold the only copy of what was in `{origin}`"
        ))
    }

    /// If they `may_wait`, those that find the disk full are kept for later.
    fn make_all(&mut self, moves: Vec<Move<'a>>, may_wait: bool) {
        for planned in moves {
            match if self.dry_run {
                Ok(())
            } else {
                self.make(&planned)
            } {
                Ok(()) => self.moved.files.push(planned),
                Err(fault) if may_wait && is_out_of_room(&fault) => self.without_room.push(planned),
                Err(fault) => self.fail(&planned, fault),
            }
        }
    }

    fn make(&self, planned: &Move<'_>) -> Result<(), Fault> {
        let entry = self.disk.project.entry(planned.path)?;
        let _turn = entry.lock()?;
        // What is replaced must be in the record first, so that the move can be taken back.
        let blobs = Blobs::new(self.folder.into());
        let unsaved = planned
            .from
            .as_ref()
            .filter(|it| !blobs.has(&it.digest) && !planned.changes.holds(&it.digest));
        if let Some(version) = unsaved
            && let Some((source, _)) = disk::open(&entry)?
        {
            blobs
                .write(&version.digest, source)
                .map_err(|error| format!("no copy of it could be kept: {error}"))?;
        }
        if self.disk.state(planned.path)? != planned.from {
            if let Some(version) = unsaved {
                let _ = std::fs::remove_file(self.folder.join(&version.digest));
            }
            return Err("it has just changed".into());
        }
        match &planned.to {
            Some(version) => disk::put(
                &entry,
                &mut *planned.changes.open(version, self.folder)?,
                version.mode,
            ),
            None => Ok(entry.set(None)?),
        }
    }

    /// Makes the folders that are wanted, and lets their owner write them. One that fails shows when it is settled.
    fn open_folders(&self, changes: &[ChangedFolder]) {
        for ChangedFolder { path, new, .. } in changes.iter().filter(|_| !self.dry_run) {
            let now = folders::mode(self.disk.project, path).ok().flatten();
            if let Some(mode) = now
                .or(*new)
                .map(|mode| mode | OWNERS_RIGHTS)
                .filter(|mode| Some(*mode) != now)
            {
                let _ = folders::set(self.disk.project, path, mode);
            }
        }
    }

    /// The deepest go first. One that holds something stays.
    fn remove_folders(&self, changes: &[ChangedFolder]) {
        for unwanted in changes
            .iter()
            .rev()
            .filter(|it| it.new.is_none() && !self.dry_run)
        {
            let _ = self
                .disk
                .project
                .entry(&unwanted.path)
                .and_then(|entry| entry.remove_empty_folder());
        }
    }

    /// In a dry run, whether the moves so far would have removed all that this folder holds.
    fn would_be_empty(&self, folder: &Utf8Path) -> bool {
        let entries = self
            .disk
            .project
            .base()
            .join(folder)
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .count();
        let files = self
            .moved
            .files
            .iter()
            .filter(|it| it.to.is_none())
            .map(|it| it.path);
        let folders = self
            .moved
            .folders
            .iter()
            .filter(|it| it.new.is_none())
            .map(|it| it.path.as_path());
        entries
            == files
                .chain(folders)
                .filter(|path| path.parent() == Some(folder))
                .count()
    }

    /// Gives each folder its final mode, the deepest first, and notes those that have changed.
    fn settle_folders(&mut self, changes: &[ChangedFolder]) {
        let project = self.disk.project;
        for change in changes.iter().rev() {
            let now = folders::mode(project, &change.path).ok().flatten();
            let outcome = match (change.new, now) {
                (None, _) if self.dry_run && !self.would_be_empty(&change.path) => continue,
                _ if self.dry_run => Ok(()),
                (Some(mode), _) => folders::set(project, &change.path, mode),
                (None, None) => Ok(()),
                (None, Some(_)) => {
                    // It stays, as it was.
                    if let Some(mode) = change.old.filter(|_| change.old != now) {
                        let _ = folders::set(project, &change.path, mode);
                    }
                    continue;
                }
            };
            match outcome {
                Ok(()) if change.old == change.new => {}
                Ok(()) => self.moved.folders.push(change.clone()),
                Err(fault) => self.moved.leave(&change.path, fault),
            }
        }
        self.moved.folders.reverse();
    }
}

fn is_out_of_room(fault: &Fault) -> bool {
    let Some(depute_sandbox::Error::Io(_, cause)) = fault.downcast_ref() else {
        return false;
    };
    matches!(
        cause.kind(),
        std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded
    )
}
