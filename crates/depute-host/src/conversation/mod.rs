//! A dialogue with one agent, for any front end.

mod commands;
mod completions;
mod input;

use std::sync::Arc;

use depute_journal::{FileDiff, Journal, JournalError, OtherProjects};
use depute_runtime::{Run, SessionBuilder, Spawn, StartError, chat::Chat};
use depute_types::{ModelRef, Report, RunId, ThinkingLevel};

pub use self::completions::Completions;
use self::input::{Command, Input};
use crate::Project;

/// A conversation with the main agent, or with one sub-agent. It is one recorded run, which no other process can take
/// while this lives. Its methods read files, so call them where a thread may block, and not during a turn.
pub struct Conversation {
    project: Project,
    opening: Opening,
    chat: Chat,
}

/// How a conversation begins, and begins again after `/new`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Opening {
    /// The sub-agent to talk with, in place of the main agent.
    pub agent: Option<String>,
    /// Overrides its model.
    pub model: Option<String>,
    /// Overrides its thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// The names of skills whose bodies join its system prompt.
    pub skills: Vec<String>,
    /// The JSON Schema that each answer must fit.
    pub output_schema: Option<serde_json::Value>,
    session: Option<Arc<dyn Fn(SessionBuilder) -> SessionBuilder + Send + Sync>>,
}

/// What came of a person's input.
#[non_exhaustive]
pub enum Response {
    /// A turn, to be finished before the next input. Its report counts the whole conversation's usage, files and children.
    /// Cancelling it ends only the turn.
    Turn(Box<Run>),
    /// Plain text to show.
    Text(String),
    /// What the conversation has changed.
    Diffs(Vec<FileDiff>),
    /// The person wants to leave.
    End,
}

/// Why an input came to nothing. The conversation can go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConversationError {
    /// It makes no sense, for this cause.
    #[error("{0}")]
    Input(String),
    /// The turn could not start.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The record can't be used.
    #[error(transparent)]
    Journal(#[from] JournalError),
}

/// Takes what a person says during a turn. The agent reads it before its next request.
pub type Inbox = depute_runtime::Mailbox;

impl Opening {
    /// Has `change` set up each of its sessions further, as with tools or guards.
    #[must_use]
    pub fn session(
        self,
        change: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static,
    ) -> Self {
        Self {
            session: Some(Arc::new(change)),
            ..self
        }
    }

    fn builder(&self, project: &Project) -> SessionBuilder {
        self.session
            .iter()
            .fold(project.session(), |builder, change| change(builder))
    }

    fn chat(&self, project: &Project) -> Result<Chat, StartError> {
        let session = self.builder(project).build();
        let Some(agent) = &self.agent else {
            let plan = session.with_skills(
                session.plan_main(self.thinking_level, self.output_schema.clone())?,
                &self.skills,
            )?;
            return Chat::new(session, plan, self.model.as_deref());
        };
        let mut spawn = Spawn::new(agent, "");
        (spawn.model, spawn.thinking_level) = (self.model.clone(), self.thinking_level);
        (spawn.skills, spawn.output_schema) = (self.skills.clone(), self.output_schema.clone());
        let plan = session.plan(&spawn)?;
        Chat::new(session, plan, None)
    }
}

impl Conversation {
    /// A new one. Nothing is recorded or sent until its first turn.
    pub fn new(project: Project, opening: Opening) -> Result<Self, ConversationError> {
        Ok(Self {
            chat: opening.chat(&project)?,
            project,
            opening,
        })
    }

    /// Goes on with a run of this project's `journal`, or its `last`. Of `opening`, only the model and the session count for that.
    pub fn resume(
        project: Project,
        opening: Opening,
        id: &str,
        other_projects: OtherProjects,
    ) -> Result<Self, ConversationError> {
        let (record, recorder) = project
            .journal()
            .other_projects(other_projects)
            .reopen(id)?;
        let mut chat = Chat::resume(opening.builder(&project), &record.root, recorder)?;
        opening
            .model
            .as_deref()
            .map(|model| chat.switch(model))
            .transpose()?;
        // `/new` must not open what this run had closed.
        let (brief, earlier) = (record.root.brief, opening.session.clone());
        let agent = (!brief.is_main()).then(|| brief.agent.clone());
        let opening = Opening { agent, ..opening }.session(move |builder| {
            earlier
                .iter()
                .fold(builder, |builder, change| change(builder))
                .restricted_like(&brief)
        });
        Ok(Self {
            project,
            opening,
            chat,
        })
    }

    /// Its run, once it has had a turn.
    pub fn id(&self) -> Option<&RunId> {
        self.chat.id()
    }

    /// The agent's model.
    pub fn model(&self) -> Result<ModelRef, ConversationError> {
        Ok(self.chat.model()?)
    }

    /// Its report so far, once it has had a turn.
    pub fn report(&self) -> Result<Option<Report>, ConversationError> {
        Ok(self.chat.record()?.map(|record| record.report()))
    }

    /// The share of the model's window that the history filled when the last turn ended.
    pub fn window_used(&self) -> Option<f64> {
        self.chat
            .window()
            .map(|(tokens, window)| tokens as f64 / f64::from(window.max(1)))
    }

    /// For the turns of its present run.
    pub fn inbox(&self) -> Inbox {
        self.chat.mailbox()
    }

    /// For a line editor.
    pub fn completions(&self) -> Completions {
        Completions {
            registry: self.project.registry().clone(),
            project: self.project.root().into(),
        }
    }

    /// Whether `input` is more than words for the agent, and so must wait for a turn's end.
    pub fn is_command(input: &str) -> bool {
        input::is_command(input)
    }

    /// Takes a prompt, `@AGENT TASK`, `/SKILL TASK` or a command such as `/undo`. `/help` lists those.
    pub fn take(&mut self, input: &str) -> Result<Response, ConversationError> {
        let input = input.trim();
        let meaning = input::read(input, self.project.registry())?;
        if !matches!(
            meaning,
            Input::Command(Command::Quit | Command::New | Command::Help, _)
        ) {
            self.take_record_back()?;
        }
        let turn = match meaning {
            Input::Command(command, argument) => return self.obey(command, argument),
            Input::Prompt if input.is_empty() => Err(StartError::EmptyTask),
            Input::Prompt => self.chat.say(input),
            Input::Skill(name) => self.chat.say_with_skill(input, name),
            Input::Spawn(agent, task) => self.chat.delegate(input, &Spawn::new(agent, task)),
        };
        Ok(Response::Turn(turn?.into()))
    }

    fn journal(&self) -> Journal {
        self.project.journal().other_projects(OtherProjects::Adopt)
    }

    /// After an undo, which needs the record for itself.
    fn take_record_back(&mut self) -> Result<(), JournalError> {
        if let Some(id) = self.chat.away() {
            let (_, recorder) = self.journal().reopen(id.as_str())?;
            self.chat.set_recorder(Some(recorder));
        }
        Ok(())
    }
}
