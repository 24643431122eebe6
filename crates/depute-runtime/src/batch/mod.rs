//! Many spawns under one id, one record and one set of limits.

mod rows;

use std::{collections::BTreeMap, future::ready, sync::Arc, time::Duration};

use depute_types::{
    BoxFuture, Brief, Recorder, Report, Restrictions, RunId, Status, Step, Transcript,
};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

use self::rows::Job;
pub use self::rows::Row;
use crate::{
    agent::{self, Assignment},
    ending::Ending,
    error::StartError,
    run::{self, Run},
    schema,
    shared::Shared,
    tree::{Entry, Node, Tree},
};

/// How long a reader may still take over a report once the batch is cancelled.
const LAST_DELIVERY: Duration = Duration::from_millis(250);
const UNMERGED: &str = "the changes of some rows were not merged";

/// A batch whose rows are all planned.
#[must_use]
pub struct Batch {
    session: Arc<Shared>,
    recorder: Option<Arc<dyn Recorder>>,
    /// The batch as a whole, with the sums of the rows that have nothing left to do.
    summary: Report,
    rows: Vec<Row>,
    jobs: Vec<Job>,
}

type Deliver = dyn FnMut(&Row, Report) -> BoxFuture<'static, bool> + Send;

impl Batch {
    pub(crate) fn new(
        session: Arc<Shared>,
        text: &str,
        schema: Option<&Value>,
    ) -> Result<Self, StartError> {
        schema.map(schema::compile).transpose()?;
        let (rows, jobs): (_, Vec<_>) = rows::plan(&session, text, schema, BTreeMap::new())?
            .into_iter()
            .unzip();
        let Some(Job::Fresh(first, _)) = jobs.first() else {
            return Err(StartError::Batch(" it has no rows".into()));
        };
        let model = session
            .planner
            .session_model
            .as_ref()
            .or(first.model.value.as_ref())
            .ok_or(StartError::NoModel)?;
        let restrictions = session
            .planner
            .with_lasting(Restrictions::default())
            .read_only(session.planner.guards.read_only);
        let mut brief =
            Brief::new("batch", text, model.clone()).restricted(Vec::new(), restrictions);
        (brief.is_batch, brief.output_schema) = (true, schema.cloned());
        let (id, recorder) = run::begin(&session)?;
        recorder
            .iter()
            .try_for_each(|it| it.record(&id, Step::Started(&brief)))
            .map_err(StartError::Record)?;
        let summary = Report::new(id, brief.agent, model.clone(), Status::Completed);
        Ok(Self {
            session,
            recorder,
            summary,
            rows,
            jobs,
        })
    }

    pub(crate) fn resumed(
        session: Arc<Shared>,
        record: Transcript,
        recorder: Arc<dyn Recorder>,
    ) -> Result<Self, StartError> {
        let Transcript {
            own: mut summary,
            brief,
            children,
            ..
        } = record;
        (summary.status, summary.error) = (Status::Completed, None);
        let done = children
            .iter()
            .filter(|row| row.own.status == Status::Completed && row.delivered);
        for row in done {
            summary.count_in(&row.own);
            if !row.own.is_success() {
                (summary.status, summary.error) = (Status::Failed, Some(UNMERGED.into()));
            }
        }
        let records = children
            .into_iter()
            .filter_map(|row| Some((row.own.id.lineage()?.1, row)))
            .collect();
        let mut left = rows::plan(&session, &brief.task, brief.output_schema.as_ref(), records)?;
        // What is already paid for comes first, in case the batch stops again.
        left.sort_by_key(|(_, job)| !matches!(job, Job::Undelivered(_)));
        let (rows, jobs) = left.into_iter().unzip();
        recorder
            .record(&summary.id, Step::Resumed(None))
            .map_err(StartError::Record)?;
        Ok(Self {
            session,
            recorder: Some(recorder),
            summary,
            rows,
            jobs,
        })
    }

    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.summary.id
    }

    /// The rows that are to be reported.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// A run that gives each row's report to `on_row` when it is ready. Its own report has the sums, and no
    /// children. Once it is cancelled or out of budget, no further row starts.
    pub fn start(self, mut on_row: impl FnMut(&Row, Report) + Send + 'static) -> Run {
        self.start_delivering(move |row, report| {
            on_row(row, report);
            Box::pin(ready(true))
        })
    }

    /// The same for a reader that may be slow. A row keeps its place among those that run at once until the
    /// future says whether its report arrived. If not, no further row starts, and a resume gives it again.
    pub fn start_delivering(
        self,
        deliver: impl FnMut(&Row, Report) -> BoxFuture<'static, bool> + Send + 'static,
    ) -> Run {
        let (
            id,
            Self {
                session,
                recorder,
                summary,
                rows,
                jobs,
            },
        ) = (self.id().clone(), self);
        let work = move |tree, _| {
            let rows = rows.into_iter().zip(jobs);
            Box::pin(
                Running {
                    tree,
                    summary: Mutex::new(summary),
                    deliver: Mutex::new(Box::new(deliver)),
                }
                .run(rows),
            ) as _
        };
        Run::new(session, id, recorder, Box::new(work))
    }
}

struct Running {
    tree: Arc<Tree>,
    summary: Mutex<Report>,
    deliver: Mutex<Box<Deliver>>,
}

impl Running {
    async fn run(self, rows: impl Iterator<Item = (Row, Job)>) -> Report {
        let goes_on = |_: &_| {
            if self.tree.cancel.is_cancelled() {
                self.mark(Ending::cancelled());
            }
            !self.summary.lock().status.is_unfinished()
        };
        let at_once = self.tree.session.planner.limits.max_parallel.max(1) as usize;
        stream::iter(rows.take_while(goes_on))
            .for_each_concurrent(at_once, |(row, job)| self.run_row(row, job))
            .await;
        self.summary
            .lock()
            .changed_files
            .extend(self.tree.whole_run.changed_files());
        let (summary, node) = (
            self.summary.lock().clone(),
            self.node(self.tree.root.clone(), ""),
        );
        node.note(|| Entry::Finished(summary.clone().into()));
        // Without that line it reads as interrupted, and resumes all the same.
        let _ = node.recorded().await;
        summary
    }

    async fn run_row(&self, row: Row, job: Job) {
        let report = self.report(self.tree.root.child(row.line), job).await;
        let (node, status) = (self.node(report.id.clone(), ""), report.status);
        self.summary.lock().count_in(&report);
        match status {
            Status::Completed if report.is_success() => {}
            Status::Completed => self.mark(Ending::failed(UNMERGED)),
            _ if status.is_unfinished() => self.mark(Ending::new(
                status,
                report.error.as_deref().unwrap_or_default(),
            )),
            _ => self.mark(Ending::failed("some rows did not complete")),
        }
        let delivery = (self.deliver.lock())(&row, report);
        let too_late = async {
            self.tree.cancel.cancelled().await;
            tokio::time::sleep(LAST_DELIVERY).await;
        };
        match tokio::select! { biased; arrived = delivery => arrived, () = too_late => false } {
            true if status == Status::Completed => node.note(|| Entry::Delivered),
            true => {}
            false => self.mark(Ending::new(
                Status::Cancelled,
                "a row's result could not be delivered",
            )),
        }
    }

    async fn report(&self, id: RunId, job: Job) -> Report {
        let session = &self.tree.session;
        let (mut report, task, assignment) = match job {
            Job::Fresh(plan, task) => {
                let model = plan
                    .model
                    .value
                    .clone()
                    .unwrap_or_else(|| self.summary.lock().model.clone());
                let report = Report::new(id.clone(), &plan.name, model, Status::Failed);
                (
                    report,
                    task.clone(),
                    Some(Assignment::fresh((*plan).clone(), task)),
                )
            }
            Job::Unfinished(record) => (
                record.report(),
                record.brief.task.clone(),
                Some(Ok(Assignment::resumed(session, record, None))),
            ),
            Job::Undelivered(record) => (record.report(), record.brief.task, None),
        };
        match assignment.map(|assignment| agent::launch(session, assignment?)) {
            Some(Ok(agent)) => return agent(self.tree.clone(), id).await,
            Some(Err(error)) => {
                (report.status, report.error) = (Status::Failed, Some(error.to_string()))
            }
            None => {}
        }
        self.node(id, &report.agent).finished(&task, &report);
        report
    }

    /// An ending that stops the batch outranks one that only spoils its result.
    fn mark(&self, Ending { status, reason }: Ending) {
        let mut summary = self.summary.lock();
        if status.is_unfinished() || summary.status == Status::Completed {
            (summary.status, summary.error) = (status, Some(reason));
        }
    }

    fn node(&self, id: RunId, name: &str) -> Node {
        Node::new(self.tree.clone(), id, name.into(), None)
    }
}
