//! Keeps the commits that an agent made in its copy, and brings them into another repository.

use std::{collections::BTreeSet, path::Path};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, GitFolder, Refs};
use depute_sandbox::Sandbox;
use depute_snapshot::{Kind, MAX_FILE_BYTES, MAX_TOTAL_BYTES};
use depute_text as text;
use depute_types::{KeptCommits, KeptRef};

use crate::{
    Error, WorkingCopy,
    examiner::Examiner,
    files::{self, Size},
    git_folders,
};

/// A tag's name begins with this, as it may in git.
const TAGS: &str = "tags/";
const DETACHED: &str = "detached-";
const LARGE_FILES: &str = "lfs/objects";

/// The commits that the copy's repository `git`, which has these `refs`, has and the project's lacks.
pub(crate) fn keep(
    examiner: &Examiner<'_>,
    git: &GitFolder,
    refs: &Refs,
    warnings: &mut Vec<String>,
) -> Result<Option<KeptCommits>, Error> {
    let Examiner {
        repository,
        original,
        ..
    } = examiner;
    let mut tips = new_tips(git, refs, &repository.refs);
    if tips.is_empty() {
        return Ok(None);
    }
    let known = original.existing(tips.iter().map(|tip| tip.commit.as_str()))?;
    let bare = Vec::from_iter(tips.extract_if(.., |tip| known.contains(&tip.commit)));
    // To check out a branch of a remote's, git makes one here. Such a branch has a log of just that.
    let is_news = |tip: &&KeptRef| {
        let is_from_remote = |(_, message): &(String, String)| message.contains("refs/remotes/");
        let log = git.reflog(&tip.name).unwrap_or_default();
        let is_named = refs.named.contains_key(&full_name(&tip.name));
        is_named && !tip.is_checked_out && (log.is_empty() || !log.iter().all(is_from_remote))
    };
    let named = Vec::from_iter(
        bare.iter()
            .filter(is_news)
            .map(|tip| format!("`{}` at {:.12}", tip.name, tip.commit)),
    );
    if !named.is_empty() {
        let named = named.join(", ");
        warnings.push(format!(
            "it set {} in its copy, and not in the project",
            text::cut(&named, 1000)
        ));
    }
    if tips.is_empty() {
        return Ok(None);
    }

    let at_start = repository
        .refs
        .named
        .values()
        .chain(&repository.refs.head)
        .map(String::as_str);
    let at_start = git.existing(at_start)?;
    let commits = Vec::from_iter(tips.iter().map(|tip| tip.commit.as_str()));
    let pack = git.pack(
        &commits,
        &Vec::from_iter(at_start.iter().map(String::as_str)),
    )?;
    let large_files = new_large_files(
        git,
        &examiner
            .repository
            .original(&examiner.copy.project)
            .map(|it| it.common),
    )?;
    Ok(Some(KeptCommits {
        tree: repository.tree.clone(),
        refs: tips,
        pack,
        large_files,
    }))
}

/// What leads to a commit now and didn't at the `start`. The one that is checked out comes first.
pub(crate) fn new_tips(git: &GitFolder, refs: &Refs, start: &Refs) -> Vec<KeptRef> {
    let tip = |name: String, commit: &str, is_checked_out| KeptRef {
        name,
        commit: commit.into(),
        is_checked_out,
    };
    let mut tips = Vec::new();
    for (name, commit) in refs
        .named
        .iter()
        .filter(|(name, commit)| start.named.get(*name) != Some(commit))
    {
        let short = name
            .strip_prefix("refs/heads/")
            .or(name.strip_prefix("refs/"))
            .unwrap_or(name);
        tips.push(tip(
            short.into(),
            commit,
            refs.branch.as_ref() == Some(name),
        ));
    }
    for (number, stash) in refs
        .stashes
        .iter()
        .filter(|stash| !start.stashes.contains(stash))
        .enumerate()
    {
        tips.push(tip(format!("stash-{number}"), &stash.commit, false));
    }
    let detached = refs
        .head
        .as_deref()
        .filter(|head| refs.branch.is_none() && start.head.as_deref() != Some(head));
    tips.extend(detached.map(|commit| tip(format!("{DETACHED}{commit:.7}"), commit, true)));

    // A commit that was made on no branch, and then left, is only in the log.
    let log = git.reflog("HEAD").unwrap_or_default();
    let left = log.iter().filter_map(|(_, message)| {
        message
            .strip_prefix("checkout: moving from ")?
            .split(' ')
            .next()
    });
    let left =
        left.filter(|name| name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit()));
    for commit in git.existing(BTreeSet::from_iter(left)).unwrap_or_default() {
        if !tips.iter().any(|tip| git.is_ancestor(&commit, &tip.commit)) {
            tips.push(tip(format!("{DETACHED}{commit:.7}"), &commit, false));
        }
    }
    tips.sort_by_key(|tip| !tip.is_checked_out);
    tips
}

fn full_name(name: &str) -> String {
    if name.starts_with(TAGS) {
        format!("refs/{name}")
    } else {
        format!("refs/heads/{name}")
    }
}

/// The files of git-lfs that the copy's repository has, and the git folder `original` lacks.
fn new_large_files(
    git: &GitFolder,
    original: &Option<Utf8PathBuf>,
) -> Result<Vec<(Utf8PathBuf, Vec<u8>)>, Error> {
    let is_new = |path: &Path| {
        original
            .as_ref()
            .is_none_or(|folder| !folder.as_std_path().join(path).is_file())
    };
    let limit = Size {
        bytes: MAX_TOTAL_BYTES,
        ..Size::ANY
    };
    let items = files::list(git.path(), Path::new(LARGE_FILES), limit, is_new);
    let items = items.ok_or_else(|| Error::NotKept(vec![git.path().join(LARGE_FILES)]))?;
    let folder = Sandbox::new(git.path())?;
    let mut large_files = Vec::new();
    for path in items
        .iter()
        .filter(|(_, stat)| stat.kind == Kind::File)
        .filter_map(|it| Utf8Path::from_path(&it.0))
    {
        large_files.push((path.to_owned(), folder.locate(path)?.read(MAX_FILE_BYTES)?));
    }
    Ok(large_files)
}

/// Adds the objects, but nothing that leads to them.
fn add_objects(git: &GitFolder, common: &Utf8Path, kept: &KeptCommits) -> Result<(), Error> {
    git.unpack(&kept.pack)?;
    let folder = Sandbox::new(common)?;
    for (path, bytes) in kept
        .large_files
        .iter()
        .filter(|(path, _)| path.starts_with(LARGE_FILES))
    {
        if !common.join(path).exists() {
            folder.entry(path)?.set(Some((bytes, None)))?;
        }
    }
    Ok(())
}

/// Gives a new copy the commits of the same agent's earlier one. Gives what the agent must be told.
pub(crate) fn carry_over(
    copy: &WorkingCopy,
    commits: &[KeptCommits],
) -> Result<Option<String>, Error> {
    let mut names = Vec::new();
    for kept in commits {
        let Some(repository) = copy
            .manifest
            .repositories
            .iter()
            .find(|it| it.tree == kept.tree)
        else {
            return Err(no_repository(&kept.tree));
        };
        let git = repository.in_copy(copy);
        add_objects(&git, git.path(), kept)?;
        for KeptRef {
            name,
            commit,
            is_checked_out,
        } in &kept.refs
        {
            // It goes on from its own commits, unless the project has gone on without them.
            let start = repository
                .refs
                .head
                .as_ref()
                .filter(|head| *is_checked_out && git.is_ancestor(head, commit));
            if let Some(start) = start {
                let branch = (!name.starts_with(DETACHED)).then(|| full_name(name));
                git.advance(start, commit, branch.as_deref())?;
                names.push(name.clone());
                continue;
            }
            let mut taken = git.refs()?.named.into_keys().collect::<BTreeSet<_>>();
            let mut name = name.clone();
            while taken.remove(&full_name(&name)) {
                name.push_str("-earlier");
            }
            git.create_ref(&full_name(&name), commit)?;
            names.push(name);
        }
    }
    let names = text::quoted(&names);
    Ok((!commits.is_empty()).then(|| {
        format!(
            "The commits that you made earlier are on {}.",
            text::cut(&names, 1000)
        )
    }))
}

/// Gives the short name of each ref that it made. It checks every name before it makes any.
pub(crate) fn import(
    git: &Git,
    project: &Utf8Path,
    commits: &[KeptCommits],
    branch: &str,
) -> Result<Vec<String>, Error> {
    let mut planned = Vec::new();
    for kept in commits {
        let layout =
            git_folders::original(project, &kept.tree).ok_or_else(|| no_repository(&kept.tree))?;
        let folder = git.folder(&layout.own);
        let taken = folder.refs()?.named;
        let names = names_for(&kept.refs, branch);
        for name in &names {
            if branch.starts_with('-')
                || branch.starts_with(TAGS)
                || branch == "HEAD"
                || !folder.is_valid_name(&full_name(name))
            {
                return Err(Error::Import(format!(
                    "`{branch}` can't be a branch's name; choose another"
                )));
            }
            if taken.contains_key(&full_name(name)) {
                return Err(Error::Import(format!(
                    "the project has `{name}` already; choose another name"
                )));
            }
        }
        planned.push((kept, folder, layout.common, names));
    }
    let mut made = Vec::new();
    for (kept, folder, common, names) in planned {
        add_objects(&folder, &common, kept)?;
        for (name, KeptRef { commit, .. }) in names.into_iter().zip(&kept.refs) {
            if !folder.is_complete(commit) {
                return Err(Error::Import(format!(
                    "the commit {commit} builds on one that the project no longer has"
                )));
            }
            folder.create_ref(&full_name(&name), commit)?;
            made.push(if kept.tree == "" {
                name
            } else {
                format!("{name} in {}", kept.tree)
            });
        }
    }
    Ok(made)
}

/// The first branch gets the name that was asked for, and every other ref has that before its own.
fn names_for(refs: &[KeptRef], branch: &str) -> Vec<String> {
    let first = refs.iter().position(|it| !it.name.starts_with(TAGS));
    let name = |(position, kept): (usize, &KeptRef)| match kept.name.strip_prefix(TAGS) {
        Some(tag) => format!("{TAGS}{branch}-{tag}"),
        None if first == Some(position) => branch.to_owned(),
        None => format!("{branch}-{}", kept.name),
    };
    refs.iter().enumerate().map(name).collect()
}

fn no_repository(tree: &Utf8Path) -> Error {
    let place = if tree == "" {
        "the project".into()
    } else {
        format!("`{tree}`")
    };
    Error::Import(format!(
        "{place} is no longer a git repository, so the agent's commits have no place there"
    ))
}
