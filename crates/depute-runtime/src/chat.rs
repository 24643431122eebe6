//! One recorded run that a person takes forward turn by turn. Shared by Depute's crates, and no part of the API.

use std::sync::Arc;

use depute_policy::{Rule, ThinkingChoice};
use depute_types::{ModelRef, Recorder, RunId, Step, Transcript};
use parking_lot::Mutex;

use crate::{
    Plan, Run, Session, SessionBuilder, Spawn, StartError,
    agent::{self, Assignment, ModelClient, Occasion},
    planning::Role,
    resuming::unless_a_batch,
    run,
    tree::Talk,
};

pub struct Chat {
    session: Session,
    state: State,
    talk: Arc<Talk>,
}

enum State {
    /// Nothing is recorded until the first turn.
    Planned(Box<Plan>),
    /// The recorder is away while the record is in other hands.
    Begun(RunId, Option<Arc<dyn Recorder>>),
}

fn recall(id: &RunId, recorder: Option<&dyn Recorder>) -> Result<Transcript, StartError> {
    let recorder =
        recorder.ok_or_else(|| StartError::FollowUp(id.clone(), "its record isn't open".into()))?;
    recorder.recall(id).map_err(StartError::Record)
}

impl Chat {
    /// It fails now if the model, or that which takes its place, can't be called.
    pub fn new(session: Session, plan: Plan, model: Option<&str>) -> Result<Self, StartError> {
        if model.is_none() {
            ModelClient::open(&session.0, plan.models(), plan.thinking_level)?;
        }
        let mut chat = Self {
            session,
            state: State::Planned(plan.into()),
            talk: Arc::default(),
        };
        model.map(|name| chat.switch(name)).transpose()?;
        Ok(chat)
    }

    pub fn resume(
        session: SessionBuilder,
        run: &Transcript,
        recorder: Arc<dyn Recorder>,
    ) -> Result<Self, StartError> {
        unless_a_batch(run)?;
        let session = Session(session.continuing(run, &*recorder)?);
        Ok(Self {
            session,
            state: State::Begun(run.own.id.clone(), Some(recorder)),
            talk: Arc::default(),
        })
    }

    pub fn id(&self) -> Option<&RunId> {
        if let State::Begun(id, _) = &self.state {
            Some(id)
        } else {
            None
        }
    }

    pub fn inbox(&self) -> Arc<Mutex<Vec<String>>> {
        self.talk.inbox.clone()
    }

    /// The tokens in the agent's window after the last turn, and how many that holds.
    pub fn window(&self) -> Option<(u64, u32)> {
        *self.talk.window.lock()
    }

    /// The run, while its record is in other hands.
    pub fn away(&self) -> Option<&RunId> {
        if let State::Begun(id, None) = &self.state {
            Some(id)
        } else {
            None
        }
    }

    pub fn set_recorder(&mut self, recorder: Option<Arc<dyn Recorder>>) {
        if let State::Begun(_, own) = &mut self.state {
            *own = recorder;
        }
    }

    /// The record so far, unless there is none yet.
    pub fn record(&self) -> Result<Option<Transcript>, StartError> {
        let State::Begun(id, recorder) = &self.state else {
            return Ok(None);
        };
        recall(id, recorder.as_deref()).map(Some)
    }

    fn plan(&self) -> Result<Plan, StartError> {
        match &self.state {
            State::Planned(plan) => Ok((**plan).clone()),
            State::Begun(id, recorder) => Ok(self
                .session
                .0
                .planner
                .resumed(&recall(id, recorder.as_deref())?.brief)),
        }
    }

    pub fn model(&self) -> Result<ModelRef, StartError> {
        self.plan()?.model.value.ok_or(StartError::NoModel)
    }

    /// Gives the agent another model. The main agent's is the session's, from which its children's follow.
    pub fn switch(&mut self, name: &str) -> Result<ModelRef, StartError> {
        let (shared, mut plan) = (&self.session.0, self.plan()?);
        let planner = &shared.planner;
        let model = planner
            .policy
            .model(Some(name), &[], planner.session_model().as_ref())?
            .model
            .value;
        let spec = planner.spec_of(&model)?;
        let asked = plan
            .thinking_level
            .requested
            .or(plan.thinking_level.value)
            .filter(|_| plan.thinking_level.rule != Rule::ModelDefault);
        plan.thinking_level = match plan.role {
            Role::Main(_) => ThinkingChoice::by_flag(asked, Some(&spec)),
            Role::Sub => planner.policy.thinking(asked, None, Some(&spec)),
        };
        (plan.model.value, plan.model.fallbacks) = (Some(model.clone()), Vec::new());
        ModelClient::open(shared, plan.models(), plan.thinking_level)?;
        if let State::Begun(id, Some(recorder)) = &self.state {
            recorder
                .record(id, Step::Switched(&model, plan.thinking_level.value))
                .map_err(StartError::Record)?;
        }
        if plan.role.main().is_some() {
            *planner.switched.lock() = Some(model.clone());
        }
        if let State::Planned(first) = &mut self.state {
            **first = plan;
        }
        Ok(model)
    }

    pub fn say(&mut self, prompt: &str) -> Result<Run, StartError> {
        self.turn(Some(prompt.into()), Occasion::Turn)
    }

    /// The skill's body comes with the prompt, so that the system prompt stays as providers have cached it.
    pub fn say_with_skill(&mut self, prompt: &str, skill: &str) -> Result<Run, StartError> {
        let body = self
            .session
            .0
            .planner
            .skills(&mut self.plan()?, &[], &[skill.into()])?;
        self.say(&format!("{prompt}{body}"))
    }

    /// Runs a child with no word from the main agent, which hears `prompt` and the result.
    pub fn delegate(&mut self, prompt: &str, spawn: &Spawn) -> Result<Run, StartError> {
        self.plan()?.role.main().ok_or(StartError::NotMain)?;
        let child = agent::launch(
            &self.session.0,
            Assignment::fresh(self.session.plan(spawn)?, spawn.task.clone())?,
        )?;
        self.turn(Some(prompt.into()), Occasion::Delegation(child))
    }

    pub fn compact(&mut self) -> Result<Run, StartError> {
        self.turn(None, Occasion::Compaction)
    }

    fn turn(&mut self, prompt: Option<String>, occasion: Occasion) -> Result<Run, StartError> {
        let shared = self.session.0.clone();
        let assignment = match self.record()? {
            Some(record) => Assignment::resumed(&shared, record.into(), prompt),
            None => Assignment::fresh(self.plan()?, prompt.unwrap_or_default())?,
        };
        let agent = agent::launch(&shared, assignment.on(occasion))?;
        let (id, recorder) = match &self.state {
            State::Planned(_) => run::begin(&shared)?,
            State::Begun(id, recorder) => (id.clone(), recorder.clone()),
        };
        self.state = State::Begun(id.clone(), recorder.clone());
        Ok(Run::new(shared, id, recorder, agent).within(self.talk.clone()))
    }
}
