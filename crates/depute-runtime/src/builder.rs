//! Sets a session up.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_policy::{Guards, Policy};
use depute_registry::Registry;
use depute_sandbox::Sandbox;
use depute_types::{
    CallPattern, Isolate, Isolator, Limits, ModelRef, ModelSource, Permission, RecorderSource,
    SPAWN_AGENT, ScriptEngine, Tool, Verdict,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{
    hooks::HookSupply,
    plan::{ModelSpecs, Planner},
    rules::{Reload, Rulebook, RulesError, Secrets},
    session::Session,
    session_state::SessionState,
};

const COPIES_AT_ONCE: usize = 3;

/// Sets up a [`Session`].
#[must_use]
pub struct SessionBuilder(pub(crate) SessionState);

impl Session {
    /// A session without tools, with the default limits. Instructions files must lie in `sandbox`, whose
    /// base is the project.
    pub fn builder(
        registry: Registry,
        policy: Policy,
        sandbox: Sandbox,
        models: Arc<dyn ModelSource>,
    ) -> SessionBuilder {
        let project = sandbox.base();
        let home = registry.folders().home();
        let added = registry.folders().added();
        let guards = Guards {
            unconfined: true,
            ..Guards::default()
        };
        let planner = Planner {
            rulebook: Rulebook::new(project, added, home),
            secrets: Secrets::new(project, added, home, &[]),
            switched_auto_approve: Mutex::default(),
            registry,
            policy,
            sandbox,
            guards,
            tools: Vec::new(),
            configured_model: None,
            switched_model: Mutex::default(),
            only_model: None,
            limits: Limits::default(),
            users_rules: Vec::new(),
            isolate: Isolate::No,
            verify: None,
            model_specs: ModelSpecs::default(),
            script_engine: None,
        };
        SessionBuilder(SessionState {
            planner,
            models,
            tools: Vec::new(),
            specs: Vec::new(),
            shared_specs: Mutex::default(),
            answers_folder: None,
            journal: None,
            isolator: None,
            hooks: None,
            paces: None,
            spawned: Mutex::default(),
            budget: Arc::default(),
            agent_slots: Arc::new(Semaphore::new(0)),
            command_slots: Semaphore::new(0),
            copy_slots: Semaphore::new(COPIES_AT_ONCE),
            retired_models: Mutex::default(),
            learned_prices: Mutex::default(),
        })
    }
}

impl SessionBuilder {
    /// Adds a tool, or replaces the one of its name. The name `spawn_agent` is taken, and is ignored.
    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        let spec = tool.spec();
        match self
            .0
            .planner
            .tools
            .iter()
            .position(|known| known.name == spec.name)
        {
            Some(index) => {
                self.0.tools[index] = tool;
                self.0.planner.tools[index] = spec;
            }
            None if spec.name == SPAWN_AGENT => {}
            None => {
                self.0.tools.push(tool);
                self.0.planner.tools.push(spec);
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
        self.0.planner.configured_model = Some(model);
        self
    }

    /// Gives every agent this model, whatever its file says.
    pub fn only_model(mut self, model: ModelRef) -> Self {
        self.0.planner.only_model = Some(model.to_string());
        self.session_model(model)
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.0.planner.guards.nesting = limits.max_depth > 1;
        self.0.planner.limits = limits;
        self
    }

    /// Has what its runs spend and what `other`'s do count together, against the limits of each.
    pub fn sharing_budget(mut self, other: &Session) -> Self {
        self.0.budget = other.0.budget.clone();
        self
    }

    /// Whether commands run without asking, unless an agent's file says to ask.
    pub fn auto_approve(mut self, auto_approve: bool) -> Self {
        self.0.planner.guards.auto_approve = auto_approve;
        self
    }

    /// Whether the web tools run without asking. A private address still takes a rule that names its host.
    pub fn allow_network(mut self, allow: bool) -> Self {
        self.0.planner.guards.network = allow;
        self
    }

    /// Adds a rule of the user's. One that names a tool that the session lacks is a warning.
    pub fn permission(mut self, permission: Permission) -> Self {
        self.0.planner.users_rules.push(permission.clone());
        self.0.planner.rulebook.add(permission);
        self
    }

    /// Denies these calls to this session's runs, and again whenever they are resumed.
    pub fn deny_for_good(mut self, calls: CallPattern, source: &str) -> Self {
        let denial = Permission::new(Verdict::Deny, calls, source);
        self.0.planner.users_rules.push(denial.clone());
        self.0.planner.rulebook.recorded_denials.push(denial.into());
        self
    }

    /// Adds the rules that files hold. `read` is called now, and again for each spawn and each turn of a conversation. If it
    /// fails, nothing starts. One of the `own` rules that names a tool that the session lacks is a warning.
    pub fn rules_from(
        mut self,
        own: impl IntoIterator<Item = Permission>,
        read: impl Fn() -> Result<Vec<Permission>, RulesError> + Send + Sync + 'static,
    ) -> Self {
        let planner = &mut self.0.planner;
        planner.users_rules.extend(own);
        planner.rulebook.loader = Some(Box::new(read));
        planner.rulebook.reload(Reload::All);
        self
    }

    /// Sets where the hooks for every agent come from. Those of an agent's own file are run without this.
    pub fn hooks_from(mut self, supply: Arc<dyn HookSupply>) -> Self {
        self.0.hooks = Some(supply);
        self
    }

    /// Lets a question offer rules to save. `save` stores them for later sessions, on a thread that may block.
    pub fn save_rules_with(
        mut self,
        save: impl Fn(&[CallPattern]) -> Result<(), RulesError> + Send + Sync + 'static,
    ) -> Self {
        self.0.planner.rulebook.saver = Some(Arc::new(save));
        self
    }

    /// As [`save_rules_with`](Self::save_rules_with), for the rules that a person wants only in this project.
    pub fn save_project_rules_with(
        mut self,
        save: impl Fn(&[CallPattern]) -> Result<(), RulesError> + Send + Sync + 'static,
    ) -> Self {
        self.0.planner.rulebook.project_saver = Some(Arc::new(save));
        self
    }

    /// Masks the secrets among these variables too. Those of the project's `.env` files and of git's configuration are
    /// masked without this.
    pub fn mask_secrets<'a>(self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.0
            .planner
            .secrets
            .learn_variables(&variables.into_iter().collect::<Vec<_>>());
        self
    }

    /// Takes the secrets that a host knows, in place of the session's own.
    pub fn secrets(mut self, secrets: Secrets) -> Self {
        self.0.planner.secrets = secrets;
        self
    }

    /// Whether every tool that writes or executes is taken from every agent.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.0.planner.guards.read_only = read_only;
        self
    }

    /// How far each sub-agent that can write is isolated, at least. It stays with a run when that is resumed.
    pub fn isolate(mut self, isolate: Isolate) -> Self {
        self.0.planner.isolate = isolate;
        self
    }

    /// Sets a command that must pass before an answer counts: that of an agent which a person started, and that of an
    /// isolated agent which changed something. It needs no approval, and stays with a run when that is resumed.
    pub fn verify(mut self, command: impl Into<String>) -> Self {
        self.0.planner.verify = Some(command.into());
        self
    }

    /// Sets what makes private copies. Without it, an isolated agent fails.
    pub fn isolator(mut self, isolator: Arc<dyn Isolator>) -> Self {
        self.0.isolator = Some(isolator);
        self
    }

    /// Holds the agents of a replay to the course that they once took. Each key is an agent's number, or empty for the root.
    pub fn paced(mut self, paces: std::collections::BTreeMap<String, depute_types::Pace>) -> Self {
        self.0.paces = Some(paces);
        self
    }

    /// Sets what runs the scripts of workflows. With it, the main agent gets `run_workflow`.
    pub fn script_engine(mut self, engine: Arc<dyn ScriptEngine>) -> Self {
        self.0.planner.script_engine = Some(engine);
        self
    }

    /// Whether commands are held to an agent's `write_paths`. Until this says so, such an agent gets none.
    pub fn commands_confined(mut self, confined: bool) -> Self {
        self.0.planner.guards.unconfined = !confined;
        self
    }

    /// Names the folder in which long answers are kept for the parent to read. Without one, they are cut.
    pub fn answers_folder(mut self, folder: impl Into<Utf8PathBuf>) -> Self {
        self.0.answers_folder = Some(folder.into());
        self
    }

    /// Records every run there. Without this, none can be resumed or undone.
    pub fn journal(mut self, journal: Arc<dyn RecorderSource>) -> Self {
        self.0.journal = Some(journal);
        self
    }

    /// The session.
    pub fn build(mut self) -> Session {
        self.0.specs = self.0.planner.tools.iter().cloned().map(Arc::new).collect();
        self.0
            .command_slots
            .add_permits(self.0.planner.limits.commands_at_once().get() as usize);
        self.0
            .agent_slots
            .add_permits(self.0.planner.limits.max_parallel.max(1) as usize);
        Session(Arc::new(self.0))
    }
}
