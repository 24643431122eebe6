//! `undo`, `redo` and `apply`.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use depute::{
    Host, Project,
    journal::{Left, Undo},
    types::{Cancel, Isolation, RunId},
};
use serde::Serialize;
use serde_json::json;

use crate::{
    Exit,
    args::{Cli, UndoArgs},
    context,
    progress::Progress,
    running,
    terminal::{self, inline},
};

const THEIRS: &str = Isolation::THEIRS;

pub(crate) fn undo(cli: &Cli, args: &UndoArgs) -> Result<Exit> {
    let (project, mut how) = (context::project(cli, &Host::from_env()?)?, Undo::default());
    (how.all, how.dry_run) = (args.all, args.dry_run);
    let undone = context::journal(cli, &project).undo_with(&args.id, how)?;
    let words =
        if args.dry_run { ["Would revert", "Would not revert"] } else { ["Reverted", "Not reverted"] };
    let mut lines = listed(words, &undone.reverted, &undone.left, "There is no file edit to revert.");
    if !undone.by_commands.is_empty() {
        lines.push(format!(
            "The run had commands, and their edits stay; `depute undo {} --all` reverts these too:",
            args.id
        ));
        lines.extend(undone.by_commands.iter().map(|path| format!("  {path}")));
    } else if undone.had_commands {
        lines.push(
            "The run had commands, and their edits stay if they were to ignored files, or beyond the project.".into(),
        );
    }
    lines.extend(elsewhere(&undone.project, &project));
    Ok(conclude(cli, &undone, &lines, undone.left.is_empty()))
}

pub(crate) fn redo(cli: &Cli, id: &str) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    let redone = context::journal(cli, &project).redo(id)?;
    let mut lines = listed(
        ["Restored", "Not restored"],
        &redone.restored,
        &redone.left,
        "There is no undo to take back.",
    );
    lines.extend(elsewhere(&redone.project, &project));
    Ok(conclude(cli, &redone, &lines, redone.left.is_empty()))
}

pub(crate) fn apply(cli: &Cli, id: &str, markers: bool) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    let (run, child) = RunId::split(id);
    let (record, recorder) = context::reopen(cli, &project, run)?;
    let child = child.map(|number| record.root.child(number).map(|it| it.own.id.clone()));
    let child = child.transpose().map_err(anyhow::Error::msg)?;
    let run = project.session().apply(record.root, recorder, child.as_ref(), markers)?;
    let report = running::finish(cli, run, &Progress::start(cli, None), &Cancel::new())?;
    let conflicts = Vec::from_iter(report.isolation.iter().flat_map(|it| &it.conflicts));
    let line = |path| match conflicts.contains(&path) {
        true if project.root().join(format!("{path}{THEIRS}")).symlink_metadata().is_ok() => {
            format!("Conflict in {path}: the agent's version is in {path}{THEIRS}")
        }
        true => format!("Conflict in {path}: settle it by hand"),
        false => format!("Applied {path}"),
    };
    let failure = report.error.iter().map(|error| format!("Nothing changed: {error}."));
    let lines = Vec::from_iter(report.changed_files.iter().map(line).chain(failure));
    let json = json!({"id": report.id, "isolation": report.isolation, "changed_files": report.changed_files});
    Ok(conclude(cli, &json, &lines, report.error.is_none()))
}

fn listed([done, not_done]: [&str; 2], paths: &[Utf8PathBuf], left: &[Left], nothing: &str) -> Vec<String> {
    let left = left.iter().map(|it| format!("{not_done}: {}: {}", it.path, it.reason));
    let lines = Vec::from_iter(paths.iter().map(|path| format!("{done} {path}")).chain(left));
    if lines.is_empty() { vec![nothing.into()] } else { lines }
}

fn elsewhere(place: &Utf8Path, project: &Project) -> Option<String> {
    (place != project.root())
        .then(|| format!("That was in {place}, where the run was made; --project names another folder."))
}

fn conclude(cli: &Cli, json: &impl Serialize, lines: &[String], is_whole: bool) -> Exit {
    terminal::answer(cli, json, &Vec::from_iter(lines.iter().map(inline)).join("\n"));
    if is_whole { Exit::Done } else { Exit::Incomplete }
}
