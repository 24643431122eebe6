//! Finds where commands in a copy have removed work of the user's that git has no copy of.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute_diff::merge::{MAX_TEXT_BYTES, Sides, reverted_hunks};
use depute_types::{Content, Edit, MergedFile, Surprise};

use crate::{
    Error,
    edits::Change,
    files::bytes_of,
    index::{Index, PossibleObjects, with_lf_endings},
    inspector::{ChangeObjects, Inspector},
    renames::{RenameTargets, is_similar, lines_of},
    repository::AgentRepository,
    wording::short_list,
    write_log::digest,
};

/// Searching the history for a file's older versions is slow, so it is done for only this many files.
const MAX_HISTORY_SEARCHES: usize = 50;

/// The ways in which a change can lose the user's work.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum LossKind {
    /// A file that was never committed is gone.
    Removed,
    /// A file has lost its uncommitted changes.
    Reverted,
    /// A file is gone because a sparse checkout no longer includes it.
    SparseCheckout,
}

impl LossKind {
    fn into_surprise(self, paths: Vec<Utf8PathBuf>) -> Surprise {
        let list = short_list(&paths);
        let reason = match self {
            Self::Removed => format!("a command removed {list}, which git doesn't have"),
            Self::Reverted => {
                format!("a command took your uncommitted changes out of {list}, as a reset does")
            }
            Self::SparseCheckout => {
                format!("a sparse checkout removed {list}, which git would show as deleted")
            }
        };
        Surprise {
            reason,
            paths,
            is_whole: false,
        }
    }
}

/// Returns a surprise for each kind of loss among the `changes` in one repository. A file may have
/// been renamed to any of `all_changes`, which are those of the whole project.
pub(crate) fn find(
    inspector: &Inspector<'_>,
    changes: &[&Change],
    all_changes: &[Change],
) -> Result<Vec<Surprise>, Error> {
    let mut suspects = changes.to_vec();
    suspects.retain(|change| {
        !inspector.write_log.explains(&change.edit)
            && !reverts_agents_own_work(inspector, &change.edit)
    });
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let committed = inspector.files_at_start()?;
    // A new file loses nothing, unless the user had deleted a committed one of that name.
    suspects.retain(|change| {
        change.edit.old.is_some() || committed.contains_key(&inspector.git_name(&change.edit.path))
    });
    if suspects.is_empty() {
        return Ok(Vec::new());
    }

    let mut detector = LossDetector {
        inspector,
        committed,
        initial_index: inspector.initial_index(),
        final_index: inspector.final_index(),
        rename_targets: RenameTargets::new(all_changes, inspector.write_log),
        has_reset_or_stashed: has_reset_or_stashed(inspector),
        searches_left: MAX_HISTORY_SEARCHES,
    };
    let objects = inspector.objects(&suspects, &detector.initial_index, &detector.final_index)?;
    let mut paths_by_kind = BTreeMap::<_, Vec<_>>::new();
    for (change, objects) in suspects.into_iter().zip(objects) {
        if let Some(kind) = detector.classify(change, &objects)? {
            paths_by_kind
                .entry(kind)
                .or_default()
                .push(change.edit.path.clone());
        }
    }
    Ok(paths_by_kind
        .into_iter()
        .map(|(kind, paths)| kind.into_surprise(paths))
        .collect())
}

/// Returns the agent's earlier, merged change of the edited file, if nobody has changed the file since.
fn agents_own_work<'a>(inspector: &Inspector<'a>, edit: &Edit) -> Option<&'a MergedFile> {
    let earlier = inspector.copy.manifest.merged.get(&edit.path)?;
    (earlier.after == digest(bytes_of(&edit.old))).then_some(earlier)
}

/// Whether the agent created the file itself, or has restored it to how it first found it.
fn reverts_agents_own_work(inspector: &Inspector<'_>, edit: &Edit) -> bool {
    agents_own_work(inspector, edit).is_some_and(|earlier| {
        earlier.before.is_none() || earlier.before == digest(bytes_of(&edit.new))
    })
}

fn has_reset_or_stashed(inspector: &Inspector<'_>) -> bool {
    let Some(AgentRepository { git, refs }) = &inspector.in_copy else {
        return false;
    };
    let start = inspector.start;
    if refs
        .stashes
        .iter()
        .any(|stash| !start.refs.stashes.contains(stash))
    {
        return true;
    }
    // The reflog has its newest entries first.
    let log = git.reflog("HEAD").unwrap_or_default();
    let new_entries = &log[..log.len().saturating_sub(start.log_length)];
    new_entries
        .iter()
        .any(|(_, message)| message.starts_with("reset:"))
}

/// The evidence about one repository, by which its changes are classified.
struct LossDetector<'a> {
    inspector: &'a Inspector<'a>,
    /// The object of each file in the commit that the copy began on.
    committed: BTreeMap<String, String>,
    initial_index: Index,
    final_index: Index,
    rename_targets: RenameTargets<'a>,
    has_reset_or_stashed: bool,
    searches_left: usize,
}

impl LossDetector<'_> {
    /// Returns how `change` loses the user's work, if it does.
    fn classify(
        &mut self,
        change: &Change,
        objects: &ChangeObjects,
    ) -> Result<Option<LossKind>, Error> {
        let edit = &change.edit;
        let name = self.inspector.git_name(&edit.path);
        let committed = self.committed.get(&name);
        let staged = self.initial_index.entry(&name);
        // Neither a file outside a sparse checkout nor one with a merge's markers is the user's work.
        if staged.is_some_and(|entry| entry.is_absent || entry.is_unmerged) {
            return Ok(None);
        }
        if edit.new.is_none()
            && self
                .final_index
                .entry(&name)
                .is_some_and(|entry| entry.is_absent)
        {
            return Ok(Some(LossKind::SparseCheckout));
        }
        let has_same_content = objects
            .old
            .ids()
            .iter()
            .any(|object| objects.new.contains(object));
        let had_uncommitted_work = !objects.old.matches(committed);
        if has_same_content || !had_uncommitted_work {
            return Ok(None);
        }
        if committed.is_none() && self.was_removed(change) {
            return Ok(Some(LossKind::Removed));
        }

        let committed_bytes =
            committed.and_then(|object| self.inspector.original.read_blob(object).ok());
        let is_only_agents_work = agents_own_work(self.inspector, edit)
            .is_some_and(|earlier| earlier.before == digest(committed_bytes.as_deref()));
        if is_only_agents_work {
            return Ok(None);
        }
        let is_reverted = committed.is_some_and(|object| objects.new.contains(object))
            || staged.is_some_and(|entry| objects.new.contains(&entry.object))
            || committed_bytes
                .is_some_and(|bytes| self.was_reverted_and_changed(edit, &name, bytes))
            || self.is_in_history(&name, &objects.new)?;
        Ok(is_reverted.then_some(LossKind::Reverted))
    }

    /// Whether a command removed the file, even if a file tool has since created another of that name.
    fn was_removed(&self, change: &Change) -> bool {
        let Edit { path, old, new, .. } = &change.edit;
        let is_gone = match (old, new) {
            (Some(old), Some(new)) => {
                self.inspector.write_log.first_write_found(path, None) && !is_similar(old, new)
            }
            _ => true,
        };
        is_gone && !self.rename_targets.has_successor_of(change)
    }

    /// Whether any commit has one of these objects as the file `name`.
    fn is_in_history(&mut self, name: &str, objects: &PossibleObjects) -> Result<bool, Error> {
        if objects.ids().is_empty() || self.searches_left == 0 {
            return Ok(false);
        }
        self.searches_left -= 1;
        let git = &self.inspector.original;
        let existing = git.existing(objects.ids().iter().map(String::as_str))?;
        Ok(existing
            .iter()
            .any(|object| git.has_committed(name.as_ref(), object).unwrap_or(false)))
    }

    /// Whether the file went back to its committed version, and was then edited, renamed or removed.
    ///
    /// The user's lines are gone after that, but they are also gone after an edit of just those
    /// lines. So we require a sign of the revert as well: a hunk that is as it was committed, or a
    /// trace in git or in the write log.
    fn was_reverted_and_changed(&self, edit: &Edit, name: &str, committed_bytes: Vec<u8>) -> bool {
        let Some(old) = &edit.old else {
            return false;
        };
        let committed = Content::from((committed_bytes, old.mode));
        let users_lines = &lines_of(old) - &lines_of(&committed);
        let new_lines = edit.new.as_ref().map(lines_of).unwrap_or_default();
        let survives =
            |line: &&[u8]| new_lines.contains(line) || self.rename_targets.has_gained(line);
        if users_lines.iter().any(survives) {
            return false;
        }
        let Some(new) = &edit.new else {
            return !self.rename_targets.has_bytes(&old.bytes)
                && (self.has_reset_or_stashed || self.rename_targets.has_bytes(&committed.bytes));
        };

        let has_trace = self.was_checked_out(name)
            || self
                .inspector
                .write_log
                .first_write_found(&edit.path, Some(&committed.bytes));
        let Some(is_hunk_reverted) = reverted_user_hunks(&committed, old, new) else {
            return has_trace;
        };
        if users_lines.is_empty() {
            // The user only removed or repeated lines.
            !is_hunk_reverted.is_empty() && !is_hunk_reverted.contains(&false)
        } else {
            is_hunk_reverted.contains(&true) || has_trace || self.has_reset_or_stashed
        }
    }

    /// Whether git has rewritten the file from its staged or committed version.
    fn was_checked_out(&self, name: &str) -> bool {
        let (Some(before), Some(after)) =
            (self.initial_index.entry(name), self.final_index.entry(name))
        else {
            return false;
        };
        before != after
            && (after.object == before.object || Some(&after.object) == self.committed.get(name))
    }
}

/// For each hunk that the user changed, returns whether the agent's version has it as it was
/// committed. Returns `None` if the versions can't be compared line by line.
fn reverted_user_hunks(
    committed: &Content,
    users: &Content,
    agents: &Content,
) -> Option<Vec<bool>> {
    let text_of = |content: &Content| {
        let is_comparable = content.is_text() && content.bytes.len() <= MAX_TEXT_BYTES;
        is_comparable.then(|| with_lf_endings(content).unwrap_or_else(|| content.bytes.clone()))
    };
    Some(reverted_hunks(Sides {
        base: &text_of(committed)?,
        ours: &text_of(users)?,
        theirs: &text_of(agents)?,
    }))
}
