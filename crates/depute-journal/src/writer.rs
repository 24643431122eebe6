//! Appends to one run's record.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};
use depute_diff::common_ends;
use depute_sandbox::Sandbox;
use depute_types::{
    CommandChanges, Content, Edit, FileChange, KeptChange, Recorder, RunId, Status, Step,
    Transcript,
};
use parking_lot::Mutex;
use serde::Serialize;

use crate::{
    blobs::Blobs,
    commands::{CommandStore, Series},
    delta::Delta,
    format::{
        self, Change, Entry, Header, Line, MOVES, Start, StoredCommits, StoredEdit, StoredKept,
    },
    recent::Recent,
    replay::{Keep, Replay},
};

pub(crate) struct Writer {
    /// Locked against other processes for as long as it is open.
    file: File,
    folder: Utf8PathBuf,
    blobs: Blobs,
    project: Utf8PathBuf,
    /// Where the last whole line ends.
    length: Mutex<u64>,
    /// The record as it is, once a conversation has asked for it, so that no turn reads it all again.
    replay: Mutex<Option<Replay>>,
    /// Lines that count only once the run really goes on, so that a resume that is refused leaves no trace.
    first: Mutex<Vec<Line>>,
    /// The digest that each file's last recorded change gave it.
    latest: Mutex<HashMap<Utf8PathBuf, String>>,
    /// The bytes too, once something else has changed the file, so that the next such change costs no copy.
    contested: Recent,
    series: Mutex<Series>,
}

impl Writer {
    /// Goes on after `length` bytes, dropping any torn line beyond.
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
            replay: Mutex::default(),
            first: Mutex::default(),
            latest: Mutex::default(),
            contested: Recent::default(),
            series: Mutex::default(),
        })
    }

    pub(crate) fn starting_with(self, lines: Vec<Line>) -> Self {
        Self {
            first: Mutex::new(lines),
            ..self
        }
    }

    pub(crate) fn append_first(&self) -> io::Result<()> {
        let mut first = self.first.lock();
        while let Some(line) = first.first() {
            if let Entry::Moved { project } = &line.entry {
                note_move(&self.folder, project)?;
            }
            self.append_line(line.clone())?;
            first.remove(0);
        }
        Ok(())
    }

    pub(crate) fn append_header(&self, header: &Header) -> io::Result<()> {
        self.append(header)
    }

    fn append(&self, value: &impl Serialize) -> io::Result<()> {
        let mut line = Vec::with_capacity(1024);
        serde_json::to_writer(&mut line, value)?;
        line.push(b'\n');
        let mut length = self.length.lock();
        // What a full disk took of the line must not stand before the next one.
        self.file
            .write_all_at(&line, *length)
            .inspect_err(|_| drop(self.file.set_len(*length)))?;
        *length += line.len() as u64;
        Ok(())
    }

    pub(crate) fn append_line(&self, line: Line) -> io::Result<()> {
        let mut replay = self.replay.lock();
        self.append(&line)?;
        replay.take_if(|replay| replay.apply(line).is_none());
        Ok(())
    }

    /// Returns once the old bytes and the entry are on the disk.
    fn record_change(
        &self,
        run: &RunId,
        FileChange { path, old, new, .. }: FileChange<'_>,
    ) -> io::Result<()> {
        let (before, old_digest) = (
            old.map_or(&[][..], |(bytes, _)| bytes),
            old.map(|(bytes, _)| format::digest(bytes)),
        );
        let is_first = self.latest.lock().is_empty();
        // Taken out, so that after a failure the next change stands by itself.
        let (latest, kept) = (self.latest.lock().remove(path), self.contested.take(path));
        let unrecorded = old_digest
            .as_ref()
            .filter(|&digest| latest.as_ref() != Some(digest));
        let is_contested = kept.is_some() || (latest.is_some() && unrecorded.is_some());
        let since = unrecorded
            .and(kept)
            .and_then(|(_, kept)| Delta::between(&kept, before));
        if let Some(digest) = unrecorded.filter(|_| since.is_none()) {
            self.blobs.store_durably(digest, before)?;
            File::open(&self.folder)?.sync_all()?;
        }
        let [start, end] = common_ends(before, new);
        let change = Change {
            path: path.into(),
            old: old_digest,
            mode: old.map(|(_, mode)| mode),
            new: format::digest(new),
            kept: [start, end],
            middle: BASE64_STANDARD.encode(&new[start..new.len() - end]),
            new_folders: path
                .ancestors()
                .skip(1)
                .take_while(|folder| !self.project.join(folder).exists())
                .count(),
            pid: std::process::id(),
            since,
        };
        let digest = change.new.clone();
        self.append_line(Line::new(run, Entry::Writing(change)))?;
        self.file.sync_data()?;
        if is_first {
            self.sync_folders()?;
        }
        if is_contested {
            self.contested.keep(path, &digest, new);
        }
        self.latest.lock().insert(path.into(), digest);
        Ok(())
    }

    /// Gives their digest once the bytes are on the disk.
    fn store(&self, bytes: &[u8]) -> io::Result<String> {
        let digest = format::digest(bytes);
        self.blobs.store_durably(&digest, bytes)?;
        Ok(digest)
    }

    /// Stores both versions of each file.
    fn store_edits(&self, edits: &[Edit]) -> io::Result<Vec<StoredEdit>> {
        let version = |content: &Content| {
            self.store(&content.bytes)
                .map(|digest| (digest, content.mode))
        };
        let stored = |edit: &Edit| {
            let old = edit.old.as_ref().map(version).transpose()?;
            let new = edit.new.as_ref().map(version).transpose()?;
            Ok(StoredEdit {
                folders: edit.folders,
                ..StoredEdit::new(edit.path.clone(), old, new)
            })
        };
        edits.iter().map(stored).collect()
    }

    fn store_kept(&self, change: &KeptChange) -> io::Result<StoredKept> {
        let mut commits = Vec::new();
        for kept in &change.commits {
            let mut large_files = Vec::new();
            for (path, bytes) in &kept.large_files {
                large_files.push((path.clone(), self.store(bytes)?));
            }
            let pack = self.store(&kept.pack)?;
            commits.push(StoredCommits {
                tree: kept.tree.clone(),
                refs: kept.refs.clone(),
                pack,
                large_files,
            });
        }
        Ok(StoredKept {
            files: self.store_edits(&change.edits)?,
            surprise: change.surprise.clone(),
            commits,
        })
    }

    fn record_command(&self, run: &RunId, changes: &CommandChanges) -> io::Result<()> {
        let mut series = self.series.lock();
        let stored = CommandStore {
            blobs: &self.blobs,
            project: &self.project,
            series: &mut series,
        }
        .store(changes);
        let recorded =
            stored.and_then(|stored| self.append_line(Line::new(run, Entry::Commanded(stored))));
        // After a gap, the next change of each file must stand by itself.
        recorded.inspect_err(|_| series.clear())
    }

    /// For a line that must be on the disk before a file is changed, or a copy is removed.
    fn append_durably(&self, line: Line) -> io::Result<()> {
        self.append_line(line)?;
        self.file.sync_data()?;
        self.sync_folders()
    }

    /// Puts the names of the record and its folder on the disk.
    fn sync_folders(&self) -> io::Result<()> {
        self.folder
            .ancestors()
            .take(2)
            .try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn record_step(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        let entry = match step {
            Step::Writing(change) => return self.record_change(run, change),
            Step::Commanded(changes) => return self.record_command(run, changes),
            Step::Started(brief) => {
                let start =
                    Start::of(brief).ok_or_else(|| io::Error::other("the agent has no model"))?;
                Entry::Started(Box::new(start))
            }
            Step::Resumed(prompt) => {
                self.series.lock().clear();
                Entry::Resumed {
                    prompt: prompt.map(Into::into),
                    call: None,
                    by: None,
                }
            }
            Step::FollowedUp(call, prompt) => Entry::Resumed {
                prompt: Some(prompt.into()),
                call: Some(call),
                by: None,
            },
            Step::Switched(model, thinking_level) => Entry::Switched {
                model: model.clone(),
                thinking_level,
            },
            Step::Restricted(further) => Entry::Restricted {
                restrictions: Box::new(further.clone()),
            },
            Step::Told(text) => Entry::Told { text: text.into() },
            Step::Replied(message) => Entry::replied(message),
            Step::Summarised(text) => Entry::Summarised { text: text.into() },
            Step::Used(model, usage) => Entry::used(model, usage, false),
            Step::Unanswered(model, usage) => Entry::used(model, usage, true),
            Step::Calling(index) => Entry::Calling { index },
            Step::Called(index, result) => Entry::called(index, result),
            Step::Reopened(index) => Entry::Reopened { index },
            Step::Saw(path, digest) => Entry::Saw {
                path: path.into(),
                digest: digest.into(),
            },
            Step::Warned(text) => Entry::Warned { text: text.into() },
            Step::Finished(report) => Entry::Finished {
                status: report.status,
                error: report.error.clone(),
                output: report.output.iter().cloned().collect(),
            },
            Step::Delivered => Entry::Delivered,
            Step::CommandBegan(snapshot) => Entry::CommandBegan {
                snapshot: snapshot.into(),
            },
            Step::CommandEnded => Entry::CommandEnded,
            Step::PutBack(edits) => Entry::PutBack {
                files: self.store_edits(edits)?,
            },
            Step::Copied => Entry::Copied,
            Step::Kept(change) => Entry::Kept(self.store_kept(change)?),
            Step::Imported => Entry::Imported,
            Step::Merging(edits) => Entry::Merging {
                files: self.store_edits(edits)?,
                pid: std::process::id(),
            },
            Step::Settled(outcome) => Entry::Settled {
                state: outcome.state,
                conflicts: outcome.conflicts.clone(),
                reason: outcome.reason.clone(),
            },
        };
        let line = Line::new(run, entry);
        match step {
            Step::Kept(_) | Step::PutBack(_) | Step::Merging(_) => self.append_durably(line),
            _ => self.append_line(line),
        }
    }
}

fn note_move(folder: &Utf8Path, project: &Utf8Path) -> io::Result<()> {
    let mut moves = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(folder.join(MOVES))?;
    moves.write_all((serde_json::to_string(project)? + "\n").as_bytes())
}

impl Recorder for Writer {
    fn recall(&self, agent: &RunId) -> io::Result<Transcript> {
        self.append_first()?;
        let recall = || {
            let (mut kept, is_root) = (self.replay.lock(), agent.lineage().is_none());
            let read = || {
                Replay::of(
                    &self.folder,
                    Status::Interrupted,
                    Keep::Of([agent.clone()].into()),
                )
            };
            let mut replay = kept.take_if(|_| is_root).map_or_else(read, Ok)?;
            replay.settle(Sandbox::new(&self.project).ok().as_ref());
            let transcript = replay.transcript(agent);
            *kept = if is_root { Some(replay) } else { kept.take() };
            transcript
        };
        recall().map_err(io::Error::other)
    }

    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        let recorded = self
            .append_first()
            .and_then(|()| self.record_step(run, step));
        recorded.map_err(|error| {
            let message = format!(
                "the run can't be recorded in {}: {error}; free some space there, then resume",
                self.folder
            );
            io::Error::new(error.kind(), message)
        })
    }
}
