//! Tells a person what an undo or a redo did, in the same words on the command line and in a chat.

use camino::Utf8PathBuf;
use depute_journal::{Left, Redone, Undone};

/// What the description of an undo depends on, beside its outcome.
#[derive(Debug, Clone, Copy)]
pub struct UndoWording<'a> {
    /// What the person types to undo more, such as `/undo`. Flags are added to it.
    pub command: &'a str,
    /// Whether the undo was only a preview.
    pub is_dry_run: bool,
}

impl UndoWording<'_> {
    /// Introduces the files that an undo reverts only once the person has confirmed it.
    pub const BACKGROUND_CHANGES: &'static str =
        "These changed while only a background command ran, and may be your own work";
}

/// The lines that describe an undo. They hold paths as they are, so escape each before it is shown.
pub fn describe_undo(undone: &Undone, wording: UndoWording<'_>) -> Vec<String> {
    let [reverted, brought_back, not_reverted] = if wording.is_dry_run {
        ["Would revert", "Would bring back", "Would not revert"]
    } else {
        ["Reverted", "Brought back", "Not reverted"]
    };
    let mut lines = changed_lines(reverted, &undone.reverted, &undone.folders);
    for what in &undone.recovered {
        lines.push(format!("{brought_back} {what}"));
    }
    lines.extend(left_lines(not_reverted, &undone.left));
    if lines.is_empty() {
        lines.push("There is no file edit to revert.".into());
    }
    lines.extend(what_stays(undone, wording.command));
    lines
}

/// The lines that describe a redo. They hold paths as they are, so escape each before it is shown.
pub fn describe_redo(redone: &Redone) -> Vec<String> {
    let mut lines = changed_lines("Restored", &redone.restored, &redone.folders);
    lines.extend(left_lines("Not restored", &redone.left));
    if lines.is_empty() {
        lines.push("There is no undo to take back.".into());
    }
    lines
}

/// The changes that an undo did not try to revert, and how the person can revert them with `command`.
fn what_stays(undone: &Undone, command: &str) -> Vec<String> {
    let mut lines = undone.history.clone();
    for path in &undone.uncovered {
        lines.push(format!(
            "Any change in {path} stays, since that has too many files to follow."
        ));
    }
    if !undone.unconfirmed.is_empty() {
        lines.push(format!(
            "{}. They stay; `{command} --all --confirm` reverts them:",
            UndoWording::BACKGROUND_CHANGES
        ));
        lines.extend(indented(&undone.unconfirmed));
    }
    if !undone.by_commands.is_empty() {
        lines.push(format!(
            "The run had commands, and their edits stay; `{command} --all` reverts these too:"
        ));
        lines.extend(indented(&undone.by_commands));
    } else if undone.had_commands {
        lines.push(
            "Undo doesn't cover what commands may have changed outside the project, or in a folder such as node_modules."
                .into(),
        );
    }
    lines
}

fn changed_lines(verb: &str, files: &[Utf8PathBuf], folders: &[Utf8PathBuf]) -> Vec<String> {
    let of_files = files.iter().map(|path| format!("{verb} {path}"));
    let of_folders = folders
        .iter()
        .map(|path| format!("{verb} the folder {path}"));
    of_files.chain(of_folders).collect()
}

fn left_lines(title: &str, files: &[Left]) -> impl Iterator<Item = String> {
    files
        .iter()
        .map(move |file| format!("{title}: {}: {}", file.path, file.reason))
}

fn indented(paths: &[Utf8PathBuf]) -> impl Iterator<Item = String> {
    paths.iter().map(|path| format!("  {path}"))
}
