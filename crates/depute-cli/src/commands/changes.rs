//! `undo`, `redo` and `apply`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use depute::{
    Host, Operation, Report, RunHandle,
    host::Authors,
    journal::{Left, Undo, Undone},
    types::{Cancel, Isolation},
};
use serde::Serialize;
use serde_json::json;

use crate::{
    Exit,
    args::{Cli, UndoArgs},
    context, input,
    progress::Progress,
    running,
    terminal::{self, inline},
};

const BACKGROUND_CHANGES: &str =
    "These changed while only a background command ran, and may be your own work";

fn open(cli: &Cli, id: &str) -> Result<RunHandle> {
    context::recorded_run(cli, &Host::from_env()?, id)
}

pub(crate) fn undo(cli: &Cli, args: &UndoArgs) -> Result<Exit> {
    let handle = open(cli, &args.id)?;
    let mut options = Undo {
        all: args.all,
        confirmed: args.confirm,
        dry_run: args.dry_run,
        ..Undo::default()
    };
    let has_person = io::stdin().is_terminal() && io::stderr().is_terminal();
    if args.all && !args.confirm && !args.dry_run && has_person {
        let preview = handle.undo(Undo {
            dry_run: true,
            ..options
        })?;
        options.confirmed = !preview.unconfirmed.is_empty() && confirm(&preview.unconfirmed);
    }
    let undone = handle.undo(options)?;
    let mut lines = undo_lines(&undone, args);
    lines.note_other_project(&undone.project, &handle);
    lines.print(cli, &undone);
    Ok(exit_code(undone.left.is_empty()))
}

/// Asks whether to revert files that may be the person's own work.
fn confirm(paths: &[Utf8PathBuf]) -> bool {
    terminal::status(&format!("{BACKGROUND_CHANGES}:\n"));
    for path in paths {
        terminal::status(&format!("  {}\n", inline(path)));
    }
    let answer = input::ask_line("Revert them too? [y/N] ").unwrap_or_default();
    matches!(answer.to_lowercase().as_str(), "y" | "yes")
}

fn undo_lines(undone: &Undone, args: &UndoArgs) -> Lines {
    let [reverted, brought_back, not_reverted] = if args.dry_run {
        ["Would revert", "Would bring back", "Would not revert"]
    } else {
        ["Reverted", "Brought back", "Not reverted"]
    };
    let mut lines = Lines::default();
    lines.add_changed(reverted, &undone.reverted, &undone.folders);
    for what in &undone.recovered {
        lines.add(format!("{brought_back} {what}"));
    }
    lines.add_left(not_reverted, &undone.left);
    lines.add_if_empty("There is no file edit to revert.");
    for sentence in &undone.history {
        lines.add(sentence);
    }
    for path in &undone.uncovered {
        lines.add(format!(
            "Any change in {path} stays, since that has too many files to follow."
        ));
    }
    if !undone.unconfirmed.is_empty() {
        lines.add(format!(
            "{BACKGROUND_CHANGES}. They stay; `depute undo {} --all --confirm` reverts them:",
            args.id
        ));
        for path in &undone.unconfirmed {
            lines.add(format!("  {path}"));
        }
    }
    if !undone.by_commands.is_empty() {
        lines.add(format!(
            "The run had commands, and their edits stay; `depute undo {} --all` reverts these too:",
            args.id
        ));
        for path in &undone.by_commands {
            lines.add(format!("  {path}"));
        }
    } else if undone.had_commands {
        lines.add(
            "Undo doesn't cover what commands may have changed outside the project, or in a folder such as node_modules.",
        );
    }
    lines
}

pub(crate) fn redo(cli: &Cli, id: &str) -> Result<Exit> {
    let handle = open(cli, id)?;
    let redone = handle.redo()?;
    let mut lines = Lines::default();
    lines.add_changed("Restored", &redone.restored, &redone.folders);
    lines.add_left("Not restored", &redone.left);
    lines.add_if_empty("There is no undo to take back.");
    lines.note_other_project(&redone.project, &handle);
    lines.print(cli, &redone);
    Ok(exit_code(redone.left.is_empty()))
}

pub(crate) fn apply(cli: &Cli, id: &str, markers: bool) -> Result<Exit> {
    let handle = open(cli, id)?;
    let turn = handle.start(Operation::Apply {
        authors: Authors::WholeRun,
        markers,
    })?;
    let progress = Progress::start(cli, handle.view());
    let report = running::finish(cli, turn, &progress, &Cancel::new())?;
    let mut lines = Lines::default();
    for path in &report.changed_files {
        lines.add(applied_line(path, &report, handle.project().root()));
    }
    if let Some(error) = &report.error {
        lines.add(format!("Nothing changed: {error}."));
    }
    let json = json!({"id": report.id, "isolation": report.isolation, "changed_files": report.changed_files});
    lines.print(cli, &json);
    Ok(exit_code(report.error.is_none()))
}

fn applied_line(path: &Utf8PathBuf, report: &Report, project: &Utf8Path) -> String {
    let isolation = report.isolation.as_ref();
    if !isolation.is_some_and(|isolation| isolation.conflicts.contains(path)) {
        return format!("Applied {path}");
    }
    // A binary file or a link can't hold markers, so the agent's version is put beside it.
    let theirs = format!("{path}{}", Isolation::THEIRS);
    if project.join(&theirs).symlink_metadata().is_ok() {
        format!("Conflict in {path}: the agent's version is in {theirs}")
    } else {
        format!("Conflict in {path}: settle it by hand")
    }
}

pub(crate) fn import(cli: &Cli, id: &str, branch: &str) -> Result<Exit> {
    let imported = open(cli, id)?.import_commits(Authors::WholeRun, branch)?;
    let mut lines = Lines::default();
    for name in &imported.names {
        lines.add(format!("Made {name}"));
    }
    lines.print(cli, &json!({"id": imported.id, "branches": imported.names}));
    Ok(Exit::Done)
}

fn exit_code(is_complete: bool) -> Exit {
    if is_complete {
        Exit::Done
    } else {
        Exit::Incomplete
    }
}

/// What a command tells a person, safe to show.
#[derive(Default)]
struct Lines(Vec<String>);

impl Lines {
    fn add(&mut self, line: impl std::fmt::Display) {
        self.0.push(inline(line));
    }

    fn add_if_empty(&mut self, line: &str) {
        if self.0.is_empty() {
            self.add(line);
        }
    }

    fn add_changed(&mut self, verb: &str, files: &[Utf8PathBuf], folders: &[Utf8PathBuf]) {
        for path in files {
            self.add(format!("{verb} {path}"));
        }
        for path in folders {
            self.add(format!("{verb} the folder {path}"));
        }
    }

    fn add_left(&mut self, title: &str, files: &[Left]) {
        for file in files {
            self.add(format!("{title}: {}: {}", file.path, file.reason));
        }
    }

    fn note_other_project(&mut self, changed: &Utf8Path, handle: &RunHandle) {
        if changed != handle.project().root() {
            self.add(format!(
                "That was in {changed}, where the run was made; --project names another folder."
            ));
        }
    }

    /// Prints these lines, or `json` if that was asked for.
    fn print(&self, cli: &Cli, json: &impl Serialize) {
        terminal::answer(cli, json, &self.0.join("\n"));
    }
}
