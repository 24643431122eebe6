//! The handle itself.

use std::sync::Arc;

use depute_journal::{OtherProjects, Redone, Undo, Undone};
use depute_runtime::{LiveAgent, LiveCommand, Mailbox, Session, StartError, chat::Chat};
use depute_types::{Answer, ModelRef, Report, RunId};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;

use super::{
    Authors, Imported, LiveView, Opening, Operation, RunEvent, Turn,
    driver::{Driver, RunContext, release_record},
    state::RunState,
};
use crate::{Detail, Project, RecordedRun, RunError};

/// One run, new or recorded: a single agent with its children, a chat or a batch. Clones are the same run.
///
/// Operations go in, and [events](Self::events) and a [view](Self::view) come out. [`start`](Self::start) takes the
/// operations that set agents to work, one at a time. [`answer`](Self::answer), [`send`](Self::send),
/// [`stop`](Self::stop) and [`cancel`](Self::cancel) act on the turn that is under way, and never block. Every other
/// operation reads files, so call it where a thread may block.
#[derive(Clone)]
pub struct RunHandle {
    context: Arc<RunContext>,
    driver: Arc<Mutex<Driver>>,
}

fn context(project: Project, opening: Opening, other_projects: OtherProjects) -> RunContext {
    let state = Arc::new(RunState::default());
    state.update_view(|view| view.project = project.root().into());
    RunContext {
        project,
        opening,
        other_projects,
        state,
    }
}

impl RunHandle {
    /// A new run. Its agent is planned now, and nothing is recorded or sent until the first operation.
    pub fn new(project: Project, opening: Opening) -> Result<Self, RunError> {
        let mut builder = opening.builder(&project);
        if let Some(name) = opening.main_model() {
            let (policy, session_model) = project.host().model_policy();
            let choice = policy.model(Some(name), &[], session_model);
            builder = builder.session_model(choice.map_err(StartError::from)?.model.value);
        }
        let session = builder.build();
        let plan = Some(Box::new(opening.plan(&session)?));
        let context = context(project, opening, OtherProjects::Refuse);
        Ok(Self::of(context, Driver::New { session, plan }))
    }

    /// A new run whose first turn is in this session, and so shares its budget and limits with the session's other
    /// runs. Later turns get a new session of the project's.
    pub fn in_session(project: Project, session: Session) -> Self {
        let context = context(project, Opening::default(), OtherProjects::Refuse);
        Self::of(
            context,
            Driver::New {
                session,
                plan: None,
            },
        )
    }

    /// A recorded run. `id` is a run's, an agent's such as `RUN.2`, or `last`. Of `opening`, only the session counts.
    ///
    /// The record is first read by an operation, and the view is empty until then. The run keeps the restrictions that
    /// it was recorded with, such as being read-only.
    pub fn open(
        project: Project,
        opening: Opening,
        id: &str,
        other_projects: OtherProjects,
    ) -> Self {
        let context = context(project, opening, other_projects);
        Self::of(context, Driver::Recorded(id.into()))
    }

    /// A new chat: a run whose approvals last from turn to turn, and whose record stays locked while the handle lives.
    /// It fails now if the model can't be called.
    pub fn chat(project: Project, opening: Opening) -> Result<Self, RunError> {
        let session = opening.builder(&project).build();
        let plan = opening.plan(&session)?;
        let chat = Chat::new(session, plan, opening.main_model())?;
        let context = context(project, opening, OtherProjects::Refuse);
        Ok(Self::of(context, Driver::Chat(chat)))
    }

    /// Continues a recorded run, or the `last`, as a chat. Of `opening`, only the model and the session count.
    pub fn resume_chat(
        project: Project,
        opening: Opening,
        id: &str,
        other_projects: OtherProjects,
    ) -> Result<Self, RunError> {
        let mut context = context(project, opening, other_projects);
        let chat = context.resume_chat(id)?;
        Ok(Self::of(context, Driver::Chat(chat)))
    }

    fn of(context: RunContext, driver: Driver) -> Self {
        Self {
            context: Arc::new(context),
            driver: Arc::new(Mutex::new(driver)),
        }
    }

    /// The project that the run works in.
    pub fn project(&self) -> &Project {
        &self.context.project
    }

    pub(crate) fn opening(&self) -> &Opening {
        &self.context.opening
    }

    /// The run's id, once it has had a turn or has been reopened.
    pub fn id(&self) -> Option<RunId> {
        self.view().read().root().map(|root| root.id.clone())
    }

    /// A chat's id. Before its first turn, this chooses the id that it will have.
    pub(crate) fn reserve_id(&self) -> Result<RunId, RunError> {
        match &mut *self.driver.lock() {
            Driver::Chat(chat) => Ok(chat.reserve_id()),
            Driver::New { .. } | Driver::Recorded(_) => Err(RunError::NotAChat),
        }
    }

    /// Whether a turn is under way.
    pub(crate) fn is_in_turn(&self) -> bool {
        self.view().read().turn.is_some()
    }

    /// The run's outline, which the handle keeps up to date in memory.
    pub fn view(&self) -> LiveView {
        LiveView(self.context.state.clone())
    }

    /// Reads the run from its record, for the texts and diffs that an outline lacks. The view has the current turn and
    /// question too.
    pub fn read(&self, detail: Detail) -> Result<RecordedRun, RunError> {
        let address = self.driver.lock().address()?;
        let mut run = RecordedRun::read(self.project(), &self.context.journal(), &address, detail)?;
        let live = self.view();
        let live = live.read();
        run.view.turn.clone_from(&live.turn);
        run.view.question.clone_from(&live.question);
        Ok(run)
    }

    /// Every event from now on, over all turns. They queue up until they are received, or the receiver is dropped.
    pub fn events(&self) -> mpsc::UnboundedReceiver<RunEvent> {
        self.context.state.subscribe()
    }

    /// Makes an operation's work ready. It fails now if that can't start, such as for a missing key.
    pub fn start(&self, operation: Operation) -> Result<Turn, RunError> {
        self.idle_driver()?.start(&self.context, operation)
    }

    /// Answers the open question, if it has this [number](crate::QuestionView::number).
    pub fn answer(&self, question: usize, answer: Answer) -> Result<(), RunError> {
        self.context.state.answer(question, answer)
    }

    /// Cancels the turn that is under way, if there is one. The run can be resumed.
    pub fn cancel(&self) {
        self.context.state.cancel();
    }

    /// Leaves a message for one agent of the turn, which reads it before its next request.
    pub fn send(&self, agent: &RunId, text: impl Into<String>) -> Result<(), RunError> {
        let text = text.into();
        if text.trim().is_empty() {
            return Err(RunError::EmptyMessage);
        }
        if self.context.state.agents().send(agent, &text) {
            Ok(())
        } else {
            Err(RunError::NotRunning(agent.clone()))
        }
    }

    /// Adds a prompt, a skill or a spawn to the turn that is under way in a chat. The spawn runs in the background.
    pub fn join_turn(&self, operation: Operation) -> Result<(), RunError> {
        let Driver::Chat(chat) = &mut *self.driver.lock() else {
            return Err(RunError::NotAChat);
        };
        match operation {
            Operation::Prompt(prompt) => chat.mailbox().send(prompt),
            Operation::Skill { skill, prompt } => {
                let with_skill = |chat: &mut Chat| Ok(chat.prompt_with_skill(&prompt, &skill)?);
                let prompt = self.context.with_record(chat, with_skill)?;
                chat.mailbox().send(prompt);
            }
            Operation::Spawn { spawn, prompt } => {
                let delegate = |chat: &mut Chat| Ok(chat.delegate_meanwhile(&prompt, &spawn)?);
                self.context.with_record(chat, delegate)?;
            }
            _ => return Err(RunError::TurnUnderWay),
        }
        Ok(())
    }

    /// The agents that are at work, or are queued.
    pub fn agents(&self) -> Vec<LiveAgent> {
        self.context.state.agents().list()
    }

    /// The background commands that are running. A chat's outlast their turn.
    pub fn commands(&self) -> Vec<LiveCommand> {
        self.context.state.agents().commands()
    }

    /// Cancels one agent of the turn with its descendants, or one background command. Whoever started it is told, and
    /// continues.
    pub fn stop(&self, agent: &RunId) -> Result<(), RunError> {
        if self.context.state.agents().stop(agent) {
            Ok(())
        } else {
            Err(RunError::NotRunning(agent.clone()))
        }
    }

    /// Reverts the run's changes as far as `options` say. Its agents are told at their next turn.
    pub fn undo(&self, options: Undo) -> Result<Undone, RunError> {
        self.change_record(|id| {
            Ok(self
                .context
                .journal()
                .undo_with(self.whole_run(id)?, options)?)
        })
    }

    /// Takes back the run's latest undo.
    pub fn redo(&self) -> Result<Redone, RunError> {
        self.change_record(|id| Ok(self.context.journal().redo(self.whole_run(id)?)?))
    }

    /// Brings the commits that an isolated agent made into the project, as the new branch `branch`. It moves no
    /// branch and changes no file.
    pub fn import_commits(&self, authors: Authors, branch: &str) -> Result<Imported, RunError> {
        self.change_record(|id| self.context.import_commits(id, authors, branch))
    }

    /// The model of a chat's agent.
    pub fn model(&self) -> Result<ModelRef, RunError> {
        self.with_chat(|chat| chat.model())
    }

    /// Gives a chat's agent another model, by its full name, an alias or a loose name.
    pub(crate) fn switch_model(&self, name: &str) -> Result<ModelRef, RunError> {
        self.with_chat(|chat| chat.switch(name))
    }

    /// Whether a chat's commands are approved beforehand.
    pub fn auto_approves(&self) -> bool {
        matches!(&*self.driver.lock(), Driver::Chat(chat) if chat.auto_approves())
    }

    /// Switches whether a chat's commands are approved beforehand. It takes effect at once, even during a turn.
    pub fn set_auto_approve(&self, auto_approve: bool) -> Result<(), RunError> {
        let Driver::Chat(chat) = &*self.driver.lock() else {
            return Err(RunError::NotAChat);
        };
        chat.set_auto_approve(auto_approve);
        Ok(())
    }

    /// The value that `/auto` last set, or `None` if it hasn't been used in this chat.
    pub fn switched_auto_approve(&self) -> Option<bool> {
        match &*self.driver.lock() {
            Driver::Chat(chat) => chat.switched_auto_approve(),
            _ => None,
        }
    }

    /// Copies `/auto` and the output of `!` commands from `earlier`, a handle of the same chat. The record holds neither.
    pub(crate) fn take_over_from(&self, earlier: &Self) {
        if let Driver::Chat(chat) = &*self.driver.lock()
            && let Driver::Chat(earlier) = &*earlier.driver.lock()
        {
            chat.take_over_from(earlier);
        }
    }

    pub(crate) fn share_command(&self, command: &str, output: &str) {
        if let Driver::Chat(chat) = &*self.driver.lock() {
            chat.share_command(command, output);
        }
    }

    /// A chat's report over all of its turns, once it has had one.
    pub fn chat_report(&self) -> Result<Option<Report>, RunError> {
        let record = self.with_chat(|chat| chat.record())?;
        Ok(record.map(|record| record.report()))
    }

    /// How many tokens a chat's history had when its last turn ended, and how many its model's window holds.
    pub fn window(&self) -> Option<(u64, u32)> {
        match &*self.driver.lock() {
            Driver::Chat(chat) => chat.window(),
            Driver::New { .. } | Driver::Recorded(_) => None,
        }
    }

    /// The share of the [window](Self::window) that is filled.
    pub fn window_used(&self) -> Option<f64> {
        let (tokens, window) = self.window()?;
        Some(tokens as f64 / f64::from(window.max(1)))
    }

    /// The mailbox of a chat's agent, which lasts from turn to turn. Other runs have none.
    pub fn mailbox(&self) -> Option<Mailbox> {
        match &*self.driver.lock() {
            Driver::Chat(chat) => Some(chat.mailbox()),
            Driver::New { .. } | Driver::Recorded(_) => None,
        }
    }

    /// Returns `address`, unless it names one agent of a run.
    fn whole_run<'a>(&self, address: &'a str) -> Result<&'a str, RunError> {
        let (run, Some(path)) = RunId::split(address) else {
            return Ok(address);
        };
        let record = self.context.journal().read(run)?;
        Err(RunError::NotAWholeRun(record.root.own.id.join(path)))
    }

    fn idle_driver(&self) -> Result<MutexGuard<'_, Driver>, RunError> {
        let driver = self.driver.lock();
        if self.is_in_turn() {
            return Err(RunError::TurnUnderWay);
        }
        Ok(driver)
    }

    fn with_chat<T>(
        &self,
        work: impl FnOnce(&mut Chat) -> Result<T, StartError>,
    ) -> Result<T, RunError> {
        let Driver::Chat(chat) = &mut *self.idle_driver()? else {
            return Err(RunError::NotAChat);
        };
        self.context.with_record(chat, |chat| Ok(work(chat)?))
    }

    /// Calls `change`, which locks the record itself, with the run's id. Then it brings the view up to date.
    fn change_record<T>(
        &self,
        change: impl FnOnce(&str) -> Result<T, RunError>,
    ) -> Result<T, RunError> {
        let mut driver = self.idle_driver()?;
        let address = driver.address()?;
        if let Driver::Chat(chat) = &mut *driver {
            release_record(chat)?;
            let outcome = change(&address);
            // The outcome must be told in any case. The next operation tries again, and says why it can't.
            let _ = self.context.with_record(chat, |_| Ok(()));
            return outcome;
        }
        let outcome = change(&address)?;
        // A view that is still empty has no reader, and isn't worth reading the record again.
        if self.id().is_some()
            && let Ok(record) = self.context.journal().read(RunId::split(&address).0)
        {
            self.context.show_record(&record);
        }
        Ok(outcome)
    }
}
