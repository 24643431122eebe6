use std::cell::LazyCell;

use camino::Utf8PathBuf;
use depute_definition::{Definition, Diagnostic, Unmet};
use depute_policy::{Access, Guards, Policy};
use depute_registry::{AgentFile, FileStatus, Registry, Scope, SkillFile, Skills};
use depute_runtime::Workflow;
use depute_types::{ModelRef, SPAWN_AGENT, ToolSpec};
use serde::Serialize;

use crate::{Fate, SetupPart};

/// An agent file, with the tools that it really gets. Its JSON is what `depute list --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Listing {
    /// The agent's name.
    pub name: String,
    /// When to use the agent.
    pub description: Option<String>,
    /// The scope in which the file lies.
    pub scope: Scope,
    /// The file. A built-in agent has none.
    pub path: Option<Utf8PathBuf>,
    /// Whether the file is in use, shadowed, broken or ignored.
    pub status: FileStatus,
    /// The tools that the agent gets.
    pub tools: Vec<String>,
    /// The tools among `tools` for which the file says to ask.
    pub ask: Vec<String>,
    /// Why the file has its status, and any warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// The other tool in whose folder the file lies.
    pub imported_from: Option<&'static str>,
    /// What the file asks for and doesn't get.
    pub unmet: Vec<Unmet>,
}

impl Listing {
    /// Lists each of a registry's `entries`, as it would run under `guards` with these `tools`.
    ///
    /// `models` is the policy and the session model, which decide each agent's model.
    pub fn all<'a>(
        guards: Guards,
        entries: impl IntoIterator<Item = &'a AgentFile>,
        tools: &[ToolSpec],
        registry: &Registry,
        models: (&Policy, Option<&ModelRef>),
    ) -> Vec<Self> {
        let (policy, session_model) = models;
        // Loading skills reads their folders, and most agents name none.
        let skills = LazyCell::new(|| registry.skills());
        let mut listings = Vec::new();
        for entry in entries {
            let mut listing = Self::of_entry(entry);
            if let Some(agent) = &entry.definition {
                listing.description.clone_from(&agent.description);
                listing.add_tools(agent, guards, tools);
                if loses_temperature(agent, policy, session_model) {
                    listing.unmet.push(Unmet::temperature());
                }
                let doubt = policy.doubt_about_models(&agent.models, session_model);
                listing.diagnostics.extend(doubt.map(Diagnostic::warning));
                for name in &agent.skills {
                    listing.check_skill(name, &skills);
                }
            }
            listings.push(listing);
        }
        listings
    }

    /// The part of a listing that even a broken file has.
    fn of_entry(entry: &AgentFile) -> Self {
        Self {
            name: entry.name.clone(),
            description: None,
            scope: entry.scope,
            path: entry.path.clone(),
            status: entry.status,
            tools: Vec::new(),
            ask: Vec::new(),
            diagnostics: entry.diagnostics.clone(),
            imported_from: entry.imported_from,
            unmet: Vec::new(),
        }
    }

    /// Adds the tools that the agent gets, and reports those that it names in vain.
    fn add_tools(&mut self, agent: &Definition, mut guards: Guards, tools: &[ToolSpec]) {
        // With commands and the web approved, only the agent's file can still make a tool ask.
        guards.auto_approve = true;
        guards.network = true;
        for grant in guards.grant_within(&agent.rights.among(tools), tools) {
            if grant.access == Access::Asked {
                self.ask.push(grant.tool.clone());
            }
            if matches!(grant.access, Access::Allowed | Access::Asked) {
                self.tools.push(grant.tool);
            }
        }
        let mut names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        if guards.nesting && agent.rights.asks_to_delegate() {
            self.tools.push(SPAWN_AGENT.into());
            names.push(SPAWN_AGENT);
        }
        if let Some(warning) = agent.missing_tools(&names) {
            self.diagnostics.push(warning);
        }
        self.unmet.extend(agent.unmet(&names));
    }

    /// Reports a skill that the agent names, if it can't have it.
    fn check_skill(&mut self, name: &str, skills: &Skills) {
        let Err(why) = skills.find_for(name, &self.name) else {
            return;
        };
        let mut unmet = Unmet::skill(name);
        let known_names = skills.files.iter().map(|file| file.skill.name.as_str());
        // For a misspelt or broken skill, the registry's message says more than the general advice.
        if depute_text::closest(name, known_names).is_some() {
            unmet.fix = why.to_string();
        }
        self.unmet.push(unmet);
        self.diagnostics.push(Diagnostic::warning(why.to_string()));
    }
}

/// Whether the agent sets a temperature that its model won't take at its thinking level.
fn loses_temperature(
    agent: &Definition,
    policy: &Policy,
    session_model: Option<&ModelRef>,
) -> bool {
    if agent.temperature.is_none() {
        return false;
    }
    let Ok(choice) = policy.model(None, &agent.models, session_model) else {
        return false;
    };
    let Ok(spec) = policy.catalog.spec(&choice.model.value) else {
        return false;
    };
    let thinking = policy.thinking(None, agent.thinking_level, Some(&spec));
    !spec.takes_temperature(thinking.value)
}

impl Listing {
    /// Lists the file of a part of the setup that isn't honoured, so that it can be checked beside those of agents.
    pub fn of_setup(part: &SetupPart, scope: Scope) -> Option<Self> {
        let message = format!("{}: {}", part.what, part.note);
        let (status, diagnostic) = match part.fate {
            Fate::Honoured => return None,
            Fate::Broken => (FileStatus::Broken, Diagnostic::error(message)),
            Fate::NeedsTrust | Fate::Lost => (FileStatus::Ignored, Diagnostic::warning(message)),
        };
        Some(Self {
            name: part.path.file_name().unwrap_or_default().into(),
            description: None,
            scope,
            path: Some(part.path.clone()),
            status,
            tools: Vec::new(),
            ask: Vec::new(),
            diagnostics: vec![diagnostic],
            imported_from: None,
            unmet: vec![Unmet {
                what: part.what.clone(),
                fix: part.note.clone(),
            }],
        })
    }
}

/// Lists a skill's file, so that it can be checked beside those of agents.
impl From<SkillFile> for Listing {
    fn from(file: SkillFile) -> Self {
        Self {
            name: file.skill.name,
            description: file.skill.description,
            scope: file.skill.scope,
            path: Some(file.skill.path),
            status: file.status,
            tools: Vec::new(),
            ask: Vec::new(),
            diagnostics: file.diagnostics,
            imported_from: file.skill.imported_from,
            unmet: Vec::new(),
        }
    }
}

/// Lists a workflow's file, likewise.
impl From<Workflow> for Listing {
    fn from(workflow: Workflow) -> Self {
        Self {
            name: workflow.name,
            description: workflow.description,
            scope: workflow.scope,
            path: Some(workflow.path),
            status: workflow.status,
            tools: Vec::new(),
            ask: Vec::new(),
            diagnostics: workflow.diagnostics,
            imported_from: workflow.imported_from,
            unmet: Vec::new(),
        }
    }
}
