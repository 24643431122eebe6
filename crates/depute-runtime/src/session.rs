use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_definition::Definition;
use depute_policy::{Guards, Policy, Ruling};
use depute_registry::{Agents, Registry};
use depute_sandbox::Sandbox;
use depute_types::{
    CallPattern, Isolate, Isolator, Limits, ModelRef, ModelSource, Permission, RecorderSource, Report,
    Restrictions, SPAWN_AGENT, ThinkingLevel, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, Verdict,
    sync::Lock,
};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::{
    agent::{self, Assignment, Occasion},
    batch::Batch,
    error::StartError,
    planning::{Plan, Planner, Spawn},
    rules::{Rulebook, Secrets},
    run::{self, Run},
    shared::Shared,
    spawn_tool,
    threads::blocking,
};

const COPIES_AT_ONCE: usize = 3;

/// Plans and runs agents in one project. Its limits cover all of its runs together, and clones share them.
///
/// The methods that plan or start read and write files, so call them where a thread may block. No `async`
/// method blocks.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<Shared>);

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
        let (tools, session_model, limits, own_rules) = Default::default();
        let rulebook = Rulebook::new(sandbox.base(), registry.folders().home());
        SessionBuilder(Shared {
            planner: Planner {
                registry,
                policy,
                sandbox,
                tools,
                session_model,
                switched: Lock::default(),
                only_model: None,
                guards,
                limits,
                rulebook,
                own_rules,
                isolate: Isolate::No,
            },
            models,
            tools: Vec::new(),
            specs: Vec::new(),
            offers: Lock::default(),
            answers: None,
            journal: None,
            isolator: None,
            spawned: Lock::default(),
            secrets: Secrets::default(),
            budget: Arc::default(),
            agent_slots: Semaphore::new(0),
            command_slots: Semaphore::new(0),
            copy_slots: Semaphore::new(COPIES_AT_ONCE),
            retired_models: Lock::default(),
            learned_prices: Lock::default(),
        })
    }

    /// Runs one sub-agent to its end. For progress, approvals or cancelling, use [`begin`](Self::begin).
    pub async fn spawn(&self, spawn: &Spawn) -> Result<Report, StartError> {
        let (session, spawn) = (self.clone(), spawn.clone());
        Ok(blocking(move || session.begin(&spawn)).await?.finish().await)
    }

    /// Runs the main agent to its end. For progress, approvals or cancelling, use [`start`](Self::start).
    pub async fn run(&self, prompt: &str) -> Result<Report, StartError> {
        let (session, prompt) = (self.clone(), prompt.to_owned());
        Ok(blocking(move || session.start(session.plan_main(None, None)?, &prompt)).await?.finish().await)
    }

    /// Plans a sub-agent from the files as they are now. It sends nothing, and needs no credentials.
    pub fn plan(&self, spawn: &Spawn) -> Result<Plan, StartError> {
        self.plan_among(&self.registry().agents(), spawn)
    }

    /// The same from a look at the files that was already taken, for planning many spawns at once.
    pub fn plan_among(&self, agents: &Agents, spawn: &Spawn) -> Result<Plan, StartError> {
        self.0.planner.named(agents, spawn, &self.0.planner.moment())
    }

    /// Plans an agent that need not be in any file. The name in `spawn` plays no part.
    pub fn plan_definition(&self, definition: &Definition, spawn: &Spawn) -> Result<Plan, StartError> {
        self.0.planner.defined(definition, spawn, &self.0.planner.moment())
    }

    /// Plans the main agent, which has the session model, every tool and `spawn_agent`.
    pub fn plan_main(
        &self,
        thinking_level: Option<ThinkingLevel>,
        output_schema: Option<Value>,
    ) -> Result<Plan, StartError> {
        self.0.planner.main(thinking_level, output_schema)
    }

    /// Adds the bodies of these skills to the end of a plan's system prompt. Any skill may be named.
    pub fn with_skills(&self, mut plan: Plan, names: &[String]) -> Result<Plan, StartError> {
        let text = self.0.planner.skills(&mut plan, &[], names)?;
        plan.system_prompt.push_str(&text);
        Ok(plan)
    }

    /// What would become of a call, such as `bash(git push)`, by an agent of this plan. It runs nothing.
    pub fn judge(&self, plan: &Plan, call: &CallPattern) -> Ruling {
        self.0.planner.foresee(plan, call, &self.0.tools)
    }

    /// Makes ready to run a plan on a task. It fails now if the model can't be called. This session's guards
    /// and limits bind the agent, whichever session made the plan.
    pub fn start(&self, plan: Plan, task: &str) -> Result<Run, StartError> {
        let agent = agent::launch(&self.0, Assignment::fresh(plan, task.into())?)?;
        let (id, recorder) = run::begin(&self.0)?;
        Ok(Run::new(self.0.clone(), id, recorder, agent))
    }

    /// Makes ready to run a sub-agent: a new one, or one that an earlier call of this began and that `spawn` follows up on.
    pub fn begin(&self, spawn: &Spawn) -> Result<Run, StartError> {
        let Some(id) = &spawn.resume else {
            let run = self.start(self.plan(spawn)?, &spawn.task)?;
            self.0.spawned.lock().insert(run.id().clone());
            return Ok(run);
        };
        let refusal = |why: String| StartError::FollowUp(id.clone(), why);
        let journal = self.0.journal.as_ref().filter(|_| self.0.spawned.lock().contains(id));
        let journal =
            journal.ok_or_else(|| refusal("no sub-agent that was recorded here has that id".into()))?;
        let prompt = filled(Some(&spawn.task))?;
        let (record, recorder) = journal.take_up(id).map_err(|error| refusal(error.to_string()))?;
        let assignment = Assignment::resumed(&self.0, record.into(), prompt).on(Occasion::Turn);
        Ok(Run::new(self.0.clone(), id.clone(), Some(recorder), agent::launch(&self.0, assignment)?))
    }

    /// Plans JSON Lines of `{agent, task}`, with optional `instructions_file` and `id`. A `schema` binds every row.
    pub fn batch(&self, text: &str, schema: Option<&Value>) -> Result<Batch, StartError> {
        Batch::new(self.0.clone(), text, schema)
    }

    /// `spawn_agent` as a model would be offered it now, for a main agent that isn't ours. Read a call with
    /// [`Spawn::from_call`], and answer it with [`spawn_result`](Self::spawn_result).
    pub fn spawn_tool(&self) -> ToolSpec {
        spawn_tool::spec(&self.0.planner.roster(&self.registry().agents()).listing())
    }

    /// What the model that called `spawn_agent` is told of this run. An answer is cut at 16 KB, and names a
    /// file that holds the whole. A run that did not complete is an error.
    pub async fn spawn_result(&self, report: &Report) -> Result<ToolOutput, ToolError> {
        let answers = self.0.answers.as_ref().map(|folder| folder.join(report.id.as_str()));
        spawn_tool::result(report, ToolContext::MAX_RESULT_BYTES, answers).await
    }

    /// The user's say on what its tools may do.
    pub fn guards(&self) -> Guards {
        self.0.planner.guards
    }

    /// What decides its agents' models: the policy, and the session model.
    #[doc(hidden)]
    pub fn model_policy(&self) -> (&Policy, Option<&ModelRef>) {
        (&self.0.planner.policy, self.0.planner.session_model.as_ref())
    }

    /// The real files and folders that the user's rules deny reading. It may block.
    #[doc(hidden)]
    pub fn denied_places(&self) -> Vec<Utf8PathBuf> {
        self.0.planner.rulebook.judge(&self.0.planner.with_lasting(Restrictions::default())).denied_places()
    }

    /// Whether its agents are kept from every tool that writes or executes.
    pub fn is_read_only(&self) -> bool {
        self.0.planner.guards.read_only
    }

    /// Where its agents come from.
    pub fn registry(&self) -> &Registry {
        &self.0.planner.registry
    }

    /// The tools that its agents may be given.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.0.planner.tools
    }
}

pub(crate) fn filled(prompt: Option<&str>) -> Result<Option<String>, StartError> {
    if prompt.is_some_and(|it| it.trim().is_empty()) {
        Err(StartError::EmptyTask)
    } else {
        Ok(prompt.map(Into::into))
    }
}

impl SessionBuilder {
    /// Adds a tool, or replaces the one of its name. The name `spawn_agent` is taken, and is passed over.
    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        let spec = tool.spec();
        match self.0.planner.tools.iter().position(|known| known.name == spec.name) {
            Some(index) => (self.0.tools[index], self.0.planner.tools[index]) = (tool, spec),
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
        self.0.planner.session_model = Some(model);
        self
    }

    /// Gives every agent this model, whatever its file says.
    #[doc(hidden)]
    pub fn only_model(mut self, model: ModelRef) -> Self {
        self.0.planner.only_model = Some(model.to_string());
        self.session_model(model)
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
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
        self.0.planner.own_rules.push(permission.clone());
        self.0.planner.rulebook.add(permission);
        self
    }

    /// Denies these calls to this session's runs, and again whenever they are resumed.
    pub fn deny_for_good(mut self, calls: CallPattern, source: &str) -> Self {
        let denial = Permission::new(Verdict::Deny, calls, source);
        self.0.planner.own_rules.push(denial.clone());
        self.0.planner.rulebook.lasting.push(denial.into());
        self
    }

    /// Adds the denials of another program's settings, or why they can't be read, in which case nothing starts.
    #[doc(hidden)]
    pub fn imported_denials(mut self, denials: Result<Vec<Permission>, String>) -> Self {
        match denials {
            Ok(denials) => denials.into_iter().for_each(|denial| self.0.planner.rulebook.add(denial)),
            Err(fault) => self.0.planner.rulebook.fault = Some(fault),
        }
        self
    }

    /// Lets a question offer rules to save. `keep` stores them for later sessions, on a thread that may block.
    pub fn save_rules_with(
        mut self,
        keep: impl Fn(&[CallPattern]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.0.planner.rulebook.keeper = Some(Arc::new(keep));
        self
    }

    /// Masks, in every tool result, the values of those of these variables whose names mark them as secret.
    pub fn mask_secrets<'a>(mut self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        variables.into_iter().for_each(|(name, value)| self.0.secrets.add_variable(name, value));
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

    /// Sets what makes private copies. Without it, an isolated agent fails.
    #[doc(hidden)]
    pub fn isolator(mut self, isolator: Arc<dyn Isolator>) -> Self {
        self.0.isolator = Some(isolator);
        self
    }

    /// Whether commands are held to an agent's `write_paths`. Until this says so, such an agent gets none.
    pub fn commands_confined(mut self, confined: bool) -> Self {
        self.0.planner.guards.unconfined = !confined;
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
    pub fn build(mut self) -> Session {
        self.0.specs = self.0.planner.tools.iter().cloned().map(Arc::new).collect();
        self.0.command_slots.add_permits(self.0.planner.limits.commands_at_once().get() as usize);
        self.0.agent_slots.add_permits(self.0.planner.limits.max_parallel.max(1) as usize);
        Session(Arc::new(self.0))
    }
}
