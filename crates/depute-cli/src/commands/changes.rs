//! `undo`, `redo` and `apply`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use depute::{
    Host, Operation, Report, RunHandle,
    host::{Authors, UndoWording, describe_redo, describe_undo},
    journal::Undo,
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
    let wording = UndoWording {
        command: &format!("depute undo {}", args.id),
        is_dry_run: args.dry_run,
    };
    let mut lines = Lines::of(describe_undo(&undone, wording));
    lines.note_other_project(&undone.project, &handle);
    lines.print(cli, &undone);
    Ok(exit_code(undone.left.is_empty()))
}

/// Asks whether to revert files that may be the person's own work.
fn confirm(paths: &[Utf8PathBuf]) -> bool {
    terminal::status(&format!("{}:\n", UndoWording::BACKGROUND_CHANGES));
    for path in paths {
        terminal::status(&format!("  {}\n", inline(path)));
    }
    let answer = input::ask_line("Revert them too? [y/N] ").unwrap_or_default();
    matches!(answer.to_lowercase().as_str(), "y" | "yes")
}

pub(crate) fn redo(cli: &Cli, id: &str) -> Result<Exit> {
    let handle = open(cli, id)?;
    let redone = handle.redo()?;
    let mut lines = Lines::of(describe_redo(&redone));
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
    fn of(lines: Vec<String>) -> Self {
        Self(lines.iter().map(inline).collect())
    }

    fn add(&mut self, line: impl std::fmt::Display) {
        self.0.push(inline(line));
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
