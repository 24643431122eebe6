//! Gives a copy the project's repositories: their branches, index, stash, hooks and settings.
//!
//! Objects are not copied. The copy's repository borrows them, and keeps only its new ones.

use std::{ffi::OsStr, fs, io::Read, os::unix::ffi::OsStrExt, path::Path};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Layout, Refs, Setting};
use depute_sandbox::real_path;
use depute_snapshot::{Kind, Opener};
use depute_types::Cancel;
use serde::{Deserialize, Serialize};

use crate::{
    Error, WorkingCopy,
    copy::joined,
    error::at,
    files::{self, Copier, Size},
};

/// These are borrowed, belong to other working trees, or are copied with the submodule that they belong to.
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
/// All that a linked working tree shares with the main one.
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
/// The main working tree's own files among those.
const UNSHARED: &[&str] = &[
    "info/sparse-checkout",
    "logs/HEAD",
    "refs/bisect",
    "refs/worktree",
    "refs/rewritten",
];
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// One of the project's repositories, as a copy began with it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Repository {
    /// Its working tree, relative to the project. It is empty for the project's own, even if that lies above.
    pub(crate) tree: Utf8PathBuf,
    /// Its git folder in the copy, relative to the top.
    folder: Utf8PathBuf,
    pub(crate) refs: Refs,
    /// How many entries the log of `HEAD` had.
    pub(crate) log_length: usize,
}

/// The repository whose working tree is this folder of the project.
pub(crate) fn original(project: &Utf8Path, tree: &Utf8Path) -> Option<Layout> {
    let folder = joined(project, tree);
    let is_its_own =
        |layout: &Layout| tree == "" || (layout.top == folder && real_path(&folder) == folder);
    Layout::of(&folder)
        .ok()
        .filter(|layout| is_its_own(layout) && layout.own.join("HEAD").is_file())
}

/// Whether no command has pointed a part of a copy's git folder elsewhere. Git would then read outside the copy for us.
pub(crate) fn is_sound(git: &GitFolder) -> bool {
    let entries = files::list(git.path(), Path::new(""), Size::ANY, |path| {
        !path.starts_with("hooks")
    });
    let Some(entries) = entries else { return false };
    let leads_out = entries
        .iter()
        .any(|(path, stat)| stat.kind == Kind::Link || path == Path::new("commondir"));
    !leads_out && real_path(git.path()) == git.path() && git.path().join("HEAD").is_file()
}

impl Repository {
    pub(crate) fn original(&self, project: &Utf8Path) -> Option<Layout> {
        original(project, &self.tree)
    }

    pub(crate) fn in_copy(&self, copy: &WorkingCopy) -> GitFolder {
        copy.git.folder(copy.tree().join(&self.folder))
    }

    /// The same, if it [is sound](is_sound).
    pub(crate) fn in_copy_if_sound(&self, copy: &WorkingCopy) -> Option<GitFolder> {
        Some(self.in_copy(copy)).filter(is_sound)
    }

    /// Where the index that it began with is kept.
    pub(crate) fn first_index(&self, copy: &WorkingCopy) -> Utf8PathBuf {
        copy.folder.join("indexes").join(&self.folder).join("index")
    }

    /// The name by which it knows this path of the project, if that lies in its working tree.
    pub(crate) fn name_of(&self, path: &Utf8Path, prefix: &Utf8Path) -> Option<Utf8PathBuf> {
        if self.tree == "" {
            Some(prefix.join(path))
        } else {
            path.strip_prefix(&self.tree).ok().map(Into::into)
        }
    }
}

/// Copies the repository of this folder of the project, whose files are in the copy already. Git is to pass over the
/// tracked files that the copy goes without: those beside the project, and those that are `withheld`.
pub(crate) fn copy_repository(
    copy: &WorkingCopy,
    tree: &Utf8Path,
    withheld: &[Utf8PathBuf],
    cancel: &Cancel,
) -> Result<Option<Repository>, Error> {
    let Some(layout) = original(&copy.project, tree) else {
        return Ok(None);
    };
    let top = layout
        .top
        .strip_prefix(copy.project_top())
        .unwrap_or(tree)
        .to_owned();
    let original = copy.git.folder(&layout.own);
    let folder = place_git_folder(copy, &layout, &top)?;
    let mut repository = Repository {
        tree: tree.into(),
        folder,
        refs: Refs::default(),
        log_length: 0,
    };
    let git = repository.in_copy(copy);

    copy_entries(&layout, git.path(), cancel)?;
    let objects = copy.reachable(&layout.common.join("objects"));
    write(
        &git.path().join("objects/info/alternates"),
        format!("{objects}\n").as_bytes(),
    )?;
    for needed in ["objects/pack", "refs"] {
        fs::create_dir_all(git.path().join(needed)).map_err(at(git.path()))?;
    }
    let settings = original.settings()?;
    let lacks_files = !layout.top.starts_with(&copy.project)
        || withheld.iter().any(|it| it.starts_with(&layout.top));
    if lacks_files {
        let is_absent = |path: &Path| {
            !path.starts_with(&copy.project) || withheld.iter().any(|it| path.starts_with(it))
        };
        mark_absent(&original, &git, &settings, |name| {
            is_absent(&layout.top.as_std_path().join(name))
        })?;
    }
    let way_to_tree = Utf8PathBuf::from("../".repeat(repository.folder.iter().count())).join(&top);
    copy_settings(&layout, &git, &settings, &way_to_tree)?;

    repository.refs = original.refs()?;
    repository.log_length = original.reflog("HEAD").map_or(0, |log| log.len());
    if layout.own != layout.common && layout.own.join("reftable").exists() {
        git.set_head(&repository.refs)?;
    }
    let first_index = repository.first_index(copy);
    let kept_in = first_index.parent().unwrap_or(&copy.folder);
    fs::create_dir_all(kept_in).map_err(at(kept_in))?;
    let is_index = |path: &Path| path == Path::new("index");
    let index = files::list(git.path(), Path::new(""), Size::ANY, is_index).unwrap_or_default();
    Copier {
        from: git.path(),
        to: kept_in,
        cancel,
    }
    .copy(&index)?;
    Ok(Some(repository))
}

/// Makes the git folder of the working tree at `top`, and says where. A submodule's stays within that of the
/// repository above it. Any other becomes `.git`.
fn place_git_folder(
    copy: &WorkingCopy,
    layout: &Layout,
    top: &Utf8Path,
) -> Result<Utf8PathBuf, Error> {
    let marker = top.join(".git");
    let is_submodule = |folder: &&Utf8Path| {
        let mut above = copy.manifest.repositories.iter();
        layout.own == layout.common && above.any(|it| folder.starts_with(it.folder.join("modules")))
    };
    let folder = match layout
        .own
        .strip_prefix(copy.project_top())
        .ok()
        .filter(is_submodule)
    {
        Some(folder) => {
            let pointer = format!("gitdir: {}{folder}\n", "../".repeat(top.iter().count()));
            write(&copy.tree().join(marker), pointer.as_bytes())?;
            folder.to_owned()
        }
        None => marker,
    };
    let place = copy.tree().join(&folder);
    fs::create_dir_all(&place).map_err(at(&place))?;
    Ok(folder)
}

fn copy_entries(layout: &Layout, to: &Utf8Path, cancel: &Cancel) -> Result<(), Error> {
    let is_among = |path: &Path, names: &[&str]| names.iter().any(|name| path.starts_with(name));
    let copy_from = |from: &Utf8Path, wanted: &dyn Fn(&Path) -> bool| {
        let is_copied = |path: &Path| {
            !is_among(path, NOT_COPIED) && path.extension().is_none_or(|it| it != "lock")
        };
        let mut items = files::list(from, Path::new(""), Size::ANY, |path| {
            is_copied(path) && wanted(path)
        });
        let items = items.get_or_insert_default();
        // Through any other link, a commit in the copy could land in the project.
        items.retain(|(path, stat)| stat.kind != Kind::Link || path.starts_with("hooks"));
        items.retain(|(path, stat)| {
            stat.kind == Kind::Folder || !to.as_std_path().join(path).exists()
        });
        Copier { from, to, cancel }.copy(items).map(drop)
    };
    if layout.own == layout.common {
        return copy_from(&layout.own, &|_| true);
    }
    copy_from(&layout.own, &|path| !path.starts_with("reftable"))?;
    copy_from(&layout.common, &|path| {
        is_among(path, SHARED) && !is_among(path, UNSHARED)
    })
}

fn mark_absent(
    original: &GitFolder,
    git: &GitFolder,
    settings: &[Setting],
    is_absent: impl Fn(&Path) -> bool,
) -> Result<(), Error> {
    let mut absent = original.tracked_paths()?;
    absent.retain(|name| is_absent(Path::new(OsStr::from_bytes(name))));
    // A file that has a conflict is listed once for each side, and can't be marked.
    let absent = Vec::from_iter(
        absent
            .chunk_by(|one, next| one == next)
            .filter(|it| it.len() == 1)
            .map(|it| it[0].clone()),
    );
    if absent.is_empty() {
        return Ok(());
    }
    // Git needs these to read the index, and they name no program.
    let formats = [
        "core.repositoryformatversion",
        "extensions.objectformat",
        "extensions.refstorage",
    ];
    for setting in settings
        .iter()
        .filter(|setting| formats.contains(&setting.name.as_str()))
    {
        git.configure("config", &["--", &setting.name, &setting.value])?;
    }
    Ok(git.mark_absent(&absent)?)
}

/// `way_to_tree` leads from the git folder to its working tree.
fn copy_settings(
    layout: &Layout,
    git: &GitFolder,
    settings: &[Setting],
    way_to_tree: &Utf8Path,
) -> Result<(), Error> {
    let mut bytes = Vec::new();
    if let Ok(file) = Opener::new(&layout.common).open(Path::new("config")) {
        file.take(MAX_SETTINGS_BYTES)
            .read_to_end(&mut bytes)
            .map_err(at(&layout.common))?;
    }
    write(&git.path().join("config"), &bytes)?;

    let value = |name: &str| {
        settings
            .iter()
            .rfind(|setting| setting.name == name)
            .map(|it| it.value.as_str())
    };
    let own_file = if git.path().join("config.worktree").is_file() {
        "config.worktree"
    } else {
        "config"
    };
    let tree = real_path(&git.path().join(way_to_tree));
    if value("core.worktree").is_some_and(|named| real_path(&git.path().join(named)) != tree) {
        git.configure(
            own_file,
            &["--replace-all", "core.worktree", way_to_tree.as_str()],
        )?;
    }
    // A working tree may belong to a bare repository.
    if value("core.bare") == Some("true") {
        git.configure("config", &["--replace-all", "core.bare", "false"])?;
    }
    // What is included may depend on where the repository lies, as a work identity often does.
    if settings
        .iter()
        .any(|setting| setting.name.starts_with("include"))
    {
        let present = git.settings()?;
        let is_place =
            |setting: &Setting| ["core.worktree", "core.bare"].contains(&setting.name.as_str());
        for missing in settings
            .iter()
            .filter(|setting| !present.contains(setting) && !is_place(setting))
        {
            git.configure("config", &["--add", "--", &missing.name, &missing.value])?;
        }
    }
    Ok(())
}

fn write(file: &Utf8Path, bytes: &[u8]) -> Result<(), Error> {
    fs::create_dir_all(file.parent().unwrap_or(file))
        .and_then(|()| fs::write(file, bytes))
        .map_err(at(file))
}
