//! The folder in which one case runs.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_sandbox::real_path;
use tempfile::TempDir;

use crate::{CaseError, case::TESTS_FOLDER, error::io_error_at};

/// Each path of a copy, and the file that it comes from.
pub(crate) type Files = BTreeMap<Utf8PathBuf, Utf8PathBuf>;

/// Links among the files that steer agents are followed through so many levels.
const MAX_LINK_DEPTH: usize = 2;

/// Lists what a case's copy holds: the files of `fixture`, or else the project's that aren't ignored,
/// and the project's agents, skills and rules. None lies in the `denied` places.
pub(crate) fn list_files(
    project: &Project,
    fixture: Option<&Utf8Path>,
    denied: &[Utf8PathBuf],
) -> Files {
    let root = project.root();
    let tests = root.join(TESTS_FOLDER);
    let top = fixture.unwrap_or(root);
    let is_in_tests = top.starts_with(&tests);
    let mut files = Files::new();
    for source in walk(top, !is_in_tests, denied) {
        // An agent mustn't find what is expected of it.
        if !is_in_tests && source.starts_with(&tests) {
            continue;
        }
        if let Ok(relative) = source.strip_prefix(top) {
            files.insert(relative.to_owned(), source);
        }
    }
    for place in project.steering().iter() {
        if place.exists() && real_path(place).starts_with(root) {
            add_following_links(&mut files, root, place, denied);
        }
    }
    files
}

/// Adds the files at `place`, ignored or not. A link to elsewhere in the project is replaced by its
/// target, since it would lead nowhere in a copy.
fn add_following_links(
    files: &mut Files,
    root: &Utf8Path,
    place: &Utf8Path,
    denied: &[Utf8PathBuf],
) {
    let mut pending = vec![(place.to_owned(), 0)];
    while let Some((place, depth)) = pending.pop() {
        let Ok(relative) = place.strip_prefix(root) else {
            continue;
        };
        // An entry at or above this place is a link that gives way to real files.
        for ancestor in relative.ancestors() {
            files.remove(ancestor);
        }
        let target = real_path(&place);
        for source in walk(&target, false, denied) {
            let mut path = relative.to_owned();
            if let Ok(rest) = source.strip_prefix(&target) {
                path.extend(rest);
            }
            if source.is_symlink() && depth < MAX_LINK_DEPTH && real_path(&source).starts_with(root)
            {
                pending.push((root.join(path), depth + 1));
            } else {
                files.insert(path, source);
            }
        }
    }
}

/// The files and links beneath `top`, apart from `.git` and the `denied` places.
fn walk(top: &Utf8Path, skips_ignored: bool, denied: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    ignore::WalkBuilder::new(top)
        .standard_filters(false)
        .git_ignore(skips_ignored)
        .git_exclude(skips_ignored)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .flatten()
        .filter(|entry| {
            entry
                .file_type()
                .is_some_and(|kind| kind.is_file() || kind.is_symlink())
        })
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
        .filter(|path| !denied.iter().any(|place| path.starts_with(place)))
        .collect()
}

/// A temporary copy of a project, which is removed when it is dropped.
pub(crate) struct Scratch {
    pub(crate) project: Project,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn new(original: &Project, files: &Files) -> Result<Self, CaseError> {
        let to_error = io_error_at("the folder for temporary files".into());
        let folder = tempfile::Builder::new()
            .prefix("depute-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .map_err(to_error)?;
        let root = Utf8PathBuf::try_from(folder.path().join("project"))
            .map_err(|error| to_error(error.into_io_error()))?;
        fs::create_dir(&root).map_err(to_error)?;
        let (links, plain): (Vec<_>, Vec<_>) =
            files.iter().partition(|(_, source)| source.is_symlink());
        for (path, source) in plain {
            copy_file(source, &root.join(path)).map_err(io_error_at(source))?;
        }
        // Links come last, so that nothing is written through one.
        for (path, source) in links {
            let is_beneath_link = path
                .ancestors()
                .skip(1)
                .any(|folder| root.join(folder).is_symlink());
            let destination = root.join(path);
            if !is_beneath_link && !destination.exists() {
                copy_link(source, &destination).map_err(io_error_at(source))?;
            }
        }
        Ok(Self {
            project: original.host().project(root)?,
            _folder: folder,
        })
    }
}

pub(crate) fn copy_file(source: &Utf8Path, destination: &Utf8Path) -> io::Result<()> {
    create_parent(destination)?;
    fs::copy(source, destination)?;
    Ok(())
}

fn copy_link(source: &Utf8Path, destination: &Utf8Path) -> io::Result<()> {
    create_parent(destination)?;
    symlink(source.read_link()?, destination)
}

pub(crate) fn create_parent(path: &Utf8Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
