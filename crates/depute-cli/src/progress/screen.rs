//! The bottom of the terminal: a frame that is redrawn in place, below lines that stay.

use crate::{output::Stream, terminal};

/// It erases from the second column, since tmux keeps a screen that is erased from its corner in its history.
const ERASE_BELOW: &str = "\r\x1b[K \x1b[J\r";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// The size of the terminal's window.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Window {
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl Window {
    pub(super) fn measure() -> Self {
        let (rows, columns) = console::Term::stderr().size();
        Self {
            rows: rows.into(),
            columns: columns.into(),
        }
    }
}

/// Lines that were laid out for a window.
#[derive(PartialEq)]
pub(super) struct Frame {
    pub(super) lines: Vec<String>,
    pub(super) window: Window,
}

#[derive(Default)]
pub(super) struct Screen {
    /// The lines that are to stay, and aren't written yet.
    pending: String,
    /// The frame that is on the screen. The cursor is then at its start.
    drawn: Option<Frame>,
}

impl Screen {
    /// Adds text that the next drawing writes above the frame. It must be safe, and end in a line end.
    pub(super) fn queue(&mut self, text: &str) {
        self.pending.push_str(text);
    }

    pub(super) fn queue_line(&mut self, line: &str) {
        self.pending.extend([line, "\n"]);
    }

    pub(super) fn has_frame(&self) -> bool {
        self.drawn.is_some()
    }

    /// Erases the old frame, writes the queued lines, and draws `frame` below them.
    ///
    /// Terminals differ on how they wrap old lines when they are resized, but all keep the cursor on its line. So it
    /// waits at the start of the frame, and all below it is ours. `NO_COLOR` leaves cursor moves alone.
    pub(super) fn draw(&mut self, frame: Option<Frame>) {
        let frame = frame.filter(|frame| !frame.lines.is_empty());
        if self.pending.is_empty() && frame == self.drawn {
            return;
        }
        let mut text = String::new();
        if self.has_frame() {
            text.push_str(ERASE_BELOW);
        }
        text.push_str(&terminal::for_status(std::mem::take(&mut self.pending)));
        if let Some(Frame { lines, .. }) = &frame {
            // The window may have narrowed since it was measured, and a wrapped line would spoil the count.
            text.extend([
                WRAP_OFF,
                &terminal::for_status(lines.join("\n")),
                WRAP_ON,
                "\r",
            ]);
            if lines.len() > 1 {
                text.push_str(&format!("\x1b[{}A", lines.len() - 1));
            }
        }
        Stream::Err.send(text);
        self.drawn = frame;
    }
}
