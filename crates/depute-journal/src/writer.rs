//! Appends to one run's record.

mod steps;

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};
use depute_diff::common_ends;
use depute_types::{CommandChanges, FileChange, Recorder, RunId, Status, Step, Transcript};
use parking_lot::Mutex;
use serde::Serialize;

use crate::{
    JournalError,
    blobs::Blobs,
    commands::{CommandStore, Series},
    delta::Delta,
    disk,
    format::{self, Change, Entry, Header, Line, MOVES},
    recent::Recent,
    replay::{Keep, Replay},
};

/// This bounds the memory that a write takes.
const LINES_IN_A_WRITE: usize = 32;

/// The [`Recorder`] of one run. It appends a line for each step, and stores versions of files beside the record.
pub(crate) struct Writer {
    /// The record, which is locked against other processes for as long as it is open.
    file: File,
    /// The run's folder.
    folder: Utf8PathBuf,
    blobs: Blobs,
    project: Utf8PathBuf,
    /// The offset at which the last complete line ends.
    length: Mutex<u64>,
    /// A replay that is kept up to date once the root agent has been recalled, so that a chat doesn't read the
    /// whole record again on every turn.
    cached_replay: Mutex<Option<Replay>>,
    /// Lines that are held back until the writer is first used, so that a refused resume leaves no trace.
    deferred_lines: Mutex<Vec<Line>>,
    /// The digest that each file's last recorded write gave it.
    last_digests: Mutex<HashMap<Utf8PathBuf, String>>,
    /// The bytes of the last recorded write, for the files that something else also changes, such as a formatter.
    /// The next outside change can then be stored as a delta.
    shared_files: Recent,
    series: Mutex<Series>,
}

impl Writer {
    /// Opens a writer that appends after the first `length` bytes, and removes any incomplete line beyond them.
    pub(crate) fn new(
        file: File,
        length: u64,
        folder: Utf8PathBuf,
        project: Utf8PathBuf,
    ) -> io::Result<Self> {
        // Pruning goes by the time of the last write, so a record that is whole is left alone.
        if file.metadata()?.len() != length {
            file.set_len(length)?;
        }
        Ok(Self {
            file,
            blobs: Blobs::new(folder.clone()),
            folder,
            project,
            length: Mutex::new(length),
            cached_replay: Mutex::default(),
            deferred_lines: Mutex::default(),
            last_digests: Mutex::default(),
            shared_files: Recent::default(),
            series: Mutex::default(),
        })
    }

    /// Sets the lines that [`Self::append_deferred`] will append.
    pub(crate) fn with_deferred_lines(self, lines: Vec<Line>) -> Self {
        Self {
            deferred_lines: Mutex::new(lines),
            ..self
        }
    }

    /// Appends the lines that were held back. After a failure, the next call tries the remaining ones again.
    pub(crate) fn append_deferred(&self) -> io::Result<()> {
        let mut deferred = self.deferred_lines.lock();
        while let Some(line) = deferred.first() {
            if let Entry::Moved { project } = &line.entry {
                note_move(&self.folder, project)?;
            }
            self.append_line(line.clone())?;
            deferred.remove(0);
        }
        Ok(())
    }

    pub(crate) fn append_header(&self, header: &Header) -> io::Result<()> {
        self.append(std::slice::from_ref(header))
    }

    /// Appends a line for each value, all in one write.
    fn append(&self, values: &[impl Serialize]) -> io::Result<()> {
        let mut lines = Vec::with_capacity(1024);
        for value in values {
            serde_json::to_writer(&mut lines, value)?;
            lines.push(b'\n');
        }
        let mut length = self.length.lock();
        if let Err(error) = self.file.write_all_at(&lines, *length) {
            // A full disk may have taken part of a line, which would damage the next one.
            let _ = self.file.set_len(*length);
            return Err(error);
        }
        *length += lines.len() as u64;
        Ok(())
    }

    pub(crate) fn append_line(&self, line: Line) -> io::Result<()> {
        self.append_lines(vec![line])
    }

    fn append_lines(&self, lines: Vec<Line>) -> io::Result<()> {
        let mut cached = self.cached_replay.lock();
        self.append(&lines)?;
        for line in lines {
            let is_damaged = cached
                .as_mut()
                .is_some_and(|replay| replay.apply(line).is_none());
            if is_damaged {
                // The next recall then reads the record, and reports the damaged line.
                *cached = None;
            }
        }
        Ok(())
    }

    /// Records a write that a file tool is about to make, and returns once all that an undo needs is on the disk.
    ///
    /// The line holds only the part of the file that changes. So the old version must be saved too, unless it is
    /// the result of the last recorded write, from which it can be rebuilt.
    fn record_change(&self, run: &RunId, change: FileChange<'_>) -> io::Result<()> {
        let path = change.path;
        let is_first_write = self.last_digests.lock().is_empty();
        // Forget the file's last write until this one is recorded, so that nothing builds on a write that failed.
        let last_digest = self.last_digests.lock().remove(path);
        let last_bytes = self.shared_files.take(path).map(|(_, bytes)| bytes);
        // The bytes of a file that others change too are kept in memory, so that their next change can be
        // stored as a difference and not as a whole copy.
        let mut is_changed_by_others = last_bytes.is_some();

        let mut stored = self.describe_change(change);
        if let Some((old_bytes, _mode)) = change.old
            && stored.old != last_digest
        {
            let change_by_others = self.save_old_version(old_bytes, last_bytes.as_deref())?;
            stored.since = change_by_others;
            if last_digest.is_some() {
                // Something else has changed the file since its last recorded write.
                is_changed_by_others = true;
            }
        }

        let new_digest = stored.new.clone();
        self.append_line(Line::new(run, Entry::Writing(stored)))?;
        self.file.sync_data()?;
        if is_first_write {
            self.sync_folders()?;
        }

        if is_changed_by_others {
            self.shared_files.keep(path, &new_digest, change.new);
        }
        self.last_digests.lock().insert(path.into(), new_digest);
        Ok(())
    }

    /// Describes a write by the digests of both versions, and the bytes between their common start and end.
    fn describe_change(&self, change: FileChange<'_>) -> Change {
        let old_bytes = change.old.map(|(bytes, _)| bytes);
        let [prefix, suffix] = common_ends(old_bytes.unwrap_or_default(), change.new);
        let middle = &change.new[prefix..change.new.len() - suffix];
        let parents = change.path.ancestors().skip(1);
        let missing_parents = parents.take_while(|folder| !self.project.join(folder).exists());
        Change {
            path: change.path.into(),
            old: old_bytes.map(format::digest),
            mode: change.old.map(|(_, mode)| mode),
            new: format::digest(change.new),
            kept: [prefix, suffix],
            middle: BASE64_STANDARD.encode(middle),
            new_folders: missing_parents.count(),
            pid: std::process::id(),
            since: None,
        }
    }

    /// Makes the version that a write replaces recoverable.
    ///
    /// If it is close to the bytes that were `last_written`, this returns a delta from those for the caller to
    /// record. Otherwise it stores the whole version, and returns `None`.
    fn save_old_version(
        &self,
        old: &[u8],
        last_written: Option<&[u8]>,
    ) -> io::Result<Option<Delta>> {
        if let Some(last_written) = last_written
            && let Some(delta) = Delta::between(last_written, old)
        {
            return Ok(Some(delta));
        }
        self.store(old)?;
        // Syncing the folder puts the new file's name on the disk.
        File::open(&self.folder)?.sync_all()?;
        Ok(None)
    }

    /// Stores `bytes`, waits until they are on the disk, and returns their digest.
    fn store(&self, bytes: &[u8]) -> io::Result<String> {
        let digest = format::digest(bytes);
        self.blobs.store_durably(&digest, bytes)?;
        Ok(digest)
    }

    fn record_command(&self, run: &RunId, changes: &CommandChanges) -> io::Result<()> {
        let mut series = self.series.lock();
        let mut store = CommandStore {
            blobs: &self.blobs,
            project: &self.project,
            series: &mut series,
        };
        let result = store
            .store(changes)
            .and_then(|stored| self.append_line(Line::new(run, Entry::Commanded(stored))));
        if result.is_err() {
            // The record now has a gap, so the next change of a file can't build on an earlier one.
            series.clear();
        }
        result
    }

    /// Appends lines that must be on the disk before a file is changed, or a private copy is removed.
    fn append_durably(&self, lines: Vec<Line>) -> io::Result<()> {
        self.append_lines(lines)?;
        self.file.sync_data()?;
        self.sync_folders()
    }

    /// Puts the names of the record and its folder on the disk.
    fn sync_folders(&self) -> io::Result<()> {
        for folder in self.folder.ancestors().take(2) {
            File::open(folder)?.sync_all()?;
        }
        Ok(())
    }

    /// Replays the record up to now, and returns one agent's transcript.
    fn read_transcript(&self, agent: &RunId) -> Result<Transcript, JournalError> {
        let mut cached = self.cached_replay.lock();
        // The cached replay lacks the messages of completed children, so it serves only the root agent.
        let is_root = agent.lineage().is_none();
        let reusable = if is_root { cached.take() } else { None };
        let mut replay = match reusable {
            Some(replay) => replay,
            None => {
                let keep = if is_root {
                    Keep::Only(HashSet::new())
                } else {
                    Keep::Beneath(agent.clone())
                };
                Replay::read(&self.folder, Status::Interrupted, keep)?
            }
        };
        let project = disk::open_project(&self.project).ok();
        replay.settle(project.as_ref());
        let transcript = replay.transcript(agent);
        if is_root {
            *cached = Some(replay);
        }
        transcript
    }

    fn record_steps(&self, steps: &[(&RunId, Step<'_>)]) -> io::Result<()> {
        self.append_deferred()?;
        for steps in steps.chunks(LINES_IN_A_WRITE) {
            let mut waiting = Vec::new();
            for (run, step) in steps {
                self.record_step(run, *step, &mut waiting)?;
            }
            self.append_lines(waiting)?;
        }
        Ok(())
    }
}

/// Adds `project` to the list of folders that the run has moved to.
fn note_move(folder: &Utf8Path, project: &Utf8Path) -> io::Result<()> {
    let mut moves = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(folder.join(MOVES))?;
    let line = serde_json::to_string(project)? + "\n";
    moves.write_all(line.as_bytes())
}

impl Recorder for Writer {
    fn recall(&self, agent: &RunId) -> io::Result<Transcript> {
        self.append_deferred()?;
        self.read_transcript(agent).map_err(io::Error::other)
    }

    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        self.record_all(&[(run, step)])
    }

    fn record_all(&self, steps: &[(&RunId, Step<'_>)]) -> io::Result<()> {
        self.record_steps(steps).map_err(|error| {
            let message = format!(
                "the run can't be recorded in {}: {error}; free some space there, then resume",
                self.folder
            );
            io::Error::new(error.kind(), message)
        })
    }
}
