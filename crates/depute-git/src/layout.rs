//! Where a repository's parts lie. A command of an earlier run may have written anything inside the project, so
//! nothing there is taken at its word. Shared by Depute's crates, and no part of the API.

use std::{collections::BTreeSet, fs::File, io::Read};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{configuration, error::Error};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The real folders of a project's repository.
#[derive(Debug, Clone)]
pub struct Layout {
    /// The top of the working tree.
    pub top: Utf8PathBuf,
    /// This working tree's git folder.
    pub own: Utf8PathBuf,
    /// The one that all of the repository's working trees share.
    pub common: Utf8PathBuf,
}

impl Layout {
    /// That of the repository which holds the folder at this real path.
    pub fn of(project: &Utf8Path) -> Result<Self, Error> {
        let top = project
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .ok_or(Error::NoRepository)?;
        let Self { own, common, .. } = as_git_finds_it(top);
        let is_ours = match own.starts_with(project) {
            true => [&common, &real_path(&common.join("objects"))]
                .iter()
                .all(|it| it.starts_with(project)),
            // A command can write in a worktree's own folder, so that may name only the repository that holds it.
            false => {
                let holds_it = common == own || own.parent() == Some(&common.join("worktrees"));
                top != project || (holds_it && leads_back(&own, project))
            }
        };
        is_ours
            .then(|| Self {
                top: top.to_owned(),
                own,
                common,
            })
            .ok_or(Error::Foreign)
    }
}

/// The branch that is checked out in the repository of this real path. It runs no program.
pub fn branch(project: &Utf8Path) -> Option<String> {
    let head = text(&Layout::of(project).ok()?.own.join("HEAD"))?;
    // With references in a table, this file holds a name that no branch can have.
    head.trim()
        .strip_prefix("ref: refs/heads/")
        .filter(|name| !name.starts_with('.'))
        .map(str::to_owned)
}

/// The repository's own folders, which lie elsewhere for a worktree, a submodule or a subfolder.
pub fn folders(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(Layout { top, own, common }) = Layout::of(project) else {
        return Vec::new();
    };
    let folders = BTreeSet::from([common, own]).into_iter();
    let folders =
        folders.filter(|folder| !folder.starts_with(project) && folder.join("HEAD").is_file());
    let above = project
        .ancestors()
        .skip(1)
        .filter(|folder| folder.starts_with(&top));
    let files = above
        .flat_map(|folder| [".git", ".gitignore", ".gitattributes"].map(|name| folder.join(name)))
        .filter(|file| !file.is_symlink());
    folders.chain(files).collect()
}

/// The folder outside the project that a commit writes, as in a worktree or a submodule.
pub fn written_elsewhere(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let layout = Layout::of(project)
        .ok()
        .filter(|it| it.top == project && !it.common.starts_with(project));
    layout
        .map(|it| it.common)
        .into_iter()
        .filter(|folder| folder.join("HEAD").is_file())
        .collect()
}

/// The working tree that holds the project as a subfolder, and its git folder.
pub fn above(project: &Utf8Path) -> Option<(Utf8PathBuf, Utf8PathBuf)> {
    Layout::of(project)
        .ok()
        .filter(|it| it.top != project)
        .map(|it| (it.top, it.own))
}

/// The `.git` file of each of the repository's other working trees. Git prunes a tree whose file it can't see.
pub fn other_worktrees(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(Layout { common, .. }) = Layout::of(project) else {
        return Vec::new();
    };
    let entries = common
        .join("worktrees")
        .read_dir_utf8()
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.into_path());
    let marker = |entry: Utf8PathBuf| {
        named_in(&entry.join("gitdir"))
            .filter(|file| file.ends_with(".git") && named_in(file) == Some(entry))
    };
    entries.filter_map(marker).collect()
}

/// The project's repository and those of its submodules, each as a layout. Where the project has none, it is the one that
/// `git init` would make. A submodule that isn't checked out has its git folder as its top.
pub fn with_submodules(project: &Utf8Path) -> Vec<Layout> {
    let marker = project.join(".git");
    let usual = Layout {
        top: project.into(),
        own: marker.clone(),
        common: marker,
    };
    let mut found = Vec::from_iter(Layout::of(project).ok().filter(|it| it.own != usual.own));
    found.push(usual);
    let mut pending = Vec::from_iter(
        found
            .iter()
            .flat_map(|it| subfolders(&it.own.join("modules"))),
    );
    while let Some(folder) = pending.pop() {
        // A submodule's name may have several parts, each of which is a folder.
        if !folder.join("HEAD").is_file() {
            pending.extend(subfolders(&folder));
            continue;
        }
        pending.extend(subfolders(&folder.join("modules")));
        let top = working_tree_of(&folder).unwrap_or_else(|| folder.clone());
        found.push(Layout {
            top,
            own: folder.clone(),
            common: folder,
        });
    }
    found
}

/// The repository that git would use in this folder, wherever its `.git` leads.
pub fn as_git_finds_it(top: &Utf8Path) -> Layout {
    let own = named_in(&top.join(".git")).unwrap_or_else(|| real_path(&top.join(".git")));
    let common = named_in(&own.join("commondir")).unwrap_or_else(|| own.clone());
    Layout {
        top: top.into(),
        own,
        common,
    }
}

/// The folders in `folder`, without links.
pub fn subfolders(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    entries
        .filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|it| it.into_path())
        .collect()
}

/// The working tree that a git folder's configuration names.
fn working_tree_of(folder: &Utf8Path) -> Option<Utf8PathBuf> {
    let setting = configuration::read(&folder.join("config"))
        .into_iter()
        .rfind(|it| it.name == "core.worktree")?;
    Some(real_path(&folder.join(setting.value)))
}

/// Whether a git folder names the project as its working tree, as a worktree's and a submodule's do.
fn leads_back(folder: &Utf8Path, project: &Utf8Path) -> bool {
    named_in(&folder.join("gitdir")).is_some_and(|file| file == project.join(".git"))
        || working_tree_of(folder).is_some_and(|tree| tree == project)
}

pub(crate) fn text(file: &Utf8Path) -> Option<String> {
    let mut bytes = Vec::new();
    file.is_file()
        .then(|| File::open(file).ok())??
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn named_in(file: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(real_path(
        &file
            .parent()?
            .join(text(file)?.trim_start_matches("gitdir:").trim()),
    ))
}
