//! Finds the lines that an agent may read anyway. A build's output shares most of its lines with its sources, and a
//! rule about the former must not hide the latter.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    fs::Metadata,
    io::Read,
    os::unix::fs::MetadataExt,
    time::{Duration, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{AccessFilter, Cancel, Subject, ToolContext};
use serde_json::Value;

use super::{
    content::{Repository, open_regular},
    lines::{Fingerprint, letters, significant_lines},
    memory::{LineTable, Memory, Timestamp},
    version::version_id,
};
use crate::{walk::Search, workspace::Workspace};

/// A larger file is seldom written by hand.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// How much is read in one scan of the disk, and of git's history.
const MAX_SCAN_BYTES: u64 = 32 << 20;
pub(super) const MAX_LINES: usize = 1_000_000;
/// How far back the history of sources is read.
const MAX_COMMITS: usize = 1000;
/// The clock that stamps files may lag behind the system's by this much.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Adds to `sources` the readable files that git doesn't ignore, the most recently changed first.
///
/// The versions in `scanned` are skipped, and those that are read are added to it.
pub(super) fn scan(
    scanned: &mut HashSet<(Utf8PathBuf, Fingerprint)>,
    sources: &mut LineTable,
    now: Timestamp,
    workspace: &Workspace,
    rules: &dyn AccessFilter,
    context: &ToolContext,
) {
    let mut files = list_files(workspace, context);
    files.sort_by_key(|(_, metadata)| Reverse(metadata.mtime()));
    let mut bytes_read = 0;
    for (relative, metadata) in files {
        if bytes_read > MAX_SCAN_BYTES || sources.line_count() > MAX_LINES {
            break;
        }
        let path = workspace.sandbox.base().join(&relative);
        let version = (relative.clone(), version_id(&metadata));
        if scanned.contains(&version) || rules.withholds(&path).is_some() {
            continue;
        }
        scanned.insert(version);
        let content = read_small_file(&path).unwrap_or_default();
        bytes_read += content.len() as u64;
        let lines = fingerprints(&content).chain(path_fingerprints(&relative));
        sources.add(&workspace.project().join(&relative), lines, now);
    }
}

fn list_files(workspace: &Workspace, context: &ToolContext) -> Vec<(Utf8PathBuf, Metadata)> {
    // A search that was cut short would leave the lines of the remaining sources secret for good.
    let mut context = context.clone();
    context.cancel = Cancel::new();
    let Ok(search) = Search::new(workspace, &context, None, None) else {
        return Vec::new();
    };
    let with_metadata = |relative: Utf8PathBuf| {
        let metadata = workspace.sandbox.base().join(&relative).metadata().ok()?;
        Some((relative, metadata))
    };
    let files = search.all_files();
    files.into_iter().filter_map(with_metadata).collect()
}

fn read_small_file(path: &Utf8Path) -> Option<Vec<u8>> {
    let file = open_regular(path)?;
    if file.metadata().ok()?.len() > MAX_FILE_BYTES {
        return None;
    }
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}

/// The fingerprint of each line of a text. Binary content has none.
fn fingerprints(content: &[u8]) -> impl Iterator<Item = Fingerprint> {
    let text = if content.contains(&0) { &[] } else { content };
    significant_lines(text).map(Fingerprint::of)
}

/// The fingerprints of `a/b/c`, `b/c` and `c`. A source map names its sources, and listings of those must stay.
fn path_fingerprints(path: &Utf8Path) -> impl Iterator<Item = Fingerprint> {
    let path = path.as_str();
    let tails = path.match_indices('/').map(|(slash, _)| &path[slash..]);
    tails
        .chain([path])
        .map(|tail| Fingerprint::of(letters(tail)))
}

/// The lines that the sources had in recent commits, as the history stood at the [`Memory::start`].
pub(super) fn past_lines(memory: &Memory, workspace: &Workspace) -> Option<LineTable> {
    let tips = &memory.start.as_ref()?.tips;
    let Repository { folder, top } = Repository::of(workspace)?;
    let recent = folder.first_parents("HEAD", MAX_COMMITS).ok()?;
    let oldest = recent.get(MAX_COMMITS - 1..).unwrap_or_default();
    let mut versions = folder.versions_of(&["."], tips, oldest).ok()?;
    // A file that is gone may have been moved to where a rule withholds it.
    versions.retain(|version| {
        memory
            .sources
            .files()
            .contains_key(&top.join(&version.path))
    });

    let objects: Vec<&str> = versions.iter().map(|version| &*version.object).collect();
    let paths: HashMap<&str, &str> = versions
        .iter()
        .map(|version| (&*version.object, &*version.path))
        .collect();
    let mut table = LineTable::default();
    let add_blob = |object: &str, content: &[u8]| {
        if let Some(path) = paths.get(object)
            && table.line_count() <= MAX_LINES
        {
            table.add(&top.join(path), fingerprints(content), Timestamp::ALWAYS);
        }
    };
    folder
        .for_each_blob(&objects, MAX_SCAN_BYTES, add_blob)
        .ok()?;
    Some(table)
}

/// The lines of the readable files that a call names, and that can be no copies of withheld content.
///
/// This covers the files that are not sources, such as those of a dependency that the withheld build has bundled.
pub(super) fn lines_of_named_files(
    subjects: &[Subject],
    memory: &Memory,
    workspace: &Workspace,
    rules: &dyn AccessFilter,
) -> Vec<Fingerprint> {
    let is_older_than_commands = |file: Metadata| {
        let changed = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        let changed = Timestamp::of(UNIX_EPOCH + changed + CLOCK_TICK);
        // Moving a folder leaves the times of its files as they were.
        !memory.withheld_versions.contains(&version_id(&file))
            && memory
                .start
                .as_ref()
                .is_some_and(|start| changed < start.time)
    };
    let mut lines = Vec::new();
    for name in subjects.iter().flat_map(names_in) {
        if let Ok(location) = workspace.sandbox.locate(name)
            && location.path().metadata().is_ok_and(is_older_than_commands)
            && rules.withholds(location.addressed()).is_none()
            && let Some(content) = read_small_file(location.path())
        {
            lines.extend(fingerprints(&content));
        }
    }
    lines
}

/// The words of a subject that may be paths.
fn names_in(subject: &Subject) -> HashSet<&str> {
    let is_separator = |c: char| c.is_whitespace() || "\"';|&<>()".contains(c);
    match subject {
        Subject::Read(path) => HashSet::from([path.as_str()]),
        Subject::Command(script) => script.split(is_separator).collect(),
        _ => HashSet::new(),
    }
}

/// The lines that the model wrote in a call's arguments. It knows them, whichever file has them too.
pub(super) fn lines_of_arguments(arguments: &Value) -> impl Iterator<Item = Fingerprint> {
    let values = arguments
        .as_object()
        .into_iter()
        .flat_map(|all| all.values());
    let texts = values.filter_map(Value::as_str);
    texts.flat_map(|text| fingerprints(text.as_bytes()))
}
