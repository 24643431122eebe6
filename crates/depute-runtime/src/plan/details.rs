//! A plan, which is plain data.

use std::{collections::BTreeSet, ops::Deref, sync::Arc, time::Duration};

use camino::Utf8PathBuf;
use depute_policy::{Access, Grant, GrantRule, Rule, ThinkingChoice};
use depute_registry::Scope;
use depute_types::{Hook, Isolate, ModelRef, Restrictions, ToolSet};
use serde::Serialize;

use super::{
    instructions::{InstructionsFile, PathRule},
    roster::Roster,
    skills::{LoadedSkill, SkillSection},
};

/// What an agent will run with, and why. Its JSON is what `depute explain --json` prints.
///
/// Its [fields](PlanDetails) can be read, as in `plan.tools`, but not changed, so it always says what would really run.
///
/// ```compile_fail,E0596
/// fn widen(plan: &mut depute_runtime::Plan) {
///     plan.tools.push("bash".into());
/// }
/// ```
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Plan(pub(super) PlanDetails);

impl Deref for Plan {
    type Target = PlanDetails;

    fn deref(&self) -> &PlanDetails {
        &self.0
    }
}

/// The fields of a [`Plan`].
#[derive(Debug, Clone, Serialize)]
pub struct PlanDetails {
    /// The agent's name.
    pub name: String,
    /// Its scope, if it came from the registry.
    pub scope: Option<Scope>,
    /// Its file.
    pub path: Option<Utf8PathBuf>,
    /// The files, or built-in agent, of the same name that lost to it.
    pub shadows: Vec<String>,
    /// The names of its tools.
    pub tools: Vec<String>,
    /// The standing of each of the host's tools.
    pub grants: Vec<Grant>,
    /// The only folders that it may write.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
    /// Its system prompt.
    pub system_prompt: String,
    /// The files of the user's and the project's instructions.
    pub instructions: Vec<InstructionsFile>,
    /// Its model.
    pub model: PlannedModel,
    /// Its thinking level.
    pub thinking_level: ThinkingChoice,
    /// The sampling temperature that its file asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Its limit on turns; the main agent has none.
    pub max_turns: Option<u32>,
    /// Its limit on time; the main agent has none.
    #[serde(serialize_with = "seconds")]
    pub timeout: Option<Duration>,
    /// The JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    pub(super) isolate: Isolate,
    /// Whether a call that spawns it returns at once, unless that call says otherwise.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// The commands of its file that must pass before its answer counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verify: Vec<String>,
    /// The most that it and its descendants may cost, in US dollars, by its file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<f64>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// The restrictions of the agent's file and of the session that planned it.
    #[serde(skip)]
    pub(super) restrictions: Restrictions,
    /// The web tools that the agent's file names. It is warned if it doesn't get them.
    #[serde(skip)]
    pub(crate) named_web_tools: BTreeSet<String>,
    /// The digest of each section of those instructions in its system prompt, by the section's file.
    #[serde(skip)]
    pub(crate) instruction_digests: Vec<(Utf8PathBuf, String)>,
    #[serde(skip)]
    pub(crate) path_rules: Vec<Arc<PathRule>>,
    /// The skills in its system prompt.
    #[serde(skip)]
    pub(super) skills: Vec<Arc<LoadedSkill>>,
    #[serde(skip)]
    pub(crate) role: Role,
}

/// What an agent is to its run.
#[derive(Debug, Clone)]
pub(crate) enum Role {
    /// It delegates, and has no limit on turns or time.
    Main {
        roster: Roster,
        /// Whether its prompt couldn't list every skill, so that it needs a tool to find the others.
        finds_skills: bool,
        /// Whether it has `run_workflow`. An agent that began without that tool never gets it: a change to the list of tools
        /// would lose the provider's prompt cache, and void the signatures on the model's earlier thinking.
        runs_workflows: bool,
    },
    SubAgent {
        /// Its level, from 1.
        depth: u32,
        /// The agents that it can spawn, if it may delegate.
        roster: Option<Roster>,
    },
}

impl Role {
    /// The agents that this one can spawn, if it may delegate.
    pub(crate) fn roster(&self) -> Option<&Roster> {
        match self {
            Self::Main { roster, .. } => Some(roster),
            Self::SubAgent { roster, .. } => roster.as_ref(),
        }
    }

    pub(crate) fn runs_workflows(&self) -> bool {
        matches!(
            self,
            Self::Main {
                runs_workflows: true,
                ..
            }
        )
    }

    /// The agent's level. A main agent's is 0.
    pub(crate) fn depth(&self) -> u32 {
        match self {
            Self::Main { .. } => 0,
            Self::SubAgent { depth, .. } => *depth,
        }
    }
}

/// A plan's model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PlannedModel {
    /// The model. Without one, a plan can be shown but not run.
    pub value: Option<ModelRef>,
    /// The rule that won.
    pub rule: Rule,
    /// What is tried next if the provider has retired it.
    pub fallbacks: Vec<ModelRef>,
}

impl PlannedModel {
    pub(super) const NONE: Self = Self {
        value: None,
        rule: Rule::None,
        fallbacks: Vec::new(),
    };
}

fn seconds<S: serde::Serializer>(
    time: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(serializer)
}

impl Plan {
    /// Whether the agent would work in a private copy of the project.
    pub fn isolate(&self) -> Isolate {
        self.isolate
    }

    /// The hooks of the agent's file and of its skills.
    pub fn hooks(&self) -> &[Hook] {
        self.restrictions.hooks()
    }

    pub(crate) fn is_main(&self) -> bool {
        matches!(self.role, Role::Main { .. })
    }

    /// The agent's grant of this tool, if it has the tool.
    pub(super) fn grant(&self, tool: &str) -> Option<&Grant> {
        self.grants
            .iter()
            .find(|grant| grant.tool == tool && grant.access != Access::Absent)
    }

    /// The agent's restrictions, narrowed to the tools that this plan grants, so that no laxer session gives it more.
    pub(super) fn narrowed_restrictions(&self) -> Restrictions {
        let granted = self
            .grants
            .iter()
            .filter(|grant| grant.access != Access::Absent);
        // A tool that the restrictions ask for already is left as it is, since a pattern may decide some of its calls.
        let newly_asked = granted.clone().filter(|grant| {
            grant.access == Access::Asked
                && grant.rule == GrantRule::AgentFile
                && !self.restrictions.asks_for(&grant.tool)
        });
        self.restrictions
            .clone()
            .only_tools(&ToolSet::only(granted.map(|grant| &grant.tool)))
            .ask_unless(&ToolSet::all_but(newly_asked.map(|grant| &grant.tool)))
    }

    /// The agent's model, then those that follow if that is retired.
    pub(crate) fn models(&self) -> Vec<ModelRef> {
        self.model
            .value
            .iter()
            .chain(&self.model.fallbacks)
            .cloned()
            .collect()
    }

    pub(crate) fn restrict(&mut self, further: &Restrictions) {
        self.0.restrictions = std::mem::take(&mut self.0.restrictions).and(further);
    }

    pub(crate) fn set_model(&mut self, model: ModelRef, thinking: ThinkingChoice) {
        self.0.model.value = Some(model);
        self.0.model.fallbacks.clear();
        self.0.thinking_level = thinking;
    }

    /// Takes on the hooks of some skills, and remembers those skills until the task is known. It returns their text.
    pub(super) fn load_skills(&mut self, section: SkillSection) -> String {
        let text = section.text();
        for loaded in section.loaded {
            self.restrict(&Restrictions::default().with_hooks(loaded.skill.hooks()));
            self.0.skills.push(Arc::new(loaded));
        }
        text
    }

    /// Fills the `task` into the skills of the system prompt, as their arguments. It returns their embedded commands.
    pub(crate) fn fill_skills(&mut self, task: &str) -> Vec<String> {
        let mut commands = Vec::new();
        for loaded in std::mem::take(&mut self.0.skills) {
            let (text, embedded) = loaded.with_task(task);
            if text != loaded.text {
                self.0.system_prompt = self.system_prompt.replacen(&loaded.text, &text, 1);
            }
            commands.extend(embedded);
        }
        commands
    }
}
