//! Finds where a repository's parts lie, without running git.
//!
//! A command of an earlier run may have written anything inside the project, so nothing there is
//! taken at its word. Each `project` here is a real path.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{configuration, error::Error, reftable, small_file};

/// What the file `HEAD` holds where the refs are in tables.
const REFTABLE_PLACEHOLDER: &str = "refs/heads/.invalid";

/// The real folders of a project's repository.
#[derive(Debug, Clone)]
pub struct Layout {
    /// The top of the working tree.
    pub top: Utf8PathBuf,
    /// This working tree's git folder.
    pub own: Utf8PathBuf,
    /// The git folder that all of the repository's working trees share.
    pub common: Utf8PathBuf,
}

impl Layout {
    /// The layout of the repository that holds `project`.
    pub fn of(project: &Utf8Path) -> Result<Self, Error> {
        let top = project
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .ok_or(Error::NoRepository)?;
        let layout = as_git_finds_it(top);
        if layout.belongs_to(project) {
            Ok(layout)
        } else {
            Err(Error::Foreign)
        }
    }

    /// A repository with a single git folder.
    fn single(top: Utf8PathBuf, git_folder: Utf8PathBuf) -> Self {
        Self {
            top,
            own: git_folder.clone(),
            common: git_folder,
        }
    }

    /// Whether no file that a command can write has led to another project's repository.
    fn belongs_to(&self, project: &Utf8Path) -> bool {
        let Self { top, own, common } = self;
        if own.starts_with(project) {
            let objects = real_path(&common.join("objects"));
            return common.starts_with(project) && objects.starts_with(project);
        }
        if top != project {
            return true;
        }
        // A command can write in a worktree's own folder, so that may name only the repository that
        // holds it.
        let common_holds_own = common == own || own.parent() == Some(&common.join("worktrees"));
        common_holds_own && names_as_working_tree(own, project)
    }
}

/// The branch that is checked out in the project's repository.
pub fn branch(project: &Utf8Path) -> Option<String> {
    let git_folder = Layout::of(project).ok()?.own;
    let head = small_file::text(&git_folder.join("HEAD"))?;
    let full_name = match head.trim().strip_prefix("ref: ")? {
        REFTABLE_PLACEHOLDER => reftable::head(&git_folder)?,
        name => name.to_owned(),
    };
    full_name.strip_prefix("refs/heads/").map(str::to_owned)
}

/// What git reads outside the project, if that is a worktree, a submodule or a subfolder: the git
/// folders, and git's files in the folders above.
pub fn folders(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(Layout { top, own, common }) = Layout::of(project) else {
        return Vec::new();
    };
    let git_folders = BTreeSet::from([common, own])
        .into_iter()
        .filter(|folder| !folder.starts_with(project) && has_head(folder));
    let files_above = project
        .ancestors()
        .skip(1)
        .filter(|folder| folder.starts_with(&top))
        .flat_map(|folder| [".git", ".gitignore", ".gitattributes"].map(|name| folder.join(name)))
        .filter(|file| !file.is_symlink());
    git_folders.chain(files_above).collect()
}

/// The folders outside the project that a commit writes, as in a worktree or a submodule.
pub fn written_elsewhere(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    match Layout::of(project) {
        Ok(Layout { top, common, .. })
            if top == project && !common.starts_with(project) && has_head(&common) =>
        {
            vec![common]
        }
        _ => Vec::new(),
    }
}

/// The working tree that holds the project as a subfolder, and its git folder.
pub fn above(project: &Utf8Path) -> Option<(Utf8PathBuf, Utf8PathBuf)> {
    let Layout { top, own, .. } = Layout::of(project).ok()?;
    (top != project).then_some((top, own))
}

/// The working tree around a project that is its subfolder, if commands may read that. They may not read one that is, or
/// holds, the `home` folder.
pub fn readable_above(project: &Utf8Path, home: &Utf8Path) -> Option<Utf8PathBuf> {
    let (top, git_folder) = above(project)?;
    (has_head(&git_folder) && !real_path(home).starts_with(&top)).then_some(top)
}

/// The `.git` file of each of the repository's other working trees. Git prunes a tree whose file
/// it can't see.
pub fn other_worktrees(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(Layout { common, .. }) = Layout::of(project) else {
        return Vec::new();
    };
    let marker_of = |git_folder: Utf8PathBuf| {
        let marker = path_named_in(&git_folder.join("gitdir"))?;
        let leads_back = marker.ends_with(".git") && path_named_in(&marker) == Some(git_folder);
        leads_back.then_some(marker)
    };
    subfolders(&common.join("worktrees"))
        .into_iter()
        .filter_map(marker_of)
        .collect()
}

/// The project's repository, and those of its submodules. A project without one gets the layout
/// that `git init` would make. A submodule that isn't checked out has its git folder as its top.
pub fn with_submodules(project: &Utf8Path) -> Vec<Layout> {
    let usual = Layout::single(project.into(), project.join(".git"));
    let mut found = Vec::new();
    if let Ok(actual) = Layout::of(project)
        && actual.own != usual.own
    {
        found.push(actual);
    }
    found.push(usual);

    let mut pending: Vec<_> = found
        .iter()
        .flat_map(|layout| subfolders(&layout.own.join("modules")))
        .collect();
    while let Some(folder) = pending.pop() {
        // A submodule's name may have several parts, each of which is a folder.
        if !has_head(&folder) {
            pending.extend(subfolders(&folder));
            continue;
        }
        pending.extend(subfolders(&folder.join("modules")));
        let top = configured_working_tree(&folder).unwrap_or_else(|| folder.clone());
        found.push(Layout::single(top, folder));
    }
    found
}

/// The repository that git would use in the working tree at `top`, wherever its `.git` leads.
pub fn as_git_finds_it(top: &Utf8Path) -> Layout {
    let marker = top.join(".git");
    let own = path_named_in(&marker).unwrap_or_else(|| real_path(&marker));
    let common = path_named_in(&own.join("commondir")).unwrap_or_else(|| own.clone());
    Layout {
        top: top.into(),
        own,
        common,
    }
}

/// The folders in `folder`, without links.
pub fn subfolders(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(entries) = folder.read_dir_utf8() else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.into_path())
        .collect()
}

pub(crate) fn has_head(git_folder: &Utf8Path) -> bool {
    git_folder.join("HEAD").is_file()
}

/// The working tree that a git folder's configuration names.
fn configured_working_tree(git_folder: &Utf8Path) -> Option<Utf8PathBuf> {
    let setting = configuration::read(&git_folder.join("config"))
        .into_iter()
        .rfind(|setting| setting.name == "core.worktree")?;
    Some(real_path(&git_folder.join(setting.value)))
}

/// Whether a git folder names the project as its working tree, as a worktree's and a submodule's do.
fn names_as_working_tree(git_folder: &Utf8Path, project: &Utf8Path) -> bool {
    path_named_in(&git_folder.join("gitdir")).is_some_and(|file| file == project.join(".git"))
        || configured_working_tree(git_folder).is_some_and(|tree| tree == project)
}

/// The real path that a file such as `.git` or `commondir` holds.
fn path_named_in(file: &Utf8Path) -> Option<Utf8PathBuf> {
    let text = small_file::text(file)?;
    let named = text.trim_start_matches("gitdir:").trim();
    Some(real_path(&file.parent()?.join(named)))
}
