//! The inputs that a case's author controls. A recording keeps a digest of each, and is stale once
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
use depute_types::Transcript;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    case::{Case, MAIN_AGENT},
    transcript,
};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// The files that give a project's instructions, whether or not they exist.
pub(crate) const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

enum Input<'a> {
    Task,
    /// The case's `agent`, `skill` and `instructions_file`.
    Setup,
    Agent(&'a str),
    Skill(&'a str),
    File(&'a str),
}

impl<'a> Input<'a> {
    const TASK_KEY: &'static str = "the task";
    const SETUP_KEY: &'static str = "the case's agent, skill or instructions file";

    /// The input's key in a recording, which is also how the user is told of it.
    fn key(&self) -> String {
        match self {
            Self::Task => Self::TASK_KEY.into(),
            Self::Setup => Self::SETUP_KEY.into(),
            Self::Agent(name) => format!("agent {name}"),
            Self::Skill(name) => format!("skill {name}"),
            Self::File(path) => format!("file {path}"),
        }
    }

    fn from_key(key: &'a str) -> Option<Self> {
        match key {
            Self::TASK_KEY => Some(Self::Task),
            Self::SETUP_KEY => Some(Self::Setup),
            _ => match key.split_once(' ')? {
                ("agent", name) => Some(Self::Agent(name)),
                ("skill", name) => Some(Self::Skill(name)),
                ("file", path) => Some(Self::File(path)),
                _ => None,
            },
        }
    }
}

/// The digests of the inputs that `run` had in the folder `root`, as they are in `copy`, in which
/// nothing has run.
pub(crate) fn digests_for_run(
    case: &Case,
    run: &Transcript,
    root: &Utf8Path,
    copy: &Project,
) -> BTreeMap<String, String> {
    let agents = copy.registry().agents();
    let files = files_read(run, root);
    let mut inputs = vec![Input::Task, Input::Setup];
    inputs.extend(INSTRUCTION_FILES.map(Input::File));
    inputs.extend(files.iter().map(|path| Input::File(path)));
    inputs.extend(case.skills.iter().map(|name| Input::Skill(name)));
    if let Some(path) = &case.instructions_file {
        inputs.push(Input::File(path.as_str()));
    }
    for agent in run.agents().filter(|agent| !agent.brief.is_main()) {
        inputs.push(Input::Agent(&agent.brief.agent));
        if let Ok((_, definition)) = agents.find_definition(&agent.brief.agent) {
            inputs.extend(definition.skills.iter().map(|name| Input::Skill(name)));
        }
    }
    let keys: BTreeSet<String> = inputs.iter().map(Input::key).collect();
    digests(&keys, case, copy)
}

/// The paths in the project that a run's calls named, that its searches found, or that it was given
/// as instructions.
pub(crate) fn files_read(run: &Transcript, root: &Utf8Path) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    let mut add = |path: &str| {
        if let Ok(relative) = real_path(&root.join(path)).strip_prefix(root)
            && relative != ""
        {
            paths.insert(relative.to_string());
        }
    };
    for call in transcript::calls(run).filter(|call| call.name != "write_file") {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        for key in ["path", "instructions_file"] {
            if let Some(path) = arguments[key].as_str() {
                add(path);
            }
        }
    }
    for agent in run.agents() {
        for path in instruction_paths(&agent.brief.system_prompt) {
            add(path);
        }
    }
    for result in transcript::results(run).filter(|result| !result.is_error) {
        for path in instruction_paths(&result.text) {
            add(path);
        }
        if result.name == "grep" {
            for path in result.text.lines().filter_map(path_in_grep_line) {
                add(path);
            }
        }
    }
    paths
}

/// The path in `path:12:text`, or on a line of its own. The tool's notes are sentences, and have none.
fn path_in_grep_line(line: &str) -> Option<&str> {
    match line.split_once(':') {
        Some((path, rest)) => rest
            .starts_with(|c: char| c.is_ascii_digit())
            .then_some(path),
        None => (!line.contains(' ')).then_some(line),
    }
}

/// The paths in headings such as `## Project instructions (AGENTS.md)`.
fn instruction_paths(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let heading = line.strip_prefix("## ")?.strip_suffix(')')?;
        let (title, path) = heading.split_once(" (")?;
        (title.contains("Instructions") || title.contains("instructions")).then_some(path)
    })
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
            let setup = json!([case.agent, case.skills, case.instructions_file]);
            Some(setup.to_string().into_bytes())
        }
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
fn digest(bytes: &[u8]) -> String {
    let hash = match depute_frontmatter::decode(bytes) {
        Ok(text) => Sha256::digest(text.replace("\r\n", "\n").trim_end()),
        Err(_) => Sha256::digest(bytes),
    };
    depute_text::hex(&hash[..8])
}
