//! Puts control files back as they were, and keeps what a command had made of them.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::{cut, quoted};
use depute_types::{Edit, Step, ToolContext};

use super::{baseline::Baseline, file_times::is_born_since};
use crate::workspace::Workspace;

/// A version that the record can't take stays beside its file with this ending, where no program
/// looks for it.
const HELD_BACK: &str = "held-back";
const OWNERS_RIGHTS: u32 = 0o700;
const UNFINISHED_OPERATION_NOTE: &str = "[The unfinished git operation lost only the `exec` lines or the merge \
    strategy that the command added. It can be continued without them.]";

/// A control file that is not as it should be.
pub(super) struct Breach {
    /// From what should be there to what is. Its path is absolute.
    pub(super) edit: Edit,
    pub(super) kind: BreachKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BreachKind {
    /// The edit has both versions.
    Plain,
    /// What is there is too large, or no regular file.
    NewVersionUnreadable,
    /// What was there was too large to save, so the file can only be moved aside.
    OldVersionUnsaved,
}

impl Breach {
    pub(super) fn plain(edit: Edit) -> Self {
        Self {
            edit,
            kind: BreachKind::Plain,
        }
    }

    fn fits_the_record(&self, project: &Utf8Path) -> bool {
        self.kind == BreachKind::Plain && self.edit.path.starts_with(project)
    }

    /// Where to move what is there now, unless that can just be replaced.
    fn path_aside(&self, is_in_record: bool) -> Option<Utf8PathBuf> {
        let Edit { path, old, new, .. } = &self.edit;
        let is_occupied = new.is_some() || self.kind != BreachKind::Plain;
        let is_folder_in_the_way = old.is_some()
            && !path.is_symlink()
            && path
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_some());
        let must_move = (is_occupied && !is_in_record) || is_folder_in_the_way;
        must_move.then(|| free_name_beside(path))
    }
}

/// The first of `PATH.held-back`, `PATH.held-back-2` and so on that doesn't hold an earlier change.
fn free_name_beside(path: &Utf8Path) -> Utf8PathBuf {
    let mut name = Utf8PathBuf::from(format!("{path}.{HELD_BACK}"));
    let mut number = 1;
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = format!("{path}.{HELD_BACK}-{number}").into();
    }
    name
}

/// An edit by its path in the project, if it has one.
pub(super) fn in_project(edit: &Edit, project: &Utf8Path) -> Edit {
    let path = edit.path.strip_prefix(project).unwrap_or(&edit.path);
    Edit::new(path, edit.old.clone(), edit.new.clone())
}

/// Puts the files back, records what they held, and warns the user. Gives a note for the model.
pub(super) fn put_back(
    workspace: &Workspace,
    baseline: &mut Baseline,
    mut breaches: Vec<Breach>,
    caller: &ToolContext,
) -> String {
    if breaches.is_empty() {
        return String::new();
    }
    let project = workspace.sandbox.base();
    let is_recorded = record(&breaches, project, caller);

    // What is new goes first, since it may be in the way of what comes back.
    breaches.sort_by_key(|breach| breach.edit.old.is_some());
    let writing = workspace.guarded.own_writes().begin();
    let mut restored = Vec::new();
    let mut moved_aside = Vec::new();
    for breach in &breaches {
        let path = &breach.edit.path;
        let in_project = path
            .strip_prefix(project)
            .ok()
            .filter(|_| workspace.guarded.added_to.is_none());
        let name = in_project.unwrap_or(path);
        let aside = breach.path_aside(is_recorded && breach.fits_the_record(project));
        let outcome = restore(baseline, &breach.edit, aside.as_deref()).or_else(|_| {
            reopen_above(workspace, baseline, path);
            restore(baseline, &breach.edit, aside.as_deref())
        });
        if let Err(error) = outcome {
            caller.warn(format!(
                "{path} changed while a command ran, and can't be put back ({error}); look at it"
            ));
            continue;
        }
        if let Some(aside) = aside {
            caller.warn(format!("what `{name}` held after a command is in {aside}"));
        }
        writing.note(path);
        baseline.accept(path.as_ref(), breach.edit.old.as_ref());
        if breach.kind == BreachKind::OldVersionUnsaved {
            moved_aside.push(name);
        } else {
            restored.push(name);
        }
    }

    let mut notes = Vec::new();
    if !restored.is_empty() {
        notes.push(report_restored(&quoted(restored), is_recorded, caller));
    }
    let is_of_operation = |breach: &Breach| baseline.places.is_operation_file(&breach.edit.path);
    if breaches.iter().any(is_of_operation) {
        notes.push(UNFINISHED_OPERATION_NOTE.into());
    }
    if !moved_aside.is_empty() {
        notes.push(report_moved_aside(&quoted(moved_aside), caller));
    }
    notes.join("\n")
}

/// Keeps in the record those changes that it can take, and says whether it has any.
fn record(breaches: &[Breach], project: &Utf8Path, caller: &ToolContext) -> bool {
    let edits: Vec<_> = breaches
        .iter()
        .filter(|breach| breach.fits_the_record(project))
        .map(|breach| in_project(&breach.edit, project))
        .collect();
    !edits.is_empty() && caller.recorder.is_some() && caller.record(Step::PutBack(&edits)).is_ok()
}

fn report_restored(names: &str, is_recorded: bool, caller: &ToolContext) -> String {
    let remedy = if is_recorded {
        format!(
            "; `depute apply {}` takes the change, or `/apply` in an open chat",
            caller.run
        )
    } else {
        String::new()
    };
    caller.warn(format!(
        "control files changed while a command ran, and were put back: {}{remedy}",
        cut(names, 1000)
    ));
    format!(
        "[These control files were put back as they were, since only the user may change what runs programs or steers \
         agents: {}. The change is kept for the user to apply. Don't look for another way to make it.]",
        cut(names, 200)
    )
}

fn report_moved_aside(names: &str, caller: &ToolContext) -> String {
    caller.warn(format!(
        "control files changed while a command ran, and were moved aside, since their old versions were too large \
         to save: {}; look at them, and rename those that you want",
        cut(names, 1000)
    ));
    format!(
        "[These control files were moved aside for the user, since only the user may change what runs programs or \
         steers agents: {}. Don't look for another way to change them.]",
        cut(names, 200)
    )
}

/// Takes an edit back, after moving what is there to `aside`.
fn restore(
    baseline: &Baseline,
    Edit { path, old, .. }: &Edit,
    aside: Option<&Utf8Path>,
) -> Result<(), depute_sandbox::Error> {
    if let Some(aside) = aside
        && path.symlink_metadata().is_ok()
    {
        fs::rename(path, aside).map_err(|error| depute_sandbox::Error::Io(path.clone(), error))?;
    }
    if old.is_some() || aside.is_none() {
        let content = old.as_ref().map(|old| (&old.bytes[..], Some(old.mode)));
        baseline.entry(path)?.set(content)?;
    }
    let new_folders = path
        .ancestors()
        .skip(1)
        .take_while(|folder| is_born_since(folder, baseline.latest_command));
    for folder in new_folders {
        // It fails for a folder that holds anything.
        let _ = baseline
            .entry(folder)
            .and_then(|entry| entry.remove_empty_folder());
    }
    Ok(())
}

/// Gives the owner of a folder their rights again, and says whether they lacked any.
pub(super) fn reopen(baseline: &Baseline, folder: &Utf8Path) -> bool {
    let Ok(entry) = baseline.entry(folder) else {
        return false;
    };
    let Ok(Some(mode)) = entry.folder_mode() else {
        return false;
    };
    mode & OWNERS_RIGHTS != OWNERS_RIGHTS && entry.set_folder(mode | OWNERS_RIGHTS).is_ok()
}

/// Gives the owner their rights again in each folder of the project that holds `path`.
pub(super) fn reopen_above(workspace: &Workspace, baseline: &Baseline, path: &Utf8Path) {
    let folders: Vec<_> = path
        .ancestors()
        .skip(1)
        .filter(|folder| folder.starts_with(workspace.sandbox.base()))
        .collect();
    for folder in folders.into_iter().rev() {
        reopen(baseline, folder);
    }
}
