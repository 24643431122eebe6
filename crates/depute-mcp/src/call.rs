//! One call of `spawn_agent` or `run_workflow`, whose run has a task of its own.

use depute::{
    RunHandle,
    host::{RunEvent, Turn},
    types::{Answer, Cancel, Event, EventKind, RunId},
};
use tokio::sync::{mpsc, watch};

/// Dropping a call cancels its run.
pub(crate) struct Call {
    run: RunHandle,
    pub(crate) id: RunId,
    pub(crate) events: mpsc::UnboundedReceiver<RunEvent>,
    /// How many progress messages the call has had.
    pub(crate) progress: u32,
}

impl Call {
    /// Runs `turn` until it ends or `stop` is cancelled. `alive` is dropped when the run has ended and is recorded.
    pub(crate) fn start(
        run: RunHandle,
        turn: Turn,
        stop: Cancel,
        alive: watch::Receiver<()>,
    ) -> Self {
        let call = Self {
            id: turn.id().clone(),
            events: run.events(),
            run,
            progress: 0,
        };
        tokio::spawn(async move {
            // The report reaches the client as the last event.
            turn.cancel_on(stop).finish().await;
            drop(alive);
        });
        call
    }

    pub(crate) fn answer(&self, question: usize, answer: Answer) {
        // The run may have been stopped meanwhile, and its report then says so.
        let _ = self.run.answer(question, answer);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.run.cancel();
    }
}

/// The progress message for an event, if it has one.
pub(crate) fn progress_message(event: &Event) -> Option<String> {
    let what = match &event.kind {
        EventKind::Started {
            is_workflow: true, ..
        } => "started".into(),
        EventKind::Phase { title } => format!("phase: {title}"),
        EventKind::Log { text } => text.clone(),
        EventKind::Started { model, .. } => format!("started on {model}"),
        EventKind::ToolCall { tool, summary, .. } => format!("{tool} {summary}"),
        EventKind::Waiting { cause, .. } => format!("waiting: {cause}"),
        EventKind::Warning { message } => format!("warning: {message}"),
        _ => return None,
    };
    Some(format!("{}: {what}", event.agent))
}
