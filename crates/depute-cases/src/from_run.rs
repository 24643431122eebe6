//! Makes a case of a real run.

use std::{collections::BTreeSet, fs, io::Write};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_journal::Record;
use depute_sandbox::{Sandbox, real_path};
use depute_types::{Message, RunId, SPAWN_AGENT, Status, Transcript};
use serde_json::json;

use crate::{
    CaseError,
    case::{Case, FOLDER, MAIN},
    check::{calls, replies},
    error::at,
    inputs,
    recording::{Places, Recording, without_keys},
    scratch::{self, Scratch, put},
};

/// Writes the case `name` and its recording from a run of the project, or `last`, or a child of either, with checks to start
/// from. Gives the case's file. It may block.
pub fn from_run(project: &Project, id: &str, name: &str) -> Result<Utf8PathBuf, CaseError> {
    let refuse = |why: String| Err(CaseError::Request(why));
    let (name, (run, child)) = (name.trim_end_matches(".md"), RunId::split(id));
    let path = project.root().join(FOLDER).join(format!("{name}.md"));
    let is_plain = !name.is_empty()
        && Utf8Path::new(name)
            .components()
            .all(|it| matches!(it, Utf8Component::Normal(_)));
    if !is_plain
        || !real_path(&path).starts_with(project.root())
        || path.symlink_metadata().is_ok()
        || path.with_extension("files").exists()
    {
        return refuse(format!(
            "`{name}` is taken, or is no name for a file in {FOLDER}; choose another"
        ));
    }
    let mut record = project.journal().read(run)?;
    if let Some(number) = child {
        let run = record.root.own.id.clone();
        record.root = record
            .root
            .child(number)
            .map_err(CaseError::Request)?
            .clone();
        record.root.own.id = run;
    }
    let run = &record.root;
    let has_one_prompt = matches!(run.messages.first().map(|it| &**it), Some(Message::User(task)) if *task == run.brief.task);
    if run.own.status != Status::Completed
        || run.brief.is_batch()
        || !has_one_prompt
        || run.has_child_of_a_person()
    {
        return refuse(
            "only a run that completed on one prompt can be a case; for a batch's row, give ID.N"
                .into(),
        );
    }
    if let Some(path) = edited_since(project, &record) {
        return refuse(format!(
            "{path} has changed since that run, which therefore proves nothing of it; run it again"
        ));
    }
    // What a failure left would keep the name taken.
    write(project, &record, name, path.clone()).inspect_err(|_| {
        let _ = (
            fs::remove_dir_all(path.with_extension("files")),
            fs::remove_file(&path),
        );
    })
}

fn write(
    project: &Project,
    record: &Record,
    name: &str,
    path: Utf8PathBuf,
) -> Result<Utf8PathBuf, CaseError> {
    let run = &record.root;
    let places = Places::new(
        &record.project,
        project.host().environment().home(),
        &run.own.id,
    );
    let agent = if run.brief.is_main() {
        MAIN
    } else {
        &run.brief.agent
    };
    let task = run
        .brief
        .task
        .replace(&format!("{}/", record.project), "")
        .trim()
        .replace("\r\n", "\n");
    let home = project.host().environment().home();
    let task = without_keys(
        &task
            .replace(record.project.as_str(), ".")
            .replace(&format!("{home}/"), "~/"),
        project,
    );
    let denied = project.session().build().denied_places();
    let files = fixture(project, record, &path.with_extension("files"), &denied)?;
    let fixture = files
        .as_ref()
        .and_then(|it| it.file_name())
        .map(|name| format!("files: {}\n", json!(name)));
    let text = format!(
        "---\nagent: {}\n{}expect:\n{}---\n\n{task}\n",
        json!(agent),
        fixture.unwrap_or_default(),
        checks(run)
    );
    let case = Case {
        name: name.into(),
        path,
        agent: agent.into(),
        task,
        files,
        ..Case::default()
    };

    let start = Scratch::new(
        project,
        &scratch::files(project, case.files.as_deref(), &denied),
    )?;
    let mut recording = Recording::of(run, &places, project);
    recording.inputs = inputs::digests(
        &inputs::of_run(&case, run, &record.project, &start.project),
        &case,
        &start.project,
    );
    put(&case.path, |path| {
        fs::File::create_new(path)?.write_all(text.as_bytes())
    })
    .map_err(at(&case.path))?;
    recording
        .save(&case.recording())
        .map_err(at(&case.recording()))?;
    Ok(case.path)
}

/// An agent's file, or one that the run read and didn't change.
fn edited_since(project: &Project, record: &Record) -> Option<Utf8PathBuf> {
    let (run, agents, changed) = (
        &record.root,
        project.registry().agents(),
        record.root.report().changed_files,
    );
    let read = inputs::files_read(run, &record.project)
        .into_iter()
        .filter(|path| !changed.contains(Utf8Path::new(path)));
    let own = run
        .agents()
        .filter_map(|agent| agents.find(&agent.brief.agent).ok()?.path.clone());
    let is_newer = |path: &Utf8PathBuf| {
        path.is_file()
            && path
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at > run.span.1)
    };
    own.chain(read.map(|path| project.root().join(path)))
        .find(is_newer)
}

fn checks(run: &Transcript) -> String {
    let report = run.report();
    let tools = BTreeSet::from_iter(
        calls(run)
            .map(|call| &call.name)
            .filter(|name| *name != SPAWN_AGENT),
    );
    let is_had = |tool: &&&String| run.agents().any(|agent| agent.brief.tools.contains(tool));
    let spawns = BTreeSet::from_iter(report.children.iter().map(|child| &child.agent))
        .into_iter()
        .map(|agent| ("spawns", json!(agent)));
    let others = [
        ("changed_files", json!(report.changed_files)),
        ("max_turns", json!(replies(run).count() * 2)),
    ];
    let all = spawns
        .chain(
            tools
                .iter()
                .filter(is_had)
                .map(|tool| ("calls", json!(tool))),
        )
        .chain(others);
    all.map(|(kind, wanted)| format!("  - {kind}: {wanted}\n"))
        .collect()
}

/// A run that changed files can't be replayed on the project as it left that. So it gets a `folder` of the files that it read
/// or changed, as they were before.
fn fixture(
    project: &Project,
    record: &Record,
    folder: &Utf8Path,
    denied: &[Utf8PathBuf],
) -> Result<Option<Utf8PathBuf>, CaseError> {
    if record.root.report().changed_files.is_empty() {
        return Ok(None);
    }
    let (open, edits) = (
        scratch::files(project, None, denied),
        record.edits().collect::<Result<Vec<_>, _>>()?,
    );
    let read = inputs::files_read(&record.root, &record.project)
        .into_iter()
        .chain(["AGENTS.md".into(), "CLAUDE.md".into()]);
    let unchanged = read
        .map(Utf8PathBuf::from)
        .filter(|path| edits.iter().all(|edit| edit.path != *path));
    fs::create_dir_all(folder).map_err(at(folder))?;
    for (path, source) in unchanged
        .filter_map(|path| open.get_key_value(&path))
        .filter(|(_, source)| !source.is_symlink())
    {
        put(&folder.join(path), |place| {
            fs::copy(source, place).map(drop)
        })
        .map_err(at(source))?;
    }
    // What is ignored or denied stays out of a folder that will be committed.
    let mut before = edits
        .iter()
        .filter(|it| it.new.is_none() || open.contains_key(&it.path))
        .filter_map(|it| Some((&it.path, it.old.as_ref()?)));
    let write = |(path, old): (&Utf8PathBuf, &depute_types::Content)| {
        Sandbox::new(folder)?
            .entry(path)?
            .set(Some((&old.bytes, Some(old.mode))))
    };
    before
        .try_for_each(write)
        .map_err(|error| CaseError::Request(error.to_string()))?;
    // Git keeps no empty folder.
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
    {
        fs::write(folder.join(".gitkeep"), "").map_err(at(folder))?;
    }
    Ok(Some(folder.into()))
}
