//! Has the agents of a replay take their steps in the order in which they once did.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use depute_journal::Moment;
use depute_types::{Event, EventKind, Observer, Pace, RUN_WORKFLOW, RunId, SPAWN_AGENT, WaitCause};
use tokio::sync::watch;

use crate::transcript::agent_key;

/// If nothing at all happens for so long, the replay has left its course, and the order is given up.
const PATIENCE: Duration = Duration::from_secs(3);

/// The agent of each step of a run, where a step is a reply, the end of a call, or the agent's own end. It is empty for
/// a run of one agent.
pub(crate) fn of_timeline(timeline: &[(RunId, Moment)]) -> Vec<String> {
    if timeline.iter().all(|(agent, _)| agent.path().is_none()) {
        return Vec::new();
    }
    // An agent's last reply stands right before its end, so that no two agents race to theirs.
    let mut steps = Vec::new();
    let mut is_ending = BTreeSet::new();
    for (agent, moment) in timeline.iter().rev() {
        let count = match moment {
            Moment::Finished => {
                is_ending.insert(agent);
                // Its last reply, and its end.
                2
            }
            Moment::Replied if is_ending.remove(agent) => 0,
            Moment::Replied | Moment::CallEnded => 1,
            Moment::Notified(_) | Moment::Bounded(_) => 0,
        };
        steps.extend(std::iter::repeat_n(agent_key(agent), count));
    }
    steps.reverse();
    steps
}

/// Each agent's [`Pace`], by [`agent_key`]: when it heard of a child's end, and how much of a result its model could take.
pub(crate) fn paces(timeline: &[(RunId, Moment)]) -> BTreeMap<String, Pace> {
    let mut paces: BTreeMap<String, Pace> = BTreeMap::new();
    let mut reply_counts: HashMap<&RunId, usize> = HashMap::new();
    for (agent, moment) in timeline {
        let replies = reply_counts.entry(agent).or_default();
        match moment {
            Moment::Replied => *replies += 1,
            Moment::Bounded(bounds) => {
                paces.entry(agent_key(agent)).or_default().bounds = Some(*bounds)
            }
            Moment::Notified(ids) => {
                let notices = &mut paces.entry(agent_key(agent)).or_default().notices;
                notices
                    .entry(*replies)
                    .or_default()
                    .extend(ids.iter().map(agent_key));
            }
            Moment::CallEnded | Moment::Finished => {}
        }
    }
    paces
}

/// Holds back each reply until the steps that came before it have happened.
pub(crate) struct Gate(watch::Sender<Progress>);

#[derive(Default)]
struct Progress {
    /// The positions in the order of each agent's steps that have yet to happen, the last first.
    to_come: HashMap<String, Vec<usize>>,
    /// The same positions, of all agents.
    open: BTreeSet<usize>,
    /// How many calls are at work by themselves, and not through other agents.
    running_calls: usize,
    /// The agents that wait for a hook, a verification or the like.
    waiting: BTreeSet<RunId>,
}

impl Progress {
    fn note_step(&mut self, agent: &str) {
        if let Some(position) = self.to_come.get_mut(agent).and_then(Vec::pop) {
            self.open.remove(&position);
        }
    }

    fn is_turn_of(&self, agent: &str) -> bool {
        let next = self
            .to_come
            .get(agent)
            .and_then(|positions| positions.last());
        next.is_none() || next == self.open.first()
    }

    fn is_idle(&self) -> bool {
        self.running_calls == 0 && self.waiting.is_empty()
    }
}

impl Gate {
    pub(crate) fn new(order: &[String]) -> Self {
        let mut progress = Progress::default();
        for (position, agent) in order.iter().enumerate().rev() {
            progress
                .to_come
                .entry(agent.clone())
                .or_default()
                .push(position);
            progress.open.insert(position);
        }
        Self(watch::Sender::new(progress))
    }

    /// Returns when it is the turn of the next reply to the agent with this key.
    pub(crate) async fn admit_reply(&self, agent: &str) {
        let mut progress = self.0.subscribe();
        while !progress.borrow_and_update().is_turn_of(agent) {
            let is_quiet = tokio::time::timeout(PATIENCE, progress.changed())
                .await
                .is_err();
            if is_quiet && progress.borrow().is_idle() {
                self.0.send_modify(|progress| progress.to_come.clear());
            }
        }
        self.0.send_modify(|progress| progress.note_step(agent));
    }
}

impl Observer for Gate {
    fn observe(&self, event: &Event) {
        let works_alone = |tool: &str| ![SPAWN_AGENT, RUN_WORKFLOW].contains(&tool);
        let agent = agent_key(&event.id);
        self.0.send_modify(|progress| match &event.kind {
            EventKind::ToolCall { tool, .. } => {
                progress.running_calls += usize::from(works_alone(tool))
            }
            EventKind::ToolResult { tool, .. } => {
                progress.running_calls = progress
                    .running_calls
                    .saturating_sub(works_alone(tool).into());
                progress.note_step(&agent);
            }
            EventKind::Waiting {
                cause: WaitCause::Hook | WaitCause::Verifying | WaitCause::StartingServers,
                ..
            } => {
                progress.waiting.insert(event.id.clone());
            }
            EventKind::Resumed => {
                progress.waiting.remove(&event.id);
            }
            EventKind::Finished { .. } => {
                progress.waiting.remove(&event.id);
                for position in progress.to_come.remove(&agent).unwrap_or_default() {
                    progress.open.remove(&position);
                }
            }
            _ => {}
        });
    }
}
