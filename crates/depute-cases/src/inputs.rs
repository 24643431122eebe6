//! What goes into a case's prompts before any call. A recording keeps a digest of each, and is stale once
//! one of them differs.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    fs,
};

use camino::Utf8Path;
use depute_host::Project;
use depute_registry::Scope;
use depute_sandbox::{Sandbox, real_path};
use depute_types::{RunKind, SPAWN_AGENT, Transcript};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    case::{Case, MAIN_AGENT},
    comparable::instructions_path,
    transcript,
};

const MAX_FILE_BYTES: u64 = 64 << 20;

enum Input<'a> {
    Task,
    /// The case's `agent`, `skill` and `instructions_file`.
    Setup,
    Instructions,
    /// What a delegating agent chooses from.
    Offer,
    Agent(&'a str),
    Skill(&'a str),
    File(&'a str),
}

impl<'a> Input<'a> {
    const TASK_KEY: &'static str = "the task";
    const SETUP_KEY: &'static str = "the case's agent, skill or instructions file";
    const INSTRUCTIONS_KEY: &'static str = "the list of the project's instructions";
    const OFFER_KEY: &'static str = "the agents, skills or workflows on offer";

    /// The input's key in a recording, which is also how the user is told of it.
    fn key(&self) -> String {
        match self {
            Self::Task => Self::TASK_KEY.into(),
            Self::Setup => Self::SETUP_KEY.into(),
            Self::Instructions => Self::INSTRUCTIONS_KEY.into(),
            Self::Offer => Self::OFFER_KEY.into(),
            Self::Agent(name) => format!("agent {name}"),
            Self::Skill(name) => format!("skill {name}"),
            Self::File(path) => format!("file {path}"),
        }
    }

    fn from_key(key: &'a str) -> Option<Self> {
        match key {
            Self::TASK_KEY => Some(Self::Task),
            Self::SETUP_KEY => Some(Self::Setup),
            Self::INSTRUCTIONS_KEY => Some(Self::Instructions),
            Self::OFFER_KEY => Some(Self::Offer),
            _ => match key.split_once(' ')? {
                ("agent", name) => Some(Self::Agent(name)),
                ("skill", name) => Some(Self::Skill(name)),
                ("file", path) => Some(Self::File(path)),
                _ => None,
            },
        }
    }
}

/// The keys of the inputs that any run of `case` has.
pub(crate) fn keys_before_run(case: &Case) -> BTreeSet<String> {
    let mut inputs = vec![Input::Task, Input::Setup, Input::Instructions];
    inputs.extend(case.skills.iter().map(|name| Input::Skill(name)));
    if let Some(path) = &case.instructions_file {
        inputs.push(Input::File(path.as_str()));
    }
    if case.workflow.is_none() && case.agent != MAIN_AGENT {
        inputs.push(Input::Agent(&case.agent));
    }
    inputs.iter().map(Input::key).collect()
}

/// The keys of the inputs that `run` had in the folder `root`.
pub(crate) fn keys_of_run(
    case: &Case,
    run: &Transcript,
    root: &Utf8Path,
    copy: &Project,
) -> BTreeSet<String> {
    let agents = copy.registry().agents();
    let files = instruction_files(run, root);
    let mut inputs: Vec<_> = files.iter().map(|path| Input::File(path)).collect();
    for agent in run.agents() {
        let name = &agent.brief.agent;
        match &agent.brief.kind {
            RunKind::Main { .. } => inputs.push(Input::Offer),
            RunKind::Workflow(script) => {
                inputs.extend(script.path.iter().map(|path| Input::File(path.as_str())));
            }
            RunKind::Delegating { .. } => inputs.extend([Input::Agent(name), Input::Offer]),
            RunKind::SubAgent | RunKind::Batch => inputs.push(Input::Agent(name)),
        }
        if let Ok((_, definition)) = agents.find_definition(name) {
            inputs.extend(definition.skills.iter().map(|name| Input::Skill(name)));
        }
    }
    let mut keys = keys_before_run(case);
    keys.extend(inputs.iter().map(Input::key));
    keys
}

/// The files in the project that a run's agents had in their system prompts.
pub(crate) fn instruction_files(run: &Transcript, root: &Utf8Path) -> BTreeSet<String> {
    let mut paths: Vec<String> = Vec::new();
    for agent in run.agents() {
        let headings = agent
            .brief
            .system_prompt
            .lines()
            .filter_map(instructions_path);
        paths.extend(headings.map(String::from));
    }
    for call in transcript::calls(run).filter(|call| call.name == SPAWN_AGENT) {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        paths.extend(arguments["instructions_file"].as_str().map(String::from));
    }
    let in_project = |path: String| {
        Some(
            real_path(&root.join(path))
                .strip_prefix(root)
                .ok()?
                .to_string(),
        )
    };
    paths
        .into_iter()
        .filter_map(in_project)
        .filter(|path| !path.is_empty())
        .collect()
}

/// The names and descriptions by which a model chooses among the project's agents, skills and workflows.
fn offer(copy: &Project) -> Value {
    let registry = copy.registry();
    let mut offered = Vec::new();
    for entry in registry
        .agents()
        .entries()
        .iter()
        .filter(|entry| entry.scope == Scope::Project)
    {
        let definition = entry
            .definition
            .as_ref()
            .filter(|definition| definition.offered);
        offered.extend(definition.map(|definition| json!([entry.name, definition.description])));
    }
    let skills = registry.skills().active;
    let skills = skills
        .iter()
        .filter(|skill| skill.offered && skill.scope == Scope::Project);
    offered.extend(skills.map(|skill| json!([skill.name, skill.description])));
    let workflows = copy.host().workflows(registry).files;
    let workflows = workflows
        .iter()
        .filter(|workflow| workflow.scope == Scope::Project);
    offered.extend(
        workflows
            .map(|workflow| json!([workflow.name, workflow.description, workflow.when_to_use])),
    );
    offered.into()
}

/// Which files of instructions the project has at its top, whatever they say.
fn instructions(copy: &Project) -> Value {
    json!(copy.session().build().instructions())
}

/// The digests of the inputs with these keys, as they are in `copy`, in which nothing has run.
pub(crate) fn digests<'a>(
    keys: impl IntoIterator<Item = &'a String>,
    case: &Case,
    copy: &Project,
) -> BTreeMap<String, String> {
    let sandbox = Sandbox::new(copy.root()).ok();
    let skills = LazyCell::new(|| copy.registry().skills());
    let sub_agent = (case.agent != MAIN_AGENT).then_some(case.agent.as_str());
    // Built-in agents and skills count as empty: they change with Depute, and nobody's test is about
    // their wording.
    let content = |key: &str| match Input::from_key(key)? {
        Input::Task => Some(case.task.clone().into_bytes()),
        Input::Setup => {
            let subject = case
                .workflow
                .as_ref()
                .map_or(case.agent.clone(), |name| format!("workflow {name}"));
            let setup = json!([subject, case.skills, case.instructions_file]);
            Some(setup.to_string().into_bytes())
        }
        Input::Instructions => Some(instructions(copy).to_string().into_bytes()),
        Input::Offer => Some(offer(copy).to_string().into_bytes()),
        Input::Agent(name) => match &copy.registry().agents().find(name).ok()?.path {
            Some(path) => fs::read(path).ok(),
            None => Some(Vec::new()),
        },
        Input::Skill(name) => match skills.find(name, sub_agent).ok()? {
            skill if skill.scope == Scope::Builtin => Some(Vec::new()),
            skill => fs::read(&skill.path).ok(),
        },
        Input::File(path) => sandbox
            .as_ref()?
            .locate(path)
            .ok()?
            .read(MAX_FILE_BYTES)
            .ok(),
    };
    let mut digests = BTreeMap::new();
    for key in keys {
        let digest = content(key).map_or("none".into(), |bytes| digest(&bytes));
        digests.insert(key.clone(), digest);
    }
    digests
}

/// A short hash. Text gets the same one in any encoding and with any line endings.
pub(crate) fn digest(bytes: &[u8]) -> String {
    let hash = match depute_frontmatter::decode(bytes) {
        Ok(text) => Sha256::digest(text.replace("\r\n", "\n").trim_end()),
        Err(_) => Sha256::digest(bytes),
    };
    depute_text::hex(&hash[..8])
}
