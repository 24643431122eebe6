//! Fills a new copy.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::Path,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_snapshot::{Entry, Found, Kind, Role, Scanner, Snapshot, Stat, within_limits};
use depute_types::Mirror;

use crate::{
    Error, Mounts, Recipe, WorkingCopy,
    error::at,
    files::{Copier, Item},
    follow_up, git_folders,
    lending::Loans,
    relocating,
};

/// The files above a project that decide how git treats those in it.
const RULES_ABOVE: [&str; 2] = [".gitignore", ".gitattributes"];
/// Few changes to ignored files are merged, so the baseline of a larger one is read from the project if it is needed.
const MAX_IGNORED_BASELINE_BYTES: u64 = 64 << 10;

/// `turn` keeps merges out of the project, and is given up once that has been read.
pub(crate) fn fill(
    copy: &mut WorkingCopy,
    project: &Sandbox,
    recipe: &Recipe<'_>,
    turn: File,
) -> Result<(), Error> {
    let copies = copy.folder.parent().unwrap_or(&copy.folder).to_owned();
    let withheld = [recipe.withheld, project.denied(), &[copies]].concat();
    let mut scanner = Scanner::new(project, &copy.git)
        .without(&withheld)
        .without(&[copy.project.join(".git")]);
    let top = scanner.layout().map(|layout| layout.top.clone());
    copy.manifest.prefix = top
        .as_ref()
        .and_then(|top| copy.project.strip_prefix(top).ok())
        .unwrap_or("".as_ref())
        .into();
    copy.manifest.is_mounted = recipe.mounts != Mounts::None;
    copy.manifest.merged = recipe.merged.clone();
    let root = copy.root();
    fs::create_dir_all(&root).map_err(at(&root))?;
    copy.link_to_project()?;
    // Depute's own search for the copy's repository ends here, and never finds one that holds the folder of copies.
    fs::create_dir(copy.folder.join(".git")).map_err(at(&copy.folder))?;
    copy_rules_above(copy, recipe)?;

    let mut found = scanner.scan_all();
    let trees = Vec::from_iter(
        top.map(|_| Utf8PathBuf::new())
            .into_iter()
            .chain(inner_working_trees(&found)),
    );
    found.retain(|it| !it.role.is_gits() && !it.path.ends_with(".git"));
    let copier = Copier {
        from: project.base(),
        to: &root,
        cancel: &recipe.cancel,
    };
    let (items, mut loans) = copy_files(copy, found, &copier, recipe, &withheld)?;
    for tree in &trees {
        let repository = git_folders::copy_repository(copy, tree, &withheld, &recipe.cancel)?;
        copy.manifest.repositories.extend(repository);
    }
    drop(turn);

    loans.link(copy)?;
    if !copy.manifest.is_mounted {
        relocating::relocate(
            &loans.copied,
            &Mirror {
                project: copy.project.clone(),
                copy: root.clone(),
            },
        );
    }
    copy.notes.extend(loans.notes());
    copy.manifest.mounted = std::mem::take(&mut loans.mounted);
    copy.manifest.linked = std::mem::take(&mut loans.linked);
    let is_wanted = |entry: &Entry| {
        entry.role == Role::Ordinary || entry.stat.size <= MAX_IGNORED_BASELINE_BYTES
    };
    Snapshot::take(copy.scanner(), &copy.baseline(), is_wanted).map_err(at(&copy.folder))?;
    if let Some(work) = recipe.work {
        follow_up::take_up(copy, work)?;
    }
    copier.close_folders(&loans.copied)?;
    copier.close_folders(&items)?;
    copy.save_manifest().map_err(at(&copy.folder))
}

/// The submodules, and any other folder that has a repository of its own. One comes before those within it.
fn inner_working_trees(found: &[Found]) -> BTreeSet<Utf8PathBuf> {
    let markers = found
        .iter()
        .filter(|it| it.path.ends_with(".git") && it.stat.kind != Kind::Link);
    let trees = markers.filter_map(|it| Utf8Path::from_path(it.path.parent()?));
    trees
        .filter(|tree| !tree.iter().any(|name| name == ".git"))
        .map(Into::into)
        .collect()
}

fn copy_rules_above(copy: &WorkingCopy, recipe: &Recipe<'_>) -> Result<(), Error> {
    let rules = copy
        .manifest
        .prefix
        .ancestors()
        .skip(1)
        .flat_map(|folder| RULES_ABOVE.map(|name| folder.join(name)));
    let with_stat = |path: Utf8PathBuf| {
        Some((
            path.clone().into(),
            Stat::of(copy.project_top().join(path))?,
        ))
    };
    let items = Vec::from_iter(
        rules
            .filter_map(with_stat)
            .filter(|(_, stat)| stat.kind == Kind::File),
    );
    Copier {
        from: copy.project_top(),
        to: &copy.tree(),
        cancel: &recipe.cancel,
    }
    .copy(&items)
    .map(drop)
}

/// Copies the working tree. Gives what it copied, and what it decided about the large things.
fn copy_files(
    copy: &WorkingCopy,
    found: Vec<Found>,
    copier: &Copier<'_>,
    recipe: &Recipe<'_>,
    withheld: &[Utf8PathBuf],
) -> Result<(Vec<Item>, Loans), Error> {
    let withheld = BTreeSet::from_iter(
        withheld
            .iter()
            .filter_map(|path| path.as_std_path().strip_prefix(&copy.project).ok()),
    );
    let mut loans = Loans::default();
    for folder in found.iter().filter(|it| it.unlisted.is_some()) {
        let mounts = match recipe.mounts {
            Mounts::Layered if !is_ours(copy, &folder.path) => Mounts::ReadOnly,
            mounts => mounts,
        };
        loans.add_folder(&copy.project, folder, mounts, |path| {
            !withheld.contains(path)
        });
    }

    let fits = within_limits(found.iter().map(|it| it.stat.size));
    let tracked = if fits.contains(&false) {
        tracked_files(copy, &found)
    } else {
        BTreeSet::new()
    };
    let (mut items, mut huge) = (Vec::new(), Vec::new());
    for (Found { path, stat, .. }, fits) in found.into_iter().zip(fits) {
        // Git would show a link in the place of a tracked file as a change.
        if fits || stat.kind != Kind::File || tracked.contains(path.as_os_str().as_encoded_bytes())
        {
            items.push((path, stat));
        } else {
            huge.push(path);
        }
    }
    let mut unreadable = copier.copy(&items)?;
    unreadable.extend(copier.copy(&loans.copied)?);
    loans.left_out.extend(unreadable);
    for path in huge.into_iter().filter(|path| !copier.clone_file(path)) {
        match Utf8PathBuf::from_path_buf(path) {
            Ok(path) => loans.linked.push(path),
            Err(path) => loans.left_out.push(path),
        }
    }
    Ok((items, loans))
}

/// Whether this folder of the project has our user and group. Only root can write in a layer above any other.
fn is_ours(copy: &WorkingCopy, folder: &Path) -> bool {
    let owner = |path: &Path| {
        path.metadata()
            .ok()
            .map(|metadata| (metadata.uid(), metadata.gid()))
    };
    let ours = owner(copy.folder.as_std_path());
    ours.is_some_and(|(user, _)| user == 0)
        || ours == owner(&copy.project.as_std_path().join(folder))
}

/// Those of every repository in the project, by their paths in the project.
fn tracked_files(copy: &WorkingCopy, found: &[Found]) -> BTreeSet<Vec<u8>> {
    let folders = found
        .iter()
        .filter(|it| it.stat.kind == Kind::Folder)
        .filter_map(|it| Utf8Path::from_path(&it.path));
    let trees =
        folders.filter(|folder| *folder == "" || copy.project.join(folder).join(".git").exists());
    let mut tracked = BTreeSet::new();
    for layout in trees.filter_map(|tree| git_folders::original(&copy.project, tree)) {
        let project = format!("{}/", copy.project);
        for name in copy
            .git
            .folder(&layout.own)
            .tracked_paths()
            .unwrap_or_default()
        {
            let path = [layout.top.as_str().as_bytes(), b"/", &name].concat();
            tracked.extend(path.strip_prefix(project.as_bytes()).map(Vec::from));
        }
    }
    tracked
}
