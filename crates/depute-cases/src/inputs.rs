//! What a case's author controls, by digests. A recording is stale once one of them differs.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use depute_host::Project;
use depute_registry::Scope;
use depute_sandbox::Sandbox;
use depute_types::{Message, Transcript};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    case::{Case, MAIN},
    check::calls,
};

const TASK: &str = "the task";
const SET_UP: &str = "the case's agent, skill or instructions file";
const MAX_FILE_BYTES: u64 = 64 << 20;

/// The names of those that a run had. `root` is where it ran.
pub(crate) fn of_run(
    case: &Case,
    run: &Transcript,
    root: &Utf8Path,
    project: &Project,
) -> BTreeSet<String> {
    let known = project.registry().agents();
    let spawned = || {
        run.agents()
            .filter(|agent| !agent.brief.is_main())
            .map(|agent| &agent.brief.agent)
    };
    let of_agents = spawned()
        .filter_map(|name| known.find_definition(name).ok())
        .flat_map(|(_, agent)| &agent.skills);
    let skills = of_agents
        .chain(&case.skills)
        .map(|name| format!("skill {name}"));
    let files = files_read(run, root)
        .into_iter()
        .chain(case.instructions_file.iter().map(ToString::to_string));
    let others = [TASK, SET_UP, "file AGENTS.md", "file CLAUDE.md"].map(String::from);
    spawned()
        .map(|name| format!("agent {name}"))
        .chain(skills)
        .chain(files.map(|path| format!("file {path}")))
        .chain(others)
        .collect()
}

/// The paths in the project that its calls named, that a search found, or that it was given as instructions.
pub(crate) fn files_read(run: &Transcript, root: &Utf8Path) -> BTreeSet<String> {
    let named = calls(run)
        .filter(|call| call.name != "write_file")
        .flat_map(|call| {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            ["path", "instructions_file"].map(|key| arguments[key].as_str().map(str::to_owned))
        });
    let results = run
        .agents()
        .flat_map(|agent| &agent.messages)
        .filter_map(|it| {
            if let Message::Results(all) = &**it {
                Some(all)
            } else {
                None
            }
        });
    let results = Vec::from_iter(results.flatten().filter(|it| !it.is_error));
    let lines = results
        .iter()
        .filter(|it| it.name == "grep")
        .flat_map(|it| it.text.lines());
    // Its notes are sentences, and name no file.
    let found = lines.filter_map(|line| match line.split_once(':') {
        Some((path, rest)) => rest
            .starts_with(|it: char| it.is_ascii_digit())
            .then_some(path),
        None => Some(line).filter(|it| !it.contains(' ')),
    });
    let told = run
        .agents()
        .map(|agent| &agent.brief.system_prompt)
        .chain(results.iter().map(|it| &it.text));
    let instructions = told.flat_map(|text| text.lines()).filter_map(|line| {
        let (title, path) = line
            .strip_prefix("## ")?
            .strip_suffix(')')?
            .split_once(" (")?;
        title.contains("nstructions").then_some(path)
    });
    let inside = |path: String| {
        let path = depute_sandbox::real_path(&root.join(path));
        Some(
            path.strip_prefix(root)
                .ok()
                .filter(|it| *it != "")?
                .to_string(),
        )
    };
    named
        .flatten()
        .chain(found.chain(instructions).map(Into::into))
        .filter_map(inside)
        .collect()
}

/// Each with its digest, in a copy that nothing has run in.
pub(crate) fn digests<'a>(
    names: impl IntoIterator<Item = &'a String>,
    case: &Case,
    copy: &Project,
) -> BTreeMap<String, String> {
    let (files, skills) = (
        Sandbox::new(copy.root()).ok(),
        std::cell::LazyCell::new(|| copy.registry().skills()),
    );
    let content = |name: &str| match name.split_once(' ') {
        _ if name == TASK => Some(case.task.clone().into_bytes()),
        _ if name == SET_UP => Some(
            serde_json::json!([case.agent, case.skills, case.instructions_file])
                .to_string()
                .into_bytes(),
        ),
        // Depute's own agents and skills change with it, and nobody's test is about their wording.
        Some(("agent", agent)) => copy
            .registry()
            .agents()
            .find(agent)
            .ok()?
            .path
            .as_ref()
            .map_or(Some(Vec::new()), |it| std::fs::read(it).ok()),
        Some(("skill", skill)) => {
            match skills
                .find(
                    skill,
                    Some(&case.agent).filter(|it| *it != MAIN).map(|it| &**it),
                )
                .ok()?
            {
                skill if skill.scope == Scope::Builtin => Some(Vec::new()),
                skill => std::fs::read(&skill.path).ok(),
            }
        }
        Some(("file", path)) => files
            .as_ref()?
            .locate(path)
            .and_then(|file| file.read(MAX_FILE_BYTES))
            .ok(),
        _ => None,
    };
    names
        .into_iter()
        .map(|name| {
            (
                name.clone(),
                content(name).map_or("none".into(), |bytes| digest(&bytes)),
            )
        })
        .collect()
}

/// The same text is the same, however it was saved or checked out.
fn digest(bytes: &[u8]) -> String {
    let text = depute_frontmatter::decode(bytes)
        .ok()
        .map(|text| text.replace("\r\n", "\n"));
    Sha256::digest(
        text.as_ref()
            .map_or(bytes, |text| text.trim_end().as_bytes()),
    )[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
