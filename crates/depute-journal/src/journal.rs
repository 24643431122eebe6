use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsString,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    sync::Arc,
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{OwnWrites, Sandbox, Writing};
use depute_types::{Recorder, RecorderSource, RunId, Status, Transcript};

use crate::{
    JournalError, Left, Record, Redone, Undo, Undone,
    error::at,
    format::{self, Entry, FORMAT, Header, LOG, Line, MOVES},
    killed, lines, redo,
    replay::{Keep, Replay},
    undo,
    writer::Writer,
};

/// The recorded runs, as seen from one project. Wherever it takes an id, `last` is that project's latest.
#[derive(Debug, Clone)]
pub struct Journal {
    folder: Utf8PathBuf,
    project: Utf8PathBuf,
    only_here: bool,
    refuses_others: bool,
    variables: Variables,
    own_writes: Option<OwnWrites>,
}

/// The variables that git gets. Without any, it gets this process's.
#[derive(Debug, Clone, Default)]
pub(crate) struct Variables(Option<Arc<[(OsString, OsString)]>>);

impl Variables {
    pub(crate) fn git(&self, project: &Utf8Path) -> Git {
        match &self.0 {
            Some(variables) => Git::new(variables.iter().cloned(), project),
            None => Git::new(std::env::vars_os(), project),
        }
    }
}

fn note_written(writing: Option<Writing<'_>>, project: &Sandbox, paths: &[Utf8PathBuf]) {
    if let Some(writing) = writing {
        paths
            .iter()
            .for_each(|path| writing.note(&project.base().join(path)));
    }
}

struct Listed {
    id: RunId,
    at: u64,
    places: Vec<Utf8PathBuf>,
}

impl Journal {
    /// Keeps each run in a folder of its own beneath `folder`.
    pub fn new(folder: impl Into<Utf8PathBuf>, project: impl Into<Utf8PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            project: project.into(),
            only_here: false,
            refuses_others: false,
            variables: Variables::default(),
            own_writes: None,
        }
    }

    /// An undo runs `git` to bring history back. It gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from these variables, in
    /// place of this process's.
    #[must_use]
    pub fn environment(self, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let is_wanted = |name: &OsString| {
            ["PATH", "HOME", "XDG_CONFIG_HOME"]
                .iter()
                .any(|wanted| name == wanted)
        };
        let wanted = variables.into_iter().filter(|(name, _)| is_wanted(name));
        Self {
            variables: Variables(Some(wanted.collect())),
            ..self
        }
    }

    /// If `true`, a run is undone and resumed in this project even if it never ran here, as after a copy or a
    /// rename. Otherwise such a run is taken to be where it ran last.
    #[must_use]
    pub fn only_here(self, only_here: bool) -> Self {
        Self { only_here, ..self }
    }

    /// Has the commands that are running told of what an undo or a redo writes, so that none puts that back.
    #[doc(hidden)]
    #[must_use]
    pub fn own_writes(self, own_writes: OwnWrites) -> Self {
        Self {
            own_writes: Some(own_writes),
            ..self
        }
    }

    /// Refuses to take over another project's run, before anything there is touched.
    #[doc(hidden)]
    #[must_use]
    pub fn refusing_others(self) -> Self {
        Self {
            refuses_others: true,
            ..self
        }
    }

    /// This project's runs, latest first.
    pub fn ids(&self) -> Vec<RunId> {
        let mut runs: Vec<_> = self
            .runs()
            .filter(|run| run.places.contains(&self.project))
            .collect();
        runs.sort_by_key(|run| std::cmp::Reverse((run.at, run.id.clone())));
        runs.into_iter().map(|run| run.id).collect()
    }

    /// The [version](Record::version) of every run, in whichever project, without reading any.
    #[doc(hidden)]
    pub fn versions(&self) -> BTreeMap<RunId, u64> {
        let folders = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        folders
            .filter_map(|it| {
                Some((
                    RunId::new(it.file_name()),
                    it.path().join(LOG).metadata().ok()?.len(),
                ))
            })
            .collect()
    }

    /// Reads a run, which may still be going.
    pub fn read(&self, id: &str) -> Result<Record, JournalError> {
        let folder = self.find(id)?;
        let is_going =
            File::open(folder.join(LOG)).is_ok_and(|file| file.try_lock_shared().is_err());
        let unfinished = if is_going {
            Status::Running
        } else {
            Status::Interrupted
        };
        let mut replay = Replay::of(&folder, unfinished, Keep::All)?;
        if !is_going
            && replay.was_killed()
            && take(&folder).is_ok_and(|file| self.recover(&folder, &file).is_ok())
        {
            replay = Replay::of(&folder, unfinished, Keep::All)?;
        }
        let project = self.place_of(&replay);
        replay.settle(Sandbox::new(&project).ok().as_ref());
        replay.into_record(project, self.variables.clone())
    }

    /// A run without its children's messages, and without a look at its files.
    pub(crate) fn outline(&self, folder: &Utf8Path) -> Result<Record, JournalError> {
        let replay = Replay::of(folder, Status::Interrupted, Keep::Of(HashSet::new()))?;
        let project = replay.places.last().unwrap_or(&self.project).clone();
        replay.into_record(project, self.variables.clone())
    }

    /// Records what the commands of a killed run had changed. `file` is its record, under lock.
    fn recover(&self, folder: &Utf8Path, file: &File) -> Result<(), JournalError> {
        let replay = Replay::of(folder, Status::Interrupted, Keep::Of(HashSet::new()))?;
        let project = replay.places.last().unwrap_or(&self.project).clone();
        let writer = file
            .try_clone()
            .and_then(|file| Writer::new(file, replay.length, folder.into(), project));
        let git_for = |project: &Utf8Path| self.variables.git(project);
        writer
            .and_then(|writer| {
                killed::recover(&replay.root, replay.open_commands(), git_for, &writer)
            })
            .map_err(at(folder))
    }

    /// Takes a run over, to go on with it. No other process can, until the recorder is dropped.
    pub fn reopen(&self, id: &str) -> Result<(Record, Arc<dyn Recorder>), JournalError> {
        let (folder, file, mut replay, project) = self.take_over(id)?;
        let files = Sandbox::new(&project)?;
        let taken_back = replay.take_back_merges(&files);
        replay.settle(Some(&files));
        let mut lines = Vec::from_iter(
            replay
                .catching_up(&project, &files)
                .into_iter()
                .map(|it| Line::new(&replay.root, it)),
        );
        for line in &lines {
            replay.apply(line.clone());
        }
        lines.extend(taken_back);
        let writer = Writer::new(file, replay.length, folder.clone(), project.clone())
            .map_err(at(&folder))?
            .starting_with(lines);
        let mut record = replay.into_record(project, self.variables.clone())?;
        undo::remove_drafts(&record, &files);
        record.load_kept()?;
        Ok((record, Arc::new(writer)))
    }

    /// Takes over the record of a run whose process was killed, only to add steps to it.
    pub fn amend(&self, id: &str) -> Result<Arc<dyn Recorder>, JournalError> {
        let folder = self.find(id)?;
        let file = take(&folder)?;
        let replay = Replay::of(&folder, Status::Interrupted, Keep::Of(HashSet::new()))?;
        let writer = Writer::new(file, replay.length, folder.clone(), self.place_of(&replay));
        Ok(Arc::new(writer.map_err(at(&folder))?))
    }

    /// Reverts the file tools' edits and the merges of a run and its children.
    pub fn undo(&self, id: &str) -> Result<Undone, JournalError> {
        self.undo_with(id, Undo::default())
    }

    /// The same, or more, or less.
    pub fn undo_with(&self, id: &str, how: Undo) -> Result<Undone, JournalError> {
        self.move_files(id, |record, files, append| {
            let writing = self
                .own_writes
                .as_ref()
                .filter(|_| !how.dry_run)
                .map(OwnWrites::begin);
            let mut is_announced = false;
            let announce = |planned| is_announced = append(Entry::Undoing(planned)).is_ok();
            let (mut undone, stored) = undo::undo(record, files, how, announce);
            note_written(writing, files, &undone.reverted);
            let has_moved = !stored.files.is_empty() || !stored.folders.is_empty();
            let is_news =
                is_announced || has_moved || stored.has_recovered || !stored.left.is_empty();
            if !how.dry_run
                && is_news
                && let Err(error) = append(Entry::Undone(stored))
                && has_moved
                && !is_announced
            {
                let reason = format!(
                    "this undo could not be recorded, so no redo can take it back: {error}"
                );
                undone.left.push(Left {
                    path: ".".into(),
                    reason,
                });
            }
            undone
        })
    }

    /// Takes back a run's latest undo. A further call takes back the one before that.
    pub fn redo(&self, id: &str) -> Result<Redone, JournalError> {
        self.move_files(id, |record, files, append| {
            let writing = self.own_writes.as_ref().map(OwnWrites::begin);
            let (redone, entry) = redo::redo(record, files);
            note_written(writing, files, &redone.restored);
            // Without that line, a further redo finds the files as it would leave them.
            let _ = entry.map(append);
            redone
        })
    }

    /// A run's folder, its record under lock, what that says, and the project that it is about.
    fn take_over(
        &self,
        id: &str,
    ) -> Result<(Utf8PathBuf, File, Replay, Utf8PathBuf), JournalError> {
        let folder = self.find(id)?;
        let file = take(&folder)?;
        let mut replay = Replay::to_go_on(&folder)?;
        // If this fails, the record shows a gap, and an undo says so.
        if replay.was_killed() {
            let _ = self.recover(&folder, &file);
            replay = Replay::to_go_on(&folder)?;
        }
        match self.place_of(&replay) {
            other if self.refuses_others && other != self.project => {
                Err(JournalError::Elsewhere(other))
            }
            project => Ok((folder, file, replay, project)),
        }
    }

    /// Takes a run over for `work`, which is given a way to add to the record.
    fn move_files<T>(
        &self,
        id: &str,
        work: impl FnOnce(&Record, &Sandbox, &dyn Fn(Entry) -> io::Result<()>) -> T,
    ) -> Result<T, JournalError> {
        let (folder, file, mut replay, project) = self.take_over(id)?;
        let files = Sandbox::new(&project)?;
        replay.settle(Some(&files));
        let id = replay.root.clone();
        let upgrade = replay.upgrade().map(|entry| Line::new(&id, entry));
        let writer = Writer::new(file, replay.length, folder.clone(), project.clone())
            .map_err(at(&folder))?;
        let writer = writer.starting_with(Vec::from_iter(upgrade));
        let append = |entry| {
            writer
                .append_first()
                .and_then(|()| writer.append_line(Line::new(&id, entry)))
        };
        Ok(work(
            &replay.into_record(project, self.variables.clone())?,
            &files,
            &append,
        ))
    }

    /// Removes one run's record.
    pub fn remove(&self, id: &RunId) -> Result<(), JournalError> {
        let folder = self.find(id.as_str())?;
        let _taken = take(&folder)?;
        fs::remove_dir_all(&folder).map_err(at(&folder))
    }

    /// Whether this run has a record, in whichever project.
    #[doc(hidden)]
    pub fn has(&self, id: &RunId) -> bool {
        self.find(id.as_str()).is_ok()
    }

    pub(crate) fn folder_of(&self, id: &RunId) -> Utf8PathBuf {
        self.folder.join(id.as_str())
    }

    fn place_of(&self, run: &Replay) -> Utf8PathBuf {
        let elsewhere = run
            .places
            .last()
            .filter(|_| !self.only_here && !run.places.contains(&self.project));
        elsewhere.unwrap_or(&self.project).clone()
    }

    fn runs(&self) -> impl Iterator<Item = Listed> {
        self.folder
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|folder| {
                let Header { project, at, .. } = lines::header(folder.path()).ok()?;
                let moves = fs::read_to_string(folder.path().join(MOVES)).unwrap_or_default();
                let places = moves
                    .lines()
                    .filter_map(|line| serde_json::from_str(line).ok())
                    .chain([project]);
                Some(Listed {
                    id: RunId::new(folder.file_name()),
                    at,
                    places: places.collect(),
                })
            })
    }

    fn find(&self, id: &str) -> Result<Utf8PathBuf, JournalError> {
        let found = if id == "last" {
            self.ids().into_iter().next()
        } else {
            Some(RunId::new(id))
        };
        let folder = found
            .filter(is_plain)
            .map(|id| self.folder.join(id.as_str()));
        folder
            .filter(|folder| folder.join(LOG).exists())
            .ok_or_else(|| JournalError::Unknown(id.into()))
    }
}

/// An id becomes a folder's name.
fn is_plain(id: &RunId) -> bool {
    !id.as_str().is_empty()
        && id
            .as_str()
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Opens a record with its lock. A reader holds that for a moment too, so it is tried a few times.
pub(crate) fn take(folder: &Utf8Path) -> Result<File, JournalError> {
    let file = File::options()
        .read(true)
        .write(true)
        .open(folder.join(LOG))
        .map_err(at(folder))?;
    for _ in 0..5 {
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
        self.reopen(run.as_str())
            .map(|(record, recorder)| (record.root, recorder))
            .map_err(io::Error::other)
    }

    fn begin(&self, run: &RunId) -> io::Result<Arc<dyn Recorder>> {
        let folder = self.folder_of(run);
        let begin = || {
            if !is_plain(run) {
                return Err(io::Error::other(
                    "an id may hold only letters, digits and `-`",
                ));
            }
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
            let writer = Writer::new(file, 0, folder.clone(), self.project.clone())?;
            writer
                .append_header(&Header {
                    format: FORMAT,
                    project: self.project.clone(),
                    at: format::now(),
                })
                .map(|()| writer)
        };
        let explained = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("the run can't be recorded in {folder}: {error}"),
            )
        };
        Ok(Arc::new(begin().map_err(explained)?))
    }
}
