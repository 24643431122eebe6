//! `batch`.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use depute::{
    Operation, Report, RunHandle, Status,
    host::Turn,
    runtime::{Row, notices},
    types::{BoxFuture, Cancel},
};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    Exit,
    args::{BatchArgs, Cli},
    context, input,
    output::{self, Stream},
    progress::Progress,
    resume_hint::resume_arguments,
    running, terminal,
};

const MAX_MEBIBYTES: u64 = 256;

pub(crate) fn batch(cli: &Cli, args: &BatchArgs) -> Result<Exit> {
    let (handle, turn) = start(cli, args)?;
    if !cli.quiet {
        terminal::status(&format!("{}\n", turn.id()));
    }
    let rows = turn.rows().unwrap_or(0);
    let progress = Progress::start(cli, handle.view());
    let cancel = Cancel::new();
    let printer = Arc::new(RowPrinter {
        progress: progress.clone(),
        prints_results: !cli.events,
        cancel: cancel.clone(),
        tally: Mutex::default(),
    });
    let turn = turn.deliver_rows({
        let printer = printer.clone();
        move |row, report| printer.print(row, &report)
    });
    let report = running::finish(cli, turn, &progress, &cancel)?;

    let tally = printer.tally.lock();
    progress.print_summary(&report, Some(tally.describe(rows)));
    if report.status.is_unfinished() || tally.completed() < rows {
        let arguments = resume_arguments(cli, &args.session.guards, &report);
        terminal::status(&format!(
            "To go on with the rest: depute batch --resume {arguments}\n"
        ));
    }
    Ok(running::exit_code(&report))
}

fn start(cli: &Cli, args: &BatchArgs) -> Result<(RunHandle, Turn)> {
    let guards = &args.session.guards;
    if let Some(id) = &args.resume {
        let handle = context::recorded_run(cli, &context::host(guards, None)?, id)?;
        let turn = handle.start(Operation::ResumeBatch)?;
        return Ok((handle, turn));
    }
    let host = context::host(guards, args.session.session_model.as_deref())?;
    let project = context::project(cli, &host)?;
    let session = project.session().build();
    let handle = RunHandle::in_session(project, session);
    let file = args.file.as_ref().map_or("-", |file| file.as_str());
    let turn = handle.start(Operation::Batch {
        rows: input::text(file, MAX_MEBIBYTES)?,
        output_schema: input::schema(&args.schema)?,
    })?;
    Ok((handle, turn))
}

struct RowPrinter {
    progress: Arc<Progress>,
    prints_results: bool,
    cancel: Cancel,
    tally: Mutex<Tally>,
}

impl RowPrinter {
    /// Prints a row's result. The future says whether standard output took it.
    fn print(&self, row: &Row, report: &Report) -> BoxFuture<'static, bool> {
        self.tally.lock().add(report);
        if self.prints_results {
            let mut result = json!(report);
            result["line"] = row.line.into();
            result["row_id"] = row.id.clone();
            self.progress
                .between_frames(|| terminal::print_json(&result));
        }
        for notice in notices::of_report(report) {
            self.progress.between_frames(|| terminal::warning(&notice));
        }
        let written = Stream::Out.written();
        let cancel = self.cancel.clone();
        Box::pin(async move {
            written.await;
            // Answers that nobody reads aren't worth paying for.
            if !output::is_open() {
                cancel.cancel();
            }
            output::is_open()
        })
    }
}

/// What came of one row, in the order in which the summary lists it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RowOutcome {
    Completed,
    /// It completed in a private copy, and its change could not be merged.
    NotMerged,
    Incomplete(Status),
}

/// How many of the printed rows had each outcome.
#[derive(Default)]
struct Tally(BTreeMap<RowOutcome, usize>);

impl Tally {
    fn add(&mut self, report: &Report) {
        let outcome = match report.status {
            Status::Completed if report.is_success() => RowOutcome::Completed,
            Status::Completed => RowOutcome::NotMerged,
            status => RowOutcome::Incomplete(status),
        };
        *self.0.entry(outcome).or_default() += 1;
    }

    /// How many rows have nothing left to run, whether or not their changes were merged.
    fn completed(&self) -> usize {
        let count = |outcome| self.0.get(&outcome).copied().unwrap_or(0);
        count(RowOutcome::Completed) + count(RowOutcome::NotMerged)
    }

    fn describe(&self, rows: usize) -> String {
        let title = terminal::count(rows, "row");
        if rows == 0 {
            return format!("{title} left");
        }
        let mut counts = Vec::new();
        for (outcome, count) in &self.0 {
            counts.push(match outcome {
                RowOutcome::Completed => format!("{count} {}", Status::Completed),
                RowOutcome::NotMerged => format!("{count} not merged"),
                RowOutcome::Incomplete(status) => format!("{count} {status}"),
            });
        }
        let not_started = rows.saturating_sub(self.0.values().sum());
        if not_started > 0 {
            counts.push(format!("{not_started} not started"));
        }
        format!("{title}: {}", counts.join(", "))
    }
}
