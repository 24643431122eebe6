//! The main agent's children: starting them, going on with them, and keeping their reports.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use depute_registry::Agents;
use depute_types::{
    BoxFuture, Message, Report, Restrictions, SPAWN_AGENT, ToolCall, ToolError, Transcript, sync::Lock,
};

use super::assignment::{Assignment, Launch, Ready, SpawnCall, Spawned, Spawner};
use crate::{
    ending::{Ending, Fault},
    planning::{Moment, Roster, Spawn},
    spawn_tool,
    threads::blocking,
    tree::Node,
};

pub(super) struct Children {
    launch: Launch,
    /// A parent that is read-only or isolates has only such children, whichever session runs it.
    inherited: Restrictions,
    /// The agents that the parent knows of.
    roster: Roster,
    /// The look at the files that last bore the roster out.
    last_look: Option<Arc<Agents>>,
    /// As it was at the first spawn.
    moment: Arc<OnceLock<Moment>>,
    /// The `spawn_agent` calls so far. Each has the next number, whether or not a child came of it.
    spawns: usize,
    /// The number that each call of this turn has, if it is a spawn.
    numbers: Vec<usize>,
    /// The records of those that a resume goes on with.
    unfinished: Lock<BTreeMap<usize, Transcript>>,
    reports: Lock<BTreeMap<usize, Report>>,
}

/// How many spawns a history has in all, and for each in its last reply, its number and its call's position.
fn spawns_in(messages: &[Arc<Message>]) -> (usize, BTreeMap<usize, usize>) {
    let (mut count, mut latest) = (0, BTreeMap::new());
    for message in messages {
        let Message::Assistant(reply) = &**message else { continue };
        let positions = (0..reply.calls.len()).filter(|&index| reply.calls[index].name == SPAWN_AGENT);
        latest = (count + 1..).zip(positions).collect();
        count += latest.len();
    }
    (count, latest)
}

impl Children {
    pub(super) fn new(launch: Launch, roster: Roster, parent: &Restrictions) -> Self {
        let inherited = Restrictions::default().read_only(parent.is_read_only()).isolated(parent.isolate());
        let (moment, spawns, numbers, unfinished, reports) = Default::default();
        Self { launch, inherited, roster, last_look: None, moment, spawns, numbers, unfinished, reports }
    }

    /// Takes a record's children. A child that its provider stopped goes on too, unless the parent has replied
    /// since, so its call is reopened in `parent`. Gives the positions of those calls.
    pub(super) fn recall(&mut self, parent: &mut Transcript) -> Vec<usize> {
        let ((count, latest), mut reopened) = (spawns_in(&parent.messages), Vec::new());
        for child in std::mem::take(&mut parent.children) {
            let Some((_, number)) = child.own.id.lineage() else { continue };
            self.reports.lock().insert(number, child.report());
            let Some(&position) = latest.get(&number) else { continue };
            if child.stopped_by_provider && parent.reopen_call(position) {
                reopened.push(position);
            }
            if child.stopped_by_provider || child.own.status.is_unfinished() {
                self.unfinished.lock().insert(number, child);
            }
        }
        // An open turn is counted when it begins again.
        self.spawns = if parent.open_calls.is_empty() { count } else { count - latest.len() };
        reopened
    }

    pub(super) fn begin_turn(&mut self, calls: &[ToolCall]) {
        let number = |call: &ToolCall| {
            self.spawns += usize::from(call.name == SPAWN_AGENT);
            self.spawns
        };
        self.numbers = calls.iter().map(number).collect();
    }

    /// What to tell the parent if the agents have changed. The tool's description can't, since providers
    /// cache and sign it.
    pub(super) async fn news(&mut self, parent: &Node) -> Result<Option<String>, Ending> {
        let (session, last_look) = (parent.tree.session.clone(), self.last_look.clone());
        let look = blocking(move || {
            let agents = session.planner.registry.agents();
            let is_new = !last_look.is_some_and(|last| Arc::ptr_eq(&last, &agents));
            is_new.then(|| (session.planner.roster(&agents), agents))
        });
        let Some((roster, look)) = parent.clock.guard(look).await? else { return Ok(None) };
        let news = self.roster.news(&roster);
        (self.roster, self.last_look) = (roster, Some(look));
        Ok(news)
    }

    /// In the order of their spawns.
    pub(super) fn take_reports(&self) -> impl Iterator<Item = Report> {
        std::mem::take(&mut *self.reports.lock()).into_values()
    }

    async fn prepare(&self, call: &SpawnCall<'_>, number: usize) -> Result<Ready, Fault> {
        let session = call.parent.tree.session.clone();
        if let Some(record) = self.unfinished.lock().remove(&number) {
            let had_failed = record.stopped_by_provider;
            match (self.launch)(&session, Assignment::resumed(&session, record.into(), None)) {
                Ok(ready) => return Ok(ready),
                Err(_) if had_failed => {}
                // As a result, such a fault as a missing key would lose the child's work for good.
                Err(error) => return Err(Ending::failed(error).into()),
            }
        }
        if let Some(ended) = self.reports.lock().remove(&number) {
            return Ok(Box::new(|_, _| Box::pin(async { ended })));
        }
        let limit = session.planner.limits.max_spawns;
        if number > limit as usize {
            let spent =
                format!("this run has used all of its {limit} spawns (--max-spawns); do the rest yourself");
            return Err(ToolError::new(spent).into());
        }
        let (spawn, quiet_since, moment) =
            (Spawn::from_call(call.arguments.clone())?, call.quiet_since, self.moment.clone());
        let planning = blocking(move || {
            let (planner, agents) = (&session.planner, session.planner.registry.agents_since(quiet_since));
            let plan = planner.named(&agents, &spawn, moment.get_or_init(|| planner.moment()))?;
            Assignment::fresh(plan, spawn.task)
        });
        let mut assignment = call.parent.clock.guard(planning).await?.map_err(ToolError::from)?;
        assignment.plan.restrict(&self.inherited);
        Ok((self.launch)(&call.parent.tree.session, assignment).map_err(ToolError::from)?)
    }
}

impl Spawner for Children {
    fn spawn<'a>(&'a self, call: SpawnCall<'a>) -> BoxFuture<'a, Result<Spawned<'a>, Fault>> {
        Box::pin(async move {
            let (number, Node { tree, id, .. }) = (self.numbers[call.index], call.parent);
            let (child, bytes) =
                (self.prepare(&call, number).await?(tree.clone(), id.child(number)), call.max_result_bytes);
            Ok(Box::pin(async move {
                let child = child.await;
                let result = match child.status.is_unfinished() {
                    // The call stays open, so that resuming goes on with the child.
                    true => Err(Ending::new(child.status, child.error.as_deref().unwrap_or_default()).into()),
                    false => spawn_tool::result(&child, bytes, tree.answers()).await.map_err(Fault::from),
                };
                self.reports.lock().insert(number, child);
                result
            }) as Spawned<'a>)
        })
    }
}
