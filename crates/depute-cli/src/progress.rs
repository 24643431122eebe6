//! Shows on standard error who is doing what.

use std::sync::{Mutex, MutexGuard, PoisonError};

use depute::types::{Event, EventKind, Observer, RunId, Status, text::one_line};

use crate::terminal::{self, DIM, GREEN, RED, inline, styled};

#[derive(Default)]
pub(crate) struct Progress {
    /// The lines that wait while a question is on the screen.
    held: Mutex<Option<String>>,
}

/// Keeps the screen still until it is dropped.
pub(crate) struct Hold<'a>(&'a Progress);

/// An agent's name, and a child's number.
pub(crate) fn label(agent: &str, id: &RunId) -> String {
    let number = id.as_str().split_once('.').map(|(_, number)| format!(" #{number}"));
    format!("{}{}", inline(one_line(agent, 40)), number.unwrap_or_default())
}

impl Progress {
    pub(crate) fn hold(&self) -> Hold<'_> {
        *self.held() = Some(String::new());
        Hold(self)
    }

    fn held(&self) -> MutexGuard<'_, Option<String>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        terminal::status(&self.0.held().take().unwrap_or_default());
    }
}

impl Observer for Progress {
    fn observe(&self, event: &Event) {
        let Some(line) = line(event) else { return };
        match &mut *self.held() {
            Some(held) => held.extend([line.as_str(), "\n"]),
            None => terminal::status(&(line + "\n")),
        }
    }
}

fn line(event: &Event) -> Option<String> {
    let what = match &event.kind {
        EventKind::Started { model, .. } => format!("started on {}", inline(model)),
        EventKind::ToolCall { tool, summary, .. } => inline(format_args!("{tool} {summary}")),
        EventKind::ToolResult { tool, is_error: true, summary, .. } => {
            format!("{} {} {}", inline(tool), styled(RED, "failed:"), inline(summary))
        }
        EventKind::Waiting { cause, seconds: Some(seconds) } => {
            format!("waiting {seconds:.1} s: {}", inline(cause))
        }
        EventKind::Waiting { cause, .. } => format!("waiting: {}", inline(cause)),
        EventKind::Warning { message } => return Some(terminal::warning_line(message)),
        EventKind::Finished { status: Status::Completed, .. } => styled(GREEN, "completed"),
        EventKind::Finished { status, error, .. } => {
            format!("{}: {}", styled(RED, status), inline(error.as_deref().unwrap_or_default()))
        }
        _ => return None,
    };
    Some(format!("{} {what}", styled(DIM, format_args!("[{}]", label(&event.agent, &event.id)))))
}
