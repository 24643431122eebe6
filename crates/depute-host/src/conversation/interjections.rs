//! The input that a conversation takes at any time, even during a turn.

use depute_types::RunId;

use super::{
    error::ConversationError,
    input::{self, Input},
    replies,
    response::Response,
    tasks,
};
use crate::{Detail, Operation, RunError, RunHandle, chat_commands::Command};

/// Takes what a person types while a turn is under way. Clones are cheap, and any thread may use one.
#[derive(Clone)]
pub struct Interjections(pub(super) RunHandle);

/// What came of input during a turn.
#[non_exhaustive]
pub enum Interjection {
    /// The input has joined the turn. The conversation's agent reads it before its next request.
    Sent,
    /// The input is dealt with. The response is never a turn.
    Answered(Response),
    /// The input can't be taken before the turn has ended.
    Later,
}

impl Interjections {
    /// Whether the turn's agent has answered all that it was sent, and only waits for its background children.
    pub fn is_idle(&self) -> bool {
        let is_waiting = self
            .0
            .view()
            .read()
            .turn
            .as_ref()
            .is_some_and(|turn| turn.is_idle());
        is_waiting && self.0.mailbox().is_some_and(|mailbox| mailbox.is_quiet())
    }

    /// Whether `input` is about running sub-agents: `/tasks`, `/stop N` or `@N TEXT`.
    pub fn is_steering(&self, input: &str) -> bool {
        matches!(
            input::parse(input.trim(), self.0.project().registry()),
            Ok(Input::Message(..) | Input::Command(Command::Tasks | Command::Stop, _))
        )
    }

    /// Takes a prompt, steering, or a command that only shows something. A skill, `@AGENT` and `/quit` are taken once
    /// the agent is [idle](Self::is_idle), and `/quit` then cancels the turn.
    pub fn take(&self, input: &str) -> Result<Interjection, ConversationError> {
        self.take_parsed(input::parse(input.trim(), self.0.project().registry())?)
    }

    pub(super) fn take_parsed(&self, input: Input<'_>) -> Result<Interjection, ConversationError> {
        Ok(match input {
            Input::Operation(operation)
                if matches!(operation, Operation::Prompt(_)) || self.is_idle() =>
            {
                self.0.join_turn(operation)?;
                Interjection::Sent
            }
            Input::Operation(_) | Input::OwnCommand(_) => Interjection::Later,
            Input::Message(path, text) => Interjection::Answered(self.send(path, text)?),
            Input::Command(Command::Quit, _) if self.is_idle() => {
                self.0.cancel();
                Interjection::Answered(Response::End)
            }
            Input::Command(command, argument) => match self.run_command(command, argument)? {
                Some(response) => Interjection::Answered(response),
                None => Interjection::Later,
            },
        })
    }

    /// Runs a command, unless it is one that needs the conversation to be between two turns.
    pub(super) fn run_command(
        &self,
        command: Command,
        argument: &str,
    ) -> Result<Option<Response>, ConversationError> {
        let handle = &self.0;
        let text = match command {
            Command::Agents => replies::agents(handle.project().registry()),
            Command::Help => replies::help(),
            Command::Cost => replies::cost(&handle.view().read()),
            Command::Tasks => tasks::list(handle),
            Command::Auto => self.switch_auto_approve(argument)?,
            Command::Stop => self.stop(argument)?,
            Command::Diff => return self.diffs().map(Some),
            Command::Model if argument.is_empty() => self.model()?,
            Command::Model
            | Command::Retry
            | Command::Undo
            | Command::Redo
            | Command::Apply
            | Command::Compact
            | Command::New
            | Command::Quit => {
                return Ok(None);
            }
        };
        Ok(Some(Response::Text(text)))
    }

    pub(super) fn send(&self, path: &str, text: &str) -> Result<Response, ConversationError> {
        self.steer(path, |id| self.0.send(id, text))?;
        Ok(Response::Text(format!(
            "#{path} reads that before its next step."
        )))
    }

    fn switch_auto_approve(&self, argument: &str) -> Result<String, ConversationError> {
        if !argument.is_empty() {
            self.0.set_auto_approve(argument == "on")?;
        }
        Ok(replies::auto_approve(self.0.auto_approves()).into())
    }

    fn stop(&self, argument: &str) -> Result<String, ConversationError> {
        let path = input::as_path(argument).unwrap_or(argument);
        self.steer(path, |id| self.0.stop(id))?;
        Ok(format!("Stopped #{path}. Its work so far is kept."))
    }

    fn steer(
        &self,
        path: &str,
        steer: impl FnOnce(&RunId) -> Result<(), RunError>,
    ) -> Result<(), ConversationError> {
        let not_running = || ConversationError::NotRunning(path.into());
        let run = self.0.id().ok_or_else(not_running)?;
        steer(&run.join(path)).map_err(|error| match error {
            RunError::NotRunning(_) => not_running(),
            other => other.into(),
        })
    }

    fn model(&self) -> Result<String, ConversationError> {
        let model = match self.0.model() {
            Err(RunError::TurnUnderWay) => self
                .0
                .view()
                .read()
                .root()
                .and_then(|root| root.model.clone()),
            outcome => Some(outcome?),
        };
        Ok(format!(
            "The model is {}.",
            model.ok_or(RunError::TurnUnderWay)?
        ))
    }

    fn diffs(&self) -> Result<Response, ConversationError> {
        if self.0.id().is_none() {
            return Ok(Response::Text(replies::NOTHING_YET.into()));
        }
        let diffs = self.0.read(Detail::Outline)?.current_diffs()?;
        if diffs.is_empty() {
            return Ok(Response::Text("No file has changed.".into()));
        }
        Ok(Response::Diffs(diffs))
    }
}
