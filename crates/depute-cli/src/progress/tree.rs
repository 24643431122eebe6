//! The live tree's state, and its lines for a window of any size.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use depute::types::{Event, EventKind, RunId, Status, Usage};

use super::{label, lines};
use crate::terminal::{DIM, YELLOW, dollars, inline, quantity, styled};

/// The least room worth giving to what an agent is doing.
const ACTIVITY_COLUMNS: usize = 24;

#[derive(Default)]
pub(super) struct Tree {
    agents: Vec<Agent>,
    index: HashMap<RunId, usize>,
}

struct Agent {
    label: String,
    is_root: bool,
    model: String,
    doing: Doing,
    last_call: String,
    started: Option<Instant>,
    usage: Usage,
}

enum Doing {
    Work(String),
    Waiting(String),
    Ended(Status, Instant),
}

impl Tree {
    pub(super) fn update(&mut self, event: &Event, now: Instant) {
        let index = *self.index.entry(event.id.clone()).or_insert_with(|| {
            let (label, is_root) = (label(&event.agent, &event.id), event.parent.is_none());
            let doing = Doing::Work(String::new());
            self.agents.push(Agent {
                label,
                is_root,
                model: String::new(),
                doing,
                last_call: String::new(),
                started: None,
                usage: Usage::default(),
            });
            self.agents.len() - 1
        });
        let agent = &mut self.agents[index];
        match &event.kind {
            EventKind::Started { model, .. } | EventKind::Request { model } => {
                agent.started.get_or_insert(now);
                (agent.model, agent.doing) = (inline(model.id()), Doing::Work("thinking".into()));
            }
            EventKind::Text { .. } => agent.doing = Doing::Work("writing".into()),
            EventKind::ToolCall { tool, .. } if tool == depute::types::SPAWN_AGENT => {
                agent.doing = Doing::Work("delegating".into())
            }
            EventKind::ToolCall { tool, summary, .. } => {
                agent.last_call = inline(format_args!("{tool} {summary}"));
                agent.doing = Doing::Work(agent.last_call.clone());
            }
            EventKind::Waiting { cause, seconds } => {
                agent.doing = Doing::Waiting(lines::wait(cause, *seconds))
            }
            EventKind::Resumed => agent.doing = Doing::Work(agent.last_call.clone()),
            EventKind::Usage { usage, .. } => agent.usage += *usage,
            EventKind::Finished { status, .. } => agent.doing = Doing::Ended(*status, now),
            _ => {}
        }
    }

    /// Lines that fit the window. Those that don't fit are counted: first the finished, then the queued.
    pub(super) fn render(&self, now: Instant, columns: usize, rows: usize) -> Vec<String> {
        let room = rows.saturating_sub(3).clamp(1, 30);
        let mut shown: Vec<_> = self.agents.iter().enumerate().collect();
        shown.sort_by_key(|(_, agent)| (!agent.is_root, agent.stage()));
        let hidden = shown.split_off(room.min(shown.len()));
        shown.sort_by_key(|&(order, agent)| (!agent.is_root, order));

        let cells = |(row, (_, agent)): (usize, &(usize, &Agent))| {
            let branch = if agent.is_root {
                ""
            } else if row + 1 == self.agents.len() {
                "└ "
            } else {
                "├ "
            };
            let seconds = agent.elapsed(now).as_secs();
            let time = format!("{}:{:02}", seconds / 60, seconds % 60);
            [
                format!("{branch}{}", agent.label),
                agent.model.clone(),
                time,
                quantity(agent.usage.tokens()),
                dollars(agent.usage.cost_usd),
            ]
        };
        let table: Vec<_> = shown.iter().enumerate().map(cells).collect();
        let mut widths: [usize; 5] = std::array::from_fn(|column| {
            table
                .iter()
                .map(|row| measure_text_width(&row[column]) + 2)
                .max()
                .unwrap_or(0)
        });
        // In a narrow window the model goes first, then the tokens, the cost and the time.
        for column in [1, 3, 4, 2] {
            if widths.iter().sum::<usize>() + ACTIVITY_COLUMNS > columns {
                widths[column] = 0;
            }
        }
        let line = |(cells, (_, agent)): (&[String; 5], &(usize, &Agent))| {
            let kept = cells.iter().zip(widths).filter(|(_, width)| *width > 0);
            let mut padded = kept.map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
            format!(
                "{}{}{}",
                padded.next().unwrap_or_default(),
                styled(DIM, padded.collect::<String>()),
                agent.activity()
            )
        };
        let lines = table
            .iter()
            .zip(&shown)
            .map(line)
            .chain(self.footer(&hidden));
        lines
            .map(|line| truncate_str(&line, columns.saturating_sub(1).max(1), "…").into_owned())
            .collect()
    }

    fn footer(&self, hidden: &[(usize, &Agent)]) -> Option<String> {
        let counted = |(stage, word)| match hidden
            .iter()
            .filter(|(_, agent)| agent.stage() == stage)
            .count()
        {
            0 => None,
            count => Some(format!("{count} {word}")),
        };
        let counts = Vec::from_iter(
            (0..)
                .zip(["working", "waiting", "ended"])
                .filter_map(counted),
        )
        .join(", ");
        let total: Usage = self.agents.iter().map(|agent| agent.usage).sum();
        (!hidden.is_empty()).then(|| {
            format!(
                "└ and {counts}; in all {} tokens, {}",
                quantity(total.tokens()),
                dollars(total.cost_usd)
            )
        })
    }
}

impl Agent {
    fn stage(&self) -> u8 {
        match self.doing {
            Doing::Work(_) => 0,
            Doing::Waiting(_) => 1,
            Doing::Ended(..) => 2,
        }
    }

    fn elapsed(&self, now: Instant) -> Duration {
        let end = if let Doing::Ended(_, end) = self.doing {
            end
        } else {
            now
        };
        self.started
            .map(|started| end - started)
            .unwrap_or_default()
    }

    fn activity(&self) -> String {
        match &self.doing {
            Doing::Work(what) => what.clone(),
            Doing::Waiting(cause) => styled(YELLOW, cause),
            Doing::Ended(status, _) => lines::status(*status),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixty_four_children_fit_any_window() {
        let (mut tree, start, root) = (Tree::default(), Instant::now(), RunId::new("run"));
        for number in 0..=64 {
            let (id, parent, name) = if number == 0 {
                (root.clone(), None, "main")
            } else {
                (root.child(number), Some(root.clone()), "explore")
            };
            let usage = Usage::new(1500, 20);
            let last = match number {
                1..=20 => EventKind::Finished {
                    status: Status::Completed,
                    answer: String::new(),
                    usage,
                    error: None,
                },
                0 | 21..=23 => EventKind::ToolCall {
                    call_id: "c".into(),
                    tool: "grep".into(),
                    summary: "レビュー ".repeat(9),
                },
                _ => EventKind::Waiting {
                    cause: depute::types::WaitCause::Provider("HTTP 429: slow down".into()),
                    seconds: Some(2.0),
                },
            };
            let started = EventKind::Started {
                model: "anthropic/claude-haiku-5-5".parse().unwrap(),
                task: String::new(),
                cheaper_default: false,
            };
            for kind in [
                started,
                EventKind::Usage {
                    usage,
                    unanswered: false,
                },
                last,
            ] {
                tree.update(&Event::new(id.clone(), parent.clone(), name, kind), start);
            }
        }
        let frame = |columns, rows| tree.render(start + Duration::from_secs(75), columns, rows);
        for (columns, rows) in [(200, 60), (80, 24), (40, 10), (10, 4), (1, 3)] {
            let frame = frame(columns, rows);
            assert!(
                frame.len() < rows && frame.iter().all(|line| measure_text_width(line) <= columns)
            );
        }
        let frames = [frame(100, 9), frame(44, 9)]
            .map(|frame| frame.join("\n"))
            .join("\n\n");
        insta::assert_snapshot!(console::strip_ansi_codes(&frames));
    }
}
