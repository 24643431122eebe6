//! Turns each line of a chat's input into an operation or an answer.

use depute_journal::{OtherProjects, Undo};
use depute_types::Status;

use super::{
    completions::Completions,
    error::ConversationError,
    input::{self, Input},
    interjections::Interjections,
    own_command::OwnCommand,
    replies,
    response::Response,
};
use crate::{Authors, Opening, Operation, Project, RunHandle, chat_commands::Command};

/// A conversation with the main agent, or with one sub-agent. It turns each line of input into an operation on a
/// [chat](RunHandle::chat). Its methods read files, so call them where a thread may block, and not during a turn.
/// Input that comes during one goes to its [`Interjections`].
pub struct Conversation {
    handle: RunHandle,
    /// What `/new` begins with.
    opening: Opening,
}

impl Conversation {
    /// A new conversation. Nothing is recorded or sent until its first turn.
    pub fn new(project: Project, opening: Opening) -> Result<Self, ConversationError> {
        Ok(Self::of(RunHandle::chat(project, opening)?))
    }

    /// Continues a recorded run, or the `last`. Of `opening`, only the model and the session count.
    pub fn resume(
        project: Project,
        opening: Opening,
        id: &str,
        other_projects: OtherProjects,
    ) -> Result<Self, ConversationError> {
        let handle = RunHandle::resume_chat(project, opening, id, other_projects)?;
        Ok(Self::of(handle))
    }

    fn of(handle: RunHandle) -> Self {
        Self {
            opening: handle.opening().clone(),
            handle,
        }
    }

    /// The handle of the current run. After `/new` it is another.
    pub fn handle(&self) -> &RunHandle {
        &self.handle
    }

    /// Completions for a line editor.
    pub fn completions(&self) -> Completions {
        let project = self.handle.project();
        Completions {
            registry: project.registry().clone(),
            start_folder: project.start_folder(),
        }
    }

    /// What takes input during a turn. After `/new`, get it again.
    pub fn interjections(&self) -> Interjections {
        Interjections(self.handle.clone())
    }

    /// Whether `input` may be more than words for the agent.
    pub fn is_command(input: &str) -> bool {
        input::is_command(input)
    }

    /// Takes a prompt, `@AGENT TASK`, `/SKILL TASK`, `!COMMAND` or a command such as `/undo`. `/help` lists the commands.
    pub fn take(&mut self, input: &str) -> Result<Response, ConversationError> {
        self.take_parsed(input::parse(
            input.trim(),
            self.handle.project().registry(),
        )?)
    }

    pub(super) fn take_parsed(&mut self, input: Input<'_>) -> Result<Response, ConversationError> {
        match input {
            Input::Operation(operation) => self.start(operation),
            Input::Message(path, text) => self.interjections().send(path, text),
            Input::Command(command, argument) => self.run_command(command, argument),
            Input::OwnCommand(script) => Ok(Response::Command(OwnCommand {
                script: script.into(),
                handle: self.handle.clone(),
            })),
        }
    }

    /// Takes out what was said during the last turn, and came too late for the agent to read. Give it to
    /// [`say`](Self::say): it is a message, even if it looks like a command.
    pub fn take_unread(&self) -> Option<String> {
        let unread = self.handle.mailbox()?.take();
        (!unread.is_empty()).then(|| unread.join("\n"))
    }

    /// Starts a turn with `text` as its prompt, whatever that begins with.
    pub fn say(&self, text: &str) -> Result<Response, ConversationError> {
        self.start(Operation::Prompt(text.into()))
    }

    fn start(&self, operation: Operation) -> Result<Response, ConversationError> {
        Ok(Response::Turn(Box::new(self.handle.start(operation)?)))
    }

    fn run_command(
        &mut self,
        command: Command,
        argument: &str,
    ) -> Result<Response, ConversationError> {
        if let Some(response) = self.interjections().run_command(command, argument)? {
            return Ok(response);
        }
        let text = match command {
            Command::Undo | Command::Redo | Command::Apply | Command::Compact | Command::Retry
                if self.handle.id().is_none() =>
            {
                replies::NOTHING_YET.into()
            }
            Command::Compact => return self.start(Operation::Compact),
            Command::Retry if self.has_completed()? => replies::NOTHING_TO_RETRY.into(),
            Command::Retry => return self.retry(argument),
            Command::Apply => {
                return self.start(Operation::Apply {
                    authors: Authors::WholeRun,
                    markers: false,
                });
            }
            Command::Undo => self.undo_last_turn(argument)?,
            Command::Redo => replies::redone(&self.handle.redo()?),
            Command::Model => self.switch_model(argument)?,
            Command::New => self.begin_again()?,
            // Of the others, only `/quit` gets this far.
            _ => return Ok(Response::End),
        };
        Ok(Response::Text(text))
    }

    fn retry(&mut self, model: &str) -> Result<Response, ConversationError> {
        if !model.is_empty() {
            self.switch_model(model)?;
        }
        self.start(Operation::Resume)
    }

    fn has_completed(&self) -> Result<bool, ConversationError> {
        let report = self.handle.chat_report()?;
        Ok(report.is_some_and(|report| report.status == Status::Completed))
    }

    fn undo_last_turn(&self, argument: &str) -> Result<String, ConversationError> {
        let options = Undo {
            last_turn: true,
            all: !argument.is_empty(),
            confirmed: argument == input::UNDO_CONFIRMED,
            ..Undo::default()
        };
        Ok(replies::undone(&self.handle.undo(options)?))
    }

    fn switch_model(&mut self, name: &str) -> Result<String, ConversationError> {
        let model = self.handle.switch_model(name)?;
        self.opening.model = Some(model.to_string());
        Ok(format!("The model is now {model}."))
    }

    fn begin_again(&mut self) -> Result<String, ConversationError> {
        let earlier = self.handle.id();
        let auto_approve = self.handle.auto_approves();
        self.handle = RunHandle::chat(self.handle.project().clone(), self.opening.clone())?;
        self.handle.set_auto_approve(auto_approve)?;
        let mut text = String::from("This is a new conversation.");
        if let Some(id) = earlier {
            text.push_str(&format!(
                " `depute chat --resume {id}` goes on with the last."
            ));
        }
        Ok(text)
    }
}
