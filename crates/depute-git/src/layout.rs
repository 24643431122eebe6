//! Where a repository's parts lie. A command of an earlier run may have written anything inside the project, so
//! nothing there is taken at its word. Shared by Depute's crates, and no part of the API.

use std::{collections::BTreeSet, fs::File, io::Read};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::error::Error;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Files of configuration may include each other.
const MAX_FILES: usize = 100;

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
        let top =
            project.ancestors().find(|folder| folder.join(".git").exists()).ok_or(Error::NoRepository)?;
        let own = named_in(&top.join(".git")).unwrap_or_else(|| real_path(&top.join(".git")));
        let common = named_in(&own.join("commondir")).unwrap_or_else(|| own.clone());
        let is_ours = match own.starts_with(project) {
            true => [&common, &real_path(&common.join("objects"))].iter().all(|it| it.starts_with(project)),
            // A command can write in a worktree's own folder, so that may name only the repository that holds it.
            false => {
                let holds_it = common == own || own.parent() == Some(&common.join("worktrees"));
                top != project || (holds_it && leads_back(&own, project))
            }
        };
        is_ours.then(|| Self { top: top.to_owned(), own, common }).ok_or(Error::Foreign)
    }
}

/// The branch that is checked out in the repository of this real path. It runs no program.
pub fn branch(project: &Utf8Path) -> Option<String> {
    let head = text(&Layout::of(project).ok()?.own.join("HEAD"))?;
    // With references in a table, this file holds a name that no branch can have.
    head.trim().strip_prefix("ref: refs/heads/").filter(|name| !name.starts_with('.')).map(str::to_owned)
}

/// These configuration files and the files that they name, since git stops at one that it can't read.
pub fn configuration(
    mut pending: Vec<Utf8PathBuf>,
    home: Option<&Utf8Path>,
    project: &Utf8Path,
) -> BTreeSet<Utf8PathBuf> {
    let is_outside = |file: &Utf8Path| {
        file.is_absolute() && file.is_file() && !file.ancestors().any(|it| real_path(it).starts_with(project))
    };
    let mut found = BTreeSet::new();
    while let Some(file) = pending.pop() {
        if !is_outside(&file) || found.len() > MAX_FILES || !found.insert(file.clone()) {
            continue;
        }
        for (name, value) in settings(&file) {
            let path = match value.strip_prefix("~/") {
                Some(rest) => home.map(|home| home.join(rest)),
                None => file.parent().map(|folder| folder.join(value)),
            };
            match name.as_str() {
                "include.path" | "includeif.path" => pending.extend(path),
                "core.excludesfile" | "core.attributesfile" => found.extend(path.filter(|it| is_outside(it))),
                _ => {}
            }
        }
    }
    found
}

/// The repository's own folders, which lie elsewhere for a worktree, a submodule or a subfolder.
pub fn folders(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(Layout { top, own, common }) = Layout::of(project) else { return Vec::new() };
    let folders = BTreeSet::from([common, own]).into_iter();
    let folders = folders.filter(|folder| !folder.starts_with(project) && folder.join("HEAD").is_file());
    let above = project.ancestors().skip(1).filter(|folder| folder.starts_with(&top));
    let files = above
        .flat_map(|folder| [".git", ".gitignore", ".gitattributes"].map(|name| folder.join(name)))
        .filter(|file| !file.is_symlink());
    folders.chain(files).collect()
}

/// The folder outside the project that a commit writes, as in a worktree or a submodule.
pub fn written_elsewhere(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let layout = Layout::of(project).ok().filter(|it| it.top == project && !it.common.starts_with(project));
    layout.map(|it| it.common).into_iter().filter(|folder| folder.join("HEAD").is_file()).collect()
}

/// The working tree that holds the project as a subfolder, and its git folder.
pub fn above(project: &Utf8Path) -> Option<(Utf8PathBuf, Utf8PathBuf)> {
    Layout::of(project).ok().filter(|it| it.top != project).map(|it| (it.top, it.own))
}

/// The `.git` file of each of the repository's other working trees. Git prunes a tree whose file it can't see.
pub fn other_worktrees(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(Layout { common, .. }) = Layout::of(project) else { return Vec::new() };
    let entries =
        common.join("worktrees").read_dir_utf8().into_iter().flatten().flatten().map(|it| it.into_path());
    let marker = |entry: Utf8PathBuf| {
        named_in(&entry.join("gitdir")).filter(|file| file.ends_with(".git") && named_in(file) == Some(entry))
    };
    entries.filter_map(marker).collect()
}

/// The files that make git run a program: hooks and configuration, and what says where those are.
pub fn steering(project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let marker = project.join(".git");
    // A worktree's `.git` is a file that names the real folder.
    let mut found = Vec::from_iter(marker.is_file().then(|| marker.clone()));
    let elsewhere = Layout::of(project).ok().filter(|it| !it.common.starts_with(project));
    if let Some(Layout { own, .. }) = elsewhere.as_ref().filter(|it| it.own != it.common) {
        found.extend(["config.worktree", "commondir", "gitdir"].map(|name| own.join(name)));
    }
    let (top, own) = elsewhere.map_or((project.to_owned(), marker), |it| (it.top, it.common));
    for (name, path) in settings(&own.join("config")) {
        let named = match name.as_str() {
            "core.hookspath" => top.join(path),
            "include.path" | "includeif.path" => own.join(path),
            _ => continue,
        };
        // One that holds the project would make every change a warning.
        found.extend(Some(named).filter(|path| !project.starts_with(real_path(path))));
    }
    let mut pending = vec![own.clone()];
    while let Some(folder) = pending.pop() {
        // A submodule's name may have several parts, each of which is a folder.
        let is_repository = folder == own || folder.join("HEAD").is_file();
        let inner = if is_repository { folder.join("modules") } else { folder.clone() };
        let entries = inner.read_dir_utf8().into_iter().flatten().flatten();
        pending.extend(
            entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.into_path()),
        );
        if is_repository {
            found.extend(["hooks", "config", "config.worktree", "commondir"].map(|name| folder.join(name)));
        }
    }
    found
}

/// Whether a git folder names the project as its working tree, as a worktree's and a submodule's do.
fn leads_back(folder: &Utf8Path, project: &Utf8Path) -> bool {
    let names_it = |(name, value): &(String, String)| {
        name == "core.worktree" && real_path(&folder.join(value)) == project
    };
    named_in(&folder.join("gitdir")).is_some_and(|file| file == project.join(".git"))
        || settings(&folder.join("config")).iter().any(names_it)
}

fn text(file: &Utf8Path) -> Option<String> {
    let mut bytes = Vec::new();
    file.is_file().then(|| File::open(file).ok())??.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn named_in(file: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(real_path(&file.parent()?.join(text(file)?.trim_start_matches("gitdir:").trim())))
}

/// Each `section.key`, in lower case and without its subsection, with its value.
fn settings(file: &Utf8Path) -> Vec<(String, String)> {
    let (mut section, mut found) = ("", Vec::new());
    let text = text(file).unwrap_or_default();
    for mut line in text.lines().map(str::trim) {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            (section, line) = (header.split_whitespace().next().unwrap_or_default(), rest);
        }
        if let Some((key, value)) = line.split_once('=') {
            let value = match value.trim().strip_prefix('"') {
                Some(quoted) => quoted.split('"').next(),
                None => value.split(['#', ';']).next().map(str::trim),
            };
            found.extend(
                value.map(|value| (format!("{section}.{}", key.trim()).to_lowercase(), value.into())),
            );
        }
    }
    found
}
