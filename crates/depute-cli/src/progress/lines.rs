//! Events as lines.

use depute::types::{Event, EventKind, Status};

use super::label;
use crate::terminal::{self, DIM, GREEN, RED, inline, styled};

pub(crate) fn status(status: Status) -> String {
    styled(
        if status == Status::Completed {
            GREEN
        } else {
            RED
        },
        status,
    )
}

pub(super) fn wait(cause: &depute::types::WaitCause, seconds: Option<f64>) -> String {
    format!(
        "waiting{}: {}",
        seconds
            .map(|seconds| format!(" {seconds:.1} s"))
            .unwrap_or_default(),
        inline(cause)
    )
}

/// Whether its line is written above a live tree too.
pub(super) fn must_stay(event: &Event) -> bool {
    match &event.kind {
        EventKind::Finished { status, .. } => {
            !matches!(status, Status::Completed | Status::Cancelled)
        }
        kind => matches!(kind, EventKind::Warning { .. }),
    }
}

pub(super) fn line(event: &Event) -> Option<String> {
    let what = match &event.kind {
        EventKind::Started {
            model,
            cheaper_default: true,
            ..
        } => {
            format!(
                "started on {}, cheaper than the session's model; the setting `subagents.model` chooses another",
                inline(model)
            )
        }
        EventKind::Started { model, .. } => format!("started on {}", inline(model)),
        EventKind::ToolCall { tool, summary, .. } => inline(format_args!("{tool} {summary}")),
        EventKind::ToolResult {
            tool,
            is_error: true,
            summary,
            ..
        } => {
            format!(
                "{} {} {}",
                inline(tool),
                styled(RED, "failed:"),
                inline(summary)
            )
        }
        EventKind::Waiting { cause, seconds } => wait(cause, *seconds),
        EventKind::Warning { message } => return Some(terminal::warning_line(message)),
        EventKind::Finished {
            status: ended,
            error: None,
            ..
        } => status(*ended),
        EventKind::Finished {
            status: ended,
            error: Some(error),
            ..
        } => {
            format!("{}: {}", status(*ended), inline(error))
        }
        _ => return None,
    };
    Some(format!(
        "{} {what}",
        styled(DIM, format_args!("[{}]", label(&event.agent, &event.id)))
    ))
}
