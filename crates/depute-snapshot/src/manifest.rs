//! The file that lists a snapshot's entries, so that another process can open the snapshot.
//!
//! Each line is a JSON pair of a path's key and its entry, or `null` once the path is gone. A later
//! line replaces an earlier one.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Write},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::entry::SnapshotEntry;

const FILE_NAME: &str = "manifest.jsonl";
/// This many outdated lines are never worth a rewrite.
const TOLERATED_OUTDATED_LINES: usize = 1000;
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// A snapshot's entries, by the [keys](crate::path_key) of their paths.
pub(crate) type Entries = BTreeMap<String, SnapshotEntry>;

pub(crate) struct Manifest {
    path: Utf8PathBuf,
    /// How many lines the file has, or `None` if it must be rewritten.
    line_count: Option<usize>,
}

impl Manifest {
    pub(crate) fn new(folder: &Utf8Path) -> Self {
        Self {
            path: folder.join(FILE_NAME),
            line_count: None,
        }
    }

    pub(crate) fn read(&self) -> io::Result<Entries> {
        let mut entries = Entries::new();
        for line in BufReader::new(File::open(&self.path)?).split(b'\n') {
            match serde_json::from_slice(&line?) {
                Ok((key, Some(entry))) => entries.insert(key, entry),
                Ok((key, None)) => entries.remove(&key),
                // The process was killed while it wrote this line.
                Err(_) => break,
            };
        }
        Ok(entries)
    }

    /// Brings the file up to date with `entries`, given the keys that have `changed`.
    pub(crate) fn update(&mut self, entries: &Entries, changed: &[String]) -> io::Result<()> {
        let max_lines = 2 * entries.len() + TOLERATED_OUTDATED_LINES;
        let lines_after_append = self.line_count.take().map(|count| count + changed.len());
        let written = match lines_after_append {
            Some(count) if count <= max_lines => self.append(entries, changed).map(|()| count),
            _ => self.rewrite(entries).map(|()| entries.len()),
        };
        if written.is_err() {
            // An outdated manifest would make an undo restore the wrong bytes, so none is better.
            let _ = fs::remove_file(&self.path);
        }
        self.line_count = Some(written?);
        Ok(())
    }

    fn append(&self, entries: &Entries, changed: &[String]) -> io::Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let file = File::options().append(true).open(&self.path)?;
        write_lines(file, changed.iter().map(|key| (key, entries.get(key))))
    }

    fn rewrite(&self, entries: &Entries) -> io::Result<()> {
        let draft = self.path.with_extension("draft");
        let file = File::create(&draft)?;
        let lines = entries.iter().map(|(key, entry)| (key, Some(entry)));
        let written = write_lines(file, lines).and_then(|()| fs::rename(&draft, &self.path));
        if written.is_err() {
            let _ = fs::remove_file(&draft);
        }
        written
    }
}

fn write_lines<'a>(
    file: File,
    lines: impl Iterator<Item = (&'a String, Option<&'a SnapshotEntry>)>,
) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
    for line in lines {
        serde_json::to_writer(&mut file, &line)?;
        file.write_all(b"\n")?;
    }
    file.flush()
}
