//! Makes a case of a real run.

use std::{collections::BTreeSet, fs, io::Write};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_journal::Record;
use depute_sandbox::{Sandbox, real_path};
use depute_types::{Message, RUN_WORKFLOW, RunId, SPAWN_AGENT, Status, Transcript};
use serde_json::{Value, json};

use crate::{
    CaseError,
    case::{Case, MAIN_AGENT, TESTS_FOLDER},
    error::io_error_at,
    inputs,
    placeholders::{Placeholders, redact_keys},
    recording::Recording,
    scratch::{self, Scratch, copy_file, create_parent},
    transcript,
};

/// Writes the case `name` and its recording from a run, with some checks to start from, and returns
/// the case's path. `id` is a run of the project, or `last`, or a child of either. It may block.
pub fn from_run(project: &Project, id: &str, name: &str) -> Result<Utf8PathBuf, CaseError> {
    let name = name.trim_end_matches(".md");
    let path = new_case_path(project, name)?;
    let (run, child) = RunId::split(id);
    let mut record = project.journal().read(run)?;
    if let Some(number) = child {
        let run = record.root.own.id.clone();
        let Some(child) = record.root.find(&run.join(number)) else {
            return Err(CaseError::Request(format!(
                "the run {run} has no child `{number}`"
            )));
        };
        if !child.children.is_empty() {
            return Err(CaseError::Request(
                "a child that has children of its own can't be a case; give the whole run".into(),
            ));
        }
        record.root = child.clone();
        record.root.own.id = run;
    }
    if !is_replayable(&record.root) {
        return Err(CaseError::Request(
            "only a run that completed on one prompt can be a case; for a batch's row, give ID.N"
                .into(),
        ));
    }
    if let Some(path) = input_edited_since(project, &record) {
        return Err(CaseError::Request(format!(
            "{path} has changed since that run, which therefore proves nothing of it; run it again"
        )));
    }
    if let Err(error) = write_case(project, &record, name, &path) {
        // What the failure left would keep the name taken.
        let _ = fs::remove_dir_all(path.with_extension("files"));
        let _ = fs::remove_file(&path);
        return Err(error);
    }
    Ok(path)
}

fn new_case_path(project: &Project, name: &str) -> Result<Utf8PathBuf, CaseError> {
    let path = project.root().join(TESTS_FOLDER).join(format!("{name}.md"));
    let mut components = Utf8Path::new(name).components();
    let is_valid = !name.is_empty()
        && components.all(|component| matches!(component, Utf8Component::Normal(_)))
        && real_path(&path).starts_with(project.root());
    if !is_valid || path.symlink_metadata().is_ok() || path.with_extension("files").exists() {
        return Err(CaseError::Request(format!(
            "`{name}` is taken, or is no name for a file in {TESTS_FOLDER}; choose another"
        )));
    }
    Ok(path)
}

fn is_replayable(run: &Transcript) -> bool {
    let first = run.messages.first().map(AsRef::as_ref);
    let has_one_prompt = matches!(first, Some(Message::User(task)) if *task == run.brief.task);
    has_one_prompt
        && run.own.status == Status::Completed
        && !run.brief.is_batch()
        && run.brief.script().is_none()
        && !run.has_child_of_a_person()
}

fn write_case(
    project: &Project,
    record: &Record,
    name: &str,
    path: &Utf8Path,
) -> Result<(), CaseError> {
    let run = &record.root;
    let agent = if run.brief.is_main() {
        MAIN_AGENT
    } else {
        &run.brief.agent
    };
    let denied = project.session().build().denied_places();
    let mut case = Case {
        name: name.into(),
        path: path.into(),
        agent: agent.into(),
        task: portable_task(project, record),
        ..Case::default()
    };
    // A run that changed files can't be replayed on the project as it left it.
    if !run.report().changed_files.is_empty() {
        let folder = path.with_extension("files");
        write_fixture(project, record, &folder, &denied)?;
        case.files = Some(folder);
    }

    let files = scratch::list_files(project, case.files.as_deref(), &denied);
    let untouched = Scratch::new(project, &files)?;
    let home = project.host().environment().home();
    let placeholders = Placeholders::new(&record.project, home, &run.own.id);
    let mut recording = Recording::from_transcript(run, &placeholders, project);
    recording.inputs = inputs::digests_for_run(&case, run, &record.project, &untouched.project);

    create_parent(path).map_err(io_error_at(path))?;
    let mut file = fs::File::create_new(path).map_err(io_error_at(path))?;
    file.write_all(case_text(&case, run).as_bytes())
        .map_err(io_error_at(path))?;
    let recording_path = case.recording_path();
    recording
        .save(&recording_path)
        .map_err(io_error_at(&recording_path))
}

/// The run's task, without keys or this machine's paths.
fn portable_task(project: &Project, record: &Record) -> String {
    let home = project.host().environment().home();
    let task = record
        .root
        .brief
        .task
        .replace(&format!("{}/", record.project), "")
        .trim()
        .replace("\r\n", "\n")
        .replace(record.project.as_str(), ".")
        .replace(&format!("{home}/"), "~/");
    redact_keys(&task, project)
}

/// An agent's file, or a file that the run read and didn't change, that is newer than the run.
fn input_edited_since(project: &Project, record: &Record) -> Option<Utf8PathBuf> {
    let run = &record.root;
    let agents = project.registry().agents();
    let agent_files = run
        .agents()
        .filter_map(|agent| agents.find(&agent.brief.agent).ok()?.path.clone());
    let changed = run.report().changed_files;
    let only_read = inputs::files_read(run, &record.project)
        .into_iter()
        .filter(|path| !changed.contains(Utf8Path::new(path)))
        .map(|path| project.root().join(path));
    let (_, ended_at) = run.span;
    agent_files.chain(only_read).find(|path| {
        let modified = path.metadata().and_then(|metadata| metadata.modified());
        path.is_file() && modified.is_ok_and(|time| time > ended_at)
    })
}

fn case_text(case: &Case, run: &Transcript) -> String {
    let mut text = format!("---\nagent: {}\n", json!(case.agent));
    if let Some(name) = case.files.as_deref().and_then(Utf8Path::file_name) {
        text += &format!("files: {}\n", json!(name));
    }
    text += "expect:\n";
    for (key, value) in suggested_checks(run) {
        text += &format!("  - {key}: {value}\n");
    }
    text + &format!("---\n\n{}\n", case.task)
}

fn suggested_checks(run: &Transcript) -> Vec<(&'static str, Value)> {
    let report = run.report();
    let spawned: BTreeSet<_> = report.children.iter().map(|child| &child.agent).collect();
    let was_granted = |tool: &String| run.agents().any(|agent| agent.brief.tools.contains(tool));
    let called: BTreeSet<_> = transcript::calls(run)
        .map(|call| &call.name)
        .filter(|tool| ![SPAWN_AGENT, RUN_WORKFLOW].contains(&tool.as_ref()) && was_granted(tool))
        .collect();
    let mut checks = Vec::new();
    checks.extend(spawned.iter().map(|agent| ("spawns", json!(agent))));
    checks.extend(called.iter().map(|tool| ("calls", json!(tool))));
    checks.push(("changed_files", json!(report.changed_files)));
    checks.push(("max_turns", json!(transcript::turns(run).count() * 2)));
    checks
}

/// Fills `folder` with the files that the run read or changed, as they were before it.
fn write_fixture(
    project: &Project,
    record: &Record,
    folder: &Utf8Path,
    denied: &[Utf8PathBuf],
) -> Result<(), CaseError> {
    // What is ignored or denied stays out of a folder that will be committed.
    let allowed = scratch::list_files(project, None, denied);
    let mut edits = record.edits().collect::<Result<Vec<_>, _>>()?;
    // The files of an added folder are no part of a case.
    edits.retain(|edit| edit.path.is_relative());
    fs::create_dir_all(folder).map_err(io_error_at(folder))?;

    let mut read = inputs::files_read(&record.root, &record.project);
    read.extend(inputs::INSTRUCTION_FILES.map(String::from));
    for path in read.iter().map(Utf8Path::new) {
        if let Some(source) = allowed.get(path)
            && !source.is_symlink()
            && edits.iter().all(|edit| edit.path != path)
        {
            copy_file(source, &folder.join(path)).map_err(io_error_at(source))?;
        }
    }
    for edit in &edits {
        let was_deleted = edit.new.is_none();
        if let Some(old) = &edit.old
            && (was_deleted || allowed.contains_key(&edit.path))
        {
            Sandbox::new(folder)
                .and_then(|sandbox| {
                    sandbox
                        .entry(&edit.path)?
                        .set(Some((&old.bytes, Some(old.mode))))
                })
                .map_err(|error| CaseError::Request(error.to_string()))?;
        }
    }
    // Git keeps no empty folder.
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
    {
        fs::write(folder.join(".gitkeep"), "").map_err(io_error_at(folder))?;
    }
    Ok(())
}
