//! Finds the commits that an agent made, and packs them.

use std::{collections::BTreeSet, path::Path};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Refs};
use depute_sandbox::Sandbox;
use depute_snapshot::{FileKind, MAX_FILE_BYTES, MAX_TOTAL_BYTES};
use depute_text as text;
use depute_types::{KeptCommits, KeptRef};

use super::names::{DETACHED_PREFIX, LFS_OBJECTS, full_name, short_name};
use crate::{
    Error,
    copier::{self, SizeLimit},
    inspector::Inspector,
    repository::AgentRepository,
};

const MIN_COMMIT_ID_LENGTH: usize = 40;

/// Returns the commits that the copy's repository has and the project's lacks, if there are any.
///
/// It warns of the branches and tags that the agent set to commits that the project already has.
pub(crate) fn collect(
    inspector: &Inspector<'_>,
    in_copy: &AgentRepository,
    warnings: &mut Vec<String>,
) -> Result<Option<KeptCommits>, Error> {
    let start = &inspector.start.refs;
    let tips = new_tips(in_copy, start, &inspector.original);
    if tips.is_empty() {
        return Ok(None);
    }
    let in_project = inspector
        .original
        .existing(tips.iter().map(|tip| tip.commit.as_str()))?;
    let (on_old_commits, tips): (Vec<_>, Vec<_>) = tips
        .into_iter()
        .partition(|tip| in_project.contains(&tip.commit));
    if let Some(warning) = warning_of_unkept_refs(in_copy, &on_old_commits) {
        warnings.push(warning);
    }
    if tips.is_empty() {
        return Ok(None);
    }

    let git = &in_copy.git;
    let at_start = git.existing(start.named.values().chain(&start.head).map(String::as_str))?;
    let excluded: Vec<_> = at_start.iter().map(String::as_str).collect();
    let included: Vec<_> = tips.iter().map(|tip| tip.commit.as_str()).collect();
    Ok(Some(KeptCommits {
        tree: inspector.start.tree.clone(),
        pack: git.pack(&included, &excluded)?,
        large_files: new_lfs_objects(git, &inspector.common_folder)?,
        refs: tips,
    }))
}

/// Returns the refs that are new or have moved since the `start`, and the commits that no ref leads
/// to. The one that is checked out comes first.
pub(crate) fn new_tips(
    in_copy: &AgentRepository,
    start: &Refs,
    original: &GitFolder,
) -> Vec<KeptRef> {
    let AgentRepository { git, refs } = in_copy;
    let mut tips = Vec::new();
    for (name, commit) in &refs.named {
        if start.named.get(name) != Some(commit) {
            tips.push(KeptRef {
                name: short_name(name).into(),
                commit: commit.clone(),
                is_checked_out: refs.branch.as_ref() == Some(name),
            });
        }
    }
    let new_stashes = refs
        .stashes
        .iter()
        .filter(|stash| !start.stashes.contains(stash));
    for (number, stash) in new_stashes.enumerate() {
        tips.push(KeptRef {
            name: format!("stash-{number}"),
            commit: stash.commit.clone(),
            is_checked_out: false,
        });
    }
    if let Some(head) = &refs.head
        && refs.branch.is_none()
        && refs.head != start.head
    {
        tips.push(KeptRef {
            is_checked_out: true,
            ..detached(head)
        });
    }
    // A commit that was made on no branch, and then left, is only in the reflog.
    let log = git.reflog("HEAD").unwrap_or_default();
    let left: BTreeSet<_> = log
        .iter()
        .filter_map(|(_, message)| commit_left_by(message))
        .collect();
    let mut left = git.existing(left).unwrap_or_default();
    // The copy's reflog starts as the user's, and each of its commits would be compared with every tip.
    let in_project = original.existing(left.iter().map(String::as_str));
    let in_project = in_project.unwrap_or_default();
    left.retain(|commit| !in_project.contains(commit));
    for commit in left {
        if !tips.iter().any(|tip| git.is_ancestor(&commit, &tip.commit)) {
            tips.push(detached(&commit));
        }
    }
    tips.sort_by_key(|tip| !tip.is_checked_out);
    tips
}

fn detached(commit: &str) -> KeptRef {
    KeptRef {
        name: format!("{DETACHED_PREFIX}{commit:.7}"),
        commit: commit.into(),
        is_checked_out: false,
    }
}

/// If a reflog's message is about a checkout that left a detached `HEAD`, returns that commit.
fn commit_left_by(message: &str) -> Option<&str> {
    let name = message
        .strip_prefix("checkout: moving from ")?
        .split(' ')
        .next()?;
    let is_commit_id =
        name.len() >= MIN_COMMIT_ID_LENGTH && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_commit_id.then_some(name)
}

/// Names the branches and tags among `tips` that the agent set on purpose.
fn warning_of_unkept_refs(in_copy: &AgentRepository, tips: &[KeptRef]) -> Option<String> {
    let is_deliberate = |tip: &&KeptRef| {
        if tip.is_checked_out || !in_copy.refs.named.contains_key(&full_name(&tip.name)) {
            return false;
        }
        // To check out a remote's branch, git creates a local one, whose reflog has just that.
        let log = in_copy.git.reflog(&tip.name).unwrap_or_default();
        log.is_empty()
            || log
                .iter()
                .any(|(_, message)| !message.contains("refs/remotes/"))
    };
    let refs: Vec<_> = tips
        .iter()
        .filter(is_deliberate)
        .map(|tip| format!("`{}` at {:.12}", tip.name, tip.commit))
        .collect();
    if refs.is_empty() {
        return None;
    }
    Some(format!(
        "it set {} in its copy, and not in the project",
        text::cut(&refs.join(", "), 1000)
    ))
}

/// Reads the files of git-lfs that the copy's git folder has and the `original` one lacks.
fn new_lfs_objects(
    git: &GitFolder,
    original: &Utf8Path,
) -> Result<Vec<(Utf8PathBuf, Vec<u8>)>, Error> {
    let is_new = |path: &Path| !original.as_std_path().join(path).is_file();
    let limit = SizeLimit {
        bytes: MAX_TOTAL_BYTES,
        ..SizeLimit::NONE
    };
    let Some(items) = copier::list(git.path(), Path::new(LFS_OBJECTS), limit, is_new) else {
        return Err(Error::NotKept(vec![git.path().join(LFS_OBJECTS)]));
    };
    let git_folder = Sandbox::new(git.path())?;
    let mut objects = Vec::new();
    for item in items {
        if item.stat.kind == FileKind::File
            && let Ok(path) = Utf8PathBuf::from_path_buf(item.path)
        {
            let bytes = git_folder.locate(&path)?.read(MAX_FILE_BYTES)?;
            objects.push((path, bytes));
        }
    }
    Ok(objects)
}
