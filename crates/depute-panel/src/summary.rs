//! A run's row in the list, which is cached since a large record is slow to read.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use depute::{
    Project, Status,
    host::{AgentView, Detail, RecordedRun, RunError},
    journal::Undone,
    text::one_line,
    types::RunId,
};
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Summaries(Mutex<HashMap<RunId, Arc<Summary>>>);

pub(crate) struct Summary {
    version: u64,
    pub(crate) agent: String,
    pub(crate) task: String,
    pub(crate) status: Status,
    pub(crate) started: SystemTime,
    pub(crate) cost: Option<f64>,
    /// Whether any agent has a change or commits that are not in the project.
    pub(crate) has_kept: bool,
    pub(crate) changed_files: usize,
    pub(crate) undone: Option<Undone>,
}

impl Summaries {
    /// The summary of a run whose record now has this `version`.
    pub(crate) fn of(
        &self,
        project: &Project,
        id: &RunId,
        version: Option<u64>,
    ) -> Result<Arc<Summary>, RunError> {
        // A run whose process dies stops running without a new version.
        if let Some(cached) = self.0.lock().get(id)
            && Some(cached.version) == version
            && cached.status != Status::Running
        {
            return Ok(cached.clone());
        }
        let run = project.read_run(id.as_str(), Detail::Answers)?;
        let summary = Arc::new(Summary::of(&run));
        self.0.lock().insert(id.clone(), summary.clone());
        Ok(summary)
    }
}

impl Summary {
    fn of(run: &RecordedRun) -> Self {
        let root = run.root();
        Self {
            version: run.version(),
            agent: root.name.clone(),
            task: one_line(&root.task, 120),
            status: root.status,
            started: root.started,
            cost: root.usage.cost_usd,
            has_kept: run.view().agents.iter().any(has_kept_work),
            changed_files: root.changed_files.len(),
            undone: run.undone(),
        }
    }
}

fn has_kept_work(agent: &AgentView) -> bool {
    let isolation = agent.isolation.as_ref();
    isolation.is_some_and(|isolation| isolation.is_waiting() || !isolation.commits.is_empty())
}
