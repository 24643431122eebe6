//! A conversation for a server, whose input comes at any time and on any thread.

use std::sync::Arc;

use depute_journal::OtherProjects;
use depute_runtime::blocking;
use depute_types::{Report, RunId, Status};
use parking_lot::Mutex;

use super::{
    Conversation, ConversationError, Interjection, Interjections, Response,
    input::{self, Input},
};
use crate::{Opening, Project, RunError, RunHandle, Turn, chat_commands::Command};

/// A [`Conversation`] that takes input whether or not a turn is under way. Clones are the same conversation.
///
/// It is always the same run, and has its id from the start. Its record is locked only while its agents or commands are
/// at work, so another process can undo or resume it in between.
#[derive(Clone)]
pub struct SharedConversation {
    id: RunId,
    handle: RunHandle,
    conversation: Arc<Mutex<Conversation>>,
}

/// How the work that one input began has ended.
#[non_exhaustive]
pub struct Ending {
    /// The report of the last turn.
    pub report: Report,
    /// What was said during that turn and never read. Give it back to the person.
    pub unsent: Option<String>,
}

/// What becomes of the messages that a turn ended without reading.
enum Unread {
    Nothing,
    NextTurn(Box<Turn>),
    Unsent(String),
}

impl SharedConversation {
    /// A new conversation. Nothing is recorded or sent until its first turn. It blocks.
    pub fn new(project: Project, mut opening: Opening) -> Result<Self, ConversationError> {
        opening.frees_record = true;
        Self::of(Conversation::new(project, opening)?)
    }

    /// Continues a recorded run of this project. It blocks.
    pub fn resume(project: Project, id: &str) -> Result<Self, ConversationError> {
        let mut opening = Opening::default();
        opening.frees_record = true;
        Self::of(Conversation::resume(
            project,
            opening,
            id,
            OtherProjects::Refuse,
        )?)
    }

    /// The same conversation under the settings of `project`. It keeps `/auto`, and the output of the person's own commands.
    pub fn reopen(&self, project: Project) -> Result<Self, ConversationError> {
        let reopened = Self::resume(project, self.id.as_str())?;
        reopened.handle.take_over_from(&self.handle);
        Ok(reopened)
    }

    fn of(conversation: Conversation) -> Result<Self, ConversationError> {
        let handle = conversation.handle().clone();
        Ok(Self {
            id: handle.reserve_id()?,
            handle,
            conversation: Arc::new(Mutex::new(conversation)),
        })
    }

    /// The id that the run has, or will have with its first turn.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// The handle of the run.
    pub fn handle(&self) -> &RunHandle {
        &self.handle
    }

    /// Whether a turn is under way whose agent has answered all that it was sent, and only waits for background children.
    pub fn is_idle(&self) -> bool {
        Interjections(self.handle.clone()).is_idle()
    }

    /// Takes any input of a chat. It blocks. Give a [`Response::Turn`] to [`finish`](Self::finish).
    ///
    /// During a turn, a prompt [joins](Response::Joined) that, and what can't is refused. `/new` and `/quit` change
    /// nothing, and give [`Response::End`].
    pub fn take(&self, input: &str) -> Result<Response, ConversationError> {
        let parsed = input::parse(input.trim(), self.handle.project().registry())?;
        if matches!(parsed, Input::Command(Command::New | Command::Quit, _)) {
            return Ok(Response::End);
        }
        // `finish` takes this lock too, so what joins a turn that is just ending is found there.
        let mut conversation = self.conversation.lock();
        if !self.handle.is_in_turn() {
            return conversation.take_parsed(parsed);
        }
        match conversation.interjections().take_parsed(parsed)? {
            Interjection::Sent => Ok(Response::Joined),
            Interjection::Answered(response) => Ok(response),
            Interjection::Later => Err(RunError::TurnUnderWay.into()),
        }
    }

    /// Runs a turn to its end, with its questions in the handle's view. If the agent completed before it had read all that
    /// joined the turn, that becomes the next turn.
    pub async fn finish(&self, mut turn: Turn) -> Ending {
        loop {
            let report = turn.interactive().finish().await;
            let shared = self.clone();
            let status = report.status;
            let unsent = match blocking(move || shared.deal_with_unread(status)).await {
                Unread::Nothing => None,
                Unread::Unsent(text) => Some(text),
                Unread::NextTurn(next) => {
                    turn = *next;
                    continue;
                }
            };
            return Ending { report, unsent };
        }
    }

    fn deal_with_unread(&self, status: Status) -> Unread {
        let conversation = self.conversation.lock();
        // A turn that has begun meanwhile reads the mailbox itself.
        if self.handle.is_in_turn() {
            return Unread::Nothing;
        }
        let Some(unread) = conversation.take_unread() else {
            return Unread::Nothing;
        };
        if status == Status::Completed
            && let Ok(Response::Turn(turn)) = conversation.say(&unread)
        {
            return Unread::NextTurn(turn);
        }
        Unread::Unsent(unread)
    }
}
