//! The words by which the parts of an agent reach each other, and new agents, without knowing them.

use std::{sync::Arc, time::Instant};

use depute_types::{BoxFuture, Report, RunId, ToolOutput, Transcript};
use serde_json::Value;

use crate::{
    ending::Fault,
    error::StartError,
    planning::Plan,
    shared::Shared,
    tree::{Node, Tree},
};

/// What an agent is to do.
pub(crate) struct Assignment {
    pub(crate) plan: Plan,
    pub(crate) origin: Origin,
    pub(crate) occasion: Occasion,
}

/// Why an agent is set going. On any but the usual occasion, the calls that it had yet to run are dropped.
pub(crate) enum Occasion {
    Usual,
    /// It goes on with a further prompt, so the calls that were pending when it stopped are dropped.
    Correction,
    /// Its parent's spawn of this number gives it a further task.
    FollowUp(usize),
    /// A person says something.
    Turn,
    /// A person has this child run, and the agent is only told what came of that.
    Delegation(Ready),
    /// A person has its history summarised.
    Compaction,
}

pub(crate) enum Origin {
    Task(String),
    /// Where it stopped, and perhaps a further prompt.
    Record(Box<Transcript>, Option<String>),
}

impl Assignment {
    pub(crate) fn fresh(plan: Plan, task: String) -> Result<Self, StartError> {
        if task.trim().is_empty() {
            Err(StartError::EmptyTask)
        } else {
            Ok(Self {
                plan,
                origin: Origin::Task(task),
                occasion: Occasion::Usual,
            })
        }
    }

    pub(crate) fn resumed(
        session: &Shared,
        record: Box<Transcript>,
        prompt: Option<String>,
    ) -> Self {
        Self {
            plan: session.planner.resumed(&record.brief),
            origin: Origin::Record(record, prompt),
            occasion: Occasion::Usual,
        }
    }

    pub(crate) fn on(self, occasion: Occasion) -> Self {
        Self { occasion, ..self }
    }
}

/// Work that is known to be able to start. It runs in this tree, under this id.
pub(crate) type Ready = Box<dyn FnOnce(Arc<Tree>, RunId) -> BoxFuture<'static, Report> + Send>;

/// Makes an agent ready.
pub(super) type Launch = fn(&Shared, Assignment) -> Result<Ready, StartError>;

/// A call of `spawn_agent` that has passed the dispatcher.
pub(super) struct SpawnCall<'a> {
    pub(super) parent: &'a Node,
    /// Its position in the parent's reply.
    pub(super) index: usize,
    pub(super) arguments: Value,
    /// Since when no call of this turn has touched a file, so that a burst can share one look at the agents.
    pub(super) quiet_since: Instant,
    pub(super) max_result_bytes: usize,
}

pub(super) type Spawned<'a> = BoxFuture<'a, Result<ToolOutput, Fault>>;

/// Whoever serves `spawn_agent`.
pub(super) trait Spawner: Sync {
    /// Plans the child. Awaiting what it gives runs it.
    fn spawn<'a>(&'a self, call: SpawnCall<'a>) -> BoxFuture<'a, Result<Spawned<'a>, Fault>>;

    /// The agent that a call with these arguments would follow up on.
    fn followed_up(&self, arguments: &Value) -> Option<String>;
}

/// Whoever serves `web_search`.
pub(super) trait Searcher: Sync {
    fn search<'a>(
        &'a self,
        node: &'a Node,
        query: &'a str,
    ) -> BoxFuture<'a, Result<ToolOutput, Fault>>;
}

/// Those who serve the calls that no tool can.
#[derive(Clone, Copy)]
pub(super) struct Services<'a> {
    pub(super) spawner: Option<&'a dyn Spawner>,
    pub(super) searcher: &'a dyn Searcher,
}
