//! The few lines that show what an edit changed, or how a command's output ended.

use depute::types::{Event, EventKind};

use super::lines;
use crate::terminal::{self, DIM, block, count, styled};

const MAX_DIFF_LINES: usize = 24;

/// The rows for an event, without their indentation. They are safe to show, and may be of any width.
pub(super) fn rows(event: &Event) -> Vec<String> {
    match &event.kind {
        EventKind::Edited { diff, .. } => diff_rows(diff),
        EventKind::Printed { tail, .. } => {
            let tail = block(tail.replace('\t', "    "));
            tail.lines().map(|line| styled(DIM, line)).collect()
        }
        _ => Vec::new(),
    }
}

/// The call that an event's rows are about, for where the line before them doesn't say.
pub(super) fn title(event: &Event) -> String {
    let call = match &event.kind {
        EventKind::Edited { diff, .. } => lines::call("changed", depute::diff::first_path(diff)),
        EventKind::Printed { command, .. } => lines::call("ran", command),
        _ => String::new(),
    };
    format!("{} {call}", lines::label(&event.agent, &event.id))
}

fn diff_rows(diff: &str) -> Vec<String> {
    // The first two lines name the file.
    let hunks: Vec<&str> = diff.lines().skip(2).collect();
    let (shown, left_out) = hunks.split_at(hunks.len().min(MAX_DIFF_LINES));
    let coloured = terminal::diff(&shown.join("\n").replace('\t', "    "));
    let mut rows: Vec<String> = coloured.lines().map(Into::into).collect();
    if !left_out.is_empty() {
        let note = format!(
            "and {}; /diff shows all",
            count(left_out.len(), "more line")
        );
        rows.push(styled(DIM, note));
    }
    rows
}
