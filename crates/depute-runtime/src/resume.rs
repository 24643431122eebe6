//! From a plan to its record, and from a record back to a run.

use std::sync::Arc;

use depute_definition::Definition;
use depute_policy::{Access, GrantRule};
use depute_types::{Brief, Message, Recorder, SPAWN_AGENT, Status, Step, ToolSet, Transcript};

use crate::{
    Plan, Run, Session, SessionBuilder, Spawn, StartError,
    agent::{Agent, Ending, Opening},
    asking::Line,
    prompts,
    roster::Roster,
    run::Work,
};

impl SessionBuilder {
    /// Makes ready to go on with a recorded run, under its id. Its agents keep their prompts and
    /// restrictions, but approvals and limits are this builder's, and a budget counts what is already spent.
    pub fn resume(
        self,
        run: Transcript,
        recorder: Arc<dyn Recorder>,
        prompt: Option<&str>,
    ) -> Result<Run, StartError> {
        if prompt.is_some_and(|prompt| prompt.trim().is_empty()) {
            return Err(StartError::EmptyTask);
        }
        if run.brief.is_batch {
            return Err(StartError::WrongResume(format!("depute batch --resume {}", run.own.id)));
        }
        let session = self.after(&run);
        let plan = session.plan_again(&run.brief)?;
        let (line, id) = (Line::open(&session.0, &plan)?, run.own.id.clone());
        let opening = Opening::Record(Box::new(run), prompt.map(Into::into));
        Ok(Run::new(session, id, Some(recorder), Work::Agent(Box::new((plan, line, opening)))))
    }

    pub(crate) fn after(mut self, run: &Transcript) -> Session {
        self.0.session_model = Some(run.own.model.clone());
        self.0.guards.read_only |= run.brief.read_only;
        self.0.budget.spend(&run.report().usage);
        self.build()
    }
}

impl Session {
    /// The recorded rights pass through planning again, so that today's guards apply.
    pub(crate) fn plan_again(&self, brief: &Brief) -> Result<Plan, StartError> {
        let mut agent = Definition::new(&brief.agent, "");
        (agent.rights.allowed, agent.rights.unasked) =
            (ToolSet::only(&brief.tools), ToolSet::all_but(&brief.ask));
        (agent.rights.write_paths, agent.thinking_level) = (brief.write_paths.clone(), brief.thinking_level);
        (agent.max_turns, agent.timeout, agent.output_schema) =
            (brief.max_turns, brief.timeout, brief.output_schema.clone());
        let mut plan = self.plan_definition(&agent, &Spawn::default())?;
        (plan.model.value, plan.model.fallbacks) =
            (brief.models.first().cloned(), brief.models.iter().skip(1).cloned().collect());
        (plan.thinking_level.value, plan.thinking_level.requested) =
            (brief.thinking_level, brief.thinking_level);
        plan.system_prompt.clone_from(&brief.system_prompt);
        plan.warnings.clear();
        if let Some(roster) = &brief.roster {
            (plan.roster, plan.max_turns, plan.timeout) = (Some(Roster(roster.clone())), None, None);
        }
        Ok(plan)
    }
}

impl Agent<'_> {
    pub(crate) fn brief(&self) -> Brief {
        let plan = &self.plan;
        let mut brief = Brief::new(&plan.name, &self.task, self.line.spec.model.clone());
        brief.models = plan.model.value.iter().chain(&plan.model.fallbacks).cloned().collect();
        let asked = plan
            .grants
            .iter()
            .filter(|grant| (grant.access, grant.rule) == (Access::Asked, GrantRule::AgentFile));
        (brief.tools, brief.ask) = (plan.tools.clone(), asked.map(|grant| grant.tool.clone()).collect());
        (brief.system_prompt, brief.write_paths) = (plan.system_prompt.clone(), plan.write_paths.clone());
        (brief.thinking_level, brief.read_only) =
            (plan.thinking_level.value, self.node.tree.session.0.guards.read_only);
        (brief.max_turns, brief.timeout) = plan.own_limits;
        brief.output_schema.clone_from(&plan.output_schema);
        brief.roster = plan.roster.clone().map(|roster| roster.0);
        brief
    }

    /// Takes up a record's state. It comes before any wait, so that a stop during one loses nothing.
    pub(crate) fn recall(&mut self, record: &mut Transcript) {
        let spawns = |message: &Arc<Message>| match &**message {
            Message::Assistant(reply) => {
                reply.calls.iter().filter(|call| call.name == SPAWN_AGENT).count() as u32
            }
            _ => 0,
        };
        let settled = record.messages.len() - usize::from(!record.open_calls.is_empty());
        self.spawns = record.messages[..settled].iter().map(spawns).sum();
        record.messages.drain(..).skip(record.history_start).for_each(|message| self.history.push(message));
        self.context.restore_seen(std::mem::take(&mut record.seen));
        (self.task, self.turns, self.report) = (record.brief.task.clone(), record.turns, record.own.clone());
        for child in record.children.drain(..) {
            match child.own.id.lineage().filter(|&(_, number)| number > self.spawns as usize) {
                Some((_, number)) => drop(crate::lock(&self.recorded_children).insert(number as u32, child)),
                None => self.report.adopt(child.report()),
            }
        }
    }

    /// Settles the calls that were open, and says whether there is more to ask the model.
    pub(crate) async fn pick_up(
        &mut self,
        record: Transcript,
        prompt: Option<String>,
    ) -> Result<bool, Ending> {
        self.record(Step::Resumed(prompt.as_deref()))?;
        self.report.output = None;
        self.task.extend(prompt.iter().flat_map(|prompt| ["\n\n", prompt]));
        let prompts = Vec::from_iter(record.untold.into_iter().chain(prompt));
        let last = self.history.messages().last().cloned();
        let reply = if let Some(Message::Assistant(reply)) = last.as_deref() { Some(reply) } else { None };
        let was_last_turn = self.plan.max_turns.is_some_and(|limit| self.turns > limit);
        match reply {
            Some(reply) if was_last_turn => return Err(self.refuse_calls(&reply.calls, &record.open_calls)?),
            Some(reply) if !reply.calls.is_empty() => self.take_turn(&reply.calls, record.open_calls).await?,
            Some(_) if !prompts.is_empty() => {}
            Some(_) if record.own.status == Status::Completed || record.own.status.is_unfinished() => {
                return self.answer_stands().map(|stands| !stands);
            }
            Some(_) => self.say(prompts::GO_ON)?,
            None => {}
        }
        prompts.iter().try_for_each(|prompt| self.say(prompt)).map(|()| true)
    }
}
