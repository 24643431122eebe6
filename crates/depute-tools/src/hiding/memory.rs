//! What is known about lines: which files had them, and since when.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{SystemTime, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::lines::Fingerprint;

/// Milliseconds since the epoch.
///
/// A line is public only if a source had it no later than withheld content did. Otherwise a command could make a
/// secret line public by copying it into a source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Timestamp(u64);

impl Timestamp {
    /// Earlier than every command.
    pub(super) const ALWAYS: Self = Self(0);

    pub(super) fn of(time: SystemTime) -> Self {
        let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(elapsed.as_millis().try_into().unwrap_or(u64::MAX))
    }

    /// The present, or else the moment after `self` if the clock has been set back.
    pub(super) fn next(self) -> Self {
        Self::of(SystemTime::now()).max(Self(self.0.saturating_add(1)))
    }
}

/// When each line of one file was first seen.
pub(super) type FileLines = HashMap<Fingerprint, Timestamp>;

/// The lines of some files, by each file's absolute path.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct LineTable {
    files: BTreeMap<Utf8PathBuf, FileLines>,
    line_count: usize,
}

impl LineTable {
    pub(super) fn files(&self) -> &BTreeMap<Utf8PathBuf, FileLines> {
        &self.files
    }

    pub(super) fn line_count(&self) -> usize {
        self.line_count
    }

    /// Notes that the file at `path` had these lines at `time`. The file is listed even if there are none.
    pub(super) fn add(
        &mut self,
        path: &Utf8Path,
        lines: impl IntoIterator<Item = Fingerprint>,
        time: Timestamp,
    ) {
        self.add_timed(path, lines.into_iter().map(|line| (line, time)));
    }

    fn add_timed(
        &mut self,
        path: &Utf8Path,
        lines: impl IntoIterator<Item = (Fingerprint, Timestamp)>,
    ) {
        let file = self.files.entry(path.to_owned()).or_default();
        let count_before = file.len();
        for (line, time) in lines {
            let first_seen = file.entry(line).or_insert(time);
            *first_seen = time.min(*first_seen);
        }
        self.line_count += file.len() - count_before;
    }

    fn merge(&mut self, other: Self) {
        for (path, lines) in other.files {
            self.add_timed(&path, lines);
        }
    }
}

/// The moment before the first command that could read withheld content.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Start {
    pub(super) time: Timestamp,
    /// The commits that git's refs led to. Their history can hold no copy that a command has made.
    pub(super) tips: Vec<String>,
}

/// All that is stored for a resumed run. It holds fingerprints, and no text of any file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) start: Option<Start>,
    /// When withheld content was last learned.
    pub(super) updated: Timestamp,
    /// The lines of withheld files that no source had.
    pub(super) secrets: LineTable,
    /// The lines of readable files that git doesn't ignore.
    pub(super) sources: LineTable,
    /// The id of each version of a withheld file, by which it is recognised after a move.
    pub(super) withheld_versions: HashSet<Fingerprint>,
}

impl Memory {
    pub(super) fn merge(&mut self, other: Self) {
        let starts = [self.start.take(), other.start];
        self.start = starts.into_iter().flatten().min_by_key(|start| start.time);
        self.updated = self.updated.max(other.updated);
        self.secrets.merge(other.secrets);
        self.sources.merge(other.sources);
        self.withheld_versions.extend(other.withheld_versions);
    }
}
