//! Takes a turn to its end, with progress, approvals and signals.

use std::{io, sync::Arc, time::Duration};

use anyhow::Result;
use depute::{
    Report, Status,
    host::Turn,
    types::{Cancel, Event, EventKind},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Runtime;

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
const WANTED_OPEN_FILES: u64 = 10_240;

/// Raises the limit on open files, since each running agent holds a connection. If this fails, fewer run at once.
pub(crate) fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(WANTED_OPEN_FILES);
    let current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

/// Runs brief work that a signal may simply end.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(runtime()?.block_on(work))
}

/// A runtime with one thread, which is plenty: agents mostly wait.
pub(crate) fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(FILE_THREADS)
        .enable_all()
        .build()
}

/// Runs `work` to its end. A signal cancels `cancel`, and leaves the process running.
pub(crate) fn until_signalled<T>(cancel: &Cancel, work: impl Future<Output = T>) -> Result<T> {
    let runtime = runtime()?;
    signals::cancel_on_signal(cancel.clone())?;
    output::detach();
    let outcome = runtime.block_on(work);
    shut_down(runtime);
    Ok(outcome)
}

/// Leaves time for threads to release what they hold, but not for a name lookup that hangs.
pub(crate) fn shut_down(runtime: Runtime) {
    runtime.shutdown_timeout(Duration::from_millis(300));
}

/// Has a turn's events shown as the flags say.
pub(crate) fn observed(cli: &Cli, turn: Turn, progress: &Arc<Progress>) -> Turn {
    let turn = turn.observer(progress.clone());
    if cli.events {
        turn.observer(Arc::new(print_event))
    } else {
        turn
    }
}

/// Runs a turn to its end, and puts its questions to the person at the terminal, if there is one.
pub(crate) fn finish(
    cli: &Cli,
    turn: Turn,
    progress: &Arc<Progress>,
    cancel: &Cancel,
) -> Result<Report> {
    let turn = observed(cli, turn, progress).cancel_on(cancel.clone());
    let report = until_signalled(cancel, async {
        match TerminalApprover::new(progress) {
            Some(approver) => {
                turn.finish_asking(async |question| approver.ask(question).await)
                    .await
            }
            None => turn.finish().await,
        }
    })?;
    progress.finish();
    Ok(report)
}

fn print_event(event: &Event) {
    let is_text = matches!(event.kind, EventKind::Text { .. });
    if !is_text || Stream::Out.backlog() < MAX_BACKLOG_FOR_TEXT {
        terminal::print_json(event);
    }
}

pub(crate) fn exit_code(report: &Report) -> Exit {
    if report.is_success() {
        Exit::Done
    } else if report.status == Status::Cancelled {
        Exit::Interrupted
    } else {
        Exit::Incomplete
    }
}
