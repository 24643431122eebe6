use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    sync::Arc,
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::{Recorder, RecorderSource, RunId, Status};

use crate::{
    JournalError, Record, Undone,
    error::at,
    format::{self, FORMAT, Header, LOG},
    reader::{self, Keep},
    writer::Writer,
};

/// The recorded runs, as seen from one project. Wherever it takes an id, `last` is that project's latest.
#[derive(Debug, Clone)]
pub struct Journal {
    folder: Utf8PathBuf,
    project: Utf8PathBuf,
}

/// What came of pruning.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// The runs that are gone.
    pub removed: Vec<RunId>,
    /// The bytes that they took.
    pub bytes: u64,
    /// How many were too recent, or still going.
    pub kept: usize,
}

impl Journal {
    /// Keeps each run in a folder of its own beneath `folder`.
    pub fn new(folder: impl Into<Utf8PathBuf>, project: impl Into<Utf8PathBuf>) -> Self {
        Self { folder: folder.into(), project: project.into() }
    }

    /// This project's runs, latest first.
    pub fn ids(&self) -> Vec<RunId> {
        let mut runs: Vec<_> = self.headers().filter(|(_, header)| header.project == self.project).collect();
        runs.sort_by_key(|(id, header)| std::cmp::Reverse((header.at, id.clone())));
        runs.into_iter().map(|(id, _)| id).collect()
    }

    /// Reads a run, which may still be going.
    pub fn read(&self, id: &str) -> Result<Record, JournalError> {
        let folder = self.find(id)?;
        let is_going = File::open(folder.join(LOG)).is_ok_and(|file| file.try_lock_shared().is_err());
        reader::read(&folder, if is_going { Status::Running } else { Status::Interrupted }, Keep::All)
    }

    /// Takes a run over, to go on with it. No other process can, until the recorder is dropped.
    pub fn reopen(&self, id: &str) -> Result<(Record, Arc<dyn Recorder>), JournalError> {
        let folder = self.find(id)?;
        let (file, record) = (take(&folder)?, reader::read(&folder, Status::Interrupted, Keep::WhatMayGoOn)?);
        record.remove_drafts(&Sandbox::new(&record.project)?);
        let writer =
            Writer::new(file, record.length, folder.clone(), record.project.clone()).map_err(at(&folder))?;
        Ok((record, Arc::new(writer)))
    }

    /// Reverts the file tools' edits of a run and its children.
    pub fn undo(&self, id: &str) -> Result<Undone, JournalError> {
        let folder = self.find(id)?;
        let _taken = take(&folder)?;
        reader::read(&folder, Status::Interrupted, Keep::All)?.undo()
    }

    /// Removes the runs that haven't been written to for `age`, of this project and of projects that are gone.
    pub fn prune(&self, age: Duration) -> Result<Pruned, JournalError> {
        let mut pruned = Pruned::default();
        for (id, _) in
            self.headers().filter(|(_, header)| header.project == self.project || !header.project.exists())
        {
            let folder = self.folder.join(id.as_str());
            let is_old = |file: &File| {
                file.metadata()
                    .and_then(|it| it.modified())
                    .is_ok_and(|at| at.elapsed().unwrap_or_default() >= age)
            };
            let Some(_taken) = take(&folder).ok().filter(is_old) else {
                pruned.kept += 1;
                continue;
            };
            let files = folder.read_dir().map_err(at(&folder))?.flatten();
            pruned.bytes += files.filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>();
            fs::remove_dir_all(&folder).map_err(at(&folder))?;
            pruned.removed.push(id);
        }
        Ok(pruned)
    }

    fn headers(&self) -> impl Iterator<Item = (RunId, Header)> {
        let folders = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        folders
            .filter_map(|folder| Some((RunId::new(folder.file_name()), reader::header(folder.path()).ok()?)))
    }

    fn find(&self, id: &str) -> Result<Utf8PathBuf, JournalError> {
        let found = if id == "last" { self.ids().into_iter().next() } else { Some(RunId::new(id)) };
        let folder = found.filter(is_plain).map(|id| self.folder.join(id.as_str()));
        folder.filter(|folder| folder.join(LOG).exists()).ok_or_else(|| JournalError::Unknown(id.into()))
    }
}

/// An id becomes a folder's name.
fn is_plain(id: &RunId) -> bool {
    !id.as_str().is_empty() && id.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Opens a record with its lock. A reader holds that for a moment too, so it is tried a few times.
fn take(folder: &Utf8Path) -> Result<File, JournalError> {
    let file = File::options().read(true).write(true).open(folder.join(LOG)).map_err(at(folder))?;
    for _ in 0..5 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(at(folder)(error)),
        }
    }
    Err(JournalError::Busy(folder.file_name().unwrap_or_default().into()))
}

impl RecorderSource for Journal {
    fn begin(&self, run: &RunId) -> io::Result<Arc<dyn Recorder>> {
        let folder = self.folder.join(run.as_str());
        let begin = || {
            if !is_plain(run) {
                return Err(io::Error::other("an id may hold only letters, digits and `-`"));
            }
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let file = File::options().write(true).create_new(true).mode(0o600).open(folder.join(LOG))?;
            file.lock()?;
            let writer = Writer::new(file, 0, folder.clone(), self.project.clone())?;
            writer
                .append(&Header { format: FORMAT, project: self.project.clone(), at: format::now() })
                .map(|()| writer)
        };
        let explained = |error: io::Error| {
            io::Error::new(error.kind(), format!("the run can't be recorded in {folder}: {error}"))
        };
        Ok(Arc::new(begin().map_err(explained)?))
    }
}
