//! The main agent's children: starting them, going on with them, and keeping their reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use depute_registry::Agents;
use depute_types::{
    BoxFuture, Message, Report, Restrictions, RunId, SPAWN_AGENT, ToolCall, ToolError, Transcript,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::assignment::{Assignment, Launch, Occasion, Ready, SpawnCall, Spawned, Spawner};
use crate::{
    ending::{Ending, Fault},
    error::StartError,
    planning::{Moment, Roster, Spawn},
    spawn_tool,
    threads::blocking,
    tree::{Entry, Node},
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
    /// The latest number. Each `spawn_agent` call has the next, whether or not a child came of it.
    spawns: usize,
    /// The numbers of the children that a person started, which the calls pass over.
    delegated: Vec<usize>,
    /// The latest number that doesn't count towards the limit on spawns.
    uncounted: usize,
    running: Mutex<BTreeSet<usize>>,
    /// The number that each call of this turn has, if it is a spawn.
    numbers: Vec<usize>,
    /// The records of those that a resume goes on with.
    unfinished: Mutex<BTreeMap<usize, Transcript>>,
    reports: Mutex<BTreeMap<usize, Report>>,
}

fn next_number(latest: usize, delegated: &[usize]) -> usize {
    (latest + 1..)
        .find(|number| !delegated.contains(number))
        .unwrap_or(latest)
}

/// The latest number in a history before its last reply and after it, and for each spawn of that reply, its number and
/// its call's position.
fn spawns_in(
    messages: &[Arc<Message>],
    delegated: &[usize],
) -> ([usize; 2], BTreeMap<usize, usize>) {
    let (mut before, mut after, mut latest) = (0, 0, BTreeMap::new());
    for message in messages {
        let Message::Assistant(reply) = &**message else {
            continue;
        };
        (before, latest) = (after, BTreeMap::new());
        for position in
            (0..reply.calls.len()).filter(|&index| reply.calls[index].name == SPAWN_AGENT)
        {
            after = next_number(after, delegated);
            latest.insert(after, position);
        }
    }
    ([before, after], latest)
}

impl Children {
    pub(super) fn new(launch: Launch, roster: Roster, parent: &Restrictions) -> Self {
        let inherited = Restrictions::default()
            .read_only(parent.is_read_only())
            .isolated(parent.isolate());
        let (moment, spawns, delegated, uncounted, running, numbers, unfinished, reports) =
            Default::default();
        Self {
            launch,
            inherited,
            roster,
            last_look: None,
            moment,
            spawns,
            delegated,
            uncounted,
            running,
            numbers,
            unfinished,
            reports,
        }
    }

    /// Takes a record's children. If the parent `goes_on`, so does a child that its provider stopped, unless the parent
    /// has replied since, so its call is reopened in `parent`. Gives the positions of those calls.
    pub(super) fn recall(&mut self, parent: &mut Transcript, goes_on: bool) -> Vec<usize> {
        self.delegated = std::mem::take(&mut parent.delegated);
        let (([before, after], latest), mut reopened) =
            (spawns_in(&parent.messages, &self.delegated), Vec::new());
        for child in std::mem::take(&mut parent.children) {
            let Some((_, own)) = child.own.id.lineage() else {
                continue;
            };
            self.reports.lock().insert(own, child.report());
            let number = child.followed_up_by.unwrap_or(own);
            let Some(&position) = latest.get(&number).filter(|_| goes_on) else {
                continue;
            };
            if child.stopped_by_provider && parent.reopen_call(position) {
                reopened.push(position);
            }
            if child.stopped_by_provider || child.own.status.is_unfinished() {
                self.unfinished.lock().insert(number, child);
            }
        }
        // An open turn is counted when it begins again.
        self.spawns = if parent.open_calls.is_empty() {
            after
        } else {
            before
        };
        self.uncounted = if goes_on { 0 } else { after };
        reopened
    }

    pub(super) fn begin_turn(&mut self, calls: &[ToolCall]) {
        let number = |call: &ToolCall| {
            if call.name == SPAWN_AGENT {
                self.spawns = next_number(self.spawns, &self.delegated);
            }
            self.spawns
        };
        self.numbers = calls.iter().map(number).collect();
    }

    /// The ids of the children that were stopped before they ended, and that nobody has gone on with.
    pub(super) fn stopped(&self) -> Vec<RunId> {
        let reports = self.reports.lock();
        reports
            .range(self.spawns + 1..)
            .filter(|(_, it)| it.status.is_unfinished())
            .map(|(_, it)| it.id.clone())
            .collect()
    }

    /// Runs a child at a person's word.
    pub(super) async fn delegate(&mut self, parent: &Node, child: Ready) -> Report {
        let number = next_number(self.spawns, &self.delegated);
        self.delegated.push(number);
        parent.note(|| Entry::Delegated(number));
        let report = child(parent.tree.clone(), parent.id.child(number)).await;
        self.reports.lock().insert(number, report.clone());
        report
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
        let Some((roster, look)) = parent.clock.guard(look).await? else {
            return Ok(None);
        };
        let news = self.roster.news(&roster);
        parent
            .talk()
            .into_iter()
            .for_each(|talk| *talk.roster.lock() = Some(roster.clone()));
        (self.roster, self.last_look) = (roster, Some(look));
        Ok(news)
    }

    /// In the order of their spawns.
    pub(super) fn take_reports(&self) -> impl Iterator<Item = Report> {
        std::mem::take(&mut *self.reports.lock()).into_values()
    }

    /// The number and the agent of the child that has this id.
    fn child(&self, id: &str) -> Option<(usize, String)> {
        let (_, number) = RunId::new(id.trim()).lineage()?;
        self.reports
            .lock()
            .get(&number)
            .filter(|it| it.id.as_str() == id.trim())
            .map(|it| (number, it.agent.clone()))
    }

    /// What the spawn of this `number` runs, and that child's own number.
    async fn prepare(&self, call: &SpawnCall<'_>, number: usize) -> Result<(Ready, usize), Fault> {
        let session = call.parent.tree.session.clone();
        if let Some(record) = self.unfinished.lock().remove(&number) {
            let (had_failed, own) = (
                record.stopped_by_provider,
                record.own.id.lineage().map_or(number, |(_, own)| own),
            );
            match (self.launch)(&session, Assignment::resumed(&session, record.into(), None)) {
                Ok(ready) => return Ok((ready, own)),
                Err(_) if had_failed => {}
                // As a result, such a fault as a missing key would lose the child's work for good.
                Err(error) => return Err(Ending::failed(error).into()),
            }
        }
        if let Some(ended) = self.reports.lock().get(&number).cloned() {
            return Ok((Box::new(|_, _| Box::pin(async { ended })), number));
        }
        let limit = session.planner.limits.max_spawns;
        if number.saturating_sub(self.uncounted) > limit as usize {
            let spent = format!(
                "this run has used all of its {limit} spawns (--max-spawns); do the rest yourself"
            );
            return Err(ToolError::new(spent).into());
        }
        let (spawn, quiet_since, moment) = (
            Spawn::from_call(call.arguments.clone())?,
            call.quiet_since,
            self.moment.clone(),
        );
        if let Some(id) = spawn.resume {
            return Box::pin(self.follow_up(call.parent, (id, spawn.task), number)).await;
        }
        let planning = blocking(move || {
            let (planner, agents) = (
                &session.planner,
                session.planner.registry.agents_since(quiet_since),
            );
            let plan = planner.named(&agents, &spawn, moment.get_or_init(|| planner.moment()))?;
            Assignment::fresh(plan, spawn.task)
        });
        let assignment = call
            .parent
            .clock
            .guard(planning)
            .await?
            .map_err(ToolError::from)?;
        Ok((self.ready(call.parent, assignment)?, number))
    }

    fn ready(&self, parent: &Node, mut assignment: Assignment) -> Result<Ready, ToolError> {
        assignment.plan.restrict(&self.inherited);
        Ok((self.launch)(&parent.tree.session, assignment)?)
    }

    /// A finished child holds no memory, so its history comes from the record.
    async fn follow_up(
        &self,
        parent: &Node,
        (id, task): (RunId, String),
        number: usize,
    ) -> Result<(Ready, usize), Fault> {
        let refusal =
            |why: String| Fault::from(ToolError::from(StartError::FollowUp(id.clone(), why)));
        if id
            .lineage()
            .is_some_and(|(run, own)| run == parent.id && self.running.lock().contains(&own))
        {
            return Err(refusal("it is still running; wait for its result".into()));
        }
        let unknown = || {
            refusal(
                "no sub-agent of this run has that id; leave `resume` out to start a new one"
                    .into(),
            )
        };
        let (own, _) = self.child(id.as_str()).ok_or_else(unknown)?;
        if task.trim().is_empty() {
            return Err(ToolError::from(StartError::EmptyTask).into());
        }
        let recorder = parent
            .tree
            .whole_run
            .recorder
            .clone()
            .ok_or_else(|| refusal("this run isn't recorded".into()))?;
        let child = id.clone();
        let record = parent
            .clock
            .guard(blocking(move || recorder.recall(&child)))
            .await?;
        let record = record.map_err(|error| refusal(error.to_string()))?;
        if record.followed_up_by == Some(number) {
            // It had ended when the run stopped, and only its result is missing.
            return Ok((
                Box::new(move |_, _| Box::pin(async move { record.report() })),
                own,
            ));
        }
        let assignment = Assignment::resumed(&parent.tree.session, record.into(), Some(task));
        Ok((
            self.ready(parent, assignment.on(Occasion::FollowUp(number)))?,
            own,
        ))
    }
}

impl Spawner for Children {
    fn spawn<'a>(&'a self, call: SpawnCall<'a>) -> BoxFuture<'a, Result<Spawned<'a>, Fault>> {
        Box::pin(async move {
            let (Node { tree, id, .. }, (ready, number)) = (
                call.parent,
                self.prepare(&call, self.numbers[call.index]).await?,
            );
            let (child, bytes) = (ready(tree.clone(), id.child(number)), call.max_result_bytes);
            self.running.lock().insert(number);
            Ok(Box::pin(async move {
                let child = child.await;
                let result = match child.status.is_unfinished() {
                    // The call stays open, so that resuming goes on with the child.
                    true => Err(Ending::new(
                        child.status,
                        child.error.as_deref().unwrap_or_default(),
                    )
                    .into()),
                    false => spawn_tool::result(&child, bytes, tree.answers())
                        .await
                        .map_err(Fault::from),
                };
                self.reports.lock().insert(number, child);
                self.running.lock().remove(&number);
                result
            }) as Spawned<'a>)
        })
    }

    fn followed_up(&self, arguments: &Value) -> Option<String> {
        self.child(arguments["resume"].as_str()?)
            .map(|(_, agent)| agent)
    }
}
