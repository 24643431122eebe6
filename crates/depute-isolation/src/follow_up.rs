//! Adds the work from an agent's earlier copy to its new one.
//!
//! This happens after the baseline is taken, so the work counts among the new copy's changes.

use std::{io, slice};

use camino::Utf8Path;
use depute_sandbox::Sandbox;
use depute_text as text;
use depute_types::{Edit, Isolation, IsolationState, KeptChange, Surprise};

use crate::{
    Error, WorkingCopy, commits,
    error::at,
    files::{self, bytes_of},
    merge::{self, Conflict},
    wording::long_list,
    write_log,
};

const MAX_CONFLICTS_CHARS: usize = 4000;

/// Adds the commits and the edits of `work` to `copy`, with notes that tell the agent of them.
pub(crate) fn add_earlier_work(copy: &mut WorkingCopy, work: &KeptChange) -> Result<(), Error> {
    if !work.commits.is_empty() {
        let branches = long_list(commits::carry_over(copy, &work.commits)?);
        copy.notes.push(format!(
            "The commits that you made earlier are on {branches}."
        ));
    }
    if work.edits.is_empty() {
        return Ok(());
    }
    // Edits that lost the user's work are left out. The agent couldn't restore that work, since it
    // would have no other version of it.
    let mut edits = work.edits.clone();
    if let Some(surprise) = &work.surprise {
        edits.retain(|edit| !surprise.paths.contains(&edit.path));
    }
    let conflicts = merge_and_log(copy, &edits)?;
    copy.manifest.has_earlier_work = true;
    copy.manifest.earlier_surprise = work.surprise.clone().filter(|surprise| surprise.is_whole);
    copy.notes.push(note(work.surprise.as_ref(), &conflicts));
    Ok(())
}

/// Merges `edits` into the copy, and logs them like a file tool's writes, so that they are no
/// surprise later. Returns a line for each conflict.
fn merge_and_log(copy: &WorkingCopy, edits: &[Edit]) -> Result<Vec<String>, Error> {
    let tree = Sandbox::new(copy.root())?;
    let mut old_contents = Vec::new();
    for edit in edits {
        old_contents.push(files::read(&tree, &edit.path)?);
    }
    let conflicts = merge_with_markers(copy, &tree, edits)?;
    for (edit, old) in edits.iter().zip(old_contents) {
        let new = files::read(&tree, &edit.path)?;
        write_log::append(&copy.folder, &edit.path, bytes_of(&old), bytes_of(&new))
            .map_err(at(&copy.folder))?;
    }
    Ok(conflicts)
}

/// Merges `edits` into the copy's `tree`, whatever conflicts. Returns a line for each conflict.
fn merge_with_markers(
    copy: &WorkingCopy,
    tree: &Sandbox,
    edits: &[Edit],
) -> Result<Vec<String>, Error> {
    let outcome = merge::merge(tree, &[(&copy.agent, edits)], true, None)?.remove(0);
    if outcome.report.state == IsolationState::Applied {
        let conflicts = outcome.conflicts.iter();
        return Ok(conflicts
            .map(|(path, conflict)| describe_conflict(tree, path, conflict))
            .collect());
    }
    // Something is in the way of an edit, such as a file where a folder should be.
    let [edit] = edits else {
        return merge_one_by_one(copy, tree, edits);
    };
    let Some(content) = &edit.new else {
        let reason = outcome.report.reason.unwrap_or_default();
        return Err(Error::Io(copy.project.clone(), io::Error::other(reason)));
    };
    let path = &edit.path;
    let substitute = path.as_str().replace('/', "_") + Isolation::THEIRS;
    tree.entry(substitute.as_ref())?
        .set(Some((&content.bytes, Some(content.mode))))?;
    Ok(vec![format!(
        "`{path}`: Something else is in its place. Your version is in `{substitute}`."
    )])
}

/// Merges each edit by itself, removals first, so that one that is blocked doesn't stop the others.
fn merge_one_by_one(
    copy: &WorkingCopy,
    tree: &Sandbox,
    edits: &[Edit],
) -> Result<Vec<String>, Error> {
    let (removals, writes): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit.new.is_none());
    let mut conflicts = Vec::new();
    for edit in removals.into_iter().chain(writes) {
        conflicts.extend(merge_with_markers(copy, tree, slice::from_ref(edit))?);
    }
    Ok(conflicts)
}

fn describe_conflict(tree: &Sandbox, path: &Utf8Path, conflict: &Conflict) -> String {
    let beside = format!("{path}{}", Isolation::THEIRS);
    if matches!(conflict, Conflict::Lines(_)) {
        format!("`{path}`: Both versions are there, between conflict markers.")
    } else if files::exists(&tree.base().join(&beside)) {
        format!("`{path}`: Your version is in `{beside}`.")
    } else {
        format!(
            "`{path}`: {} It is there now.",
            conflict.description().trim_end()
        )
    }
}

fn note(surprise: Option<&Surprise>, conflicts: &[String]) -> String {
    let mut note =
        "Your copy is the project as it is now, with your earlier change merged in.".to_owned();
    if let Some(Surprise { reason, paths, .. }) = surprise
        && !paths.is_empty()
    {
        note.push_str(&format!(
            " The user was told that {reason}. So {} is as the project has it, without your change.",
            long_list(paths)
        ));
    }
    if !conflicts.is_empty() {
        note.push_str(&format!(
            " The project has changed some of the same files. Settle each conflict, and leave no \
             conflict marker and no file whose name ends in `{}`.\n{}",
            Isolation::THEIRS,
            text::cut(&conflicts.join("\n"), MAX_CONFLICTS_CHARS)
        ));
    }
    note
}
