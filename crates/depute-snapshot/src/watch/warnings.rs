//! Tells the user, and the record, about changes that can't be undone.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use depute_text as text;
use depute_types::{CommandChanges, Loss, LossCause, Step, ToolContext};

const MAX_LIST_CHARS: usize = 1000;

/// Reports that no snapshot could be taken in `folder`, so that no change will be known.
pub(super) fn report_missing_snapshot(
    caller: &ToolContext,
    folder: &Utf8Path,
    error: &io::Error,
) -> io::Result<()> {
    let reason = format!("no copy of it could be made in {folder}: {error}");
    caller.warn(format!(
        "what commands change in the project can't be undone, since {reason}"
    ));
    let loss = Loss {
        path: Utf8PathBuf::new(),
        cause: LossCause::Unknown(reason),
        is_unlisted: true,
    };
    record_losses(caller, vec![loss])
}

/// Reports that changes in these folders will go unnoticed.
pub(super) fn report_oversized_folders(caller: &ToolContext, folders: &[&str]) -> io::Result<()> {
    if folders.is_empty() {
        return Ok(());
    }
    caller.warn(format!(
        "what commands change in {} can't be undone, since there are too many files",
        text::cut(&text::quoted(folders), MAX_LIST_CHARS)
    ));
    let losses = folders.iter().map(|folder| Loss {
        path: folder.into(),
        cause: LossCause::Unwatched,
        is_unlisted: true,
    });
    record_losses(caller, losses.collect())
}

fn record_losses(caller: &ToolContext, losses: Vec<Loss>) -> io::Result<()> {
    caller.record(Step::Commanded(&CommandChanges {
        losses,
        ..CommandChanges::default()
    }))
}

/// Warns of the losses in which a command has destroyed something, or may have.
pub(super) fn warn_of_losses(caller: &ToolContext, losses: &[Loss]) {
    let mut unsaved = Vec::new();
    for Loss { path, cause, .. } in losses {
        match cause {
            LossCause::Destroyed | LossCause::Grown | LossCause::MovedTo(_) => unsaved.push(path),
            LossCause::Unknown(reason) => caller.warn(format!(
                "a command's change to `{path}` can't be undone, since {reason}"
            )),
            LossCause::MovedFrom(_)
            | LossCause::MovedIn
            | LossCause::ChangedLater
            | LossCause::Unwatched => {}
        }
    }
    if !unsaved.is_empty() {
        caller.warn(format!(
            "a command's change to {} can't be undone; readable files are saved up to 256 MiB each \
             and 1 GiB in all, while the disk has room",
            text::cut(&text::quoted(unsaved), MAX_LIST_CHARS)
        ));
    }
}
