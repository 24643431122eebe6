//! Which agent a run begins with, and how its sessions are set up.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_registry::Scope;
use depute_runtime::{Plan, Session, SessionBuilder, Spawn, StartError};
use depute_types::ThinkingLevel;

use crate::Project;

type SetUp = dyn Fn(SessionBuilder) -> SessionBuilder + Send + Sync;

/// How a run or a conversation begins. The default is the main agent, as the user's settings have it.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Opening {
    /// The sub-agent to run, in place of the main agent.
    pub agent: Option<String>,
    /// The scope to take that sub-agent from, even if another scope has one that wins the name.
    pub scope: Option<Scope>,
    /// Overrides the agent's model.
    pub model: Option<String>,
    /// Overrides the agent's thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// The names of skills whose bodies join the agent's system prompt.
    pub skills: Vec<String>,
    /// A file whose body joins a sub-agent's system prompt.
    pub instructions_file: Option<Utf8PathBuf>,
    /// The JSON Schema that each answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// Whether a chat's record is locked only while its agents or commands are at work.
    pub(crate) frees_record: bool,
    set_ups: Vec<Arc<SetUp>>,
}

/// Opens with a spawn's agent and overrides. The spawn's task plays no part.
impl From<Spawn> for Opening {
    fn from(spawn: Spawn) -> Self {
        Self {
            agent: Some(spawn.agent),
            scope: spawn.scope,
            model: spawn.model,
            thinking_level: spawn.thinking_level,
            skills: spawn.skills,
            instructions_file: spawn.instructions_file,
            output_schema: spawn.output_schema,
            ..Self::default()
        }
    }
}

impl Opening {
    /// Has `set_up` change each of the run's sessions, such as to add a tool or a model.
    #[must_use]
    pub fn session(
        mut self,
        set_up: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static,
    ) -> Self {
        self.set_ups.push(Arc::new(set_up));
        self
    }

    pub(super) fn builder(&self, project: &Project) -> SessionBuilder {
        self.set_ups
            .iter()
            .fold(project.session(), |builder, set_up| set_up(builder))
    }

    /// The model that the main agent is to have in place of the session's.
    pub(super) fn main_model(&self) -> Option<&str> {
        self.model.as_deref().filter(|_| self.agent.is_none())
    }

    /// Plans the agent. The main agent gets the session's model, whatever `model` says.
    pub(super) fn plan(&self, session: &Session) -> Result<Plan, StartError> {
        let Some(agent) = &self.agent else {
            let plan = session.plan_main(self.thinking_level, self.output_schema.clone())?;
            return session.with_skills(plan, &self.skills);
        };
        let mut spawn = Spawn::new(agent, "");
        spawn.scope = self.scope;
        spawn.model.clone_from(&self.model);
        spawn.thinking_level = self.thinking_level;
        spawn.skills.clone_from(&self.skills);
        spawn.instructions_file.clone_from(&self.instructions_file);
        spawn.output_schema.clone_from(&self.output_schema);
        session.plan(&spawn)
    }
}
