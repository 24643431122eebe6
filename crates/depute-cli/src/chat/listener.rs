//! Listens to the person during a turn, and decides what is an answer and what is a message.

use std::{
    io::{self, PipeWriter},
    sync::Arc,
    thread::JoinHandle,
};

use depute::{
    Conversation,
    host::Inbox,
    types::{Answer, Approver, BoxFuture, Cancel, Question},
};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use tokio::sync::oneshot;

use super::keys::{Keys, Typed};
use crate::{
    approver,
    output::Stream,
    progress::Progress,
    terminal::{BOLD, DIM, YELLOW, block, styled},
};

pub(super) struct Listener {
    progress: Arc<Progress>,
    cancel: Cancel,
    inbox: Inbox,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    keys: Keys,
    question: Option<(Question, oneshot::Sender<Answer>)>,
    /// Whether the line was begun before the question could be seen, and so is no answer.
    is_message: bool,
    /// The commands that wait for the turn's end, and whatever was typed after one.
    commands: Vec<String>,
}

/// The thread that reads the keys. It ends when the pipe is closed.
pub(super) struct Listening(Arc<Listener>, PipeWriter, JoinHandle<()>);

impl Listener {
    pub(super) fn start(
        progress: Arc<Progress>,
        cancel: Cancel,
        inbox: Inbox,
        draft: String,
    ) -> io::Result<Listening> {
        let state = Mutex::new(State {
            keys: draft.into(),
            ..State::default()
        });
        let (listener, (ended, end)) = (
            Arc::new(Self {
                progress,
                cancel,
                inbox,
                state,
            }),
            io::pipe()?,
        );
        listener.show(&listener.state.lock());
        let ours = listener.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            let stdin = io::stdin();
            loop {
                let mut both = [
                    PollFd::new(&ended, PollFlags::IN),
                    PollFd::new(&stdin, PollFlags::IN),
                ];
                let _ = poll(&mut both, None);
                let is_gone = both[1]
                    .revents()
                    .intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL);
                if is_gone {
                    return ours.cancel.cancel();
                }
                if !both[0].revents().is_empty() {
                    return;
                }
                ours.read(&mut ours.state.lock());
            }
        })?;
        Ok(Listening(listener, end, thread))
    }

    /// Takes all that has been typed. It never waits.
    fn read(&self, state: &mut State) {
        let mut bytes = vec![0; rustix::io::ioctl_fionread(io::stdin()).unwrap_or(0) as usize];
        let count = if bytes.is_empty() {
            0
        } else {
            rustix::io::read(io::stdin(), &mut bytes).unwrap_or(0)
        };
        for &byte in &bytes[..count] {
            match state.keys.push(byte) {
                Some(Typed::Interrupt) => self.cancel.cancel(),
                Some(Typed::Line(line)) => self.take(state, line),
                None => state.is_message &= !state.keys.is_empty() || byte == 0x1b,
            }
        }
        self.show(state);
    }

    fn take(&self, state: &mut State, line: String) {
        let is_message = std::mem::take(&mut state.is_message);
        let open = state.question.as_ref().filter(|_| !is_message);
        let note = match open.map(|(question, _)| approver::answer(&line, question)) {
            _ if line.trim().is_empty() => return,
            Some(Some(answer)) => {
                state
                    .question
                    .take()
                    .into_iter()
                    .for_each(|(_, asker)| drop(asker.send(answer.clone())));
                ""
            }
            // A slip of the finger is no message.
            Some(None) if line.trim().chars().count() < 4 => "  (that is no answer)",
            _ if Conversation::is_command(&line) || !state.commands.is_empty() => {
                state.commands.push(line.clone());
                "  (after this turn)"
            }
            _ => {
                self.inbox.send(line.clone());
                "  (for the agent's next step)"
            }
        };
        self.progress.write(&format!(
            "{} {}{}",
            styled(BOLD, "›"),
            block(&line),
            styled(DIM, note)
        ));
    }

    fn show(&self, state: &State) {
        let text = block(state.keys.text());
        self.progress
            .show_typed(match (&state.question, state.is_message) {
                (Some(_), false) => format!("{} {text}", styled(YELLOW, "answer ›")),
                (Some(_), true) => {
                    format!("› {text}  {}", styled(YELLOW, "(finish this, then answer)"))
                }
                _ if text.is_empty() => text,
                _ => format!("› {text}"),
            });
    }
}

/// Closes the question, even if its agent is stopped.
struct Open<'a>(&'a Listener);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.question = None;
        self.0.show(&state);
    }
}

impl Approver for Listener {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            self.progress.write(approver::describe(question).trim_end());
            Stream::Err.written().await;
            let ((asker, answer), _open) = (oneshot::channel(), Open(self));
            {
                let mut state = self.state.lock();
                self.read(&mut state);
                (state.question, state.is_message) =
                    (Some((question.clone(), asker)), !state.keys.is_empty());
                self.progress.write(&approver::choices(question));
                self.show(&state);
            }
            answer.await.unwrap_or(Answer::No(String::new()))
        })
    }
}

impl Listening {
    pub(super) fn approver(&self) -> Arc<dyn Approver> {
        self.0.clone()
    }

    /// Gives the commands that have waited, and the line that was left unfinished.
    pub(super) fn end(self) -> (Vec<String>, String) {
        let Self(listener, pipe, thread) = self;
        drop(pipe);
        let _ = thread.join();
        let State { commands, keys, .. } = std::mem::take(&mut *listener.state.lock());
        (commands, keys.text())
    }
}
