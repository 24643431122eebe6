//! Tells the user what a script is doing, within bounds.

use std::collections::HashSet;

use depute_text::{count, cut, one_line};
use depute_types::EventKind;

use crate::supervisor::{Node, OwnedStep};

const MAX_LINES: usize = 10_000;
const MAX_LINE_CHARS: usize = 2000;
const MAX_TITLE_CHARS: usize = 200;
const MAX_THROWS_NAMED: usize = 10;

pub(super) struct Progress<'a> {
    node: &'a Node,
    lines: usize,
    phases: HashSet<String>,
    swallowed: usize,
    /// How many calls got a recorded result.
    pub(super) reused: usize,
    /// How many agents ended without a result.
    pub(super) failed: usize,
}

impl<'a> Progress<'a> {
    pub(super) fn new(node: &'a Node) -> Self {
        Self {
            node,
            lines: 0,
            phases: HashSet::new(),
            swallowed: 0,
            reused: 0,
            failed: 0,
        }
    }

    pub(super) fn log(&mut self, text: &str) {
        let text = cut(&self.node.secrets().mask(text), MAX_LINE_CHARS).into_owned();
        self.show(EventKind::Log { text });
    }

    pub(super) fn enter_phase(&mut self, title: &str) {
        let title = one_line(&self.node.secrets().mask(title), MAX_TITLE_CHARS);
        if self.lines < MAX_LINES {
            self.phases.insert(title.clone());
            self.node.record(|| OwnedStep::Phase(title.clone()));
        }
        self.show(EventKind::Phase { title });
    }

    /// Comes with a call that names its phase. A pipeline's calls go back and forth between those, so each is shown once.
    pub(super) fn note_phase(&mut self, title: &str) {
        if !self.phases.contains(title) {
            self.enter_phase(title);
        }
    }

    fn show(&mut self, event: EventKind) {
        self.lines += 1;
        if self.lines <= MAX_LINES {
            self.node.emit(|| event);
        } else if self.lines == MAX_LINES + 1 {
            self.node.warn(&format!(
                "only the first {MAX_LINES} lines of the script's log are shown"
            ));
        }
    }

    /// Warns of a throw that has made an item `null`. Nothing else would show it.
    pub(super) fn note_swallowed(&mut self, description: &str) {
        self.swallowed += 1;
        if self.swallowed <= MAX_THROWS_NAMED {
            self.node
                .warn(&format!("an item became null: {description}"));
        }
    }

    /// Sums up, once the script has ended.
    pub(super) fn finish(&self) {
        if self.reused > 0 {
            let text = format!("{} had a recorded result", count(self.reused, "call"));
            self.node.emit(|| EventKind::Log { text });
        }
        if self.swallowed > 1 {
            self.node.warn(&format!(
                "{} items in all became null by a throw",
                self.swallowed
            ));
        }
        if self.failed > 0 {
            self.node.warn(&format!(
                "{} did not complete, and gave the script no result",
                count(self.failed, "agent")
            ));
        }
    }
}
