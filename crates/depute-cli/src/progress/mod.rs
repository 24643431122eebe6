//! Shows on standard error who is doing what: a live tree on a terminal, and plain lines elsewhere.

mod bar;
mod chat_turn;
pub(crate) mod lines;
mod previews;
mod reply;
mod screen;
mod tree;

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
    sync::{Arc, Weak},
    time::{Duration, Instant, SystemTime},
};

use depute::{
    Report, Status,
    host::{LiveView, TurnView},
    types::{Event, EventKind, ModelRef, Observer},
};
use parking_lot::Mutex;

pub(crate) use self::lines::label;
use self::{
    chat_turn::ChatTurn,
    screen::{Frame, Screen, Window},
};
use crate::{
    args::Cli,
    output::{self, Stream},
    terminal::{self, count, dollars, inline, quantity},
};

const TIME_BETWEEN_FRAMES: Duration = Duration::from_millis(100);
/// A terminal that is narrowed may wrap a long line into its history, where it can't be erased.
const MAX_TREE_COLUMNS: usize = 100;

/// Draws one turn of a run.
pub(crate) struct Progress {
    view: LiveView,
    state: Mutex<State>,
    started: Instant,
    is_quiet: bool,
    /// A batch has a bar in place of the tree, and too many events for a line each.
    is_batch: bool,
}

#[derive(Default)]
struct State {
    screen: Screen,
    /// Whether a tree or a bar is redrawn in place.
    is_live: bool,
    /// Whether a question has the screen.
    is_paused: bool,
    chat_turn: Option<ChatTurn>,
    /// The cheaper default models that a line has named.
    named_defaults: HashSet<ModelRef>,
}

/// Keeps the screen clear and still, for a question, until it is dropped.
pub(crate) struct Pause<'a>(&'a Progress);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_paused = false;
        self.0.draw(&mut state);
    }
}

impl Progress {
    /// Whether frames can be redrawn in place. With `--events` they can't, since those may go to the same terminal.
    pub(crate) fn can_be_live(cli: &Cli) -> bool {
        !cli.events
            && !cli.quiet
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    /// Starts to draw the turn that has been started in `view`.
    pub(crate) fn start(cli: &Cli, view: LiveView) -> Arc<Self> {
        let is_live = Self::can_be_live(cli);
        let is_batch = view.with_latest_turn(|_, turn| turn.batch.is_some());
        let progress = Arc::new(Self {
            view,
            state: Mutex::new(State {
                is_live,
                ..State::default()
            }),
            started: Instant::now(),
            is_quiet: cli.quiet,
            is_batch: is_batch.unwrap_or(false),
        });
        if is_live {
            output::detach();
            let weak = Arc::downgrade(&progress);
            std::thread::spawn(move || redraw_while_alive(&weak));
        }
        progress
    }

    /// Starts to draw a chat's turn, which also shows the replies as they come and what the person types.
    pub(crate) fn start_chat_turn(cli: &Cli, view: LiveView) -> Arc<Self> {
        let progress = Self::start(cli, view);
        progress.state.lock().chat_turn = Some(ChatTurn::default());
        progress
    }

    /// Writes lines that stay. They must be safe to show.
    pub(crate) fn write(&self, lines: &str) {
        let mut state = self.state.lock();
        state.screen.queue_line(lines);
        self.draw(&mut state);
    }

    /// Shows the line that the person is typing in a chat. It must be safe to show.
    pub(crate) fn show_typed(&self, line: String) {
        let mut state = self.state.lock();
        if let Some(turn) = &mut state.chat_turn {
            turn.typed = line;
        }
        self.draw(&mut state);
    }

    pub(crate) fn pause(&self) -> Pause<'_> {
        let mut state = self.state.lock();
        state.screen.draw(None);
        state.is_paused = true;
        Pause(self)
    }

    /// Lets `write` use the terminal between two frames.
    pub(crate) fn between_frames(&self, write: impl FnOnce()) {
        let mut state = self.state.lock();
        if state.screen.has_frame() && io::stdout().is_terminal() {
            state.screen.draw(None);
        }
        write();
    }

    /// Draws the last frame, and leaves it on the screen.
    pub(crate) fn finish(&self) {
        let mut state = self.state.lock();
        // A chat's turn ends with a line of its own, so only the children's rows stay.
        let skipped = usize::from(state.chat_turn.take().is_some());
        if let Some(frame) = self.frame(&state) {
            for line in frame.lines.iter().skip(skipped) {
                state.screen.queue_line(line);
            }
        }
        state.screen.draw(None);
        state.is_live = false;
    }

    /// Prints the line that sums a run up. A batch says in `rows` what came of those.
    pub(crate) fn print_summary(&self, report: &Report, rows: Option<String>) {
        if self.is_quiet {
            return;
        }
        let status = lines::status(report.status);
        let seconds = self.started.elapsed().as_secs_f64();
        let preposition = if report.status == Status::Completed {
            "in"
        } else {
            "after"
        };
        let mut parts = vec![format!("{status} {preposition} {seconds:.1} s")];
        parts.extend(rows);
        if !report.children.is_empty() {
            parts.push(count(report.agents().len() - 1, "sub-agent"));
        }
        if report
            .verification
            .as_ref()
            .is_some_and(|verification| verification.passed)
        {
            parts.push("verified".into());
        }
        parts.push(format!("{} tokens", quantity(report.usage.tokens())));
        parts.push(match report.usage.cost_usd {
            Some(cost) => dollars(Some(cost)),
            None => "cost unknown".into(),
        });
        if let Some(percent) = report.usage.cached_percent() {
            parts.push(format!("{percent}% of input from the cache"));
        }
        if !report.changed_files.is_empty() {
            parts.push(format!(
                "{} changed",
                count(report.changed_files.len(), "file")
            ));
        }
        parts.push(format!("run {}", inline(&report.id)));
        terminal::status(&(parts.join(", ") + "\n"));
    }

    fn draw(&self, state: &mut State) {
        if !state.is_paused {
            let frame = self.frame(state);
            state.screen.draw(frame);
        }
    }

    fn frame(&self, state: &State) -> Option<Frame> {
        if !state.is_live {
            return None;
        }
        let window = Window::measure();
        let columns = window.columns.min(MAX_TREE_COLUMNS);
        // A chat's reply gets the other half.
        let rows = if state.chat_turn.is_some() {
            window.rows / 2
        } else {
            window.rows
        };
        let mut lines = self.view.with_latest_turn(|run, turn| match &turn.batch {
            Some(batch) => vec![bar::render(batch, turn.usage, window.columns)],
            None => tree::render(run, turn, SystemTime::now(), Window { rows, columns }),
        })?;
        if let Some(turn) = &state.chat_turn {
            let is_idle = self
                .view
                .read()
                .turn
                .as_ref()
                .is_some_and(TurnView::is_idle);
            lines = turn.frame(lines, is_idle, Window { columns, ..window });
        }
        Some(Frame { lines, window })
    }

    /// Whether this event is the first to start an agent on its cheaper default model, which is worth a line.
    fn names_new_default(&self, state: &mut State, event: &Event) -> bool {
        match &event.kind {
            EventKind::Started {
                model,
                cheaper_default: true,
                ..
            } if !self.is_quiet => state.named_defaults.insert(model.clone()),
            _ => false,
        }
    }
}

fn redraw_while_alive(progress: &Weak<Progress>) {
    while let Some(progress) = progress.upgrade() {
        // A terminal that is paused gets no pile of frames.
        if Stream::Err.backlog() == 0 {
            progress.draw(&mut progress.state.lock());
        }
        drop(progress);
        std::thread::sleep(TIME_BETWEEN_FRAMES);
    }
}

impl Observer for Progress {
    fn observe(&self, event: &Event) {
        let state = &mut *self.state.lock();
        if let Some(turn) = &mut state.chat_turn {
            let text = turn.text_for(event, &self.view.read());
            state.screen.queue(&text);
        }
        let has_tree = state.is_live && !self.is_batch;
        let writes_every_line = !has_tree && !self.is_batch && !self.is_quiet;
        let is_written = writes_every_line
            || self.names_new_default(state, event)
            || lines::is_important(event, self.is_quiet);
        if writes_every_line {
            for row in previews::rows(event) {
                state.screen.queue_line(&format!("  {row}"));
                self.draw(state);
            }
        }
        if is_written && let Some(line) = lines::line(event) {
            state.screen.queue_line(&line);
            // Above a tree, the line waits for the next frame.
            if !has_tree {
                self.draw(state);
            }
        }
    }
}
