//! Shows on standard error who is doing what: a live tree on a terminal, and plain lines elsewhere.

mod bar;
pub(crate) mod lines;
mod reply;
mod tree;
mod turn;

use std::{
    collections::HashSet,
    io::{self, IsTerminal},
    sync::Arc,
    time::{Duration, Instant},
};

use depute::{
    Report, Status,
    text::one_line,
    types::{Event, EventKind, ModelRef, Observer, RunId},
};
use parking_lot::Mutex;

use self::{bar::Bar, tree::Tree, turn::Turn};
use crate::{
    args::Cli,
    output::{self, Stream},
    terminal::{self, count, dollars, inline, quantity},
};

const FRAME: Duration = Duration::from_millis(100);
/// From the second column, since tmux keeps a screen that is erased from its corner in its history.
const ERASE_BELOW: &str = "\r\x1b[K \x1b[J\r";
/// A terminal that is narrowed may wrap a long line into its history, where it can't be erased.
const MAX_COLUMNS: usize = 100;
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

pub(crate) struct Progress {
    screen: Mutex<Screen>,
    started: Instant,
    is_quiet: bool,
}

#[derive(Default)]
struct Screen {
    tree: Option<Tree>,
    bar: Option<Bar>,
    /// Where this is a conversation's turn.
    turn: Option<Turn>,
    /// Whether only the lines that must stay are written. A batch has too many events for a line each.
    is_terse: bool,
    /// The default models that have been told of above the tree.
    defaults_told: HashSet<ModelRef>,
    /// The lines that are to stay, and aren't written yet.
    pending: String,
    /// Whether a frame is on the screen. The cursor is then at its start.
    is_drawn: bool,
    /// The latest frame, and the window's size then.
    last: (Vec<String>, (u16, u16)),
    held: bool,
}

/// Keeps the screen clear and still, for a question, until it is dropped.
pub(crate) struct Hold<'a>(&'a Progress);

/// An agent's name, and a child's number.
pub(crate) fn label(agent: &str, id: &RunId) -> String {
    let number = id.lineage().map(|(_, number)| format!(" #{number}"));
    format!(
        "{}{}",
        inline(one_line(agent, 24)),
        number.unwrap_or_default()
    )
}

impl Progress {
    /// Events may go to the same terminal.
    pub(crate) fn can_be_live(cli: &Cli) -> bool {
        !cli.events
            && !cli.quiet
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    /// A batch has `rows`.
    pub(crate) fn start(cli: &Cli, rows: Option<usize>) -> Arc<Self> {
        let live = Self::can_be_live(cli);
        let (tree, bar) = (
            (live && rows.is_none()).then(Tree::default),
            rows.filter(|_| live).map(Bar::new),
        );
        let screen = Mutex::new(Screen {
            tree,
            bar,
            is_terse: cli.quiet || rows.is_some(),
            ..Screen::default()
        });
        let progress = Arc::new(Self {
            screen,
            started: Instant::now(),
            is_quiet: cli.quiet,
        });
        if live {
            output::detach();
            let weak = Arc::downgrade(&progress);
            // A terminal that is paused gets no pile of frames.
            let draw = |progress: Arc<Self>| {
                (Stream::Err.backlog() == 0).then(|| progress.screen.lock().draw())
            };
            std::thread::spawn(move || {
                while weak.upgrade().map(draw).is_some() {
                    std::thread::sleep(FRAME);
                }
            });
        }
        progress
    }

    /// Shows a conversation's turn: the replies as they come, and what the person types.
    pub(crate) fn of_turn(cli: &Cli) -> Arc<Self> {
        let progress = Self::start(cli, None);
        progress.screen.lock().turn = Some(Turn::default());
        progress
    }

    /// Writes safe lines that stay.
    pub(crate) fn write(&self, lines: &str) {
        let mut screen = self.screen.lock();
        screen.pending.extend([lines, "\n"]);
        screen.draw();
    }

    /// Shows the line that the person is typing, which is safe already.
    pub(crate) fn show_typed(&self, line: String) {
        let mut screen = self.screen.lock();
        screen
            .turn
            .iter_mut()
            .for_each(|turn| turn.typed.clone_from(&line));
        screen.draw();
    }

    pub(crate) fn hold(&self) -> Hold<'_> {
        let mut screen = self.screen.lock();
        screen.replace(&[]);
        screen.held = true;
        Hold(self)
    }

    /// Lets `write` use the terminal between two frames.
    pub(crate) fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        let mut screen = self.screen.lock();
        if !screen.held && screen.is_drawn && io::stdout().is_terminal() {
            screen.replace(&[]);
        }
        write()
    }

    /// Draws the tree for the last time, and leaves it.
    pub(crate) fn finish(&self) {
        let mut screen = self.screen.lock();
        let is_turn = screen.turn.take().is_some();
        // Of a turn only the children's rows stay, since it ends with a line of its own.
        let frame = screen.frame().into_iter().skip(is_turn.into());
        let frame = Vec::from_iter(frame);
        screen
            .pending
            .extend(frame.iter().flat_map(|line| [line, "\n"]));
        screen.replace(&[]);
        *screen = Screen::default();
    }

    pub(crate) fn sum_up(&self, report: &Report, rows: Option<String>) {
        if self.is_quiet {
            return;
        }
        let (usage, files) = (report.usage, report.changed_files.len());
        let parts = [
            Some(format!(
                "{} {} {:.1} s",
                lines::status(report.status),
                if report.status == Status::Completed {
                    "in"
                } else {
                    "after"
                },
                self.started.elapsed().as_secs_f64()
            )),
            rows,
            (!report.children.is_empty()).then(|| count(report.children.len(), "sub-agent")),
            Some(format!("{} tokens", quantity(usage.tokens()))),
            Some(
                usage
                    .cost_usd
                    .map_or("cost unknown".into(), |cost| dollars(Some(cost))),
            ),
            usage
                .cached_percent()
                .map(|percent| format!("{percent}% of input from the cache")),
            (files > 0).then(|| format!("{} changed", count(files, "file"))),
            Some(format!("run {}", inline(&report.id))),
        ];
        terminal::status(&(Vec::from_iter(parts.into_iter().flatten()).join(", ") + "\n"));
    }
}

impl Screen {
    fn draw(&mut self) {
        if self.held {
            return;
        }
        let now = (
            self.frame(),
            if self.tree.is_some() || self.bar.is_some() {
                console::Term::stderr().size()
            } else {
                (0, 0)
            },
        );
        if !self.is_drawn || !self.pending.is_empty() || now != self.last {
            self.replace(&now.0);
            self.last = now;
        }
    }

    fn frame(&self) -> Vec<String> {
        let size = || console::Term::stderr().size();
        let tree = self.tree.as_ref().map(|tree| {
            let (rows, columns) = size();
            let (columns, rows) = (usize::from(columns).min(MAX_COLUMNS), usize::from(rows));
            match &self.turn {
                Some(turn) => turn.frame(
                    tree.render(Instant::now(), columns, rows / 2),
                    columns,
                    rows,
                ),
                None => tree.render(Instant::now(), columns, rows),
            }
        });
        tree.or_else(|| Some(vec![self.bar.as_ref()?.render(size().1.into())]))
            .unwrap_or_default()
    }

    /// Erases the frame, writes the lines that stay, and draws `frame` below them.
    ///
    /// Terminals differ on how they wrap old lines when they are resized, but all keep the cursor on its line. So it
    /// waits at the start of the frame, and all below it is ours. `NO_COLOR` leaves cursor moves alone.
    fn replace(&mut self, frame: &[String]) {
        let mut text = String::from(if self.is_drawn { ERASE_BELOW } else { "" });
        text.push_str(&terminal::for_status(std::mem::take(&mut self.pending)));
        self.is_drawn = !frame.is_empty();
        if self.is_drawn {
            // The window may have narrowed since it was measured, and a wrapped line would spoil the count.
            text.extend([
                WRAP_OFF,
                &terminal::for_status(frame.join("\n")),
                WRAP_ON,
                "\r",
            ]);
            text.extend((frame.len() > 1).then(|| format!("\x1b[{}A", frame.len() - 1)));
        }
        Stream::Err.send(text);
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut screen = self.0.screen.lock();
        screen.held = false;
        screen.draw();
    }
}

impl Observer for Progress {
    fn observe(&self, event: &Event) {
        let mut screen = self.screen.lock();
        let live = screen
            .tree
            .as_mut()
            .map(|tree| tree.update(event, Instant::now()))
            .is_some();
        screen.bar.iter_mut().for_each(|bar| bar.update(event));
        let of_turn = screen
            .turn
            .as_mut()
            .map(|turn| turn.update(event))
            .unwrap_or_default();
        screen.pending.push_str(&of_turn);
        let tells_of_default = match &event.kind {
            EventKind::Started {
                model,
                cheaper_default,
                ..
            } => *cheaper_default && !self.is_quiet && screen.defaults_told.insert(model.clone()),
            _ => false,
        };
        let is_written = !(live || screen.is_terse) || tells_of_default || lines::must_stay(event);
        if let Some(line) = is_written.then(|| lines::line(event)).flatten() {
            screen.pending.extend([line.as_str(), "\n"]);
            if !live {
                screen.draw();
            }
        }
    }
}
