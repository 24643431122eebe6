use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_definition::Definition;
use depute_policy::{Guards, Policy, Ruling};
use depute_registry::{Agents, Registry};
use depute_types::{
    CallPattern, ModelRef, Report, Restrictions, ThinkingLevel, ToolContext, ToolError, ToolOutput,
    ToolSpec,
};
use serde_json::Value;

use crate::{
    agent::{self, Assignment, Occasion},
    batch::Batch,
    error::StartError,
    planning::{Plan, Spawn},
    rules::Rereading,
    run::{self, Run},
    shared::Shared,
    spawn_tool,
    threads::blocking,
};

/// Plans and runs agents in one project. Its limits cover all of its runs together, and clones share them.
///
/// The methods that plan or start read and write files, so call them where a thread may block. No `async`
/// method blocks.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<Shared>);

impl Session {
    /// Runs one sub-agent to its end. For progress, approvals or cancelling, use [`begin`](Self::begin).
    pub async fn spawn(&self, spawn: &Spawn) -> Result<Report, StartError> {
        let (session, spawn) = (self.clone(), spawn.clone());
        Ok(blocking(move || session.begin(&spawn))
            .await?
            .finish()
            .await)
    }

    /// Runs the main agent to its end. For progress, approvals or cancelling, use [`start`](Self::start).
    pub async fn run(&self, prompt: &str) -> Result<Report, StartError> {
        let (session, prompt) = (self.clone(), prompt.to_owned());
        Ok(
            blocking(move || session.start(session.plan_main(None, None)?, &prompt))
                .await?
                .finish()
                .await,
        )
    }

    /// Plans a sub-agent from the files as they are now. It sends nothing, and needs no credentials.
    pub fn plan(&self, spawn: &Spawn) -> Result<Plan, StartError> {
        self.0.planner.rulebook.reread(Rereading::Whole);
        self.plan_among(&self.registry().agents(), spawn)
    }

    /// The same from a look at the files that was already taken, for planning many spawns at once.
    pub fn plan_among(&self, agents: &Agents, spawn: &Spawn) -> Result<Plan, StartError> {
        self.0
            .planner
            .named(agents, spawn, &self.0.planner.moment())
    }

    /// Plans an agent that need not be in any file. The name in `spawn` plays no part.
    pub fn plan_definition(
        &self,
        definition: &Definition,
        spawn: &Spawn,
    ) -> Result<Plan, StartError> {
        self.0
            .planner
            .defined(definition, spawn, &self.0.planner.moment())
    }

    /// Plans the main agent, which has the session model, every tool and `spawn_agent`.
    pub fn plan_main(
        &self,
        thinking_level: Option<ThinkingLevel>,
        output_schema: Option<Value>,
    ) -> Result<Plan, StartError> {
        self.0.planner.rulebook.reread(Rereading::Whole);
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
        let journal = self
            .0
            .journal
            .as_ref()
            .filter(|_| self.0.spawned.lock().contains(id));
        let journal = journal
            .ok_or_else(|| refusal("no sub-agent that was recorded here has that id".into()))?;
        let prompt = filled(Some(&spawn.task))?;
        let (record, recorder) = journal
            .take_up(id)
            .map_err(|error| refusal(error.to_string()))?;
        let assignment = Assignment::resumed(&self.0, record.into(), prompt).on(Occasion::Turn);
        Ok(Run::new(
            self.0.clone(),
            id.clone(),
            Some(recorder),
            agent::launch(&self.0, assignment)?,
        ))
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
        let answers = self
            .0
            .answers
            .as_ref()
            .map(|folder| folder.join(report.id.as_str()));
        spawn_tool::result(report, ToolContext::MAX_RESULT_BYTES, answers).await
    }

    /// The user's say on what its tools may do.
    pub fn guards(&self) -> Guards {
        self.0.planner.guards
    }

    /// What decides its agents' models: the policy, and the session model.
    #[doc(hidden)]
    pub fn model_policy(&self) -> (&Policy, Option<&ModelRef>) {
        (
            &self.0.planner.policy,
            self.0.planner.session_model.as_ref(),
        )
    }

    /// The real files and folders that the user's rules deny reading. It may block.
    #[doc(hidden)]
    pub fn denied_places(&self) -> Vec<Utf8PathBuf> {
        self.0
            .planner
            .rulebook
            .judge(&self.0.planner.with_lasting(Restrictions::default()))
            .denied_places()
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
