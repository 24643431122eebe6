//! Turns operations into the runtime's work, whether the run is new, recorded or a chat.

use std::{sync::Arc, time::Duration};

use depute_journal::{Journal, OtherProjects, Record};
use depute_runtime::{Batch, Plan, Run, Session, SessionBuilder, Spawn, chat::Chat};
use depute_types::{Recorder, RunId};

use super::{
    Authors, Imported, LiveView, Opening, Operation, Turn,
    state::RunState,
    turn::{ReportScope, Work},
};
use crate::{AgentKind, Detail, Project, RunError, RunView, address::find_agent};

/// How long a background command that was stopped may take to record its changes.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Where a run is in its life, with what its next turn starts from.
pub(super) enum Driver {
    /// The run has had no turn. Without a plan, a prompt goes to the main agent.
    New {
        session: Session,
        plan: Option<Box<Plan>>,
    },
    /// The run is in its record, which is locked only during an operation. This is the id that it is opened by.
    Recorded(String),
    /// The run is a chat, which keeps its record locked between turns.
    Chat(Chat),
}

/// All that an operation works with, beside the driver.
#[derive(Clone)]
pub(super) struct RunContext {
    pub(super) project: Project,
    pub(super) opening: Opening,
    pub(super) other_projects: OtherProjects,
    pub(super) state: Arc<RunState>,
}

/// A recorded run that this process has locked.
struct Reopened {
    record: Record,
    recorder: Arc<dyn Recorder>,
    /// The agent that the run was opened by, unless that is its first.
    child: Option<RunId>,
}

impl Reopened {
    fn id(&self) -> &RunId {
        self.child.as_ref().unwrap_or(&self.record.root.own.id)
    }

    /// The one agent whose kept work is taken, or `None` for all.
    fn author(&self, authors: Authors) -> Option<RunId> {
        match authors {
            Authors::WholeRun => self.child.clone(),
            Authors::ThisAgent => Some(self.id().clone()),
        }
    }
}

impl RunContext {
    pub(super) fn journal(&self) -> Journal {
        self.project.journal().other_projects(self.other_projects)
    }

    fn session(&self) -> SessionBuilder {
        self.opening.builder(&self.project)
    }

    /// Locks a run's record, and starts the view from it. Every way of continuing a recorded run comes through here.
    fn lock_record(&self, run: &str) -> Result<(Record, Arc<dyn Recorder>), RunError> {
        // Agents work with this project's tools, so they can't follow a run into another.
        let other_projects = match self.other_projects {
            OtherProjects::Adopt => OtherProjects::Adopt,
            OtherProjects::Follow | OtherProjects::Refuse => OtherProjects::Refuse,
        };
        let (record, recorder) = self.journal().other_projects(other_projects).reopen(run)?;
        self.show_record(&record);
        Ok((record, recorder))
    }

    pub(super) fn show_record(&self, record: &Record) {
        let outline = RunView::of_record(record, Detail::Outline);
        self.state.update_view(|view| *view = outline);
    }

    fn reopen(&self, address: &str) -> Result<Reopened, RunError> {
        let (run, number) = RunId::split(address);
        let (record, recorder) = self.lock_record(run)?;
        let child = number
            .map(|number| find_agent(&record.root, number))
            .transpose()?;
        Ok(Reopened {
            record,
            recorder,
            child,
        })
    }

    /// Reopens a recorded run as a chat, and has the opening start any later chat like it.
    pub(super) fn resume_chat(&mut self, run: &str) -> Result<Chat, RunError> {
        let (record, recorder) = self.lock_record(run)?;
        let mut chat = Chat::resume(self.session(), &record.root, recorder)?;
        if let Some(model) = &self.opening.model {
            chat.switch(model)?;
        }
        let brief = record.root.brief;
        self.opening.agent = (!brief.is_main()).then(|| brief.agent.clone());
        // `/new` must not allow what this run had forbidden, such as writing.
        self.opening = std::mem::take(&mut self.opening)
            .session(move |builder| builder.restricted_like(&brief));
        self.free_record(&mut chat);
        Ok(chat)
    }

    /// Calls `work` while the chat has its record, which is locked again if the chat had let go of it.
    pub(super) fn with_record<T>(
        &self,
        chat: &mut Chat,
        work: impl FnOnce(&mut Chat) -> Result<T, RunError>,
    ) -> Result<T, RunError> {
        self.relock(chat)?;
        let outcome = work(chat);
        self.free_record(chat);
        outcome
    }

    /// With `Opening::frees_record`, drops the chat's own hold on the record. The lock then lasts only while a turn or a
    /// background command holds the recorder.
    pub(super) fn free_record(&self, chat: &mut Chat) {
        if self.opening.frees_record
            && let Some(recorder) = chat.take_recorder()
        {
            *self.state.freed_recorder.lock() = Some(Arc::downgrade(&recorder));
        }
    }

    fn relock(&self, chat: &mut Chat) -> Result<(), RunError> {
        let Some(run) = chat.id_if_record_released() else {
            return Ok(());
        };
        let freed = self.state.freed_recorder.lock().take();
        if let Some(recorder) = freed.and_then(|recorder| recorder.upgrade()) {
            chat.set_recorder(recorder);
            return Ok(());
        }
        let tokens_before = self.tokens_in_view();
        let (record, recorder) = self.lock_record(run.as_str())?;
        if self.tokens_in_view() == tokens_before {
            chat.set_recorder(recorder);
            return Ok(());
        }
        // Another process has taken the run further. What that spent and forbade must bind this chat too.
        let resumed = Chat::resume(self.session(), &record.root, recorder)?;
        resumed.take_over_from(chat);
        *chat = resumed;
        Ok(())
    }

    fn tokens_in_view(&self) -> Option<u64> {
        let view = LiveView(self.state.clone());
        view.read().root().map(|root| root.usage.tokens())
    }

    fn turn(&self, work: Work, scope: ReportScope) -> Turn {
        let address_file = self.project.address_file(work.id());
        Turn::new(
            work,
            self.state.clone(),
            self.journal(),
            address_file,
            scope,
        )
    }

    /// A turn of the agent that the opening names.
    fn opening_turn(&self, run: Run) -> Turn {
        match &self.opening.agent {
            Some(name) => self.agent_turn(run, name, AgentKind::SubAgent),
            None => self.agent_turn(run, "main", AgentKind::Main),
        }
    }

    fn agent_turn(&self, run: Run, name: &str, kind: AgentKind) -> Turn {
        self.state
            .update_view(|view| view.begin_turn(run.id(), name, kind));
        self.turn(Work::Run(run.into()), ReportScope::WholeRun)
    }

    /// A turn whose report describes only a part of the run.
    fn partial_turn(&self, run: Run) -> Turn {
        self.state
            .update_view(|view| view.begin_turn(run.id(), "", AgentKind::SubAgent));
        self.turn(Work::Run(run.into()), ReportScope::Part)
    }

    fn batch_turn(&self, batch: Batch) -> Turn {
        self.state
            .update_view(|view| view.begin_batch(batch.id(), batch.rows().len()));
        self.turn(Work::Batch(batch.into()), ReportScope::WholeRun)
    }

    fn first_turn(
        &self,
        session: &Session,
        plan: Option<&Plan>,
        operation: Operation,
    ) -> Result<Turn, RunError> {
        match operation {
            Operation::Prompt(task) => {
                let plan = match plan {
                    Some(plan) => plan.clone(),
                    None => self.opening.plan(session)?,
                };
                Ok(self.opening_turn(session.start(plan, &task)?))
            }
            Operation::Spawn { spawn, .. } => self.spawn_turn(session, &spawn),
            Operation::Batch {
                rows,
                output_schema,
            } => Ok(self.batch_turn(session.batch(&rows, output_schema.as_ref())?)),
            Operation::Workflow(request) => {
                // Its first event gives it its name.
                Ok(self.agent_turn(session.workflow(&request)?, "", AgentKind::Workflow))
            }
            Operation::Skill { .. } | Operation::Compact => Err(RunError::NotAChat),
            Operation::Resume | Operation::ResumeBatch | Operation::Apply { .. } => {
                Err(RunError::NotStarted)
            }
        }
    }

    fn spawn_turn(&self, session: &Session, spawn: &Spawn) -> Result<Turn, RunError> {
        let run = session.begin(spawn)?;
        Ok(self.agent_turn(run, &spawn.agent, AgentKind::SubAgent))
    }

    fn recorded_turn(&self, address: &str, operation: Operation) -> Result<Turn, RunError> {
        match operation {
            Operation::Prompt(prompt) => self.resume(address, Some(&prompt)),
            Operation::Resume => self.resume(address, None),
            Operation::ResumeBatch => {
                let (record, recorder) = self.lock_record(address)?;
                Ok(self.batch_turn(self.session().resume_batch(record.root, recorder)?))
            }
            Operation::Apply { authors, markers } => self.apply(address, authors, markers),
            Operation::Batch { .. } | Operation::Workflow(_) => Err(RunError::AlreadyStarted),
            Operation::Spawn { .. } | Operation::Skill { .. } | Operation::Compact => {
                Err(RunError::NotAChat)
            }
        }
    }

    fn chat_turn(&self, chat: &mut Chat, operation: Operation) -> Result<Turn, RunError> {
        let run = match operation {
            Operation::Prompt(prompt) => chat.say(&prompt)?,
            Operation::Skill { skill, prompt } => chat.say_with_skill(&prompt, &skill)?,
            Operation::Spawn { spawn, prompt } => chat.delegate(&prompt, &spawn)?,
            Operation::Compact => chat.compact()?,
            Operation::Resume if chat.id().is_some() => chat.retry()?,
            Operation::Batch { .. } | Operation::Workflow(_) => {
                return Err(RunError::AlreadyStarted);
            }
            Operation::Resume | Operation::ResumeBatch | Operation::Apply { .. } => {
                let run = chat.id().ok_or(RunError::NotStarted)?.clone();
                release_record(chat)?;
                return self.recorded_turn(run.as_str(), operation);
            }
        };
        Ok(self.opening_turn(run))
    }

    fn resume(&self, address: &str, prompt: Option<&str>) -> Result<Turn, RunError> {
        let Reopened {
            record,
            recorder,
            child,
        } = self.reopen(address)?;
        let session = self.session();
        Ok(match child {
            Some(child) => {
                self.partial_turn(session.resume_child(&record.root, recorder, &child, prompt)?)
            }
            None => self.opening_turn(session.resume(record.root, recorder, prompt)?),
        })
    }

    fn apply(&self, address: &str, authors: Authors, markers: bool) -> Result<Turn, RunError> {
        let run = self.reopen(address)?;
        let author = run.author(authors);
        let applying =
            self.session()
                .apply(run.record.root, run.recorder, author.as_ref(), markers)?;
        Ok(self.partial_turn(applying))
    }

    pub(super) fn import_commits(
        &self,
        address: &str,
        authors: Authors,
        branch: &str,
    ) -> Result<Imported, RunError> {
        let run = self.reopen(address)?;
        let author = run.author(authors);
        let names = self.session().import_commits(
            &run.record.root,
            &*run.recorder,
            author.as_ref(),
            branch,
        )?;
        Ok(Imported {
            id: run.id().clone(),
            names,
        })
    }
}

/// Has a chat let go of its record, for an operation that locks it for itself.
pub(super) fn release_record(chat: &mut Chat) -> Result<(), RunError> {
    chat.agents().wait_for_stopped_commands(STOP_PATIENCE);
    if let Some(command) = chat.agents().commands().pop() {
        return Err(RunError::CommandRunning(command.id));
    }
    chat.take_recorder();
    Ok(())
}

impl Driver {
    pub(super) fn start(
        &mut self,
        context: &RunContext,
        operation: Operation,
    ) -> Result<Turn, RunError> {
        match self {
            Self::New { session, plan } => {
                let turn = context.first_turn(session, plan.as_deref(), operation)?;
                *self = Self::Recorded(turn.id().to_string());
                Ok(turn)
            }
            Self::Recorded(address) => {
                let turn = context.recorded_turn(address, operation)?;
                // `last` must keep meaning this run, whatever runs start later.
                *address = turn.id().to_string();
                Ok(turn)
            }
            Self::Chat(chat) => {
                context.with_record(chat, |chat| context.chat_turn(chat, operation))
            }
        }
    }

    /// The id by which the run's record is found.
    pub(super) fn address(&self) -> Result<String, RunError> {
        match self {
            Self::New { .. } => Err(RunError::NotStarted),
            Self::Recorded(address) => Ok(address.clone()),
            Self::Chat(chat) => Ok(chat.id().ok_or(RunError::NotStarted)?.to_string()),
        }
    }
}
