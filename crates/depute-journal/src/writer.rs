//! Appends to one run's record.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    sync::{Mutex, PoisonError},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8PathBuf;
use depute_types::{FileChange, Recorder, RunId, Step};
use serde::Serialize;

use crate::format::{self, Change, Entry, Line};

pub(crate) struct Writer {
    /// Locked against other processes for as long as it is open.
    file: File,
    folder: Utf8PathBuf,
    project: Utf8PathBuf,
    /// Where the last whole line ends.
    length: Mutex<u64>,
    /// The digest that each file's last recorded change gave it.
    latest: Mutex<HashMap<Utf8PathBuf, String>>,
}

impl Writer {
    /// Goes on after `length` bytes, dropping any torn line beyond.
    pub(crate) fn new(
        file: File,
        length: u64,
        folder: Utf8PathBuf,
        project: Utf8PathBuf,
    ) -> io::Result<Self> {
        file.set_len(length)?;
        Ok(Self { file, folder, project, length: length.into(), latest: Mutex::default() })
    }

    pub(crate) fn append(&self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        let mut length = self.length.lock().unwrap_or_else(PoisonError::into_inner);
        // What a full disk took of the line must not stand before the next one.
        self.file.write_all_at(&line, *length).inspect_err(|_| drop(self.file.set_len(*length)))?;
        *length += line.len() as u64;
        Ok(())
    }

    /// Returns once the old bytes and the entry are on the disk.
    fn record_change(
        &self,
        run: &RunId,
        FileChange { path, old, new, .. }: FileChange<'_>,
    ) -> io::Result<()> {
        let latest = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let (before, old_digest) =
            (old.map_or(&[][..], |(bytes, _)| bytes), old.map(|(bytes, _)| format::digest(bytes)));
        let is_first = latest().is_empty();
        if let Some(digest) = old_digest.as_ref().filter(|&digest| latest().get(path) != Some(digest)) {
            let mut copy = tempfile::NamedTempFile::new_in(&self.folder)?;
            copy.write_all(before)?;
            copy.as_file().sync_all()?;
            copy.persist(self.folder.join(digest))?;
            File::open(&self.folder)?.sync_all()?;
        }
        let start = before.iter().zip(new).take_while(|(a, b)| a == b).count();
        let end =
            before[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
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
            landed: false,
        };
        let digest = change.new.clone();
        self.append(&Line { run: run.clone(), at: format::now(), entry: Entry::Writing(change) })?;
        self.file.sync_data()?;
        if is_first {
            self.folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
        }
        latest().insert(path.into(), digest);
        Ok(())
    }
}

impl Recorder for Writer {
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        let recorded = match (step, Entry::of(step)) {
            (Step::Writing(change), _) => self.record_change(run, change),
            (_, Some(entry)) => self.append(&Line { run: run.clone(), at: format::now(), entry }),
            (_, None) => Err(io::Error::other("this step has no form in the record")),
        };
        recorded.map_err(|error| {
            let message = format!(
                "the run can't be recorded in {}: {error}; free some space there, then resume",
                self.folder
            );
            io::Error::new(error.kind(), message)
        })
    }
}
