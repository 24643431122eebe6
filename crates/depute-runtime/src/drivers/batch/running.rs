//! Runs a batch's rows, a limited number at a time, and delivers their reports.

use std::time::Duration;

use depute_types::{BoxFuture, EventKind, Report, Status};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::rows::{PlannedRow, Remainder, Row};
use crate::{
    agent,
    jobs::Job,
    run_error::RunError,
    start_error::StartError,
    supervisor::{OwnedStep, Placement},
};

/// How long a reader may still take over a report once the batch is cancelled.
const LAST_DELIVERY: Duration = Duration::from_millis(250);
pub(super) const UNMERGED: &str = "the changes of some rows were not merged";

type Deliver = Box<dyn FnMut(&Row, Report) -> BoxFuture<'static, bool> + Send>;

struct RunningBatch {
    placement: Placement,
    summary: Mutex<Report>,
    deliver: Mutex<Deliver>,
}

/// Gives the batch's own report, which is `summary` with each row's sums added.
pub(super) async fn run(
    placement: Placement,
    summary: Report,
    rows: impl Iterator<Item = PlannedRow>,
    deliver: Deliver,
) -> Report {
    let supervisor = placement.supervisor.clone();
    let batch = RunningBatch {
        placement,
        summary: Mutex::new(summary),
        deliver: Mutex::new(deliver),
    };
    let at_once = supervisor.session.planner.limits.max_parallel.max(1) as usize;
    let rows = rows.take_while(|_| batch.may_start_a_row());
    stream::iter(rows)
        .for_each_concurrent(at_once, |row| batch.run_row(row))
        .await;

    let mut summary = batch.summary.into_inner();
    summary
        .changed_files
        .extend(supervisor.run_context.changed_files());
    supervisor.record(&summary.id, || {
        OwnedStep::Finished(Box::new(summary.clone()))
    });
    // Without that line the batch reads as interrupted, and can be resumed all the same.
    let _ = supervisor.flush_record().await;
    summary
}

impl RunningBatch {
    fn may_start_a_row(&self) -> bool {
        if self.placement.cancel.is_cancelled() {
            self.note_failure(RunError::cancelled());
        }
        !self.summary.lock().status.is_unfinished()
    }

    async fn run_row(&self, PlannedRow { row, remainder }: PlannedRow) {
        let id = self.placement.id.child(row.line);
        let placement = self.placement.child(id.clone(), None);
        let report = match remainder {
            Remainder::Job(job) => self.run_job(placement, job).await,
            Remainder::Delivery(record) => {
                announce(&placement, &record.brief.task, record.report())
            }
        };
        self.count(&report);

        let has_completed = report.status == Status::Completed;
        if !self.deliver(&row, report).await {
            self.note_failure(RunError::new(
                Status::Cancelled,
                "a row's result could not be delivered",
            ));
        } else if has_completed {
            self.placement
                .supervisor
                .record(&id, || OwnedStep::Delivered);
        }
    }

    async fn run_job(&self, placement: Placement, job: Job) -> Report {
        let (task, report_so_far) = match &job {
            Job::Unfinished(record) => (record.brief.task.clone(), record.report()),
            Job::Fresh(job) => {
                let model = job.plan.model.value.clone();
                let model = model.unwrap_or_else(|| self.summary.lock().model.clone());
                let mut report =
                    Report::new(placement.id.clone(), &job.plan.name, model, Status::Failed);
                report.label.clone_from(&job.label);
                (job.task.clone(), report)
            }
        };
        let session = &self.placement.supervisor.session;
        let assignment = job.into_assignment(session);
        match assignment.and_then(|assignment| agent::launch(session, assignment.typed_if(true))) {
            Ok(work) => work(placement).await,
            Err(error) => announce(&placement, &task, failed_to_start(report_so_far, &error)),
        }
    }

    /// Adds a row's report to the batch's.
    fn count(&self, report: &Report) {
        self.summary.lock().count_in(report);
        if report.is_success() {
            return;
        }
        self.note_failure(if report.status == Status::Completed {
            RunError::failed(UNMERGED)
        } else if report.is_suspended() {
            RunError::new(report.status, report.error.as_deref().unwrap_or_default())
        } else {
            RunError::failed("some rows did not complete")
        });
    }

    /// Whether the reader got the report.
    async fn deliver(&self, row: &Row, report: Report) -> bool {
        let delivery = (self.deliver.lock())(row, report);
        let too_late = async {
            self.placement.cancel.cancelled().await;
            tokio::time::sleep(LAST_DELIVERY).await;
        };
        tokio::select! {
            biased;
            has_arrived = delivery => has_arrived,
            () = too_late => false,
        }
    }

    /// A failure that stops the batch outranks one that only spoils its result.
    fn note_failure(&self, error: RunError) {
        let mut summary = self.summary.lock();
        if error.status.is_unfinished() || summary.status == Status::Completed {
            summary.status = error.status;
            summary.error = Some(error.reason);
        }
    }
}

fn failed_to_start(mut report: Report, error: &StartError) -> Report {
    report.status = Status::Failed;
    report.error = Some(error.to_string());
    report
}

/// Gives the observers the first and the last event of a row whose agent doesn't run.
fn announce(placement: &Placement, task: &str, report: Report) -> Report {
    placement.emit(&report.agent, || EventKind::Started {
        model: report.model.clone(),
        task: task.into(),
        cheaper_default: false,
        background: false,
        label: report.label.clone(),
        is_workflow: false,
    });
    placement.emit_finished(&report);
    report
}
