//! The live tree of agents, laid out for a window of any size.

use std::time::SystemTime;

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use depute::{
    RunView,
    host::{Activity, AgentProgress, AgentView, TurnView},
};

use super::{lines, screen::Window};
use crate::terminal::{DIM, YELLOW, dollars, inline, quantity, styled};

/// The least room worth giving to what an agent is doing.
const ACTIVITY_COLUMNS: usize = 24;
const MAX_TASK_COLUMNS: usize = 24;
const MAX_ROWS: usize = 30;

// The columns before the activity.
const NAME: usize = 0;
const TASK: usize = 1;
const MODEL: usize = 2;
const TIME: usize = 3;
const TOKENS: usize = 4;
const COST: usize = 5;
type Cells = [String; 6];

/// In a window that is too low, the later stages give way first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Working,
    Waiting,
    Ended,
}

struct Row<'a> {
    agent: &'a AgentView,
    progress: &'a AgentProgress,
    is_child: bool,
    /// The agent's place among those of the turn.
    order: usize,
}

/// The tree's lines. The agents that don't fit are counted in a last line.
pub(super) fn render(
    run: &RunView,
    turn: &TurnView,
    now: SystemTime,
    window: Window,
) -> Vec<String> {
    let mut shown = rows(run, turn);
    shown.sort_by_key(|row| (row.is_child, row.stage()));
    let room = window.rows.saturating_sub(3).clamp(1, MAX_ROWS);
    let hidden = shown.split_off(room.min(shown.len()));
    shown.sort_by_key(|row| (row.is_child, row.order));

    let is_last_line = |index: usize| hidden.is_empty() && index + 1 == shown.len();
    let table: Vec<_> = shown
        .iter()
        .enumerate()
        .map(|(index, row)| row.cells(is_last_line(index), now))
        .collect();
    let widths = column_widths(&table, window.columns);
    let mut lines: Vec<_> = table
        .iter()
        .zip(&shown)
        .map(|(cells, row)| aligned(cells, widths) + &row.activity())
        .collect();
    if !hidden.is_empty() {
        lines.push(footer(&hidden, turn));
    }
    lines
        .iter()
        .map(|line| lines::truncated(line, window.columns))
        .collect()
}

fn rows<'a>(run: &'a RunView, turn: &'a TurnView) -> Vec<Row<'a>> {
    let row = |(order, progress): (usize, &'a AgentProgress)| {
        Some(Row {
            agent: run.agent(&progress.id)?,
            progress,
            is_child: progress.id != turn.agent,
            order,
        })
    };
    turn.agents.iter().enumerate().filter_map(row).collect()
}

/// Each column's width with its gap, or 0 if the window has no room for it.
fn column_widths(table: &[Cells], columns: usize) -> [usize; 6] {
    let mut widths = std::array::from_fn(|column| {
        let widths = table.iter().map(|cells| measure_text_width(&cells[column]));
        widths
            .max()
            .filter(|&width| width > 0)
            .map_or(0, |width| width + 2)
    });
    for least_needed in [MODEL, TOKENS, COST, TIME, TASK] {
        if widths.iter().sum::<usize>() + ACTIVITY_COLUMNS > columns {
            widths[least_needed] = 0;
        }
    }
    widths
}

fn aligned(cells: &Cells, widths: [usize; 6]) -> String {
    let padded = |column: usize| pad_str(&cells[column], widths[column], Alignment::Left, None);
    let figures: String = [TASK, MODEL, TIME, TOKENS, COST]
        .into_iter()
        .filter(|&column| widths[column] > 0)
        .map(padded)
        .collect();
    format!("{}{}", padded(NAME), styled(DIM, figures))
}

fn footer(hidden: &[Row<'_>], turn: &TurnView) -> String {
    let mut counts = Vec::new();
    for (stage, word) in [
        (Stage::Working, "working"),
        (Stage::Waiting, "waiting"),
        (Stage::Ended, "ended"),
    ] {
        let count = hidden.iter().filter(|row| row.stage() == stage).count();
        if count > 0 {
            counts.push(format!("{count} {word}"));
        }
    }
    format!(
        "└ and {}; in all {} tokens, {}",
        counts.join(", "),
        quantity(turn.usage.tokens()),
        dollars(turn.usage.cost_usd)
    )
}

impl Row<'_> {
    fn stage(&self) -> Stage {
        if self.progress.activity == Activity::Ended {
            Stage::Ended
        } else if self.progress.wait.is_some() {
            Stage::Waiting
        } else {
            Stage::Working
        }
    }

    fn cells(&self, is_last_line: bool, now: SystemTime) -> Cells {
        let branch = if !self.is_child {
            ""
        } else if is_last_line {
            "└ "
        } else {
            "├ "
        };
        let levels_below = self
            .agent
            .id
            .path()
            .map_or(0, |path| path.matches('.').count());
        let indent = "  ".repeat(if self.is_child { levels_below } else { 0 });
        let model = self
            .agent
            .model
            .as_ref()
            .filter(|_| self.agent.kind.has_model());
        let model = model.map(|model| inline(model.id()));
        let seconds = self.progress.elapsed(now).as_secs();
        [
            format!(
                "{indent}{branch}{}",
                lines::label(&self.agent.name, &self.agent.id)
            ),
            self.task(),
            model.unwrap_or_default(),
            format!("{}:{:02}", seconds / 60, seconds % 60),
            quantity(self.progress.usage.tokens()),
            dollars(self.progress.usage.cost_usd),
        ]
    }

    /// A child's label, or else the start of its task.
    fn task(&self) -> String {
        if !self.is_child {
            return String::new();
        }
        let task = inline(self.agent.label.as_ref().unwrap_or(&self.progress.task));
        truncate_str(&task, MAX_TASK_COLUMNS, "…").into_owned()
    }

    fn activity(&self) -> String {
        if let Some(wait) = &self.progress.wait {
            return styled(YELLOW, lines::wait(&wait.cause, wait.seconds));
        }
        match &self.progress.activity {
            Activity::Queued => String::new(),
            Activity::Thinking => "thinking".into(),
            Activity::Writing => "writing".into(),
            Activity::Delegating => inline(self.progress.phase.as_deref().unwrap_or("delegating")),
            Activity::Calling { tool, summary } => lines::call(tool, summary),
            Activity::Ended => lines::status(self.agent.status),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use depute::types::{Event, EventKind, RunId, Status, Usage, WaitCause};

    use super::*;

    fn latest_event(number: usize, usage: Usage) -> EventKind {
        match number {
            1..=20 => EventKind::Finished {
                status: Status::Completed,
                answer: String::new(),
                usage,
                error: None,
                activity: Default::default(),
            },
            0 | 21..=23 => EventKind::ToolCall {
                call_id: "c".into(),
                tool: "grep".into(),
                summary: "レビュー ".repeat(9),
            },
            _ => EventKind::Waiting {
                cause: WaitCause::Provider("HTTP 429: slow down".into()),
                seconds: Some(2.0),
            },
        }
    }

    /// The tree of a main agent and 64 children, 75 seconds after they started.
    fn large_tree(columns: usize, rows: usize) -> Vec<String> {
        let mut view = RunView::default();
        let root = RunId::new("run");
        let usage = Usage::new(1500, 20);
        for number in 0..=64 {
            let started = EventKind::Started {
                model: "anthropic/claude-haiku-5-5".parse().unwrap(),
                task: format!("Look at part {number}, and at レビュー"),
                cheaper_default: false,
                background: false,
                label: None,
                is_workflow: false,
            };
            for kind in [
                started,
                EventKind::Usage {
                    usage,
                    unanswered: false,
                },
                latest_event(number, usage),
            ] {
                let mut event = match number {
                    0 => Event::new(root.clone(), None, "main", kind),
                    _ => Event::new(root.child(number), Some(root.clone()), "explore", kind),
                };
                event.at = 0;
                view.observe(&event);
            }
        }
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(75);
        render(
            &view,
            view.turn.as_ref().unwrap(),
            now,
            Window { rows, columns },
        )
    }

    #[test]
    fn sixty_four_children_fit_any_window() {
        for (columns, rows) in [(200, 60), (80, 24), (40, 10), (10, 4), (1, 3)] {
            let tree = large_tree(columns, rows);
            assert!(tree.len() < rows);
            assert!(tree.iter().all(|line| measure_text_width(line) <= columns));
        }
    }

    #[test]
    fn a_small_window_drops_ended_agents_and_then_columns() {
        let trees = [large_tree(100, 9), large_tree(44, 9)].map(|tree| tree.join("\n"));
        insta::assert_snapshot!(console::strip_ansi_codes(&trees.join("\n\n")));
    }
}
