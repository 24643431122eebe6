//! The line editor, and the terminal's modes around it.

use std::{
    fs::DirBuilder,
    io::{self, IsTerminal},
    os::unix::fs::DirBuilderExt,
};

use anyhow::Result;
use camino::Utf8PathBuf;
use depute::host::Completions;
use parking_lot::Mutex;
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};
use rustyline::{
    Behavior, Cmd, CompletionType, Config, Context, ExternalPrinter, KeyCode, KeyEvent, Modifiers,
    completion::Completer,
    error::ReadlineError,
    highlight::Highlighter,
    hint::Hinter,
    history::FileHistory,
    validate::{ValidationContext, ValidationResult, Validator},
};

use crate::{output::Stream, terminal};

const PROMPT: &str = "› ";
const STYLED_PROMPT: &str = "\x1b[1m›\x1b[0m ";
const MAX_HISTORY: usize = 1000;
pub(super) const PASTE_ON: &str = "\x1b[?2004h";
const PASTE_OFF: &str = "\x1b[?2004l";

/// Keeps the terminal from echoing, and from acting on keys, until it is dropped.
pub(super) struct RawMode {
    original: Termios,
}

impl RawMode {
    pub(super) fn enable() -> io::Result<Self> {
        let original = tcgetattr(io::stdin())?;
        let mut raw = original.clone();
        raw.local_modes
            .remove(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG | LocalModes::IEXTEN);
        // A read returns as soon as there is one byte.
        raw.special_codes[SpecialCodeIndex::VMIN] = 1;
        raw.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self { original })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
        Stream::Err.send(PASTE_OFF.into());
    }
}

pub(super) struct Editor {
    lines: rustyline::Editor<Helper, FileHistory>,
    history: Utf8PathBuf,
}

struct Helper(Completions);

impl Editor {
    pub(super) fn new(completions: Completions, history: Utf8PathBuf) -> Result<Self> {
        let config = Config::builder()
            .max_history_size(MAX_HISTORY)?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .behavior(if io::stdout().is_terminal() {
                Behavior::Stdio
            } else {
                Behavior::PreferTerm
            });
        let mut lines = rustyline::Editor::with_config(config.build())?;
        lines.set_helper(Some(Helper(completions)));
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        // There is no history file at first.
        let _ = lines.load_history(&history);
        Ok(Self { lines, history })
    }

    /// The next input, which starts as `draft`. `None` once the person leaves.
    pub(super) fn read(&mut self, mut draft: &str) -> Option<String> {
        loop {
            crate::output::flush();
            let prompt = (PROMPT, terminal::for_status(STYLED_PROMPT.into()));
            let initial = (std::mem::take(&mut draft), "");
            match self.lines.readline_with_initial(&prompt, initial) {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => {
                    self.remember(&line);
                    return Some(line.replace("\\\n", "\n"));
                }
                Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => {
                    terminal::status(&(terminal::styled(terminal::DIM, "Ctrl-D leaves.") + "\n"));
                }
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    terminal::error("that was not UTF-8; set the terminal's encoding to it");
                }
                // The input has ended, or the terminal is gone.
                Err(_) => return None,
            }
        }
    }

    /// A function that prints a warning above the line that is being edited. Any thread may call it.
    pub(super) fn warning_printer(&mut self) -> impl Fn(&str) + Send + Sync + use<> {
        let printer = Mutex::new(self.lines.create_external_printer().ok());
        move |warning| {
            let line = terminal::for_status(terminal::warning_line(warning)) + "\n";
            let printed = printer.lock().as_mut().map(|printer| printer.print(line));
            if !matches!(printed, Some(Ok(()))) {
                terminal::warning(warning);
            }
        }
    }

    /// Adds a line to the history. Failures are ignored, since a chat works without one.
    pub(super) fn remember(&mut self, line: &str) {
        if let Some(folder) = self.history.parent() {
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        }
        if self.lines.add_history_entry(line).is_ok() {
            let _ = self.lines.append_history(&self.history);
        }
    }
}

impl Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.0.of(&line[..cursor]))
    }
}

impl Validator for Helper {
    fn validate(&self, line: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if line.input().ends_with('\\') {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Hinter for Helper {
    type Hint = String;
}

impl Highlighter for Helper {}

impl rustyline::Helper for Helper {}
