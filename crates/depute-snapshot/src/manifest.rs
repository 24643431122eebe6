//! The list of a snapshot's entries on the disk, from which another process can open it.
//!
//! Each line is a path with its entry, or with `null` once it is gone. A later line replaces an earlier one.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Write},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::entry::Entry;

const NAME: &str = "manifest.jsonl";
/// So many outdated lines are never worth a rewrite.
const SLACK: usize = 1000;

pub(crate) type Entries = BTreeMap<String, Entry>;

pub(crate) struct Manifest {
    path: Utf8PathBuf,
    /// How many lines the file has, or `None` if it must be written anew.
    lines: Option<usize>,
}

impl Manifest {
    pub(crate) fn new(folder: &Utf8Path) -> Self {
        Self {
            path: folder.join(NAME),
            lines: None,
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

    /// Brings the file up to date with `entries`, of which those with these keys have changed.
    pub(crate) fn update(&mut self, entries: &Entries, changed: &[String]) -> io::Result<()> {
        let appendable = self
            .lines
            .take()
            .filter(|lines| lines + changed.len() <= 2 * entries.len() + SLACK);
        let written = match appendable {
            Some(lines) => self
                .append(entries, changed)
                .map(|()| lines + changed.len()),
            None => self.rewrite(entries).map(|()| entries.len()),
        };
        // An outdated list would have an undo bring back the wrong bytes, so none is better.
        self.lines = Some(written.inspect_err(|_| drop(fs::remove_file(&self.path)))?);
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
        let written = write_lines(
            File::create(&draft)?,
            entries.iter().map(|(key, entry)| (key, Some(entry))),
        );
        written
            .and_then(|()| fs::rename(&draft, &self.path))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

fn write_lines<'a>(
    file: File,
    lines: impl Iterator<Item = (&'a String, Option<&'a Entry>)>,
) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(256 << 10, file);
    for line in lines {
        serde_json::to_writer(&mut file, &line)?;
        file.write_all(b"\n")?;
    }
    file.flush()
}
