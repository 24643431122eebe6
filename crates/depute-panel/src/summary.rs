//! A run's row in the list, which is kept since a large record is slow to read.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use depute::{
    Status,
    journal::{Journal, JournalError, Undone},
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
    pub(crate) has_kept: bool,
    pub(crate) changed_files: usize,
    pub(crate) undone: Option<Undone>,
}

impl Summaries {
    pub(crate) fn of(
        &self,
        journal: &Journal,
        id: &RunId,
        version: Option<u64>,
    ) -> Result<Arc<Summary>, JournalError> {
        // A process that dies leaves no line.
        let is_current =
            |it: &&Arc<Summary>| Some(it.version) == version && it.status != Status::Running;
        if let Some(known) = self.0.lock().get(id).filter(is_current) {
            return Ok(known.clone());
        }
        let record = journal.read(id.as_str())?;
        let report = record.root.report();
        let summary = Arc::new(Summary {
            version: record.version(),
            task: one_line(&record.root.brief.task, 120),
            status: report.status,
            started: record.root.span.0,
            cost: report.usage.cost_usd,
            has_kept: !depute::runtime::notices::of_report(&report).is_empty(),
            changed_files: report.changed_files.len(),
            undone: record.undone(),
            agent: report.agent,
        });
        self.0.lock().insert(id.clone(), summary.clone());
        Ok(summary)
    }
}
