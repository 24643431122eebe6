//! Finds, reads, locks and starts the records of runs.

mod undoing;

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    sync::Arc,
    time::{Duration, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{OwnWrites, Sandbox};
use depute_types::{Recorder, RecorderSource, RunId, Status, Transcript};

use crate::{
    JournalError, Record, disk,
    error::at,
    format::{self, FORMAT, Header, LOG, Line, MOVES},
    killed, lines,
    replay::{Keep, Replay},
    spending::{self, Expense},
    timeline::{self, Moment},
    undo,
    variables::Variables,
    writer::Writer,
};

/// The recorded runs, as seen from one project. Wherever it takes an id, `last` is that project's latest.
#[derive(Debug, Clone)]
pub struct Journal {
    folder: Utf8PathBuf,
    project: Utf8PathBuf,
    other_projects: OtherProjects,
    variables: Variables,
    own_writes: Option<OwnWrites>,
}

/// What a [`Journal`] does when asked to undo or resume a run that never ran in its own project.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OtherProjects {
    /// Works in the folder where the run ran last.
    #[default]
    Follow,
    /// Works in the journal's own project, as is right after that was copied or renamed.
    Adopt,
    /// Fails with [`JournalError::Elsewhere`], before anything in the other project is touched.
    Refuse,
}

/// What the list of runs knows of one run.
struct ListedRun {
    id: RunId,
    started_at: u64,
    /// The folders in which it has run.
    places: Vec<Utf8PathBuf>,
}

/// A record that this process has locked and replayed.
struct LockedRecord {
    folder: Utf8PathBuf,
    file: File,
    replay: Replay,
    /// The project whose files an undo or a resume acts on.
    project: Utf8PathBuf,
    /// The files of that project.
    files: Sandbox,
}

impl Journal {
    /// Keeps each run in a folder of its own beneath `folder`.
    pub fn new(folder: impl Into<Utf8PathBuf>, project: impl Into<Utf8PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            project: project.into(),
            other_projects: OtherProjects::default(),
            variables: Variables::default(),
            own_writes: None,
        }
    }

    /// An undo runs `git` to bring history back. It gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from these variables, in
    /// place of this process's.
    #[must_use]
    pub fn environment(self, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self {
            variables: Variables::new(variables),
            ..self
        }
    }

    /// Sets what is done with the runs of other projects.
    #[must_use]
    pub fn other_projects(self, other_projects: OtherProjects) -> Self {
        Self {
            other_projects,
            ..self
        }
    }

    /// Announces what an undo or a redo writes, so that no running command is blamed for it and has it put back.
    #[must_use]
    pub fn own_writes(self, own_writes: OwnWrites) -> Self {
        Self {
            own_writes: Some(own_writes),
            ..self
        }
    }

    /// This project's runs, latest first.
    pub fn ids(&self) -> Vec<RunId> {
        let mut runs: Vec<_> = self
            .run_folders()
            .filter_map(|folder| list_run(&folder))
            .filter(|run| run.places.contains(&self.project))
            .collect();
        runs.sort_by_key(|run| Reverse((run.started_at, run.id.clone())));
        runs.into_iter().map(|run| run.id).collect()
    }

    /// The [version](Record::version) of every run, in whichever project, without reading any.
    pub fn versions(&self) -> BTreeMap<RunId, u64> {
        self.run_folders()
            .filter_map(|folder| Some((RunId::new(folder.file_name()?), version_in(&folder)?)))
            .collect()
    }

    /// The [version](Record::version) of one run, without reading it.
    pub fn version(&self, id: &RunId) -> Option<u64> {
        version_in(&self.find(id.as_str()).ok()?)
    }

    /// What each request of a run used, from the time `since` on.
    pub fn expenses(&self, id: &RunId, since: SystemTime) -> Result<Vec<Expense>, JournalError> {
        let folder = self.find(id.as_str())?;
        let last_written = folder.join(LOG).metadata().and_then(|log| log.modified());
        if last_written.is_ok_and(|time| time < since) {
            return Ok(Vec::new());
        }
        let mut expenses = spending::read(&folder)?;
        expenses.retain(|expense| expense.at >= since);
        Ok(expenses)
    }

    /// What happened to the agents of a run, in order.
    pub fn timeline(&self, id: &RunId) -> Result<Vec<(RunId, Moment)>, JournalError> {
        timeline::read(&self.find(id.as_str())?)
    }

    /// Reads a run, which may still be running.
    pub fn read(&self, id: &str) -> Result<Record, JournalError> {
        let folder = self.find(id)?;
        let is_running =
            File::open(folder.join(LOG)).is_ok_and(|file| file.try_lock_shared().is_err());
        let unfinished = if is_running {
            Status::Running
        } else {
            Status::Interrupted
        };
        let mut replay = Replay::read(&folder, unfinished, Keep::All)?;
        if !is_running && replay.was_killed() {
            // If another process has the lock, or the record can't be completed, it is shown with its gap.
            let recovery = take(&folder).and_then(|file| self.recover(&folder, &file));
            if recovery.is_ok() {
                replay = Replay::read(&folder, unfinished, Keep::All)?;
            }
        }
        let project = self.place_of(&replay);
        replay.settle(disk::open_project(&project).ok().as_ref());
        replay.into_record(project, self.variables.clone())
    }

    /// Reads a run without its completed children's messages, and without looking at the project's files.
    pub(crate) fn outline(&self, folder: &Utf8Path) -> Result<Record, JournalError> {
        let replay = Replay::read_trimmed(folder)?;
        let project = replay.places.last().unwrap_or(&self.project).clone();
        replay.into_record(project, self.variables.clone())
    }

    /// Records what the commands of a killed run had changed. `file` is its record, under lock.
    fn recover(&self, folder: &Utf8Path, file: &File) -> Result<(), JournalError> {
        let replay = Replay::read_trimmed(folder)?;
        let project = replay.places.last().unwrap_or(&self.project).clone();
        let file = file.try_clone().map_err(at(folder))?;
        let writer =
            Writer::new(file, replay.length, folder.into(), project).map_err(at(folder))?;
        let git_for = |project: &Utf8Path| self.variables.git(project);
        killed::recover(&replay.root, replay.open_commands(), git_for, &writer).map_err(at(folder))
    }

    /// Takes a run over, to resume it. No other process can, until the recorder is dropped.
    pub fn reopen(&self, id: &str) -> Result<(Record, Arc<dyn Recorder>), JournalError> {
        let LockedRecord {
            folder,
            file,
            mut replay,
            project,
            files,
        } = self.lock_record(id)?;
        let rollbacks = replay.roll_back_merges(&files);
        replay.settle(Some(&files));
        let mut lines: Vec<_> = replay
            .entries_before_resume(&project, &files)
            .into_iter()
            .map(|entry| Line::new(&replay.root, entry))
            .collect();
        for line in &lines {
            replay.apply(line.clone());
        }
        lines.extend(rollbacks);
        let writer = Writer::new(file, replay.length, folder.clone(), project.clone())
            .map_err(at(&folder))?
            .with_deferred_lines(lines);
        let mut record = replay.into_record(project, self.variables.clone())?;
        undo::remove_drafts(&record, &files);
        record.load_kept()?;
        Ok((record, Arc::new(writer)))
    }

    /// Takes over the record of a run whose process was killed, only to add steps to it.
    pub fn amend(&self, id: &str) -> Result<Arc<dyn Recorder>, JournalError> {
        let folder = self.find(id)?;
        let file = take(&folder)?;
        let replay = Replay::read_trimmed(&folder)?;
        let writer = Writer::new(file, replay.length, folder.clone(), self.place_of(&replay));
        Ok(Arc::new(writer.map_err(at(&folder))?))
    }

    /// Locks a run's record, completes it if its process was killed, and replays it.
    fn lock_record(&self, id: &str) -> Result<LockedRecord, JournalError> {
        let folder = self.find(id)?;
        let file = take(&folder)?;
        let mut replay = Replay::read_for_resume(&folder)?;
        // If this fails, the record shows a gap, and an undo says so.
        if replay.was_killed() {
            let _ = self.recover(&folder, &file);
            replay = Replay::read_for_resume(&folder)?;
        }
        let project = self.place_of(&replay);
        if self.other_projects == OtherProjects::Refuse && project != self.project {
            return Err(JournalError::Elsewhere(project));
        }
        Ok(LockedRecord {
            files: disk::open_project(&project)?,
            folder,
            file,
            replay,
            project,
        })
    }

    /// Removes one run's record.
    pub fn remove(&self, id: &RunId) -> Result<(), JournalError> {
        let folder = self.find(id.as_str())?;
        let _taken = take(&folder)?;
        fs::remove_dir_all(&folder).map_err(at(&folder))
    }

    /// Whether this run has a record, in whichever project.
    pub fn has(&self, id: &RunId) -> bool {
        self.find(id.as_str()).is_ok()
    }

    pub(crate) fn folder_of(&self, id: &RunId) -> Utf8PathBuf {
        self.folder.join(id.as_str())
    }

    /// The project whose files a run's undo or resume acts on.
    fn place_of(&self, run: &Replay) -> Utf8PathBuf {
        if self.other_projects == OtherProjects::Adopt || run.places.contains(&self.project) {
            return self.project.clone();
        }
        run.places.last().unwrap_or(&self.project).clone()
    }

    fn run_folders(&self) -> impl Iterator<Item = Utf8PathBuf> {
        // The journal's folder doesn't exist before the first run.
        let entries = self.folder.read_dir_utf8().into_iter().flatten();
        entries.flatten().map(|entry| entry.into_path())
    }

    fn create_record(&self, run: &RunId) -> io::Result<Writer> {
        if !is_valid_id(run) {
            return Err(io::Error::other(
                "an id may hold only letters, digits and `-`",
            ));
        }
        let folder = self.folder_of(run);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(folder.join(LOG))?;
        file.lock()?;
        let writer = Writer::new(file, 0, folder, self.project.clone())?;
        writer.append_header(&Header {
            format: FORMAT,
            project: self.project.clone(),
            at: format::now(),
        })?;
        Ok(writer)
    }

    /// The folder of the run that has this id, or of the `last` one.
    fn find(&self, id: &str) -> Result<Utf8PathBuf, JournalError> {
        let found = if id == "last" {
            self.ids().into_iter().next()
        } else {
            Some(RunId::new(id))
        };
        found
            .filter(is_valid_id)
            .map(|id| self.folder_of(&id))
            .filter(|folder| folder.join(LOG).exists())
            .ok_or_else(|| JournalError::Unknown(id.into()))
    }
}

fn version_in(folder: &Utf8Path) -> Option<u64> {
    Some(folder.join(LOG).metadata().ok()?.len())
}

fn list_run(folder: &Utf8Path) -> Option<ListedRun> {
    let header = lines::header(folder).ok()?;
    let moves = fs::read_to_string(folder.join(MOVES)).unwrap_or_default();
    let later_places = moves
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    Some(ListedRun {
        id: RunId::new(folder.file_name()?),
        started_at: header.at,
        places: later_places.chain([header.project]).collect(),
    })
}

/// Whether an id is safe as a folder's name.
fn is_valid_id(id: &RunId) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    !id.as_str().is_empty() && id.as_str().bytes().all(is_allowed)
}

/// Opens a record with its lock.
///
/// A reader holds the lock for a moment too, and so does a run that has just ended. On a busy machine that moment can be
/// long, so the lock is tried for a second.
pub(crate) fn take(folder: &Utf8Path) -> Result<File, JournalError> {
    let file = File::options()
        .read(true)
        .write(true)
        .open(folder.join(LOG))
        .map_err(at(folder))?;
    for _ in 0..50 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(at(folder)(error)),
        }
    }
    Err(JournalError::Busy(
        folder.file_name().unwrap_or_default().into(),
    ))
}

impl RecorderSource for Journal {
    fn take_up(&self, run: &RunId) -> io::Result<(Transcript, Arc<dyn Recorder>)> {
        let (record, recorder) = self.reopen(run.as_str()).map_err(io::Error::other)?;
        Ok((record.root, recorder))
    }

    fn begin(&self, run: &RunId) -> io::Result<Arc<dyn Recorder>> {
        let writer = self.create_record(run).map_err(|error| {
            let folder = self.folder_of(run);
            let message = format!("the run can't be recorded in {folder}: {error}");
            io::Error::new(error.kind(), message)
        })?;
        Ok(Arc::new(writer))
    }
}
