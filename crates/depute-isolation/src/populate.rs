//! Fills a new copy with the project's files and repositories.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::Path,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_snapshot::{
    FileKind, GitRole, ScannedPath, Scanner, Snapshot, SnapshotEntry, Stat, within_limits,
};
use depute_types::{Cancel, Mirror};

use crate::{
    Error, Mounts, Recipe, WorkingCopy,
    copier::{Copier, Item},
    error::at,
    follow_up,
    large_items::LargeItems,
    relocate::relocate,
    repository::{self, copying},
};

/// The files in the folders above a project that decide how git treats the files in it.
pub(crate) const GIT_RULE_FILES: [&str; 2] = [".gitignore", ".gitattributes"];
/// Changes to ignored files are seldom merged, so the baseline doesn't save a larger one. If its old
/// version is needed after all, it is read from the project.
const MAX_IGNORED_BASELINE_BYTES: u64 = 64 << 10;

/// Fills the empty folder of `copy`. It releases `project_lock`, which keeps merges out of the
/// project, as soon as it has read that.
pub(crate) fn populate(
    copy: &mut WorkingCopy,
    project: &Sandbox,
    recipe: &Recipe<'_>,
    project_lock: File,
) -> Result<(), Error> {
    let all_copies = copy.folder.parent().unwrap_or(&copy.folder).to_owned();
    let withheld = [recipe.withheld, project.denied(), &[all_copies]].concat();
    let mut scanner = Scanner::new(project, &copy.git)
        .without(&withheld)
        .without(&[copy.project.join(".git")]);
    if let Some(layout) = scanner.layout()
        && let Ok(prefix) = copy.project.strip_prefix(&layout.top)
    {
        copy.manifest.prefix = prefix.into();
    }
    copy.manifest.is_mounted = recipe.mounts != Mounts::None;
    copy.manifest.merged = recipe.merged.clone();
    create_folders(copy)?;
    copy_rule_files_above_project(copy, &recipe.cancel)?;

    let mut scanned = scanner.scan_all();
    let working_trees = working_trees(&scanner, &scanned);
    scanned.retain(|found| !found.role.is_in_git_folder() && !found.path.ends_with(".git"));
    let root = copy.root();
    let copier = Copier {
        from: project.base(),
        to: &root,
        cancel: &recipe.cancel,
    };
    let mut large_items = plan_unlisted_folders(copy, &scanned, recipe.mounts, &withheld);
    let items = copy_files(copy, scanned, &copier, &mut large_items)?;
    for tree in &working_trees {
        if let Some(repository) = copying::copy(copy, tree, &withheld, &recipe.cancel)? {
            copy.manifest.repositories.push(repository);
        }
    }
    drop(project_lock);

    large_items.create_links(copy)?;
    if !copy.manifest.is_mounted {
        let mirror = Mirror {
            project: copy.project.clone(),
            copy: root.clone(),
        };
        relocate(&large_items.copied, &mirror);
    }
    copy.notes.extend(large_items.notes());
    copy.manifest.mounted = large_items.mounted;
    copy.manifest.linked = large_items.linked;
    take_baseline(copy)?;
    if let Some(work) = recipe.work {
        follow_up::add_earlier_work(copy, work)?;
    }
    copier.apply_folder_modes(&large_items.copied)?;
    copier.apply_folder_modes(&items)?;
    copy.save_manifest().map_err(at(&copy.folder))
}

fn create_folders(copy: &WorkingCopy) -> Result<(), Error> {
    let root = copy.root();
    fs::create_dir_all(&root).map_err(at(&root))?;
    copy.link_to_project()?;
    // Our own search for the copy's repository stops at this empty folder, so it never finds a
    // repository that happens to contain the folder of copies.
    fs::create_dir(copy.folder.join(".git")).map_err(at(&copy.folder))
}

fn copy_rule_files_above_project(copy: &WorkingCopy, cancel: &Cancel) -> Result<(), Error> {
    let mut items = Vec::new();
    for folder in copy.manifest.prefix.ancestors().skip(1) {
        for name in GIT_RULE_FILES {
            let path = folder.join(name);
            if let Some(stat) = Stat::of(copy.project_top().join(&path))
                && stat.kind == FileKind::File
            {
                items.push(Item {
                    path: path.into(),
                    stat,
                });
            }
        }
    }
    let copier = Copier {
        from: copy.project_top(),
        to: &copy.tree(),
        cancel,
    };
    copier.copy(&items)?;
    Ok(())
}

/// Returns the folders that have a repository: the project, its submodules and any other. An outer
/// one comes before those within it.
fn working_trees(scanner: &Scanner, scanned: &[ScannedPath]) -> BTreeSet<Utf8PathBuf> {
    let mut trees = BTreeSet::new();
    if scanner.layout().is_some() {
        trees.insert(Utf8PathBuf::new());
    }
    for found in scanned {
        if found.path.ends_with(".git")
            && found.stat.kind != FileKind::Link
            && let Some(tree) = found.path.parent().and_then(Utf8Path::from_path)
            && !tree.iter().any(|name| name == ".git")
        {
            trees.insert(tree.into());
        }
    }
    trees
}

/// Decides what to do with each folder whose entries the scan didn't list.
fn plan_unlisted_folders(
    copy: &WorkingCopy,
    scanned: &[ScannedPath],
    mounts: Mounts,
    withheld: &[Utf8PathBuf],
) -> LargeItems {
    let withheld: BTreeSet<&Path> = withheld
        .iter()
        .filter_map(|path| path.as_std_path().strip_prefix(&copy.project).ok())
        .collect();
    let mut large_items = LargeItems::default();
    for folder in scanned.iter().filter(|found| found.unlisted.is_some()) {
        let mounts = if mounts == Mounts::Layered && !can_write_in_layer(copy, &folder.path) {
            Mounts::ReadOnly
        } else {
            mounts
        };
        large_items.add_folder(&copy.project, folder, mounts, |path| {
            !withheld.contains(path)
        });
    }
    large_items
}

/// Whether we could write in a layer above this folder of the project. Unless we are root, the
/// folder must have our user and group.
fn can_write_in_layer(copy: &WorkingCopy, folder: &Path) -> bool {
    let owner = |path: &Path| {
        let metadata = path.metadata().ok()?;
        Some((metadata.uid(), metadata.gid()))
    };
    let we = owner(copy.folder.as_std_path());
    let is_root = we.is_some_and(|(user, _)| user == 0);
    is_root || we == owner(&copy.project.as_std_path().join(folder))
}

/// Copies the scanned files and the contents of [`LargeItems::copied`], and returns the former.
/// What is too large or unreadable is added to `large_items`.
fn copy_files(
    copy: &WorkingCopy,
    scanned: Vec<ScannedPath>,
    copier: &Copier<'_>,
    large_items: &mut LargeItems,
) -> Result<Vec<Item>, Error> {
    let fits = within_limits(scanned.iter().map(|found| found.stat.size));
    let tracked = if fits.contains(&false) {
        tracked_files(copy, &scanned)
    } else {
        BTreeSet::new()
    };
    let is_tracked = |path: &Path| tracked.contains(path.as_os_str().as_encoded_bytes());

    let mut items = Vec::new();
    let mut too_large = Vec::new();
    for (ScannedPath { path, stat, .. }, fits) in scanned.into_iter().zip(fits) {
        // A tracked file is copied whatever its size, since git would show a link there as a change.
        if fits || stat.kind != FileKind::File || is_tracked(&path) {
            items.push(Item { path, stat });
        } else {
            too_large.push(path);
        }
    }
    large_items.left_out.extend(copier.copy(&items)?);
    large_items
        .left_out
        .extend(copier.copy(&large_items.copied)?);
    for path in too_large {
        if copier.clone_file(&path).is_err() {
            large_items.add_file(path);
        }
    }
    Ok(items)
}

/// Returns the files that any repository in the project tracks, relative to the project.
fn tracked_files(copy: &WorkingCopy, scanned: &[ScannedPath]) -> BTreeSet<Vec<u8>> {
    let layouts = scanned
        .iter()
        .filter(|found| found.stat.kind == FileKind::Folder)
        .filter_map(|found| Utf8Path::from_path(&found.path))
        .filter(|folder| *folder == "" || copy.project.join(folder).join(".git").exists())
        .filter_map(|tree| repository::layout_of(&copy.project, tree));
    let project_prefix = format!("{}/", copy.project);
    let mut tracked = BTreeSet::new();
    for layout in layouts {
        for name in copy
            .git
            .folder(&layout.own)
            .tracked_paths()
            .unwrap_or_default()
        {
            let absolute = [layout.top.as_str().as_bytes(), b"/", &name].concat();
            if let Some(relative) = absolute.strip_prefix(project_prefix.as_bytes()) {
                tracked.insert(relative.to_vec());
            }
        }
    }
    tracked
}

fn take_baseline(copy: &WorkingCopy) -> Result<(), Error> {
    let should_save = |entry: &SnapshotEntry| {
        entry.role == GitRole::Ordinary || entry.stat.size <= MAX_IGNORED_BASELINE_BYTES
    };
    Snapshot::take(copy.scanner(), &copy.baseline(), should_save).map_err(at(&copy.folder))?;
    Ok(())
}
