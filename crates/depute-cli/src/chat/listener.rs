//! Reads the keyboard during a turn, and decides what is an answer and what is a message.

use std::{
    io::{self, PipeReader, PipeWriter},
    sync::Arc,
    thread::JoinHandle,
};

use depute::{
    Conversation, RunHandle,
    host::{Interjection, Interjections, QuestionView, Response},
    types::Answer,
};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};

use super::{
    keys::{ESCAPE, Keys, Typed},
    responses,
};
use crate::{
    advice, approver,
    output::Stream,
    progress::Progress,
    terminal::{BOLD, DIM, RED, YELLOW, block, styled},
};

/// While a question is open, a shorter line that doesn't answer it is taken for a typo, and not for a message.
const SHORTEST_MESSAGE: usize = 4;

/// Reads keys on a thread of its own until it is [stopped](Self::stop).
pub(super) struct Listener {
    keyboard: Arc<Keyboard>,
    /// Closing this ends the thread.
    stop: PipeWriter,
    thread: JoinHandle<()>,
}

/// What was typed during a turn, and not used in it.
#[derive(Default)]
pub(super) struct Unused {
    /// The commands that waited for the turn's end, and whatever was typed after one.
    pub(super) commands: Vec<String>,
    /// The line that was left unfinished.
    pub(super) draft: String,
    /// Whether the turn was cancelled by `/quit`.
    pub(super) wants_to_leave: bool,
}

struct Keyboard {
    progress: Arc<Progress>,
    run: RunHandle,
    interjections: Interjections,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    keys: Keys,
    /// The question, once it is on the screen.
    question: Option<QuestionView>,
    /// Whether the line was begun before the question could be seen, and so is no answer.
    is_message: bool,
    commands: Vec<String>,
    wants_to_leave: bool,
}

impl Listener {
    /// Starts to read, with `draft` as the line so far.
    pub(super) fn start(
        progress: Arc<Progress>,
        conversation: &Conversation,
        draft: String,
    ) -> io::Result<Self> {
        let keyboard = Arc::new(Keyboard {
            progress,
            run: conversation.handle().clone(),
            interjections: conversation.interjections(),
            state: Mutex::new(State {
                keys: draft.into(),
                ..State::default()
            }),
        });
        keyboard.show(&keyboard.state.lock());
        let (stopped, stop) = io::pipe()?;
        let thread = std::thread::Builder::new().spawn({
            let keyboard = keyboard.clone();
            move || keyboard.read_until(&stopped)
        })?;
        Ok(Self {
            keyboard,
            stop,
            thread,
        })
    }

    /// Shows a question until the future is dropped. The reading thread gives the answer to the run's handle, which
    /// then drops the future.
    pub(super) async fn show_question(&self, question: &QuestionView) -> Answer {
        let keyboard = &*self.keyboard;
        keyboard
            .progress
            .write(approver::describe(question).trim_end());
        Stream::Err.written().await;
        let _shown = keyboard.open_question(question);
        std::future::pending().await
    }

    pub(super) fn stop(self) -> Unused {
        drop(self.stop);
        let _ = self.thread.join();
        let state = std::mem::take(&mut *self.keyboard.state.lock());
        Unused {
            commands: state.commands,
            draft: state.keys.text(),
            wants_to_leave: state.wants_to_leave,
        }
    }
}

/// Takes the question off the screen when it is dropped.
struct ShownQuestion<'a>(&'a Keyboard);

impl Drop for ShownQuestion<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.question = None;
        self.0.show(&state);
    }
}

impl Keyboard {
    /// Reads keys until the other end of `stopped` is closed. If the terminal goes away, the turn is cancelled.
    fn read_until(&self, stopped: &PipeReader) {
        let stdin = io::stdin();
        loop {
            let mut sources = [
                PollFd::new(stopped, PollFlags::IN),
                PollFd::new(&stdin, PollFlags::IN),
            ];
            let _ = poll(&mut sources, None);
            let [stop_events, key_events] = sources.map(|source| source.revents());
            if key_events.intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL) {
                self.run.cancel();
                return;
            }
            if !stop_events.is_empty() {
                return;
            }
            self.read_available(&mut self.state.lock());
        }
    }

    fn open_question(&self, question: &QuestionView) -> ShownQuestion<'_> {
        let mut state = self.state.lock();
        // What was typed before the question was shown is no answer to it.
        self.read_available(&mut state);
        state.question = Some(question.clone());
        state.is_message = !state.keys.is_empty();
        self.progress.write(&approver::choices(question));
        self.show(&state);
        ShownQuestion(self)
    }

    fn read_available(&self, state: &mut State) {
        for byte in available_bytes() {
            match state.keys.push(byte) {
                Some(Typed::Interrupt) => self.run.cancel(),
                Some(Typed::Line(line)) => self.take_line(state, &line),
                // Erasing a message makes way for an answer.
                None if state.keys.is_empty() && byte != ESCAPE => state.is_message = false,
                None => {}
            }
        }
        self.show(state);
    }

    fn take_line(&self, state: &mut State, line: &str) {
        let is_message = std::mem::take(&mut state.is_message);
        if line.trim().is_empty() {
            return;
        }
        if !is_message && let Some(note) = self.try_as_answer(state, line) {
            return self.echo(line, note);
        }
        // A prompt may depend on a command before it, such as `/undo`.
        if !state.commands.is_empty() && !Conversation::is_command(line) {
            return self.keep_for_later(state, line);
        }
        let was_idle = self.interjections.is_idle();
        match self.interjections.take(line) {
            Ok(Interjection::Sent) if was_idle => self.echo(line, ""),
            Ok(Interjection::Sent) => self.echo(line, "  (for the agent's next step)"),
            Ok(Interjection::Answered(Response::End)) => {
                state.wants_to_leave = true;
                self.echo(line, "");
            }
            Ok(Interjection::Answered(response)) => {
                self.echo(line, "");
                self.progress.write(responses::render(response).trim_end());
            }
            Ok(_) => self.keep_for_later(state, line),
            Err(error) => {
                self.echo(line, "");
                let message = block(advice::message_with_advice(&error.into()));
                self.progress
                    .write(&format!("{} {message}", styled(RED, "error:")));
            }
        }
    }

    fn keep_for_later(&self, state: &mut State, line: &str) {
        state.commands.push(line.into());
        self.echo(line, "  (after this turn)");
    }

    fn echo(&self, line: &str, note: &str) {
        let echo = format!("{} {}{}", styled(BOLD, "›"), block(line), styled(DIM, note));
        self.progress.write(&echo);
    }

    /// Answers the open question with `line`. Returns the note to echo after it, unless the line is a message.
    fn try_as_answer(&self, state: &mut State, line: &str) -> Option<&'static str> {
        let question = state.question.as_ref()?;
        let Some(answer) = approver::parse_answer(line, question) else {
            let is_typo = line.trim().chars().count() < SHORTEST_MESSAGE;
            return is_typo.then_some("  (that is no answer)");
        };
        // The agent may have been stopped just now, and then needs no answer.
        let _ = self.run.answer(question.number, answer);
        state.question = None;
        Some("")
    }

    fn show(&self, state: &State) {
        let text = block(state.keys.text());
        self.progress.show_typed(match &state.question {
            Some(_) if state.is_message => {
                format!("› {text}  {}", styled(YELLOW, "(finish this, then answer)"))
            }
            Some(_) => format!("{} {text}", styled(YELLOW, "answer ›")),
            None if text.is_empty() => text,
            None => format!("› {text}"),
        });
    }
}

/// All that has been typed and not read yet. It never waits.
fn available_bytes() -> Vec<u8> {
    let available = rustix::io::ioctl_fionread(io::stdin()).unwrap_or(0);
    let mut bytes = vec![0; available as usize];
    if !bytes.is_empty() {
        let count = rustix::io::read(io::stdin(), &mut bytes).unwrap_or(0);
        bytes.truncate(count);
    }
    bytes
}
