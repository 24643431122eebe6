//! Gives a copy one of the project's repositories: its branches, index, stash, hooks and settings.
//!
//! Objects are not copied. The copy's repository borrows them, and stores only its new ones.

use std::{ffi::OsStr, fs, io::Read, os::unix::ffi::OsStrExt, path::Path};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Layout, Setting};
use depute_sandbox::real_path;
use depute_snapshot::{FileKind, Opener};
use depute_types::Cancel;

use super::{Repository, layout_of};
use crate::{
    Error, WorkingCopy,
    copier::{self, Copier, SizeLimit},
    error::at,
};

/// The entries of a git folder that are borrowed, belong to other working trees, or are copied separately.
const NOT_COPIED: &[&str] = &[
    "objects",
    "lfs/objects",
    "lfs/tmp",
    "worktrees",
    "modules",
    "commondir",
    "gitdir",
    "locked",
    "gc.pid",
    "config",
];
/// The entries that a linked working tree shares with the main one.
const SHARED: &[&str] = &[
    "hooks",
    "info",
    "refs",
    "reftable",
    "packed-refs",
    "logs",
    "shallow",
    "lfs",
    "rr-cache",
    "description",
];
/// The paths beneath [`SHARED`] that belong to the main working tree alone.
const NOT_SHARED: &[&str] = &[
    "info/sparse-checkout",
    "logs/HEAD",
    "refs/bisect",
    "refs/worktree",
    "refs/rewritten",
];
/// The settings that git needs in order to read an index. None of them names a program.
const FORMAT_SETTINGS: [&str; 3] = [
    "core.repositoryformatversion",
    "extensions.objectformat",
    "extensions.refstorage",
];
/// The settings that say where the working tree is.
const LOCATION_SETTINGS: [&str; 2] = ["core.worktree", "core.bare"];
const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// Copies the repository of the project's folder `tree`, whose files must be in the copy already.
/// Returns `None` if that folder has no repository.
///
/// Git is told to skip the tracked files that the copy lacks: those outside the project, and those
/// that are `withheld`.
pub(crate) fn copy(
    copy: &WorkingCopy,
    tree: &Utf8Path,
    withheld: &[Utf8PathBuf],
    cancel: &Cancel,
) -> Result<Option<Repository>, Error> {
    let Some(layout) = layout_of(&copy.project, tree) else {
        return Ok(None);
    };
    let top = layout.top.strip_prefix(copy.project_top()).unwrap_or(tree);
    let folder = create_git_folder(copy, &layout, top)?;
    let original = copy.git.folder(&layout.own);
    let git = copy.git.folder(copy.tree().join(&folder));

    copy_entries(&layout, git.path(), cancel)?;
    borrow_objects(copy, &layout, &git)?;
    let settings = original.settings()?;
    let absent = absent_files(&copy.project, &layout.top, &original, withheld)?;
    mark_absent(&git, &absent, &settings)?;
    copy_config(&layout, &git)?;
    let path_to_top = Utf8PathBuf::from("../".repeat(folder.iter().count())).join(top);
    adjust_config(&git, &settings, &path_to_top)?;

    let repository = Repository {
        tree: tree.into(),
        folder,
        refs: original.refs()?,
        log_length: original.reflog("HEAD").map_or(0, |log| log.len()),
    };
    // A linked working tree has its `HEAD` in a reftable of its own, which wasn't copied.
    if is_linked(&layout) && layout.own.join("reftable").exists() {
        git.set_head(&repository.refs)?;
    }
    let initial_index = copy.initial_index(&repository);
    save_index(&git, initial_index.parent().unwrap_or(&copy.folder), cancel)?;
    Ok(Some(repository))
}

/// Whether the working tree was added with `git worktree`.
fn is_linked(layout: &Layout) -> bool {
    layout.own != layout.common
}

/// Creates the git folder for the working tree at `top`, and returns its path. Both are relative to
/// [`WorkingCopy::tree`].
///
/// A submodule's git folder stays within that of the repository above it. Any other becomes `.git`.
fn create_git_folder(
    copy: &WorkingCopy,
    layout: &Layout,
    top: &Utf8Path,
) -> Result<Utf8PathBuf, Error> {
    let is_in_modules = |folder: &Utf8Path| {
        let mut outer = copy.manifest.repositories.iter();
        outer.any(|repository| folder.starts_with(repository.folder.join("modules")))
    };
    let dot_git = top.join(".git");
    let folder = match layout.own.strip_prefix(copy.project_top()) {
        Ok(folder) if !is_linked(layout) && is_in_modules(folder) => {
            let pointer = format!("gitdir: {}{folder}\n", "../".repeat(top.iter().count()));
            write_file(&copy.tree().join(dot_git), pointer.as_bytes())?;
            folder.to_owned()
        }
        _ => dot_git,
    };
    let absolute = copy.tree().join(&folder);
    fs::create_dir_all(&absolute).map_err(at(&absolute))?;
    Ok(folder)
}

/// Copies the entries of a git folder. A linked working tree becomes a repository of its own.
fn copy_entries(layout: &Layout, to: &Utf8Path, cancel: &Cancel) -> Result<(), Error> {
    let copier = |from| Copier { from, to, cancel };
    if !is_linked(layout) {
        return copy_missing(&copier(&layout.own), |_| true);
    }
    copy_missing(&copier(&layout.own), |path| !path.starts_with("reftable"))?;
    copy_missing(&copier(&layout.common), |path| {
        is_within(path, SHARED) && !is_within(path, NOT_SHARED)
    })
}

/// Copies the entries of a git folder that `is_wanted` accepts and the destination lacks.
fn copy_missing(copier: &Copier<'_>, is_wanted: impl Fn(&Path) -> bool) -> Result<(), Error> {
    let is_copied = |path: &Path| {
        let is_lock = path
            .extension()
            .is_some_and(|extension| extension == "lock");
        !is_within(path, NOT_COPIED) && !is_lock && is_wanted(path)
    };
    let mut items =
        copier::list(copier.from, Path::new(""), SizeLimit::NONE, is_copied).unwrap_or_default();
    // Through a link other than a hook, a commit in the copy could land in the project.
    items.retain(|item| item.stat.kind != FileKind::Link || item.path.starts_with("hooks"));
    items.retain(|item| item.is_folder() || !copier.to.as_std_path().join(&item.path).exists());
    copier.copy(&items)?;
    Ok(())
}

fn is_within(path: &Path, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| path.starts_with(prefix))
}

fn borrow_objects(copy: &WorkingCopy, layout: &Layout, git: &GitFolder) -> Result<(), Error> {
    let objects = copy.through_project_link(&layout.common.join("objects"));
    let alternates = git.path().join("objects/info/alternates");
    write_file(&alternates, format!("{objects}\n").as_bytes())?;
    for required in ["objects/pack", "refs"] {
        fs::create_dir_all(git.path().join(required)).map_err(at(git.path()))?;
    }
    Ok(())
}

/// Returns the names of the tracked files, of the working tree at `top`, that the copy lacks.
fn absent_files(
    project: &Utf8Path,
    top: &Utf8Path,
    original: &GitFolder,
    withheld: &[Utf8PathBuf],
) -> Result<Vec<Vec<u8>>, Error> {
    let is_fully_copied =
        top.starts_with(project) && !withheld.iter().any(|path| path.starts_with(top));
    if is_fully_copied {
        return Ok(Vec::new());
    }
    let mut names = original.tracked_paths()?;
    names.retain(|name| {
        let path = top.as_std_path().join(OsStr::from_bytes(name));
        !path.starts_with(project) || withheld.iter().any(|withheld| path.starts_with(withheld))
    });
    // A file with a conflict is listed once for each side, and can't be marked.
    let listed_once = names
        .chunk_by(|one, next| one == next)
        .filter(|repeats| repeats.len() == 1);
    Ok(listed_once.flatten().cloned().collect())
}

/// Marks files in the copy's index as outside the checkout. This comes before the configuration is
/// copied, so that git runs no program that it names.
fn mark_absent(git: &GitFolder, names: &[Vec<u8>], settings: &[Setting]) -> Result<(), Error> {
    if names.is_empty() {
        return Ok(());
    }
    for setting in settings {
        if FORMAT_SETTINGS.contains(&setting.name.as_str()) {
            git.configure("config", &["--", &setting.name, &setting.value])?;
        }
    }
    Ok(git.mark_absent(names)?)
}

fn copy_config(layout: &Layout, git: &GitFolder) -> Result<(), Error> {
    let mut bytes = Vec::new();
    if let Ok(file) = Opener::new(&layout.common).open(Path::new("config")) {
        file.take(MAX_CONFIG_BYTES)
            .read_to_end(&mut bytes)
            .map_err(at(&layout.common))?;
    }
    write_file(&git.path().join("config"), &bytes)
}

/// Corrects whatever in the original's `settings` depends on where the repository lies.
/// `path_to_top` leads from the copy's git folder to its working tree.
fn adjust_config(
    git: &GitFolder,
    settings: &[Setting],
    path_to_top: &Utf8Path,
) -> Result<(), Error> {
    let value_of = |name: &str| {
        let last = settings.iter().rfind(|setting| setting.name == name);
        last.map(|setting| setting.value.as_str())
    };
    if let Some(worktree) = value_of("core.worktree")
        && real_path(&git.path().join(worktree)) != real_path(&git.path().join(path_to_top))
    {
        let has_own_file = git.path().join("config.worktree").is_file();
        let file = if has_own_file {
            "config.worktree"
        } else {
            "config"
        };
        git.configure(
            file,
            &["--replace-all", "core.worktree", path_to_top.as_str()],
        )?;
    }
    // A linked working tree may belong to a bare repository.
    if value_of("core.bare") == Some("true") {
        git.configure("config", &["--replace-all", "core.bare", "false"])?;
    }
    // An include may apply only in certain folders, as a work identity often does.
    if settings
        .iter()
        .any(|setting| setting.name.starts_with("include"))
    {
        let present = git.settings()?;
        for setting in settings {
            if !present.contains(setting) && !LOCATION_SETTINGS.contains(&setting.name.as_str()) {
                git.configure("config", &["--add", "--", &setting.name, &setting.value])?;
            }
        }
    }
    Ok(())
}

/// Copies the index of `git`, if it has one, into the folder `to`.
fn save_index(git: &GitFolder, to: &Utf8Path, cancel: &Cancel) -> Result<(), Error> {
    fs::create_dir_all(to).map_err(at(to))?;
    let from = git.path();
    let is_index = |path: &Path| path == Path::new("index");
    let index = copier::list(from, Path::new(""), SizeLimit::NONE, is_index).unwrap_or_default();
    Copier { from, to, cancel }.copy(&index)?;
    Ok(())
}

fn write_file(file: &Utf8Path, bytes: &[u8]) -> Result<(), Error> {
    fs::create_dir_all(file.parent().unwrap_or(file)).map_err(at(file))?;
    fs::write(file, bytes).map_err(at(file))
}
