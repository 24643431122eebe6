//! Events as lines.

use depute::{
    text::one_line,
    types::{Event, EventKind, RunId, Status, Verification, WaitCause},
};

use crate::terminal::{self, BOLD, DIM, GREEN, RED, inline, styled};

const MAX_NAME_COLUMNS: usize = 24;
const MAX_LOG_CHARS: usize = 2000;

/// An agent's name, and a child's number.
pub(crate) fn label(agent: &str, id: &RunId) -> String {
    let name = inline(one_line(agent, MAX_NAME_COLUMNS));
    id.label(&console::truncate_str(&name, MAX_NAME_COLUMNS + 1, "…"))
}

pub(crate) fn status(status: Status) -> String {
    let style = if status == Status::Completed {
        GREEN
    } else {
        RED
    };
    styled(style, status)
}

pub(super) fn wait(cause: &WaitCause, seconds: Option<f64>) -> String {
    match seconds {
        Some(seconds) => format!("waiting {seconds:.1} s: {}", inline(cause)),
        None if matches!(cause, WaitCause::Children | WaitCause::Verifying) => cause.to_string(),
        None => format!("waiting: {}", inline(cause)),
    }
}

fn number(id: &RunId) -> String {
    format!("#{}", inline(id.path().unwrap_or_default()))
}

/// Says that an agent was told of the ends of these children and commands.
pub(super) fn ended(ids: &[RunId]) -> String {
    let numbers: Vec<_> = ids.iter().map(number).collect();
    format!("heard back from {}", one_line(&numbers.join(", "), 200))
}

pub(crate) fn verification(verification: &Verification) -> String {
    let verdict = if verification.passed {
        styled(GREEN, "passed")
    } else {
        styled(RED, "failed")
    };
    let command = inline(one_line(&verification.command, 80));
    format!("`{command}` {verdict} at attempt {}", verification.attempts)
}

pub(super) fn call(tool: &str, summary: &str) -> String {
    inline(format_args!("{tool} {summary}"))
}

/// Cuts a line so that it stays short of a window's last column, where terminals wrap.
pub(super) fn truncated(line: &str, columns: usize) -> String {
    console::truncate_str(line, columns.saturating_sub(1).max(1), "…").into_owned()
}

/// Whether an event's line is written even where most are not, such as above a live tree.
pub(super) fn is_important(event: &Event, is_quiet: bool) -> bool {
    match &event.kind {
        EventKind::Finished { status, .. } => {
            !matches!(status, Status::Completed | Status::Cancelled)
        }
        EventKind::Warning { .. } | EventKind::Verified { .. } => true,
        EventKind::Phase { .. } | EventKind::Log { .. } => !is_quiet,
        _ => false,
    }
}

/// The line for an event, if it has one.
pub(super) fn line(event: &Event) -> Option<String> {
    let what = match &event.kind {
        EventKind::Started {
            is_workflow: true, ..
        } => "started".into(),
        EventKind::Phase { title } => format!("phase: {}", styled(BOLD, inline(title))),
        EventKind::Log { text } => inline(one_line(text, MAX_LOG_CHARS)),
        EventKind::Started {
            model,
            cheaper_default: true,
            ..
        } => format!(
            "started on {}, which is cheaper than the session's model; set `subagents.model` to change that",
            inline(model)
        ),
        EventKind::Started {
            model,
            background: true,
            ..
        } => format!("started on {}, in the background", inline(model)),
        EventKind::Message { text } => format!("read a message: {}", inline(one_line(text, 200))),
        EventKind::CommandStarted {
            command_id, output, ..
        } => {
            format!(
                "started {} in the background; its output is in {}",
                number(command_id),
                inline(output)
            )
        }
        EventKind::Notified { ids } if !ids.is_empty() => ended(ids),
        EventKind::Verified { verification } => self::verification(verification),
        EventKind::Started {
            model,
            label: Some(label),
            ..
        } => {
            format!(
                "started on {}: {}",
                inline(model),
                inline(one_line(label, 80))
            )
        }
        EventKind::Started { model, .. } => format!("started on {}", inline(model)),
        EventKind::ToolCall { tool, summary, .. } => call(tool, summary),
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
            error,
            ..
        } => match error {
            Some(error) => format!("{}: {}", status(*ended), inline(error)),
            None => status(*ended),
        },
        _ => return None,
    };
    let who = label(&event.agent, &event.id);
    Some(format!("{} {what}", styled(DIM, format_args!("[{who}]"))))
}
