//! Many spawns under one id, one record and one set of limits.

use std::{collections::BTreeMap, sync::Arc};

use depute_types::{Brief, Recorder, Report, RunId, Status, Step, Transcript};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::{
    Row, Run, Session, SessionBuilder, StartError,
    agent::{Agent, Opening},
    asking::Line,
    rows,
    run::{self, Node, Tree, Work},
};

/// A batch whose rows are all planned.
#[must_use]
pub struct Batch {
    session: Session,
    recorder: Option<Arc<dyn Recorder>>,
    /// The batch as a whole, with the usage of the rows that won't run again.
    summary: Report,
    rows: Vec<Row>,
    /// The records of the rows that started and did not complete, by their lines.
    unfinished: BTreeMap<usize, Transcript>,
}

pub(crate) struct Rows {
    batch: Batch,
    on_row: Box<OnRow>,
}

type OnRow = dyn FnMut(&Row, Report) + Send;

impl Session {
    /// Plans JSON Lines of `{agent, task}`, with optional `instructions_file` and `id`. A `schema` binds every row.
    pub fn batch(&self, text: &str, schema: Option<&Value>) -> Result<Batch, StartError> {
        schema.map(crate::schema::check).transpose()?;
        let rows = rows::plan(self, text, schema, |_| false)?;
        let first = rows.first().ok_or_else(|| StartError::Batch(" it has no rows".into()))?;
        let model =
            self.0.session_model.as_ref().or(first.plan.model.value.as_ref()).ok_or(StartError::NoModel)?;
        let (id, mut brief) = (run::new_id(), Brief::new("batch", text, model.clone()));
        (brief.is_batch, brief.read_only, brief.output_schema) =
            (true, self.0.guards.read_only, schema.cloned());
        let recorder = self.begin_record(&id)?;
        recorder
            .iter()
            .try_for_each(|recorder| recorder.record(&id, Step::Started(&brief)))
            .map_err(StartError::Record)?;
        let summary = Report::new(id, brief.agent, model.clone(), Status::Completed);
        Ok(Batch { session: self.clone(), recorder, summary, rows, unfinished: BTreeMap::new() })
    }
}

impl SessionBuilder {
    /// Like [`resume`](Self::resume), for the rows of a recorded batch that did not complete.
    pub fn resume_batch(self, record: Transcript, recorder: Arc<dyn Recorder>) -> Result<Batch, StartError> {
        if !record.brief.is_batch {
            return Err(StartError::WrongResume(format!("depute resume {}", record.own.id)));
        }
        let session = self.after(&record);
        let line = |row: Transcript| Some((row.own.id.lineage()?.1, row));
        let (done, unfinished): (BTreeMap<_, _>, _) = record
            .children
            .into_iter()
            .filter_map(line)
            .partition(|(_, row)| row.own.status == Status::Completed);
        let rows = rows::plan(&session, &record.brief.task, record.brief.output_schema.as_ref(), |line| {
            done.contains_key(&line)
        })?;
        let mut summary = record.own;
        (summary.status, summary.error) = (Status::Completed, None);
        done.values().for_each(|row| summary.usage += row.own.usage);
        recorder.record(&summary.id, Step::Resumed(None)).map_err(StartError::Record)?;
        Ok(Batch { session, recorder: Some(recorder), summary, rows, unfinished })
    }
}

impl Batch {
    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.summary.id
    }

    /// The rows that are to run.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// A run that gives each row's report to `on_row` when it is ready. Its own report has the sums, and no
    /// children. Once it is cancelled or out of budget, no further row starts.
    pub fn start(self, on_row: impl FnMut(&Row, Report) + Send + 'static) -> Run {
        let (session, id, recorder) = (self.session.clone(), self.id().clone(), self.recorder.clone());
        Run::new(session, id, recorder, Work::Rows(Box::new(Rows { batch: self, on_row: Box::new(on_row) })))
    }
}

impl Rows {
    pub(crate) async fn run(mut self, tree: &Tree) -> Report {
        let Batch { mut summary, rows, mut unfinished, .. } = self.batch;
        let (mut waiting, mut running) = (rows.into_iter(), stream::FuturesUnordered::new());
        loop {
            while running.len() < tree.session.0.limits.max_parallel.max(1) as usize
                && !summary.status.is_unfinished()
                && let Some(row) = waiting.next()
            {
                running.push(run_row(tree, unfinished.remove(&row.line), row));
            }
            let Some((row, report)) = running.next().await else { break };
            summary.usage += report.usage;
            summary.changed_files.extend(report.changed_files.iter().cloned());
            if report.status.is_unfinished() {
                (summary.status, summary.error) = (report.status, report.error.clone());
            } else if report.status != Status::Completed && summary.status == Status::Completed {
                (summary.status, summary.error) = (Status::Failed, Some("some rows did not complete".into()));
            }
            (self.on_row)(&row, report);
        }
        // Without this line it reads as interrupted, and resumes all the same.
        let _ = tree.recorder.as_ref().map(|recorder| recorder.record(&tree.root, Step::Finished(&summary)));
        summary
    }
}

async fn run_row(tree: &Tree, record: Option<Transcript>, mut row: Row) -> (Row, Report) {
    let node = Node {
        tree,
        id: tree.root.child(row.line),
        parent: Some(tree.root.clone()),
        name: row.plan.name.clone(),
    };
    let (plan, opening) = match record {
        Some(record) => (tree.session.plan_again(&record.brief), Opening::Record(Box::new(record), None)),
        None => (Ok((*row.plan).clone()), Opening::Task(std::mem::take(&mut row.task))),
    };
    let report = match plan.and_then(|plan| Ok((Line::open(&tree.session.0, &plan)?, plan))) {
        Ok((line, plan)) => Agent::new(node, plan, line).run(opening).await,
        Err(error) => {
            let model =
                row.plan.model.value.clone().unwrap_or_else(|| depute_types::ModelRef::new("none", "none"));
            let mut report = Report::new(node.id, node.name, model, Status::Failed);
            report.error = Some(error.to_string());
            report
        }
    };
    (row, report)
}
