//! Finds how a copy's files differ from its baseline, and which of that is the agent's work.

use std::{collections::HashSet, ffi::OsStr, path::Path};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_snapshot::{
    Difference, Entry, MAX_FILE_BYTES, Rebuilt, Role, Snapshot, Stat, Unlisted, within_limits,
};
use depute_types::{Content, Edit};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{Error, WorkingCopy, error::at, merge, renames::is_similar, written::Written};

/// So many removed texts, of up to this size, are compared line by line with the new files that git ignores.
const MAX_RENAMED_TEXTS: usize = 20;
const MAX_RENAMED_TEXT_BYTES: u64 = 256 << 10;
const INCLUDE: &str = ".worktreeinclude";
const MAX_INCLUDE_BYTES: u64 = 1 << 20;

/// An edit, with what the file system said of each version.
pub(crate) struct Change {
    pub(crate) edit: Edit,
    pub(crate) old_stat: Option<Stat>,
    pub(crate) new_stat: Option<Stat>,
}

/// What was done in a copy's working tree.
pub(crate) struct Work {
    pub(crate) changes: Vec<Change>,
    /// The folders in which a repository was made.
    pub(crate) new_repositories: Vec<Utf8PathBuf>,
    /// What changed and is no work by the rules, though a person may well think so.
    pub(crate) dropped: Vec<Utf8PathBuf>,
}

pub(crate) fn find(copy: &WorkingCopy, written: &Written) -> Result<Work, Error> {
    let mut baseline =
        Snapshot::open(copy.scanner(), &copy.baseline()).map_err(at(&copy.folder))?;
    let differences = baseline.differences();
    let tree = Sandbox::new(copy.root())?;
    let project = Sandbox::new(&copy.project)?;
    let is_new_repository =
        |it: &&Difference| it.old.is_none() && it.path.file_name() == Some(OsStr::new(".git"));
    let new_repositories = differences.iter().filter(is_new_repository);
    let new_repositories = new_repositories
        .filter_map(|it| Some(it.utf8_path()?.parent()?.to_owned()))
        .collect();

    let counted = select(&differences, &baseline, &tree, written, &included(&project));
    let sizes = counted
        .iter()
        .map(|it| it.new_file().map_or(0, |entry| entry.stat.size));
    let mut not_kept = Vec::from_iter(
        differences
            .iter()
            .filter(|it| hides_work(it))
            .map(Difference::shown_path),
    );
    let mut changes = Vec::new();
    for (difference, fits) in counted.iter().zip(within_limits(sizes)) {
        match fits
            .then(|| read_change(difference, &baseline, &tree, &project))
            .flatten()
        {
            Some(change) => changes.push(change),
            None => not_kept.push(difference.shown_path()),
        }
    }
    if !not_kept.is_empty() {
        return Err(Error::NotKept(not_kept));
    }
    // What a tool rebuilds isn't compared, but a file tool's write there is meant.
    for path in written
        .paths()
        .filter(|path| !is_listed(&baseline, &differences, path))
    {
        let edit = Edit::new(
            path,
            merge::read(&project, path)?,
            merge::read(&tree, path)?,
        );
        changes.extend(edit.new.is_some().then_some(Change {
            edit,
            old_stat: None,
            new_stat: None,
        }));
    }
    for Change { edit, .. } in &mut changes {
        edit.folders = merge::missing_folders(tree.base(), &edit.path);
        if let Some(content) = &mut edit.new {
            replace_paths(
                content,
                [&copy.tree(), &copy.way_to_project()],
                copy.project_top(),
            );
        }
    }
    changes.retain(|change| change.edit.old != change.edit.new);
    changes.sort_by(|one, other| one.edit.path.as_str().cmp(other.edit.path.as_str()));
    let is_dropped = |it: &&Difference| {
        looks_meant(it, &baseline) && !changes.iter().any(|kept| kept.edit.path == it.path)
    };
    let dropped = differences
        .iter()
        .filter(is_dropped)
        .map(Difference::shown_path)
        .collect();
    Ok(Work {
        changes,
        new_repositories,
        dropped,
    })
}

/// Whether it is an edit of an ignored file among ordinary ones, as `.env` is, or new dependencies that git would add.
fn looks_meant(difference: &Difference, baseline: &Snapshot) -> bool {
    match (difference.old, difference.new) {
        (Some(old), Some(new))
            if new.has_content() && old.role == Role::Ignored && difference.changes_a_file() =>
        {
            let folder = difference
                .path
                .parent()
                .and_then(|folder| baseline.entry(folder));
            folder.is_some_and(|folder| folder.role == Role::Ordinary)
        }
        (None, Some(new)) => {
            new.role == Role::Ordinary
                && new.unlisted == Some(Unlisted::Rebuilt(Rebuilt::Dependencies))
        }
        _ => false,
    }
}

/// Whether the baseline or the comparison with it has this path.
fn is_listed(baseline: &Snapshot, differences: &[Difference], path: &Utf8Path) -> bool {
    let position = differences.binary_search_by(|it| it.path.as_os_str().cmp(path.as_os_str()));
    position.is_ok() || baseline.entry(path).is_some()
}

/// Whether it is a folder whose files would count, and can't be listed.
fn hides_work(difference: &Difference) -> bool {
    let is_unknown = |entry: &Entry| {
        matches!(
            entry.unlisted,
            Some(Unlisted::TooMany | Unlisted::Unreadable)
        )
    };
    difference
        .new
        .is_some_and(|new| new.role == Role::Ordinary && is_unknown(&new))
}

/// The differences that are work, and not what a build or a test left.
fn select<'a>(
    differences: &'a [Difference],
    baseline: &Snapshot,
    tree: &Sandbox,
    written: &Written,
    included: &Gitignore,
) -> Vec<&'a Difference> {
    let is_in_git_folder = |path: &Path| path.iter().any(|name| name == ".git");
    let files = differences
        .iter()
        .filter(|it| it.changes_a_file() && !is_in_git_folder(&it.path));
    let is_work = |it: &&Difference| {
        let is_ordinary = it
            .old_file()
            .into_iter()
            .chain(it.new_file())
            .any(|entry| entry.role == Role::Ordinary);
        // Git has no other version of an ignored file, so cleaning the copy must not take it from the project.
        let is_meant = it.new_file().is_some()
            && (it.utf8_path().is_some_and(|path| written.has(path))
                || included
                    .matched_path_or_any_parents(&it.path, false)
                    .is_ignore());
        is_ordinary || is_meant
    };
    let (mut work, ignored): (Vec<_>, Vec<_>) = files.partition(is_work);

    // A file that was moved to an ignored name would otherwise be lost.
    let removed = Vec::from_iter(
        work.iter()
            .filter(|it| it.new_file().is_none())
            .filter_map(|it| it.old_file()),
    );
    let identities = HashSet::<_>::from_iter(removed.iter().map(|entry| entry.stat.identity()));
    let has_moved_own_file = written
        .paths()
        .any(|path| tree.base().join(path).symlink_metadata().is_err());
    let is_small = |size: u64| size <= MAX_RENAMED_TEXT_BYTES;
    let read = |entry: &Entry| {
        Some(Content::from((
            baseline.read(entry).ok()??,
            entry.stat.mode,
        )))
    };
    let texts = Vec::from_iter(
        removed
            .iter()
            .filter(|old| is_small(old.stat.size))
            .take(MAX_RENAMED_TEXTS)
            .filter_map(|old| read(old)),
    );
    let is_destination = |it: &&Difference| {
        let Some(new) = it.new_file() else {
            return false;
        };
        if identities.contains(&new.stat.identity()) {
            return true;
        }
        let mut same_size = removed
            .iter()
            .filter(|old| old.stat.size == new.stat.size)
            .peekable();
        let may_be_edited = it.old.is_none()
            && is_small(new.stat.size)
            && (has_moved_own_file || !texts.is_empty());
        let is_worth_reading = new.stat.size > 0 && (may_be_edited || same_size.peek().is_some());
        let now = it
            .utf8_path()
            .filter(|_| is_worth_reading)
            .and_then(|path| merge::read(tree, path).ok()?);
        now.is_some_and(|now| {
            same_size.any(|old| read(old).is_some_and(|old| old.bytes == now.bytes))
                || (may_be_edited
                    && ((has_moved_own_file && written.has_version(&now.bytes))
                        || texts.iter().any(|old| is_similar(old, &now))))
        })
    };
    work.extend(ignored.into_iter().filter(is_destination));
    work
}

/// The ignored files whose changes the project asks to have merged.
fn included(project: &Sandbox) -> Gitignore {
    let bytes = project
        .locate(INCLUDE)
        .and_then(|file| file.read(MAX_INCLUDE_BYTES))
        .unwrap_or_default();
    let mut builder = GitignoreBuilder::new(".");
    for line in encoding_rs::UTF_8.decode(&bytes).0.split(['\r', '\n']) {
        // Git passes over a pattern that makes no sense, too.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// `None` if a version can't be had.
fn read_change(
    difference: &Difference,
    baseline: &Snapshot,
    tree: &Sandbox,
    project: &Sandbox,
) -> Option<Change> {
    let path = difference.utf8_path()?;
    let old = match difference.old_file() {
        Some(entry) => read_old(path, entry, baseline, project)?,
        None => None,
    };
    let new = match difference.new_file() {
        Some(_) => merge::read(tree, path).ok()?,
        None => None,
    };
    let [old_stat, new_stat] =
        [difference.old_file(), difference.new_file()].map(|entry| entry.map(|it| it.stat));
    Some(Change {
        edit: Edit::new(path, old, new),
        old_stat,
        new_stat,
    })
}

fn read_old(
    path: &Utf8Path,
    entry: &Entry,
    baseline: &Snapshot,
    project: &Sandbox,
) -> Option<Option<Content>> {
    if let Some(bytes) = baseline.read(entry).ok()? {
        return Some(Some((bytes, entry.stat.mode).into()));
    }
    let is_as_copied =
        |now: Stat| now.size == entry.stat.size && now.modified == entry.stat.modified;
    if entry.stat.size > MAX_FILE_BYTES {
        None
    } else if Stat::of(project.base().join(path)).is_some_and(is_as_copied) {
        merge::read(project, path).ok()
    } else {
        // The project has changed it too. Nothing has these bytes, so the merge sees the conflict.
        Some(Some((b"\0unknown".to_vec(), entry.stat.mode).into()))
    }
}

/// The paths of a copy, in a text or a link, would soon lead nowhere. So each becomes the `original` that it stands for.
pub(crate) fn replace_paths(content: &mut Content, paths: [&Utf8Path; 2], original: &Utf8Path) {
    let Ok(text) = str::from_utf8(&content.bytes) else {
        return;
    };
    let [tree, link] = paths.map(Utf8Path::as_str);
    if (text.contains(tree) || text.contains(link)) && !text.contains('\0') {
        content.bytes = text
            .replace(tree, original.as_str())
            .replace(link, original.as_str())
            .into();
    }
}
