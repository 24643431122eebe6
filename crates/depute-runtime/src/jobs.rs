//! The agents that a batch or a workflow starts itself, with no model above them: how they are planned, started and resumed.

use std::{collections::HashMap, sync::Arc};

use camino::Utf8PathBuf;
use depute_registry::Agents;
use depute_types::{Restrictions, Transcript};

use crate::{
    assignment::Assignment,
    model::ModelClient,
    plan::{Environment, Plan, Spawn},
    session_state::SessionState,
    start_error::StartError,
};

/// One agent's work.
pub(crate) enum Job {
    Fresh(FreshJob),
    /// It has started before, and goes on from where it was.
    Unfinished(Box<Transcript>),
}

pub(crate) struct FreshJob {
    pub(crate) plan: Arc<Plan>,
    pub(crate) task: String,
    pub(crate) label: Option<String>,
    /// A further command that must pass before the answer counts.
    pub(crate) verify: Option<String>,
}

impl Job {
    pub(crate) fn into_assignment(self, session: &SessionState) -> Result<Assignment, StartError> {
        let job = match self {
            Self::Fresh(job) => job,
            Self::Unfinished(record) => return Ok(Assignment::resumed(session, record, None)),
        };
        let mut plan = Plan::clone(&job.plan);
        plan.restrict(&Restrictions::default().verified_by(job.verify.as_slice()));
        let mut assignment = Assignment::fresh(plan, job.task)?;
        assignment.label = job.label;
        Ok(assignment)
    }
}

/// The agent's name, and the instructions file.
type PlanKey = (String, Option<Utf8PathBuf>);
type Planned = Result<Arc<Plan>, Arc<StartError>>;

/// Plans many jobs from one look at the files. Those that differ only in their tasks share a plan, and so a cached prefix.
pub(crate) struct JobPlanner {
    session: Arc<SessionState>,
    pub(crate) agents: Arc<Agents>,
    environment: Environment,
    plans: HashMap<PlanKey, Vec<(Spawn, Planned)>>,
}

impl JobPlanner {
    /// It blocks.
    pub(crate) fn new(session: Arc<SessionState>) -> Self {
        Self {
            agents: session.planner.registry.agents(),
            environment: session.planner.environment(),
            plans: HashMap::new(),
            session,
        }
    }

    /// The plan for a `spawn` that has no task. It fails if the plan's model can't be called. It may block.
    pub(crate) fn plan(&mut self, spawn: &Spawn) -> Planned {
        let key = (spawn.agent.clone(), spawn.instructions_file.clone());
        let similar = self.plans.entry(key).or_default();
        if let Some((_, planned)) = similar.iter().find(|(earlier, _)| earlier == spawn) {
            return planned.clone();
        }
        let planner = &self.session.planner;
        let plan = planner.plan_named(&self.agents, spawn, &self.environment);
        let plan = plan.and_then(|plan| check_model(&self.session, &plan).map(|()| plan));
        let planned = plan.map(Arc::new).map_err(Arc::new);
        similar.push((spawn.clone(), planned.clone()));
        planned
    }
}

/// Fails if the plan's model can't be called, as without a key.
pub(crate) fn check_model(session: &SessionState, plan: &Plan) -> Result<(), StartError> {
    ModelClient::open(session, plan.models(), plan.thinking_level)?;
    Ok(())
}
