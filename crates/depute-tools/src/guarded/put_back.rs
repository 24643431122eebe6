//! Puts control files back as they were, and keeps what a command had made of them.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::{cut, quoted};
use depute_types::{Edit, Step, ToolContext};

use super::baseline::{Baseline, is_born_since};
use crate::workspace::Workspace;

/// A version that the record can't take stays beside its file, with this ending, where no program looks for it.
const HELD_BACK: &str = "held-back";
const OWNERS_RIGHTS: u32 = 0o700;

/// A control file that is not as it should be.
pub(super) struct Breach {
    /// From what should be there to what is. Its path is absolute.
    pub(super) edit: Edit,
    /// Whether what is there could be read. It may be too large, or no regular file.
    pub(super) is_read: bool,
}

/// The same edit by its path in the project, if it has one.
pub(super) fn in_project(edit: &Edit, project: &Utf8Path) -> Edit {
    Edit::new(
        edit.path.strip_prefix(project).unwrap_or(&edit.path),
        edit.old.clone(),
        edit.new.clone(),
    )
}

/// Tells the user too, and gives a word for the model.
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
    let fits_the_record = |breach: &Breach| breach.is_read && breach.edit.path.starts_with(project);
    let recordable = breaches.iter().filter(|breach| fits_the_record(breach));
    let edits = Vec::from_iter(recordable.map(|breach| in_project(&breach.edit, project)));
    let is_recorded = !edits.is_empty()
        && caller.recorder.is_some()
        && caller.record(Step::PutBack(&edits)).is_ok();

    // What is new goes first, since it may be in the way of what comes back.
    breaches.sort_by_key(|breach| breach.edit.old.is_some());
    let writing = workspace.guarded.own_writes().begin();
    let mut names = Vec::new();
    for breach in &breaches {
        let Edit { path, old, new, .. } = &breach.edit;
        let name = path.strip_prefix(project).unwrap_or(path);
        let is_unkept =
            !(is_recorded && fits_the_record(breach)) && (new.is_some() || !breach.is_read);
        let is_in_the_way = old.is_some()
            && !path.is_symlink()
            && path.read_dir().is_ok_and(|mut it| it.next().is_some());
        let aside =
            (is_unkept || is_in_the_way).then(|| Utf8PathBuf::from(format!("{path}.{HELD_BACK}")));
        let restored = restore(baseline, &breach.edit, aside.as_deref()).or_else(|_| {
            reopen_above(workspace, baseline, path);
            restore(baseline, &breach.edit, aside.as_deref())
        });
        if let Err(error) = restored {
            caller.warn(format!(
                "{path} changed while a command ran, and can't be put back ({error}); look at it"
            ));
            continue;
        }
        if let Some(aside) = aside {
            caller.warn(format!("what `{name}` held after a command is in {aside}"));
        }
        writing.note(path);
        baseline.accept(path.as_ref(), old.as_ref());
        names.push(name);
    }
    if names.is_empty() {
        return String::new();
    }
    let names = quoted(names);
    let remedy = if is_recorded {
        format!("; `depute apply {}` takes the change", caller.run)
    } else {
        String::new()
    };
    caller.warn(format!(
        "control files changed while a command ran, and were put back: {}{remedy}",
        cut(&names, 1000)
    ));
    format!(
        "[These control files were put back as they were, since only the user may change what runs programs or steers \
         agents: {}. The change is kept for the user to apply. Don't look for another way to make it.]",
        cut(&names, 200)
    )
}

fn restore(
    baseline: &Baseline,
    Edit { path, old, .. }: &Edit,
    aside: Option<&Utf8Path>,
) -> Result<(), depute_sandbox::Error> {
    if let Some(aside) = aside.filter(|_| path.symlink_metadata().is_ok()) {
        fs::rename(path, aside).map_err(|error| depute_sandbox::Error::Io(path.clone(), error))?;
    }
    if old.is_some() || aside.is_none() {
        baseline
            .entry(path)?
            .set(old.as_ref().map(|it| (&it.bytes[..], Some(it.mode))))?;
    }
    for folder in path
        .ancestors()
        .skip(1)
        .take_while(|folder| is_born_since(folder, baseline.latest))
    {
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
    let closed = entry
        .folder_mode()
        .ok()
        .flatten()
        .filter(|mode| mode & OWNERS_RIGHTS != OWNERS_RIGHTS);
    closed.is_some_and(|mode| entry.set_folder(mode | OWNERS_RIGHTS).is_ok())
}

/// The same for each folder of the project that holds `path`.
pub(super) fn reopen_above(workspace: &Workspace, baseline: &Baseline, path: &Utf8Path) {
    let folders = Vec::from_iter(
        path.ancestors()
            .skip(1)
            .filter(|it| it.starts_with(workspace.sandbox.base())),
    );
    for folder in folders.into_iter().rev() {
        reopen(baseline, folder);
    }
}
