//! What a chat's turn shows around the tree: the agent's replies and calls above it, and the typed line below.

use console::{AnsiCodeIterator, measure_text_width, truncate_str};
use depute::{
    RunView,
    types::{Event, EventKind, RUN_WORKFLOW, SPAWN_AGENT, Status},
};

use super::{lines, previews, reply::StreamedReply, screen::Window};
use crate::{
    markdown,
    terminal::{DIM, RED, inline, styled},
};

const RESET: &str = "\x1b[0m";
/// Shows that the agent takes a prompt, although its turn lasts until its children have ended.
const IDLE_PROMPT: &str = "› \x1b[2mtype a prompt, /tasks, /stop N or @N TEXT\x1b[0m";
const MAX_TYPED_ROWS: usize = 3;

#[derive(Default)]
pub(super) struct ChatTurn {
    reply: StreamedReply,
    pub(super) typed: String,
}

impl ChatTurn {
    /// The lines that an event adds above the frame.
    pub(super) fn text_for(&mut self, event: &Event, view: &RunView) -> String {
        let rows = previews::rows(event);
        let preview: String = rows
            .iter()
            .map(|row| one_row(&format!("  {row}")))
            .collect();
        if event.parent.is_some() && !preview.is_empty() {
            let title = styled(DIM, format_args!("· {}", previews::title(event)));
            return one_row(&title) + &preview;
        }
        if event.parent.is_some() || !preview.is_empty() {
            return preview;
        }
        match &event.kind {
            EventKind::Text { text } => self.reply.push(text),
            EventKind::Request { .. } => self.restart_reply(),
            EventKind::ToolCall { tool, summary, .. }
                if tool != SPAWN_AGENT && tool != RUN_WORKFLOW =>
            {
                let call = styled(DIM, format_args!("· {}", lines::call(tool, summary)));
                self.end_reply() + &one_row(&call)
            }
            EventKind::ToolResult {
                is_error: true,
                summary,
                ..
            } => one_row(&format!("  {} {}", styled(RED, "failed:"), inline(summary))),
            EventKind::Notified { ids } if !ids.is_empty() => {
                one_row(&styled(DIM, format_args!("· {}", lines::ended(ids))))
            }
            EventKind::Finished {
                answer,
                status: Status::Completed,
                ..
            } if only_children_worked(view) => markdown::render(answer) + "\n",
            // The next attempt voids this one's text.
            EventKind::Usage {
                unanswered: true, ..
            } => String::new(),
            EventKind::Usage { .. } | EventKind::Finished { .. } => self.end_reply(),
            _ => String::new(),
        }
    }

    fn restart_reply(&mut self) -> String {
        if std::mem::take(&mut self.reply).has_begun() {
            one_row(&styled(DIM, "That reply broke off, and begins again."))
        } else {
            String::new()
        }
    }

    fn end_reply(&mut self) -> String {
        std::mem::take(&mut self.reply).tail()
    }

    /// As much of the reply's end as fits, then the tree, and then the end of the typed line.
    pub(super) fn frame(&self, tree: Vec<String>, is_idle: bool, window: Window) -> Vec<String> {
        let line = if self.typed.is_empty() && is_idle {
            IDLE_PROMPT
        } else {
            &self.typed
        };
        let typed = last_rows(line, MAX_TYPED_ROWS, window);
        let room = window.rows.saturating_sub(tree.len() + typed.len() + 1);
        let reply = last_rows(&self.reply.tail(), room, window);
        [reply, tree, typed].concat()
    }
}

/// Whether the turn's answer is a child's, as after `@agent`, and so has not been streamed.
fn only_children_worked(view: &RunView) -> bool {
    view.turn.as_ref().is_some_and(|turn| {
        let own = turn.progress(&turn.agent);
        turn.agents.len() > 1 && own.is_some_and(|own| own.requests == 0)
    })
}

/// A line, cut to one row of the window.
fn one_row(text: &str) -> String {
    let columns = Window::measure().columns.saturating_sub(1).max(20);
    format!("{}\n", truncate_str(text, columns, "…"))
}

fn last_rows(text: &str, count: usize, window: Window) -> Vec<String> {
    let columns = window.columns.saturating_sub(1).max(2);
    let mut rows: Vec<_> = text.lines().flat_map(|line| wrap(line, columns)).collect();
    rows.split_off(rows.len().saturating_sub(count))
}

/// Wraps a styled line into rows, each of which sets its own style.
fn wrap(line: &str, columns: usize) -> Vec<String> {
    let mut rows = Vec::new();
    let mut row = String::new();
    let mut row_width = 0;
    let mut style = String::new();
    for (part, is_style) in AnsiCodeIterator::new(line) {
        if is_style {
            if part == RESET {
                style.clear();
            } else {
                style.push_str(part);
            }
            row.push_str(part);
            continue;
        }
        for character in part.replace('\t', " ").chars() {
            let width = measure_text_width(character.encode_utf8(&mut [0; 4]));
            if row_width + width > columns {
                rows.push(row + RESET);
                row = style.clone();
                row_width = 0;
            }
            row.push(character);
            row_width += width;
        }
    }
    rows.push(row);
    rows
}

#[cfg(test)]
mod tests {
    use depute::types::{ModelRef, RunId, Usage};

    use super::*;

    #[test]
    fn a_reply_that_broke_off_says_so_though_it_was_billed() {
        let event = |kind| Event::new(RunId::new("run"), None, "main", kind);
        let text = event(EventKind::Text {
            text: "One line.\n\nHalf of".into(),
        });
        let billed = event(EventKind::Usage {
            usage: Usage::new(10, 1),
            unanswered: true,
        });
        let retry = event(EventKind::Request {
            model: ModelRef::new("a", "b"),
        });

        let view = RunView::default();
        let mut turn = ChatTurn::default();
        turn.text_for(&text, &view);
        assert_eq!(turn.text_for(&billed, &view), "");
        assert!(turn.text_for(&retry, &view).contains("broke off"));
    }
}
