use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use depute::{Status, types::Cancel};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    Exit,
    args::{BatchArgs, Cli},
    commands::run::{reopen, resume_arguments},
    context, input,
    output::{self, Stream},
    progress::Progress,
    running, terminal,
};

const MAX_MEBIBYTES: u64 = 256;

pub(crate) fn batch(cli: &Cli, args: &BatchArgs) -> Result<Exit> {
    let batch = match &args.resume {
        Some(id) => reopen(cli, &args.session.guards, id)
            .and_then(|(session, record, recorder)| Ok(session.resume_batch(record, recorder)?))?,
        None => {
            let session = context::session(
                cli,
                &args.session.guards,
                args.session.session_model.as_deref(),
            )?;
            let text = input::text(
                args.file.as_ref().map_or("-", |file| file.as_str()),
                MAX_MEBIBYTES,
            )?;
            session.batch(&text, input::schema(&args.schema)?.as_ref())?
        }
    };
    if !cli.quiet {
        terminal::status(&format!("{}\n", batch.id()));
    }
    let (rows, cancel, tally) = (
        batch.rows().len(),
        Cancel::new(),
        Arc::new(Mutex::new(BTreeMap::<(Status, bool), usize>::new())),
    );
    let progress = Progress::start(cli, Some(rows));
    let (screen, counts, stop, quiet) =
        (progress.clone(), tally.clone(), cancel.clone(), cli.events);
    let run = batch.start_delivering(move |row, report| {
        let is_unmerged = report.status == Status::Completed && !report.is_success();
        *counts
            .lock()
            .entry((report.status, is_unmerged))
            .or_default() += 1;
        let mut result = json!(report);
        (result["line"], result["row_id"]) = (row.line.into(), row.id.clone());
        if !quiet {
            screen.aside(|| terminal::print_json(&result));
        }
        depute::runtime::notices::of_report(&report)
            .into_iter()
            .for_each(|notice| screen.aside(|| terminal::warning(&notice)));
        let (written, stop) = (Stream::Out.written(), stop.clone());
        Box::pin(async move {
            written.await;
            // Answers that nobody reads aren't worth paying for.
            if !output::is_open() {
                stop.cancel();
            }
            output::is_open()
        })
    });
    let report = running::finish(cli, run, &progress, &cancel)?;

    let tally = tally.lock();
    let mut counts =
        Vec::from_iter(
            tally
                .iter()
                .map(|((status, is_unmerged), count)| match is_unmerged {
                    true => format!("{count} not merged"),
                    false => format!("{count} {status}"),
                }),
        );
    counts.extend(
        Some(rows - tally.values().sum::<usize>())
            .filter(|&left| left > 0)
            .map(|left| format!("{left} not started")),
    );
    let counts = format!(
        "{}{}{}",
        terminal::count(rows, "row"),
        if rows == 0 { " left" } else { ": " },
        counts.join(", ")
    );
    progress.sum_up(&report, Some(counts));
    let completed = tally
        .iter()
        .filter(|((status, _), _)| *status == Status::Completed)
        .map(|(_, count)| count);
    if report.status.is_unfinished() || completed.sum::<usize>() < rows {
        let arguments = resume_arguments(cli, &args.session.guards, &report);
        terminal::status(&format!(
            "To go on with the rest: depute batch --resume {arguments}\n"
        ));
    }
    Ok(running::exit(&report))
}
