use std::cell::LazyCell;

use camino::Utf8PathBuf;
use depute_definition::{Definition, Diagnostic, Unmet};
use depute_policy::{Access, Guards, Policy};
use depute_registry::{AgentFile, FileStatus, Registry, Scope, Skill, SkillFile};
use depute_types::{ModelRef, ToolSpec};
use serde::Serialize;

/// An agent file, with the tools that it really gets. Its JSON is what `depute list --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The agent's name.
    pub name: String,
    /// When to use it.
    pub description: Option<String>,
    /// Its scope.
    pub scope: Scope,
    /// Its file; a built-in has none.
    pub path: Option<Utf8PathBuf>,
    /// What became of the file.
    pub status: FileStatus,
    /// Its tools.
    pub tools: Vec<String>,
    /// Those of its tools for which the file says to ask.
    pub ask: Vec<String>,
    /// Why it has its status, and any warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// The other tool in whose folder it lies.
    pub imported_from: Option<&'static str>,
    /// What its file asks for and doesn't get.
    pub unmet: Vec<Unmet>,
}

impl Listing {
    /// An entry as it stands with these tools, where commands are confined and the run isn't read-only.
    pub fn new(entry: &AgentFile, tools: &[ToolSpec]) -> Self {
        Self::under(Guards::default(), entry, tools)
    }

    /// The same under a project's or a session's guards.
    fn under(mut guards: Guards, entry: &AgentFile, tools: &[ToolSpec]) -> Self {
        let agent = entry.definition.as_deref();
        // With commands and the web approved, whatever is still asked for is the file's doing.
        (guards.auto_approve, guards.network) = (true, true);
        let grants = agent
            .map(|agent| guards.grant_within(&agent.rights.among(tools), tools))
            .unwrap_or_default();
        let with = |wanted: &[Access]| {
            grants
                .iter()
                .filter(|it| wanted.contains(&it.access))
                .map(|it| it.tool.clone())
                .collect()
        };
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let missing = agent.and_then(|agent| agent.missing_tools(&names));
        Self {
            name: entry.name.clone(),
            description: agent.and_then(|agent| agent.description.clone()),
            scope: entry.scope,
            path: entry.path.clone(),
            status: entry.status,
            tools: with(&[Access::Allowed, Access::Asked]),
            ask: with(&[Access::Asked]),
            diagnostics: entry.diagnostics.iter().cloned().chain(missing).collect(),
            imported_from: entry.imported_from,
            unmet: agent.map(|agent| agent.unmet(&names)).unwrap_or_default(),
        }
    }

    /// The same for each of a registry's `entries`, with their skills looked up too, and their models by this policy
    /// and session model.
    pub fn all<'a>(
        guards: Guards,
        entries: impl IntoIterator<Item = &'a AgentFile>,
        tools: &[ToolSpec],
        registry: &Registry,
        models: (&Policy, Option<&ModelRef>),
    ) -> Vec<Self> {
        let skills = LazyCell::new(|| registry.skills());
        let listing = |entry: &AgentFile| {
            let mut listing = Self::under(guards, entry, tools);
            let losing = entry
                .definition
                .iter()
                .filter(|agent| loses_temperature(agent, models));
            listing.unmet.extend(losing.map(|_| Unmet::temperature()));
            for name in entry.definition.iter().flat_map(|agent| &agent.skills) {
                if let Err(why) = skills.find_for(name, &entry.name) {
                    let mut unmet = Unmet::skill(name);
                    if depute_text::closest(
                        name,
                        skills.files.iter().map(|it| it.skill.name.as_str()),
                    )
                    .is_some()
                    {
                        unmet.fix = why.to_string();
                    }
                    listing.unmet.push(unmet);
                    listing
                        .diagnostics
                        .push(Diagnostic::warning(why.to_string()));
                }
            }
            listing
        };
        entries.into_iter().map(listing).collect()
    }
}

fn loses_temperature(
    agent: &Definition,
    (policy, session_model): (&Policy, Option<&ModelRef>),
) -> bool {
    let spec = || {
        policy
            .catalog
            .spec(
                &policy
                    .model(None, &agent.models, session_model)
                    .ok()?
                    .model
                    .value,
            )
            .ok()
    };
    let level = |spec| {
        policy
            .thinking(None, agent.thinking_level, Some(spec))
            .value
    };
    agent
        .temperature
        .and_then(|_| spec())
        .as_ref()
        .is_some_and(|spec| !spec.takes_temperature(level(spec)))
}

/// A skill's file, to be checked beside those of agents.
impl From<SkillFile> for Listing {
    fn from(
        SkillFile {
            skill,
            status,
            diagnostics,
            ..
        }: SkillFile,
    ) -> Self {
        let Skill {
            name,
            description,
            scope,
            path,
            imported_from,
            ..
        } = skill;
        let (path, tools, ask, unmet) = (Some(path), Vec::new(), Vec::new(), Vec::new());
        Self {
            name,
            description,
            scope,
            path,
            status,
            tools,
            ask,
            diagnostics,
            imported_from,
            unmet,
        }
    }
}
