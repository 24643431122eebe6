use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use camino::Utf8PathBuf;
use depute_policy::{Guards, Policy};
use depute_registry::Registry;
use depute_sandbox::Sandbox;
use depute_types::{Limits, ModelRef, ModelSource, RecorderSource, Report, SPAWN_AGENT, Tool, ToolSpec};
use tokio::sync::Semaphore;

use crate::{Spawn, StartError, budget::Budget};

/// Plans and runs agents in one project. Its limits cover all of its runs together, and clones share them.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) registry: Registry,
    pub(crate) policy: Policy,
    pub(crate) sandbox: Sandbox,
    pub(crate) models: Arc<dyn ModelSource>,
    /// The tools and their specs, in the same order.
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) tool_specs: Vec<ToolSpec>,
    pub(crate) session_model: Option<ModelRef>,
    pub(crate) guards: Guards,
    pub(crate) limits: Limits,
    pub(crate) answers: Option<Utf8PathBuf>,
    pub(crate) journal: Option<Arc<dyn RecorderSource>>,
    pub(crate) budget: Budget,
    pub(crate) agent_slots: Semaphore,
    pub(crate) command_slots: Semaphore,
    pub(crate) retired_models: Mutex<HashSet<ModelRef>>,
    pub(crate) warnings_given: Mutex<HashSet<String>>,
}

/// Sets up a [`Session`].
#[must_use]
pub struct SessionBuilder(pub(crate) Shared);

impl Session {
    /// A session without tools, with the default limits. Instructions files must lie in `sandbox`, whose
    /// base is the project.
    pub fn builder(
        registry: Registry,
        policy: Policy,
        sandbox: Sandbox,
        models: Arc<dyn ModelSource>,
    ) -> SessionBuilder {
        let mut guards = Guards::default();
        guards.unconfined = true;
        SessionBuilder(Shared {
            registry,
            policy,
            sandbox,
            models,
            tools: Vec::new(),
            tool_specs: Vec::new(),
            session_model: None,
            guards,
            limits: Limits::default(),
            answers: None,
            journal: None,
            budget: Budget::default(),
            agent_slots: Semaphore::new(0),
            command_slots: Semaphore::new(0),
            retired_models: Mutex::default(),
            warnings_given: Mutex::default(),
        })
    }

    /// Runs one sub-agent to its end. For progress, approvals or cancelling, use [`start`](Self::start).
    pub async fn spawn(&self, spawn: &Spawn) -> Result<Report, StartError> {
        Ok(self.start(self.plan(spawn)?, &spawn.task)?.finish().await)
    }

    /// Runs the main agent to its end. For progress, approvals or cancelling, use [`start`](Self::start).
    pub async fn run(&self, prompt: &str) -> Result<Report, StartError> {
        Ok(self.start(self.plan_main(None, None)?, prompt)?.finish().await)
    }

    /// Whether its agents are kept from every tool that writes or executes.
    pub fn is_read_only(&self) -> bool {
        self.0.guards.read_only
    }

    /// Where its agents come from.
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// The tools that its agents may be given.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.0.tool_specs
    }
}

impl SessionBuilder {
    /// Adds a tool, or replaces the one of its name. The name `spawn_agent` is taken, and is passed over.
    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        let spec = tool.spec();
        match self.0.tool_specs.iter().position(|known| known.name == spec.name) {
            Some(index) => (self.0.tools[index], self.0.tool_specs[index]) = (tool, spec),
            None if spec.name == SPAWN_AGENT => {}
            None => {
                self.0.tools.push(tool);
                self.0.tool_specs.push(spec);
            }
        }
        self
    }

    /// Takes models from elsewhere.
    pub fn models(mut self, models: Arc<dyn ModelSource>) -> Self {
        self.0.models = models;
        self
    }

    /// Sets the main agent's model, from which sub-agents' defaults follow.
    pub fn session_model(mut self, model: ModelRef) -> Self {
        self.0.session_model = Some(model);
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.0.limits = limits;
        self
    }

    /// Whether commands run without asking, unless an agent's file says to ask.
    pub fn auto_approve(mut self, auto_approve: bool) -> Self {
        self.0.guards.auto_approve = auto_approve;
        self
    }

    /// Whether every tool that writes or executes is taken from every agent.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.0.guards.read_only = read_only;
        self
    }

    /// Whether commands are held to an agent's `write_paths`. Until this says so, such an agent gets none.
    pub fn commands_confined(mut self, confined: bool) -> Self {
        self.0.guards.unconfined = !confined;
        self
    }

    /// Names the folder in which long answers are kept for the parent to read. Without one, they are cut.
    pub fn answers_folder(mut self, folder: impl Into<Utf8PathBuf>) -> Self {
        self.0.answers = Some(folder.into());
        self
    }

    /// Records every run there. Without this, none can be resumed or undone.
    pub fn journal(mut self, journal: Arc<dyn RecorderSource>) -> Self {
        self.0.journal = Some(journal);
        self
    }

    /// The session.
    pub fn build(self) -> Session {
        self.0.command_slots.add_permits(self.0.limits.commands_at_once().get() as usize);
        self.0.agent_slots.add_permits(self.0.limits.max_parallel.max(1) as usize);
        Session(Arc::new(self.0))
    }
}
