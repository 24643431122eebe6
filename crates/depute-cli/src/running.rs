//! Takes a run to its end, with progress, approvals and signals.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use depute::{
    Report, Status,
    runtime::Run,
    types::{Cancel, Event, EventKind},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    Exit,
    approver::TerminalApprover,
    args::Cli,
    output::{self, Stream},
    progress::Progress,
    signals, terminal,
};

/// File work is brief, and more threads would only take memory and descriptors.
const FILE_THREADS: usize = 8;
/// A reader of events that is this many bytes behind gets no more `text`, which `finished` repeats.
const MAX_BACKLOG_FOR_TEXT: usize = 16 << 20;

/// Each running agent holds a connection. If this fails, fewer run at once.
pub(crate) fn allow_many_connections() {
    const ENOUGH: u64 = 10_240;
    let files = getrlimit(Resource::Nofile);
    let current = files
        .current
        .map(|current| current.max(files.maximum.unwrap_or(ENOUGH).min(ENOUGH)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..files });
}

/// For brief work that a signal may simply end.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(runtime()?.block_on(work))
}

/// One thread is plenty: agents mostly wait.
pub(crate) fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(FILE_THREADS)
        .enable_all()
        .build()
}

/// Runs `work` to its end. A signal throws the switch.
pub(crate) fn until_signalled<T>(cancel: &Cancel, work: impl Future<Output = T>) -> Result<T> {
    let runtime = runtime()?;
    signals::throw(cancel.clone())?;
    output::detach();
    let outcome = runtime.block_on(work);
    shut_down(runtime);
    Ok(outcome)
}

/// Leaves time for threads to let go of what they hold, but not for a name lookup that hangs.
pub(crate) fn shut_down(runtime: tokio::runtime::Runtime) {
    runtime.shutdown_timeout(Duration::from_millis(300));
}

pub(crate) fn finish(
    cli: &Cli,
    run: Run,
    progress: &Arc<Progress>,
    cancel: &Cancel,
) -> Result<Report> {
    let mut run = run.observer(progress.clone()).cancel_on(cancel.clone());
    if cli.events {
        run = run.observer(Arc::new(print_event));
    }
    if let Some(approver) = TerminalApprover::new(progress.clone()) {
        run = run.approver(Arc::new(approver));
    }
    let report = until_signalled(cancel, run.finish())?;
    progress.finish();
    Ok(report)
}

pub(crate) fn print_event(event: &Event) {
    if !matches!(event.kind, EventKind::Text { .. }) || Stream::Out.backlog() < MAX_BACKLOG_FOR_TEXT
    {
        terminal::print_json(event);
    }
}

pub(crate) fn exit(report: &Report) -> Exit {
    match report.status {
        _ if report.is_success() => Exit::Done,
        Status::Cancelled => Exit::Interrupted,
        _ => Exit::Incomplete,
    }
}
