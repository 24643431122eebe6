//! Makes a case of a real run.

mod approver;
mod case_file;
mod fixture;

use std::{fs, io::Write, sync::Arc};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_journal::{Moment, Record};
use depute_sandbox::real_path;
use depute_types::{CallPattern, Message, RunId, Status, Transcript};

use self::{approver::SameCommands, case_file::case_text, fixture::Extent};
use crate::{
    CaseError,
    case::{Case, MAIN_AGENT, TESTS_FOLDER},
    error::io_error_at,
    inputs, keys, observation,
    placeholders::Placeholders,
    placeholders::replace_whole,
    recording::Recording,
    scratch::create_parent,
    seen,
    template::Template,
    transcript,
    trial::{Trial, host_for},
};

/// What a case starts from.
enum Start {
    /// The project, as it is whenever the case runs.
    Project,
    /// A fixture of its own. With a commit, the work that was uncommitted then is its `change`.
    Fixture(Option<String>, Extent),
}

/// Writes the case `name` and its recording from a run, with some checks to start from, and returns the case's path. It
/// fails, and leaves nothing, unless the case replays. `id` is a run of the project, or `last`, or a child of either. It blocks.
pub fn from_run(project: &Project, id: &str, name: &str) -> Result<Utf8PathBuf, CaseError> {
    let name = name.trim_end_matches(".md");
    let path = new_case_path(project, name)?;
    let (record, timeline) = read_run(project, id)?;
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

    let mut best_error = None;
    let mut has_tried_all_files = false;
    for start in possible_starts(project, &record.root) {
        let has_all_files = matches!(start, Start::Fixture(_, Extent::All));
        let Err(error) = write_case(
            project,
            &record,
            &timeline,
            new_case(project, &record, name, &path),
            start,
        ) else {
            return Ok(path);
        };
        // What the failure left would keep the name taken.
        let _ = fs::remove_dir_all(path.with_extension("files"));
        for extension in ["md", "patch", "recording.json"] {
            let _ = fs::remove_file(path.with_extension(extension));
        }
        // The first try with all files comes nearest to the run, so its difference is the real one.
        if !has_tried_all_files {
            best_error = Some(error);
        }
        has_tried_all_files |= has_all_files;
    }
    Err(best_error
        .unwrap_or_else(|| CaseError::Request("the run has no project to start from".into())))
}

/// The record of a run or of one child, as a run of its own, and its timeline.
fn read_run(project: &Project, id: &str) -> Result<(Record, Vec<(RunId, Moment)>), CaseError> {
    let (run, child) = RunId::split(id);
    let mut record = project.journal().read(run)?;
    let run = record.root.own.id.clone();
    let mut timeline = project.journal().timeline(&run)?;
    let Some(number) = child else {
        return Ok((record, timeline));
    };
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
    timeline.retain(|(agent, _)| *agent == child.own.id);
    for (agent, _) in &mut timeline {
        agent.clone_from(&run);
    }
    record.root = child.clone();
    record.root.own.id = run;
    Ok((record, timeline))
}

fn new_case_path(project: &Project, name: &str) -> Result<Utf8PathBuf, CaseError> {
    let path = project.root().join(TESTS_FOLDER).join(format!("{name}.md"));
    let mut components = Utf8Path::new(name).components();
    let is_valid = !name.is_empty()
        && components.all(|component| matches!(component, Utf8Component::Normal(_)))
        && real_path(&path).starts_with(project.root());
    if !is_valid
        || path.symlink_metadata().is_ok()
        || ["files", "patch"]
            .iter()
            .any(|extension| path.with_extension(extension).exists())
    {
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
        && run
            .brief
            .script()
            .is_none_or(|script| script.path.is_some())
        && !run.has_child_of_a_person()
}

/// The ways to give a case the files that the run had, the smallest first. Only a replay shows which of them will do.
fn possible_starts(project: &Project, run: &Transcript) -> Vec<Start> {
    let mut starts = Vec::new();
    // A run that changed files can't be replayed on the project as it left it.
    if transcript::changed_files(run).is_empty() {
        starts.push(Start::Project);
    }
    let may_see_history = transcript::calls(run)
        .any(|call| call.name == "git" || call.name == CallPattern::COMMAND)
        || run
            .agents()
            .any(|agent| agent.script_calls.iter().any(|call| call.command.is_some()));
    let mut commits: Vec<_> = match may_see_history {
        true => fixture::possible_commits(project)
            .into_iter()
            .map(Some)
            .collect(),
        false => Vec::new(),
    };
    if commits.is_empty() && starts.is_empty() {
        commits.push(None);
    }
    for commit in commits {
        starts.extend(
            [Extent::Named, Extent::All].map(|extent| Start::Fixture(commit.clone(), extent)),
        );
    }
    starts
}

fn new_case(project: &Project, record: &Record, name: &str, path: &Utf8Path) -> Case {
    let run = &record.root;
    let mut case = Case {
        name: name.into(),
        path: path.into(),
        isolate: run.agents().any(|agent| agent.own.isolation.is_some()),
        ..Case::default()
    };
    let mut task = run.brief.task.as_str();
    if let Some(script) = run.brief.script() {
        case.workflow = Some(run.brief.agent.clone());
        task = script.args.as_deref().unwrap_or_default();
    } else if run.brief.is_main() {
        case.agent = MAIN_AGENT.into();
    } else {
        case.agent.clone_from(&run.brief.agent);
    }
    // The record has a command's body after what was typed, and the case gets that from the command's file.
    if run.is_task_rephrased {
        let headings = ["\n\n## Command: ", "\n\n## Skill: "];
        let end = headings
            .iter()
            .filter_map(|heading| task.find(heading))
            .min();
        task = &task[..end.unwrap_or(task.len())];
    }
    case.task = portable(task, &record.project, project);
    case
}

fn write_case(
    project: &Project,
    record: &Record,
    timeline: &[(RunId, Moment)],
    mut case: Case,
    start: Start,
) -> Result<(), CaseError> {
    let (run, path) = (&record.root, case.path.clone());
    create_parent(&path).map_err(io_error_at(&path))?;
    if let Start::Fixture(commit, extent) = start {
        let folder = path.with_extension("files");
        let patch = fixture::write(project, record, commit.as_deref(), extent, &folder)?;
        case.files = Some(folder);
        if !patch.is_empty() {
            let patch_path = path.with_extension("patch");
            write_new(&patch_path, &patch)?;
            case.change = Some(patch_path);
        }
    }
    let mut case = Arc::new(case);
    if let Err(error) = save_recording(project, record, timeline, case.clone()) {
        // The record doesn't say whether the work was staged, so only a replay can tell.
        let Some(staged) = Arc::get_mut(&mut case).filter(|case| case.change.is_some()) else {
            return Err(error);
        };
        staged.staged = true;
        save_recording(project, record, timeline, case.clone()).map_err(|_| error)?;
    }
    write_new(&path, case_text(&case, run).as_bytes())
}

/// Saves the run as the case's recording, if it replays.
fn save_recording(
    project: &Project,
    record: &Record,
    timeline: &[(RunId, Moment)],
    case: Arc<Case>,
) -> Result<(), CaseError> {
    let run = &record.root;
    let placeholders = Placeholders::new(&record.project, project, &run.own.id);
    let mut recording = Recording::from_transcript(run, timeline, &placeholders, project);
    let shown = observation::of_run(run, &case.task, &placeholders);
    recording.results = seen::record(&shown, &|text| placeholders.insert(text, project));
    let input_keys = inputs::keys_of_run(&case, run, &record.project, project);

    let session = project.session().build();
    let trial = Trial {
        host: host_for(&case, project),
        template: Arc::new(Template::new(project, &case, &session.denied_places())),
        case,
        model: None,
        options: Arc::default(),
        shared_budget: session,
        approver: SameCommands::of(run, project),
    };
    let expected_change = transcript::changed_files(run);
    run_apart(trial.save_if_it_replays(recording, input_keys, expected_change))
}

fn write_new(path: &Utf8Path, bytes: &[u8]) -> Result<(), CaseError> {
    let mut file = fs::File::create_new(path).map_err(io_error_at(path))?;
    file.write_all(bytes).map_err(io_error_at(path))
}

/// Runs `work` on a thread and a runtime of its own, since the caller may or may not be inside one.
fn run_apart(work: impl Future<Output = Result<(), CaseError>> + Send) -> Result<(), CaseError> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime
            .map_err(io_error_at("the replay".into()))?
            .block_on(work)
    };
    let outcome = std::thread::scope(|scope| scope.spawn(run).join());
    outcome.unwrap_or_else(|_| Err(CaseError::Request("the replay crashed".into())))
}

/// A task without keys, or the paths of this machine and of the project at `root`.
fn portable(task: &str, root: &Utf8Path, project: &Project) -> String {
    let home = project.host().environment().home();
    let task = replace_whole(&task.replace("\r\n", "\n"), &format!("{root}/"), "");
    let task = replace_whole(task.trim(), root.as_str(), ".");
    let task = replace_whole(&task, &format!("{home}/"), "~/");
    keys::hide(&task, project)
}

/// A file that went into the run's prompts, and that is newer than the run. A replay can't show such a change.
fn input_edited_since(project: &Project, record: &Record) -> Option<Utf8PathBuf> {
    let run = &record.root;
    let agents = project.registry().agents();
    let agent_files = run
        .agents()
        .filter_map(|agent| agents.find(&agent.brief.agent).ok()?.path.clone());
    let changed = run.report().changed_files;
    let instructions = inputs::instruction_files(run, &record.project)
        .into_iter()
        .filter(|path| !changed.contains(Utf8Path::new(path)))
        .map(|path| project.root().join(path));
    let last_period = run.periods.all().last();
    let ended_at = last_period.map_or(std::time::UNIX_EPOCH, |period| period.end);
    agent_files.chain(instructions).find(|path| {
        let modified = path.metadata().and_then(|metadata| metadata.modified());
        path.is_file() && modified.is_ok_and(|time| time > ended_at)
    })
}
