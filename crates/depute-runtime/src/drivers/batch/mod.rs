//! Many spawns under one id, one record and one set of limits. No agent is above them: the batch starts each row itself.

mod rows;
mod running;

use std::{collections::BTreeMap, sync::Arc};

use depute_types::{
    BoxFuture, Brief, Recorder, Report, Restrictions, RunId, RunKind, Status, Step, Transcript,
};
use serde_json::Value;

pub use self::rows::Row;
use self::{
    rows::{PlannedRow, Remainder},
    running::UNMERGED,
};
use super::run::{Run, RunStart};
use crate::{jobs::Job, schema, session_state::SessionState, start_error::StartError};

/// A batch whose rows are all planned.
#[must_use]
pub struct Batch {
    session: Arc<SessionState>,
    start: RunStart,
    /// The report of the batch as a whole. It starts with the sums of the rows that have nothing left to do.
    summary: Report,
    rows: Vec<Row>,
    /// What each of those rows has to do.
    remainders: Vec<Remainder>,
}

impl Batch {
    pub(crate) fn new(
        session: Arc<SessionState>,
        text: &str,
        schema: Option<&Value>,
    ) -> Result<Self, StartError> {
        if let Some(schema) = schema {
            schema::compile(schema)?;
        }
        let planned = rows::plan(&session, text, schema, BTreeMap::new())?;
        let Some(PlannedRow {
            remainder: Remainder::Job(Job::Fresh(first)),
            ..
        }) = planned.first()
        else {
            return Err(StartError::EmptyBatch);
        };

        // The recorded model is the one from which the rows' defaults follow after a resume.
        let planner = &session.planner;
        let model = planner
            .session_model()
            .or_else(|| first.plan.model.value.clone())
            .ok_or(StartError::NoModel)?;
        let mut brief = Brief::new("batch", text, model.clone());
        brief.kind = RunKind::Batch;
        brief.restrictions = planner
            .with_users_restrictions(Restrictions::default())
            .read_only(planner.guards.read_only);
        brief.output_schema = schema.cloned();

        let start = RunStart::new(&session)?;
        if let Some(recorder) = &start.recorder {
            recorder
                .record(&start.id, Step::Started(&brief))
                .map_err(StartError::Record)?;
        }
        let summary = Report::new(start.id.clone(), brief.agent, model, Status::Completed);
        Ok(Self::of(session, start, summary, planned))
    }

    pub(crate) fn resumed(
        session: Arc<SessionState>,
        record: Transcript,
        recorder: Arc<dyn Recorder>,
    ) -> Result<Self, StartError> {
        let Transcript {
            own: mut summary,
            brief,
            children,
            ..
        } = record;
        summary.status = Status::Completed;
        summary.error = None;
        let mut records_by_line = BTreeMap::new();
        for row in children {
            if row.own.status == Status::Completed && row.delivered {
                summary.count_in(&row.own);
                if !row.own.is_success() {
                    summary.status = Status::Failed;
                    summary.error = Some(UNMERGED.into());
                }
            }
            if let Some((_, line)) = row.own.id.lineage() {
                records_by_line.insert(line, row);
            }
        }

        let mut planned = rows::plan(
            &session,
            &brief.task,
            brief.output_schema.as_ref(),
            records_by_line,
        )?;
        // What is already paid for comes first, in case the batch stops again.
        planned.sort_by_key(|row| !matches!(row.remainder, Remainder::Delivery(_)));
        recorder
            .record(&summary.id, Step::Resumed(None))
            .map_err(StartError::Record)?;
        let start = RunStart::recorded(summary.id.clone(), recorder);
        Ok(Self::of(session, start, summary, planned))
    }

    fn of(
        session: Arc<SessionState>,
        start: RunStart,
        summary: Report,
        planned: Vec<PlannedRow>,
    ) -> Self {
        let (rows, remainders) = planned
            .into_iter()
            .map(|planned| (planned.row, planned.remainder))
            .unzip();
        Self {
            session,
            start,
            summary,
            rows,
            remainders,
        }
    }

    /// The batch's id.
    pub fn id(&self) -> &RunId {
        &self.start.id
    }

    /// The rows that are to be reported.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// A run that gives each row's report to `deliver` when it is ready. The run's own report has the sums, and no children.
    ///
    /// A row keeps its place among those that run at once until the future says whether its report arrived. If it didn't,
    /// a resume gives it again. No further row starts after that, or once the run is cancelled or out of budget.
    pub fn start_delivering(
        self,
        deliver: impl FnMut(&Row, Report) -> BoxFuture<'static, bool> + Send + 'static,
    ) -> Run {
        let Self {
            session,
            start,
            summary,
            rows,
            remainders,
        } = self;
        let rows = rows
            .into_iter()
            .zip(remainders)
            .map(|(row, remainder)| PlannedRow { row, remainder });
        let work = move |placement| -> BoxFuture<'static, Report> {
            Box::pin(running::run(placement, summary, rows, Box::new(deliver)))
        };
        Run::new(session, start, Box::new(work))
    }
}
