//! Finds the withheld files that git must be able to read or replace.
//!
//! Git can't replace a hidden file, so a checkout would end halfway. A file that is the same as
//! git's own copy can be read through git anyway, so hiding it from such a command gains nothing.

use std::{
    collections::{HashMap, HashSet},
    io::Read,
    process::Command,
};

use camino::{Utf8Path, Utf8PathBuf};
use ignore::WalkBuilder;

use super::content::{Repository, open_regular};
use crate::workspace::Workspace;

/// The commands of git that write the working tree's files, or that stop at one which they can't read.
const NEEDING_FILES: &[&str] = &[
    "add",
    "am",
    "apply",
    "bisect",
    "checkout",
    "cherry-pick",
    "commit",
    "merge",
    "mv",
    "pull",
    "rebase",
    "reset",
    "restore",
    "revert",
    "rm",
    "sparse-checkout",
    "stash",
    "switch",
];
/// How much is compared with git's copies before one command.
const MAX_COMPARED_BYTES: u64 = 256 << 20;

/// Whether the words of `command` include `git`, and later one of its commands that need the files.
pub(super) fn needs_tracked_files(command: &Command) -> bool {
    let scripts = command.get_args().filter_map(|argument| argument.to_str());
    let words = scripts.flat_map(|script| script.split(|c: char| !c.is_alphanumeric() && c != '-'));
    words
        .skip_while(|word| *word != "git")
        .any(|word| NEEDING_FILES.contains(&word))
}

/// Those of the real `places` that hold nothing but files which are the same as their staged versions.
pub(super) fn unchanged_places(places: &[Utf8PathBuf], workspace: &Workspace) -> Vec<Utf8PathBuf> {
    let Some(repository) = Repository::of(workspace) else {
        return Vec::new();
    };
    let unchanged = unchanged_files(places, &repository);
    let mut places = places.to_vec();
    places.retain(|place| holds_only(place, &unchanged));
    places
}

/// The files at or beneath `places` that have exactly the bytes of their staged versions.
fn unchanged_files(places: &[Utf8PathBuf], repository: &Repository) -> HashSet<Utf8PathBuf> {
    let places: HashSet<&Utf8Path> = places.iter().map(Utf8PathBuf::as_path).collect();
    let mut paths_by_object = HashMap::<String, Vec<Utf8PathBuf>>::new();
    for file in repository.folder.staged_files().unwrap_or_default() {
        let path = repository.top.join(&file.path);
        if path.ancestors().any(|above| places.contains(above)) {
            paths_by_object.entry(file.object).or_default().push(path);
        }
    }
    let mut unchanged = HashSet::new();
    if paths_by_object.is_empty() {
        return unchanged;
    }

    // The bytes themselves are compared, since a command can forge the sizes and times in the index.
    let compare = |object: &str, staged: &[u8]| {
        let paths = paths_by_object.get(object).into_iter().flatten();
        unchanged.extend(paths.filter(|path| has_bytes(path, staged)).cloned());
    };
    let objects: Vec<&str> = paths_by_object.keys().map(String::as_str).collect();
    // A file that isn't compared stays hidden.
    let _ = repository
        .folder
        .for_each_blob(&objects, MAX_COMPARED_BYTES, compare);
    unchanged
}

fn has_bytes(path: &Utf8Path, expected: &[u8]) -> bool {
    let Some(file) = open_regular(path) else {
        return false;
    };
    let mut found = Vec::new();
    // One more byte shows that the file is longer.
    let outcome = file.take(expected.len() as u64 + 1).read_to_end(&mut found);
    outcome.is_ok() && found == expected
}

/// Whether `place` has files, and all of them are among `files`. What can't be listed counts against it.
fn holds_only(place: &Utf8Path, files: &HashSet<Utf8PathBuf>) -> bool {
    let mut has_a_file = false;
    for entry in WalkBuilder::new(place).standard_filters(false).build() {
        let Ok(entry) = entry else { return false };
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            continue;
        }
        if !Utf8Path::from_path(entry.path()).is_some_and(|path| files.contains(path)) {
            return false;
        }
        has_a_file = true;
    }
    has_a_file
}
