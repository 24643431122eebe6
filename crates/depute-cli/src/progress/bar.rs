//! A batch's progress.

use depute::types::{Event, EventKind, Usage};

use crate::terminal::{dollars, quantity};

#[derive(Default)]
pub(super) struct Bar {
    rows: usize,
    ended: usize,
    usage: Usage,
    wait: String,
}

impl Bar {
    pub(super) fn new(rows: usize) -> Self {
        Self {
            rows,
            ..Self::default()
        }
    }

    pub(super) fn update(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Finished { .. } => self.ended += 1,
            EventKind::Usage { usage, .. } => {
                self.usage += *usage;
                self.wait.clear();
            }
            EventKind::Waiting { cause, seconds } => {
                self.wait = format!(", {}", super::lines::wait(cause, *seconds))
            }
            _ => {}
        }
    }

    pub(super) fn render(&self, columns: usize) -> String {
        let width = columns / 4;
        let bar = format!(
            "{:░<width$}",
            "█".repeat(width * self.ended / self.rows.max(1))
        );
        let (tokens, cost) = (quantity(self.usage.tokens()), dollars(self.usage.cost_usd));
        let line = format!(
            "{bar} {}/{}, {tokens} tokens, {cost}{}",
            self.ended, self.rows, self.wait
        );
        console::truncate_str(&line, columns.saturating_sub(1).max(1), "…").into_owned()
    }
}
