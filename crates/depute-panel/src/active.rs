//! The runs on which the panel is at work, and the chats that it holds open.
//!
//! A run's state is never kept here. A page reads it from the record, and from the handle while a turn is under way.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;
use depute::{
    Report, RunHandle,
    host::{QuestionView, RunEvent, SharedConversation},
    types::{Answer, Cancel, RunId},
};
use parking_lot::Mutex;

use crate::signals::Signals;

/// So many idle runs are remembered. An older chat is resumed from its record, and asks its questions anew.
const MAX_IDLE: usize = 20;
/// An answer that comes sooner after its question was shown is a stray click. This is less than the script's own
/// wait, so only a page without its script meets it.
const READING_TIME: Duration = Duration::from_millis(600);

/// What came of the latest work on a run, as far as no record says.
#[derive(Clone)]
pub(crate) enum Outcome {
    /// A turn ended with this `error`, perhaps before it had read what the person said.
    Turn {
        error: Option<String>,
        unsent: Option<String>,
    },
    /// Kept changes were to be applied. That left the record at this `version`.
    Applied { report: Box<Report>, version: u64 },
    /// A chat's command, or a shell command of the person's own, has printed this so far.
    Output(String),
}

/// What the panel has of one run.
#[derive(Clone)]
pub(crate) struct ActiveRun {
    pub(crate) project: Utf8PathBuf,
    pub(crate) chat: Option<OpenChat>,
    /// The work that is under way.
    pub(crate) job: Option<Job>,
    pub(crate) outcome: Option<Outcome>,
    shown: Option<ShownQuestion>,
}

/// A chat, whose approvals and background commands last from turn to turn.
#[derive(Clone)]
pub(crate) struct OpenChat {
    pub(crate) conversation: SharedConversation,
    /// The stamp of the settings under which it was opened.
    pub(crate) settings: Vec<u8>,
}

/// A turn, or a command of the person's own.
#[derive(Clone)]
pub(crate) struct Job {
    /// Tells this job from every other, since each handle counts its questions from 1.
    pub(crate) number: usize,
    pub(crate) handle: RunHandle,
    pub(crate) kind: JobKind,
    cancel: Cancel,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum JobKind {
    /// A turn of the run's chat, which further input can join.
    ChatTurn,
    Other,
}

/// Names one question among all that the panel has put.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct QuestionKey {
    pub(crate) job: usize,
    pub(crate) question: usize,
}

/// The latest question that a page has had.
#[derive(Clone, Copy)]
struct ShownQuestion {
    key: QuestionKey,
    since: Instant,
}

impl Job {
    pub(crate) fn cancel(&self) {
        self.cancel.cancel();
        self.handle.cancel();
    }
}

impl ActiveRun {
    fn of(handle: &RunHandle) -> Self {
        Self {
            project: handle.project().root().into(),
            chat: None,
            job: None,
            outcome: None,
            shown: None,
        }
    }

    pub(crate) fn question(&self) -> Option<Arc<QuestionView>> {
        self.job.as_ref()?.handle.view().read().question.clone()
    }

    /// The handle that knows the agents and commands that are running here.
    pub(crate) fn handle(&self) -> Option<&RunHandle> {
        match (&self.job, &self.chat) {
            (Some(job), _) => Some(&job.handle),
            (None, chat) => Some(chat.as_ref()?.conversation.handle()),
        }
    }

    /// What the person has set with `/auto` in the run's chat.
    pub(crate) fn switched_auto_approve(&self) -> Option<bool> {
        let chat = self.chat.as_ref()?;
        chat.conversation.handle().switched_auto_approve()
    }

    /// What the person said during the latest turn, if that ended without reading it.
    pub(crate) fn unsent(&self) -> Option<&str> {
        match &self.outcome {
            Some(Outcome::Turn { unsent, .. }) => unsent.as_deref(),
            _ => None,
        }
    }

    /// Whether forgetting the run would lose nothing that the person has said or set.
    fn can_be_forgotten(&self) -> bool {
        self.is_idle() && self.switched_auto_approve().is_none() && self.unsent().is_none()
    }

    /// Whether no turn and no background command is running.
    pub(crate) fn is_idle(&self) -> bool {
        self.job.is_none()
            && self
                .handle()
                .is_none_or(|handle| handle.commands().is_empty())
    }
}

pub(crate) struct ActiveRuns {
    /// By their ids, which sort by age.
    runs: Mutex<BTreeMap<RunId, ActiveRun>>,
    /// How many jobs have been started. Whoever starts one holds this from the moment of looking at the run.
    jobs_started: Mutex<usize>,
    signals: Signals,
}

/// The right to start a job. While one request has it, no other starts any.
pub(crate) struct Starter<'a> {
    runs: &'a Arc<ActiveRuns>,
    jobs_started: parking_lot::MutexGuard<'a, usize>,
}

impl ActiveRuns {
    pub(crate) fn new(signals: Signals) -> Self {
        Self {
            runs: Mutex::default(),
            jobs_started: Mutex::default(),
            signals,
        }
    }

    pub(crate) fn get(&self, run: &RunId) -> Option<ActiveRun> {
        self.runs.lock().get(run).cloned()
    }

    /// The project of each run that has an open question, with that question.
    pub(crate) fn questions(&self) -> Vec<(Utf8PathBuf, Arc<QuestionView>)> {
        let runs = self.runs.lock();
        runs.values()
            .filter_map(|run| Some((run.project.clone(), run.question()?)))
            .collect()
    }

    /// Waits until no other request is starting a job. It blocks.
    pub(crate) fn starter(self: &Arc<Self>) -> Starter<'_> {
        Starter {
            runs: self,
            jobs_started: self.jobs_started.lock(),
        }
    }

    pub(crate) fn set_outcome(&self, run: &RunId, outcome: Outcome) {
        if let Some(active) = self.runs.lock().get_mut(run) {
            active.outcome = Some(outcome);
        }
        self.signals.runs_changed();
    }

    /// A run's open question, for a page that is about to show it.
    pub(crate) fn question_to_show(&self, run: &RunId) -> Option<(QuestionKey, Arc<QuestionView>)> {
        let mut runs = self.runs.lock();
        let active = runs.get_mut(run)?;
        let question = active.question()?;
        let key = QuestionKey {
            job: active.job.as_ref()?.number,
            question: question.number,
        };
        if active.shown.is_none_or(|shown| shown.key != key) {
            active.shown = Some(ShownQuestion {
                key,
                since: Instant::now(),
            });
        }
        Some((key, question))
    }

    /// Answers a run's question, if that is still open and has been shown for long enough to be read.
    pub(crate) fn answer(&self, run: &RunId, key: QuestionKey, answer: Answer) {
        if let Some(active) = self.runs.lock().get(run)
            && let Some(job) = active.job.as_ref().filter(|job| job.number == key.job)
            && let Some(shown) = active.shown.filter(|shown| shown.key == key)
            && shown.since.elapsed() >= READING_TIME
        {
            // A second click finds the question closed.
            let _ = job.handle.answer(key.question, answer);
        }
    }

    /// Cancels every job, waits until all have ended, and closes the chats.
    pub(crate) async fn end_all(&self) {
        let mut changes = self.signals.runs();
        for job in self.runs.lock().values().filter_map(|run| run.job.as_ref()) {
            job.cancel();
        }
        let have_ended = |(): &()| self.runs.lock().values().all(|run| run.job.is_none());
        let _ = changes.wait_for(have_ended).await;
        // Closing a chat waits for its background commands.
        let runs = std::mem::take(&mut *self.runs.lock());
        let _ = tokio::task::spawn_blocking(move || drop(runs)).await;
    }

    /// Awaits a job's work, and has the pages fetch themselves again after each of its events.
    async fn follow(self: Arc<Self>, run: RunId, job: Job, work: impl Future<Output = Outcome>) {
        let mut events = job.handle.events();
        let mut work = pin!(work);
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                Some(event) = events.recv() => match event {
                    RunEvent::Question(_) | RunEvent::QuestionClosed => self.signals.all_changed(),
                    _ => self.signals.runs_changed(),
                },
            }
        };
        // The chat's next turn may have begun already.
        if let Some(active) = self.runs.lock().get_mut(&run)
            && active.job.take_if(|own| own.number == job.number).is_some()
        {
            active.outcome = Some(outcome);
        }
        self.signals.all_changed();
    }
}

impl Starter<'_> {
    /// Holds a chat open, in place of any earlier one of its run.
    pub(crate) fn hold(&self, chat: OpenChat) {
        let conversation = chat.conversation.clone();
        let mut runs = self.runs.runs.lock();
        let active = runs
            .entry(conversation.id().clone())
            .or_insert_with(|| ActiveRun::of(conversation.handle()));
        active.chat = Some(chat);

        let others = runs.iter().filter(|(id, _)| *id != conversation.id());
        let idle = others.filter(|(_, run)| run.can_be_forgotten());
        let oldest: Vec<_> = idle
            .rev()
            .skip(MAX_IDLE)
            .map(|(id, _)| id.clone())
            .collect();
        for id in oldest {
            runs.remove(&id);
        }
    }

    /// Runs `work` in the background, as the job of `run`. It is given a token that the page's Cancel fires.
    pub(crate) fn start<F>(
        &mut self,
        run: &RunId,
        handle: &RunHandle,
        kind: JobKind,
        work: impl FnOnce(Cancel) -> F,
    ) where
        F: Future<Output = Outcome> + Send + 'static,
    {
        *self.jobs_started += 1;
        let job = Job {
            number: *self.jobs_started,
            handle: handle.clone(),
            kind,
            cancel: Cancel::new(),
        };
        let mut runs = self.runs.runs.lock();
        let active = runs
            .entry(run.clone())
            .or_insert_with(|| ActiveRun::of(handle));
        active.job = Some(job.clone());
        active.outcome = None;
        let work = work(job.cancel.clone());
        tokio::spawn(self.runs.clone().follow(run.clone(), job, work));
    }
}
