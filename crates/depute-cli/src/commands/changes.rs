//! `undo`, `redo` and `apply`.

use std::sync::Arc;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use depute::{
    Host, Project,
    journal::{Left, Record, Undo},
    types::{Cancel, Isolation, Recorder, RunId},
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
    let [reverted, recovered, not_reverted] = match args.dry_run {
        true => ["Would revert", "Would bring back", "Would not revert"],
        false => ["Reverted", "Brought back", "Not reverted"],
    };
    let mut lines = done(reverted, &undone.reverted, &undone.folders);
    lines.extend(
        undone
            .recovered
            .iter()
            .map(|what| format!("{recovered} {what}")),
    );
    lines.extend(left(not_reverted, &undone.left));
    if lines.is_empty() {
        lines.push("There is no file edit to revert.".into());
    }
    lines.extend(undone.history.iter().cloned());
    lines.extend(undone.uncovered.iter().map(|path| {
        format!("Any change in {path} stays, since that has too many files to follow.")
    }));
    if !undone.by_commands.is_empty() {
        lines.push(format!(
            "The run had commands, and their edits stay; `depute undo {} --all` reverts these too:",
            args.id
        ));
        lines.extend(undone.by_commands.iter().map(|path| format!("  {path}")));
    } else if undone.had_commands {
        lines.push(
            "The run had commands, and their edits stay if they were beyond the project, or in a folder such as node_modules.".into(),
        );
    }
    lines.extend(elsewhere(&undone.project, &project));
    Ok(conclude(cli, &undone, &lines, undone.left.is_empty()))
}

pub(crate) fn redo(cli: &Cli, id: &str) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    let redone = context::journal(cli, &project).redo(id)?;
    let mut lines = done("Restored", &redone.restored, &redone.folders);
    lines.extend(left("Not restored", &redone.left));
    if lines.is_empty() {
        lines.push("There is no undo to take back.".into());
    }
    lines.extend(elsewhere(&redone.project, &project));
    Ok(conclude(cli, &redone, &lines, redone.left.is_empty()))
}

pub(crate) fn apply(cli: &Cli, id: &str, markers: bool) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    let (record, recorder, child) = reopen(cli, &project, id)?;
    let run = project
        .session()
        .apply(record.root, recorder, child.as_ref(), markers)?;
    let report = running::finish(cli, run, &Progress::start(cli, None), &Cancel::new())?;
    let conflicts = Vec::from_iter(report.isolation.iter().flat_map(|it| &it.conflicts));
    let line = |path| match conflicts.contains(&path) {
        true if project
            .root()
            .join(format!("{path}{THEIRS}"))
            .symlink_metadata()
            .is_ok() =>
        {
            format!("Conflict in {path}: the agent's version is in {path}{THEIRS}")
        }
        true => format!("Conflict in {path}: settle it by hand"),
        false => format!("Applied {path}"),
    };
    let failure = report
        .error
        .iter()
        .map(|error| format!("Nothing changed: {error}."));
    let lines = Vec::from_iter(report.changed_files.iter().map(line).chain(failure));
    let json = json!({"id": report.id, "isolation": report.isolation, "changed_files": report.changed_files});
    Ok(conclude(cli, &json, &lines, report.error.is_none()))
}

pub(crate) fn import(cli: &Cli, id: &str, branch: &str) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    let (record, recorder, child) = reopen(cli, &project, id)?;
    let names =
        project
            .session()
            .import_commits(&record.root, &*recorder, child.as_ref(), branch)?;
    let lines = Vec::from_iter(names.iter().map(|name| format!("Made {name}")));
    let json = json!({"id": child.unwrap_or(record.root.own.id), "branches": names});
    Ok(conclude(cli, &json, &lines, true))
}

/// The run that `id` names, and its child if it names one.
fn reopen(
    cli: &Cli,
    project: &Project,
    id: &str,
) -> Result<(Record, Arc<dyn Recorder>, Option<RunId>)> {
    let (run, child) = RunId::split(id);
    let (record, recorder) = context::reopen(cli, project, run)?;
    let child = child.map(|number| record.root.child(number).map(|it| it.own.id.clone()));
    let child = child.transpose().map_err(anyhow::Error::msg)?;
    Ok((record, recorder, child))
}

fn done(verb: &str, files: &[Utf8PathBuf], folders: &[Utf8PathBuf]) -> Vec<String> {
    let folders = folders
        .iter()
        .map(|path| format!("{verb} the folder {path}"));
    files
        .iter()
        .map(|path| format!("{verb} {path}"))
        .chain(folders)
        .collect()
}

fn left(words: &str, files: &[Left]) -> impl Iterator<Item = String> {
    files
        .iter()
        .map(move |it| format!("{words}: {}: {}", it.path, it.reason))
}

fn elsewhere(place: &Utf8Path, project: &Project) -> Option<String> {
    (place != project.root()).then(|| {
        format!("That was in {place}, where the run was made; --project names another folder.")
    })
}

fn conclude(cli: &Cli, json: &impl Serialize, lines: &[String], is_whole: bool) -> Exit {
    terminal::answer(
        cli,
        json,
        &Vec::from_iter(lines.iter().map(inline)).join("\n"),
    );
    if is_whole {
        Exit::Done
    } else {
        Exit::Incomplete
    }
}
