//! What a conversation's turn shows around the tree.

use console::{AnsiCodeIterator, measure_text_width, truncate_str};
use depute::types::{Event, EventKind, SPAWN_AGENT, Status};

use super::reply::Reply;
use crate::{
    markdown,
    terminal::{DIM, RED, inline, styled},
};

const RESET: &str = "\x1b[0m";

#[derive(Default)]
pub(super) struct Turn {
    reply: Reply,
    /// Whether the agent itself has made a request.
    has_asked: bool,
    has_children: bool,
    pub(super) typed: String,
}

impl Turn {
    /// Gives the lines that are to stay.
    pub(super) fn update(&mut self, event: &Event) -> String {
        self.has_children |= event.parent.is_some();
        let aside = |text: String| {
            let columns = usize::from(console::Term::stderr().size().1)
                .saturating_sub(1)
                .max(20);
            format!("{}\n", truncate_str(&text, columns, "…"))
        };
        match &event.kind {
            _ if event.parent.is_some() => String::new(),
            EventKind::Text { text } => self.reply.push(text),
            EventKind::Request { .. } => {
                self.has_asked = true;
                let was_begun = std::mem::take(&mut self.reply).has_begun();
                if was_begun {
                    aside(styled(DIM, "That reply broke off, and begins again."))
                } else {
                    String::new()
                }
            }
            EventKind::ToolCall { tool, summary, .. } if tool != SPAWN_AGENT => {
                self.end_reply()
                    + &aside(styled(
                        DIM,
                        format_args!("· {}", inline(format_args!("{tool} {summary}"))),
                    ))
            }
            EventKind::ToolResult {
                is_error: true,
                summary,
                ..
            } => aside(format!("  {} {}", styled(RED, "failed:"), inline(summary))),
            // After `@agent`, the answer is the child's.
            EventKind::Finished {
                answer,
                status: Status::Completed,
                ..
            } if self.has_children && !self.has_asked => markdown::render(answer) + "\n",
            // The next attempt voids this one's text.
            EventKind::Usage {
                unanswered: true, ..
            } => String::new(),
            EventKind::Usage { .. } | EventKind::Finished { .. } => self.end_reply(),
            _ => String::new(),
        }
    }

    fn end_reply(&mut self) -> String {
        std::mem::take(&mut self.reply).tail()
    }

    /// As much of the reply's end as fits above the tree, and the end of what is typed below it.
    pub(super) fn frame(&self, tree: Vec<String>, columns: usize, rows: usize) -> Vec<String> {
        let last = |text: &str, count: usize| {
            let mut rows = Vec::from_iter(
                text.lines()
                    .flat_map(|line| wrapped(line, columns.saturating_sub(1).max(2))),
            );
            rows.split_off(rows.len().saturating_sub(count))
        };
        let typed = last(&self.typed, 3);
        [
            last(
                &self.reply.tail(),
                rows.saturating_sub(tree.len() + typed.len() + 1),
            ),
            tree,
            typed,
        ]
        .concat()
    }
}

/// A styled line as rows, each of which stands alone.
fn wrapped(line: &str, columns: usize) -> Vec<String> {
    let (mut rows, mut row, mut width, mut style) = (Vec::new(), String::new(), 0, String::new());
    for (part, is_style) in AnsiCodeIterator::new(line) {
        if is_style {
            style = if part == RESET {
                String::new()
            } else {
                style + part
            };
            row.push_str(part);
            continue;
        }
        for letter in part
            .chars()
            .map(|letter| if letter == '\t' { ' ' } else { letter })
        {
            let wide = measure_text_width(letter.encode_utf8(&mut [0; 4]));
            if width + wide > columns {
                rows.push(std::mem::replace(&mut row, style.clone()) + RESET);
                width = 0;
            }
            row.push(letter);
            width += wide;
        }
    }
    rows.into_iter().chain([row]).collect()
}

#[cfg(test)]
mod tests {
    use depute::types::{ModelRef, RunId, Usage};

    use super::*;

    #[test]
    fn a_reply_that_broke_off_says_so_though_it_was_billed() {
        let event = |kind| Event::new(RunId::new("run"), None, "main", kind);
        let billed = event(EventKind::Usage {
            usage: Usage::new(10, 1),
            unanswered: true,
        });

        let mut turn = Turn::default();
        turn.update(&event(EventKind::Text {
            text: "One line.\n\nHalf of".into(),
        }));
        assert_eq!(turn.update(&billed), "");
        let retry = event(EventKind::Request {
            model: ModelRef::new("a", "b"),
        });
        assert!(turn.update(&retry).contains("broke off"));
    }
}
