//! One recorded run that a person takes forward turn by turn. `depute-host` builds its `Conversation` on this.

use std::sync::Arc;

use depute_policy::{Rule, ThinkingChoice};
use depute_types::{ModelRef, Recorder, RunId, Step, Transcript};

use crate::{
    agent,
    assignment::{Assignment, StartReason},
    builder::SessionBuilder,
    drivers::{Run, RunStart, new_id},
    model::ModelClient,
    plan::{Plan, Spawn, split_invocation},
    prompts,
    resuming::refuse_batch,
    rules::Reload,
    session::Session,
    start_error::{FollowUpError, StartError},
    supervisor::{ChatState, LiveAgents, Mailbox, Work},
};

/// A conversation with one agent. Each turn is a [`Run`] that resumes the agent from the record of those before it.
pub struct Chat {
    session: Session,
    stage: Stage,
    state: Arc<ChatState>,
    /// The id that the first turn is to give the run, if somebody needed one before that.
    reserved_id: Option<RunId>,
}

enum Stage {
    /// Nothing is recorded until the first turn.
    Planned(Box<Plan>),
    /// The recorder is missing while somebody else has the record open.
    Started(RunStart),
}

impl Chat {
    /// A new chat with the agent of `plan`, on `model` if that is given. It fails now if the model can't be called.
    pub fn new(session: Session, plan: Plan, model: Option<&str>) -> Result<Self, StartError> {
        if model.is_none() {
            ModelClient::open(&session.0, plan.models(), plan.thinking_level)?;
        }
        let mut chat = Self {
            session,
            stage: Stage::Planned(Box::new(plan)),
            state: Arc::default(),
            reserved_id: None,
        };
        if let Some(model) = model {
            chat.switch(model)?;
        }
        Ok(chat)
    }

    /// A chat that continues a recorded run.
    pub fn resume(
        session: SessionBuilder,
        run: &Transcript,
        recorder: Arc<dyn Recorder>,
    ) -> Result<Self, StartError> {
        refuse_batch(run)?;
        if run.brief.script().is_some() {
            return Err(StartError::IsAWorkflow(run.own.id.clone()));
        }
        Ok(Self {
            session: session.build_for_resume(run, &*recorder)?,
            stage: Stage::Started(RunStart::recorded(run.own.id.clone(), recorder)),
            state: Arc::default(),
            reserved_id: None,
        })
    }

    fn started(&self) -> Option<&RunStart> {
        match &self.stage {
            Stage::Planned(_) => None,
            Stage::Started(start) => Some(start),
        }
    }

    /// The id of the chat's run, once it has had a turn.
    pub fn id(&self) -> Option<&RunId> {
        self.started().map(|start| &start.id)
    }

    /// The id of the chat's run. If it has had no turn, this chooses the id that it will have.
    pub fn reserve_id(&mut self) -> RunId {
        match self.id() {
            Some(id) => id.clone(),
            None => self.reserved_id.get_or_insert_with(new_id).clone(),
        }
    }

    /// Takes what the person says during a turn.
    pub fn mailbox(&self) -> Mailbox {
        self.state.mailbox.clone()
    }

    /// The agents that are at work in the current turn, and the background commands, which outlast it.
    pub fn agents(&self) -> LiveAgents {
        self.state.agents.clone()
    }

    /// How many tokens the agent's history had after the last turn, and how many its window holds.
    pub fn window(&self) -> Option<(u64, u32)> {
        *self.state.window.lock()
    }

    /// The id of the chat's run, if it has given its recorder away.
    pub fn id_if_record_released(&self) -> Option<&RunId> {
        self.started()
            .filter(|start| start.recorder.is_none())
            .map(|start| &start.id)
    }

    /// Lets go of the record, so that an undo or another process can open it.
    pub fn take_recorder(&mut self) -> Option<Arc<dyn Recorder>> {
        match &mut self.stage {
            Stage::Planned(_) => None,
            Stage::Started(start) => start.recorder.take(),
        }
    }

    /// Gives the chat its recorder back.
    pub fn set_recorder(&mut self, recorder: Arc<dyn Recorder>) {
        if let Stage::Started(start) = &mut self.stage {
            start.recorder = Some(recorder);
        }
    }

    /// The record so far, once the chat has had a turn.
    pub fn record(&self) -> Result<Option<Transcript>, StartError> {
        self.started().map(read_record).transpose()
    }

    fn plan(&self) -> Result<Plan, StartError> {
        match &self.stage {
            Stage::Planned(plan) => Ok((**plan).clone()),
            Stage::Started(start) => Ok(self
                .session
                .0
                .planner
                .plan_resumed(&read_record(start)?.brief)),
        }
    }

    /// The agent's model.
    pub fn model(&self) -> Result<ModelRef, StartError> {
        self.plan()?.model.value.clone().ok_or(StartError::NoModel)
    }

    /// Gives the agent another model. A main agent's becomes the session's, from which its children's follow.
    pub fn switch(&mut self, name: &str) -> Result<ModelRef, StartError> {
        let planner = &self.session.0.planner;
        let mut plan = self.plan()?;
        let model = planner
            .policy
            .model(Some(name), &[], planner.session_model().as_ref())?
            .model
            .value;
        let spec = planner.spec_of(&model)?;

        // The old model's default level says nothing about the new one's.
        let old = plan.thinking_level;
        let level = old
            .requested
            .or(old.value)
            .filter(|_| old.rule != Rule::ModelDefault);
        let thinking = if plan.is_main() {
            ThinkingChoice::by_flag(level, Some(&spec))
        } else {
            planner.policy.thinking(level, None, Some(&spec))
        };
        plan.set_model(model.clone(), thinking);
        ModelClient::open(&self.session.0, plan.models(), thinking)?;

        if let Stage::Started(RunStart {
            id,
            recorder: Some(recorder),
        }) = &self.stage
        {
            recorder
                .record(id, Step::Switched(&model, thinking.value))
                .map_err(StartError::Record)?;
        }
        if plan.is_main() {
            *planner.switched_model.lock() = Some(model.clone());
        }
        if let Stage::Planned(planned) = &mut self.stage {
            **planned = plan;
        }
        Ok(model)
    }

    /// Whether commands are approved beforehand.
    pub fn auto_approves(&self) -> bool {
        self.session.0.planner.current_guards().auto_approve
    }

    /// Switches whether commands are approved beforehand, from each agent's next call on.
    pub fn set_auto_approve(&self, auto_approve: bool) {
        *self.session.0.planner.switched_auto_approve.lock() = Some(auto_approve);
    }

    /// What the person has switched approving beforehand to, if they have.
    pub fn switched_auto_approve(&self) -> Option<bool> {
        *self.session.0.planner.switched_auto_approve.lock()
    }

    /// Takes from an `earlier` chat of the same run what the person did there, and no record has.
    pub fn take_over_from(&self, earlier: &Self) {
        if let Some(auto_approve) = earlier.switched_auto_approve() {
            self.set_auto_approve(auto_approve);
        }
        let outputs = std::mem::take(&mut *earlier.state.shared_commands.lock());
        self.state.shared_commands.lock().extend(outputs);
    }

    /// Has the agent read, with its next prompt, the `output` of a `command` that the person ran themselves. It blocks.
    pub fn share_command(&self, command: &str, output: &str) {
        let planner = &self.session.0.planner;
        // With the command as its first line, the output of `git show HEAD:.env` is known for what it is.
        let masked = planner
            .secrets
            .mask_output(&format!("{command}\n{output}"), planner.sandbox.base());
        self.state
            .shared_commands
            .lock()
            .push(prompts::users_command(&masked));
    }

    /// A turn in which the agent answers `prompt`.
    pub fn say(&mut self, prompt: &str) -> Result<Run, StartError> {
        self.turn(Some(prompt.into()), StartReason::Turn)
    }

    /// A turn with a skill. Its body comes with the prompt, so that the system prompt stays as providers have cached it.
    pub fn say_with_skill(&mut self, prompt: &str, skill: &str) -> Result<Run, StartError> {
        self.say(&self.prompt_with_skill(prompt, skill)?)
    }

    /// The prompt that starts a skill: `prompt` itself if it begins with `/` and a name, or else that name before it. It
    /// fails if the skill can't be used.
    pub fn prompt_with_skill(&self, prompt: &str, skill: &str) -> Result<String, StartError> {
        let planner = &self.session.0.planner;
        let skills = planner.registry.skills();
        skills
            .find_typed(skill)
            .map_err(|error| StartError::Skill(error.to_string()))?;
        let line = match split_invocation(prompt) {
            Some((name, _)) if name == skill => prompt.to_owned(),
            _ => format!("/{skill} {prompt}"),
        };
        planner.check_invocation(&line, &self.plan()?)?;
        Ok(line)
    }

    /// A turn that runs a child without asking the main agent, which is only told `prompt` and the result.
    pub fn delegate(&mut self, prompt: &str, spawn: &Spawn) -> Result<Run, StartError> {
        let child = self.launch_child(spawn)?;
        self.turn(Some(prompt.into()), StartReason::Delegation(child))
    }

    /// Adds a background child to the turn that is under way. The main agent is told `prompt`, and later the result.
    pub fn delegate_meanwhile(&self, prompt: &str, spawn: &Spawn) -> Result<(), StartError> {
        let child = self.launch_child(spawn)?;
        self.state
            .requested_children
            .lock()
            .push((prompt.into(), child));
        self.state.mailbox.ring();
        Ok(())
    }

    fn launch_child(&self, spawn: &Spawn) -> Result<Work, StartError> {
        let parent = self.plan()?;
        if !parent.is_main() {
            return Err(StartError::NotMain);
        }
        let mut plan = self.session.plan(spawn)?;
        // Another process may have restricted the run since this chat's session was made.
        let parents_restrictions = self.session.0.planner.recorded_restrictions(&parent);
        plan.restrict(&parents_restrictions.inherited());
        let assignment = Assignment::fresh(plan, spawn.task.clone())?;
        agent::launch(&self.session.0, assignment)
    }

    /// A turn that goes on where the last one failed or was stopped, without a further prompt.
    pub fn retry(&mut self) -> Result<Run, StartError> {
        self.session.0.planner.rulebook.reload(Reload::All);
        self.turn(None, StartReason::Run)
    }

    /// A turn that only summarises the agent's history.
    pub fn compact(&mut self) -> Result<Run, StartError> {
        self.turn(None, StartReason::Compaction)
    }

    fn turn(&mut self, prompt: Option<String>, reason: StartReason) -> Result<Run, StartError> {
        let session = self.session.0.clone();
        let assignment = match self.record()? {
            Some(record) => Assignment::resumed(&session, Box::new(record), prompt),
            None => Assignment::fresh(self.plan()?, prompt.unwrap_or_default())?,
        };
        let work = agent::launch(&session, assignment.because(reason).typed_if(true))?;
        let start = match self.started() {
            Some(start) => start.clone(),
            None => RunStart::with_id(&session, self.reserve_id())?,
        };
        self.stage = Stage::Started(start.clone());
        Ok(Run::new(session, start, work).in_chat(self.state.clone()))
    }
}

fn read_record(start: &RunStart) -> Result<Transcript, StartError> {
    let not_open = || StartError::FollowUp(start.id.clone(), FollowUpError::RecordNotOpen);
    let recorder = start.recorder.as_ref().ok_or_else(not_open)?;
    recorder.recall(&start.id).map_err(StartError::Record)
}
