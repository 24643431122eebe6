//! The runtime's way in: a session plans agents and starts them.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_definition::Definition;
use depute_policy::{Guards, Policy, Ruling};
use depute_registry::{Agents, Registry};
use depute_types::{
    CallPattern, ModelRef, Report, Restrictions, ResultBounds, RunId, ThinkingLevel, ToolError,
    ToolOutput, ToolSpec,
};
use serde_json::Value;

use crate::{
    agent,
    assignment::{Assignment, StartReason, optional_prompt},
    drivers::{Batch, Run, RunStart},
    plan::{Chooser, Environment, InstructionsFile, Plan, Planner, Spawn, WorkflowRequest},
    rules::Reload,
    session_state::SessionState,
    start_error::{FollowUpError, StartError},
    threads::blocking,
    tools::{spawn_call, spawn_result},
    workflow,
};

/// Plans and runs agents in one project. Its limits cover all of its runs together, and clones share them.
///
/// The methods that plan or start read and write files, so call them where a thread may block. No `async` method blocks.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<SessionState>);

impl Session {
    fn planner(&self) -> &Planner {
        &self.0.planner
    }

    /// Runs one sub-agent to its end. For progress, approvals or cancelling, use [`begin`](Self::begin).
    pub async fn spawn(&self, spawn: &Spawn) -> Result<Report, StartError> {
        let session = self.clone();
        let spawn = spawn.clone();
        let run = blocking(move || session.begin(&spawn)).await?;
        Ok(run.finish().await)
    }

    /// Runs the main agent to its end. For progress, approvals or cancelling, use [`start`](Self::start).
    pub async fn run(&self, prompt: &str) -> Result<Report, StartError> {
        let session = self.clone();
        let prompt = prompt.to_owned();
        let run = blocking(move || session.start(session.plan_main(None, None)?, &prompt)).await?;
        Ok(run.finish().await)
    }

    /// Plans a sub-agent from the files as they are now. It sends nothing, and needs no credentials.
    pub fn plan(&self, spawn: &Spawn) -> Result<Plan, StartError> {
        let planner = self.planner();
        planner.rulebook.reload(Reload::All);
        planner.plan_named(
            &self.registry().agents(),
            spawn,
            &Environment::of(planner.sandbox.base(), planner.registry.folders()),
        )
    }

    /// Plans a sub-agent from agent files that were already read, which is quicker for many spawns.
    pub fn plan_among(&self, agents: &Agents, spawn: &Spawn) -> Result<Plan, StartError> {
        self.planner()
            .plan_named(agents, spawn, &self.planner().environment())
    }

    /// Plans an agent that need not be in any file. The name in `spawn` plays no part.
    pub fn plan_definition(
        &self,
        definition: &Definition,
        spawn: &Spawn,
    ) -> Result<Plan, StartError> {
        self.planner()
            .plan_definition(definition, spawn, &self.planner().environment())
    }

    /// Plans the main agent, which has the session model, every tool and `spawn_agent`.
    pub fn plan_main(
        &self,
        thinking_level: Option<ThinkingLevel>,
        output_schema: Option<Value>,
    ) -> Result<Plan, StartError> {
        self.planner().rulebook.reload(Reload::All);
        self.planner().plan_main(thinking_level, output_schema)
    }

    /// Adds the bodies of these skills to the end of a plan's system prompt. Any skill may be named.
    pub fn with_skills(&self, mut plan: Plan, names: &[String]) -> Result<Plan, StartError> {
        self.planner().add_chosen_skills(&mut plan, names)?;
        Ok(plan)
    }

    /// What would become of a call, such as `bash(git push)`, by an agent of this plan. It runs nothing.
    pub fn judge(&self, plan: &Plan, call: &CallPattern) -> Ruling {
        self.planner().preview_call(plan, call, &self.0.tools)
    }

    /// Makes ready to run a plan on a task. It fails now if the model can't be called. This session's guards and limits
    /// bind the agent, whichever session made the plan. The task counts as a person's, so it may start a skill, as in `/fix 12`.
    pub fn start(&self, plan: Plan, task: &str) -> Result<Run, StartError> {
        self.start_new(Assignment::fresh(plan, task.into())?.typed_if(true))
    }

    fn start_new(&self, assignment: Assignment) -> Result<Run, StartError> {
        let work = agent::launch(&self.0, assignment)?;
        Ok(Run::new(self.0.clone(), RunStart::new(&self.0)?, work))
    }

    /// Makes ready to run a sub-agent. It is a new one, unless `spawn` follows up on one that this method began earlier.
    pub fn begin(&self, spawn: &Spawn) -> Result<Run, StartError> {
        if let Some(id) = &spawn.resume {
            return self.follow_up(id, spawn);
        }
        let assignment = Assignment::fresh(self.plan(spawn)?, spawn.task.clone())?;
        let run = self.start_new(assignment.typed_if(!spawn.by_model))?;
        self.0.spawned.lock().insert(run.id().clone());
        Ok(run)
    }

    fn follow_up(&self, id: &RunId, spawn: &Spawn) -> Result<Run, StartError> {
        let refusal = |error| StartError::FollowUp(id.clone(), error);
        let is_ours = self.0.spawned.lock().contains(id);
        let Some(journal) = self.0.journal.as_ref().filter(|_| is_ours) else {
            return Err(refusal(FollowUpError::NotOfThisSession));
        };
        let prompt = optional_prompt(Some(&spawn.task))?;
        let (record, recorder) = journal
            .take_up(id)
            .map_err(|error| refusal(FollowUpError::Record(error)))?;
        let assignment = Assignment::resumed(&self.0, Box::new(record), prompt)
            .because(StartReason::Turn)
            .typed_if(!spawn.by_model);
        let work = agent::launch(&self.0, assignment)?;
        Ok(Run::new(
            self.0.clone(),
            RunStart::recorded(id.clone(), recorder),
            work,
        ))
    }

    /// Plans JSON Lines of `{agent, task}`, with optional `instructions_file`, `id`, `model`, `label` and `verify`. A `schema`
    /// binds every row.
    pub fn batch(&self, text: &str, schema: Option<&Value>) -> Result<Batch, StartError> {
        Batch::new(self.0.clone(), text, schema)
    }

    /// Makes ready to run a workflow. It fails now if the script has an error, or the session's model can't be called.
    pub fn workflow(&self, request: &WorkflowRequest) -> Result<Run, StartError> {
        let planner = self.planner();
        planner.rulebook.reload(Reload::All);
        let restrictions = planner.with_users_restrictions(Restrictions::default());
        let chooser = match request.by_model {
            true => Chooser::Agent(&restrictions),
            false => Chooser::Person,
        };
        let script = planner.load_script(request, chooser)?;
        let work = workflow::start(&self.0, script, &Restrictions::default(), agent::launch)?;
        Ok(Run::new(self.0.clone(), RunStart::new(&self.0)?, work))
    }

    /// `spawn_agent` as a model would be offered it now, for a main agent that isn't ours. Nothing can be pushed to
    /// that one, so the tool has no `background`. Read a call with
    /// [`Spawn::from_call`], and answer it with [`spawn_result`](Self::spawn_result).
    pub fn spawn_tool(&self) -> ToolSpec {
        spawn_call::foreground_spec(&self.planner().roster(&self.registry().agents()))
    }

    /// What the model that called `spawn_agent` is told of this run. An answer is cut at 16 KB, and names a file that holds
    /// the whole. A run that did not complete is an error.
    pub async fn spawn_result(&self, report: &Report) -> Result<ToolOutput, ToolError> {
        let folder = self
            .0
            .answers_folder
            .as_ref()
            .map(|folder| folder.join(report.id.as_str()));
        spawn_result::describe(report, ResultBounds::MAX_BYTES, folder).await
    }

    /// The files of the user's and the project's instructions, as an agent that nothing restricts would get them.
    pub fn instructions(&self) -> Vec<InstructionsFile> {
        let planner = self.planner();
        let restrictions = planner.with_users_restrictions(Restrictions::default());
        planner.standing_instructions(&restrictions).files
    }

    /// What the user allows the session's tools to do.
    pub fn guards(&self) -> Guards {
        self.planner().current_guards()
    }

    /// What decides the models of the session's agents: the policy, and the session model.
    pub fn model_policy(&self) -> (&Policy, Option<&ModelRef>) {
        (
            &self.planner().policy,
            self.planner().configured_model.as_ref(),
        )
    }

    /// The real files and folders that the user's rules deny reading. It may block.
    pub fn denied_places(&self) -> Vec<Utf8PathBuf> {
        let restrictions = self
            .planner()
            .with_users_restrictions(Restrictions::default());
        self.planner().rulebook.judge(&restrictions).denied_places()
    }

    /// Where the session's agents come from.
    pub fn registry(&self) -> &Registry {
        &self.planner().registry
    }

    /// The tools that the session's agents may be given.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.planner().tools
    }
}
