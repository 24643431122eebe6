//! Adds kept commits to a new copy, or to the project.

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, GitFolder};
use depute_sandbox::Sandbox;
use depute_types::{KeptCommits, KeptRef};

use super::names::{DETACHED_PREFIX, LFS_OBJECTS, NOTES_PREFIX, full_name, split_kind};
use crate::{Error, WorkingCopy, repository};

/// Gives a new copy the commits of the same agent's earlier one. Returns the short names of the refs
/// that lead to them.
pub(crate) fn carry_over(
    copy: &WorkingCopy,
    commits: &[KeptCommits],
) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for kept in commits {
        let mut repositories = copy.manifest.repositories.iter();
        let Some(repository) = repositories.find(|repository| repository.tree == kept.tree) else {
            return Err(Error::NoRepository(kept.tree.clone()));
        };
        let git = copy.git_folder(repository);
        add_objects(&git, git.path(), kept)?;
        for tip in &kept.refs {
            names.push(restore_ref(&git, repository.refs.head.as_deref(), tip)?);
        }
    }
    Ok(names)
}

/// Restores one ref in a new copy that is on the commit `head`, and returns the name that it got.
fn restore_ref(git: &GitFolder, head: Option<&str>, tip: &KeptRef) -> Result<String, Error> {
    // The agent continues from its own commit, unless the project has moved on without it.
    if let Some(head) = head
        && tip.is_checked_out
        && git.is_ancestor(head, &tip.commit)
    {
        let branch = (!tip.name.starts_with(DETACHED_PREFIX)).then(|| full_name(&tip.name));
        git.advance(head, &tip.commit, branch.as_deref())?;
        return Ok(tip.name.clone());
    }
    let taken = git.refs()?.named;
    // The agent's notes include the project's, unless the project has got further ones.
    if tip.name.starts_with(NOTES_PREFIX)
        && let Some(projects) = taken.get(&tip.name)
        && git.is_ancestor(projects, &tip.commit)
    {
        git.move_ref(&tip.name, projects, &tip.commit)?;
        return Ok(tip.name.clone());
    }
    let mut name = tip.name.clone();
    while taken.contains_key(&full_name(&name)) {
        name.push_str("-earlier");
    }
    git.create_ref(&full_name(&name), &tip.commit)?;
    Ok(name)
}

/// Adds commits to the project's repositories, and returns the short name of each ref that it
/// created. It checks every name before it changes anything.
pub(crate) fn import(
    git: &Git,
    project: &Utf8Path,
    commits: &[KeptCommits],
    branch: &str,
) -> Result<Vec<String>, Error> {
    let mut imports = Vec::new();
    for kept in commits {
        imports.push(Import::plan(git, project, kept, branch)?);
    }
    let mut created = Vec::new();
    for import in imports {
        created.extend(import.run()?);
    }
    Ok(created)
}

/// A checked plan to add commits to one of the project's repositories.
struct Import<'a> {
    kept: &'a KeptCommits,
    git: GitFolder,
    /// The git folder that holds the repository's objects.
    common_folder: Utf8PathBuf,
    /// The new short name of each of the kept refs.
    names: Vec<String>,
}

impl<'a> Import<'a> {
    fn plan(
        git: &Git,
        project: &Utf8Path,
        kept: &'a KeptCommits,
        branch: &str,
    ) -> Result<Self, Error> {
        let Some(layout) = repository::layout_of(project, &kept.tree) else {
            return Err(Error::NoRepository(kept.tree.clone()));
        };
        let git = git.folder(&layout.own);
        let taken = git.refs()?.named;
        let is_reserved =
            branch.starts_with('-') || split_kind(branch).is_some() || branch == "HEAD";
        let names = new_names(&kept.refs, branch);
        for name in &names {
            if is_reserved || !git.is_valid_name(&full_name(name)) {
                return Err(Error::InvalidBranchName(branch.into()));
            }
            if taken.contains_key(&full_name(name)) {
                return Err(Error::NameTaken(name.clone()));
            }
        }
        Ok(Self {
            kept,
            git,
            common_folder: layout.common,
            names,
        })
    }

    fn run(self) -> Result<Vec<String>, Error> {
        add_objects(&self.git, &self.common_folder, self.kept)?;
        let tree = &self.kept.tree;
        let mut created = Vec::new();
        for (name, tip) in self.names.into_iter().zip(&self.kept.refs) {
            if !self.git.is_complete(&tip.commit) {
                return Err(Error::MissingHistory(tip.commit.clone()));
            }
            self.git.create_ref(&full_name(&name), &tip.commit)?;
            created.push(if tree == "" {
                name
            } else {
                format!("{name} in {tree}")
            });
        }
        Ok(created)
    }
}

/// Names the first branch `branch`, and prefixes every other ref's name with that.
fn new_names(refs: &[KeptRef], branch: &str) -> Vec<String> {
    let first_branch = refs.iter().position(|tip| split_kind(&tip.name).is_none());
    let new_name = |(index, tip): (usize, &KeptRef)| match split_kind(&tip.name) {
        Some((kind, name)) => format!("{kind}{branch}-{name}"),
        None if first_branch == Some(index) => branch.to_owned(),
        None => format!("{branch}-{}", tip.name),
    };
    refs.iter().enumerate().map(new_name).collect()
}

/// Adds the objects of git and git-lfs to a repository, without any ref that leads to them.
fn add_objects(git: &GitFolder, common_folder: &Utf8Path, kept: &KeptCommits) -> Result<(), Error> {
    git.unpack(&kept.pack)?;
    let folder = Sandbox::new(common_folder)?;
    for (path, bytes) in &kept.large_files {
        if path.starts_with(LFS_OBJECTS) && !common_folder.join(path).exists() {
            folder.entry(path)?.set(Some((bytes, None)))?;
        }
    }
    Ok(())
}
