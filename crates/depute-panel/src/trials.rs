//! The runs that the panel has started.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use camino::Utf8PathBuf;
use depute::{
    RunHandle,
    host::{QuestionView, RunEvent, Turn},
    types::Answer,
};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use tokio::sync::{mpsc, watch};

/// Older trials are still under Runs.
const KEPT_WHEN_ENDED: usize = 20;
/// An answer that comes sooner after its question was shown is a stray click. This is less than the script's own
/// wait, so only a page without its script meets it.
const READING_TIME: Duration = Duration::from_millis(600);

pub(crate) struct Trials {
    /// By their runs' ids, which sort by age.
    all: Mutex<BTreeMap<String, Trial>>,
    pub(crate) changed: watch::Sender<()>,
    questions_changed: watch::Sender<()>,
}

/// The form that gives an agent its task.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Task {
    pub(crate) task: String,
    #[serde(default)]
    pub(crate) instructions_file: String,
}

#[derive(Clone)]
pub(crate) struct Trial {
    pub(crate) agent: String,
    pub(crate) project: Utf8PathBuf,
    pub(crate) task: Task,
    pub(crate) run: RunHandle,
    /// When its latest turn ended, unless that is under way.
    pub(crate) ended: Option<SystemTime>,
    shown: Option<ShownQuestion>,
}

/// The latest question that a page has had.
#[derive(Clone, Copy)]
struct ShownQuestion {
    number: usize,
    since: Instant,
}

impl Trial {
    pub(crate) fn new(agent: &str, task: Task, run: RunHandle) -> Self {
        Self {
            agent: agent.into(),
            project: run.project().root().into(),
            task,
            run,
            ended: None,
            shown: None,
        }
    }

    pub(crate) fn has_question(&self) -> bool {
        self.run.view().read().question.is_some()
    }
}

impl Trials {
    pub(crate) fn new(questions_changed: watch::Sender<()>) -> Self {
        Self {
            all: Mutex::default(),
            changed: watch::Sender::new(()),
            questions_changed,
        }
    }

    pub(crate) fn all(&self) -> MutexGuard<'_, BTreeMap<String, Trial>> {
        self.all.lock()
    }

    pub(crate) fn get(&self, id: &str) -> Option<Trial> {
        self.all().get(id).cloned()
    }

    /// Runs a turn of a new trial, or a follow-up of an earlier one. Returns the trial's id.
    pub(crate) fn start(self: &Arc<Self>, mut trial: Trial, turn: Turn) -> String {
        let id = turn.id().to_string();
        let events = trial.run.events();
        trial.ended = None;
        let mut all = self.all();
        all.insert(id.clone(), trial);
        forget_oldest(&mut all);
        tokio::spawn(self.clone().announce(id.clone(), events));
        tokio::spawn(turn.interactive().finish());
        id
    }

    /// Has the pages fetch themselves again after each event of one turn.
    async fn announce(self: Arc<Self>, id: String, mut events: mpsc::UnboundedReceiver<RunEvent>) {
        while let Some(event) = events.recv().await {
            match event {
                RunEvent::TurnEnded(_) => break,
                RunEvent::Question(_) | RunEvent::QuestionClosed => {
                    self.questions_changed.send_replace(());
                }
                _ => {}
            }
            self.changed.send_replace(());
        }
        if let Some(trial) = self.all().get_mut(&id) {
            trial.ended = Some(SystemTime::now());
        }
        self.changed.send_replace(());
    }

    /// A trial's open question, for a page that is about to show it.
    pub(crate) fn question_to_show(&self, id: &str) -> Option<Arc<QuestionView>> {
        let mut all = self.all();
        let trial = all.get_mut(id)?;
        let question = trial.run.view().read().question.clone()?;
        if trial
            .shown
            .is_none_or(|shown| shown.number != question.number)
        {
            trial.shown = Some(ShownQuestion {
                number: question.number,
                since: Instant::now(),
            });
        }
        Some(question)
    }

    /// Answers a trial's question, if that is still open and has been shown for long enough to be read.
    pub(crate) fn answer(&self, id: &str, number: usize, answer: Answer) {
        if let Some(trial) = self.all().get(id)
            && let Some(shown) = trial.shown
            && shown.number == number
            && shown.since.elapsed() >= READING_TIME
        {
            // A second click finds the question closed.
            let _ = trial.run.answer(number, answer);
        }
    }

    /// Cancels every trial, and waits until all have ended.
    pub(crate) async fn end_all(&self) {
        for trial in self.all().values() {
            trial.run.cancel();
        }
        let have_ended = |(): &()| self.all().values().all(|trial| trial.ended.is_some());
        let _ = self.changed.subscribe().wait_for(have_ended).await;
    }
}

fn forget_oldest(trials: &mut BTreeMap<String, Trial>) {
    let ended = trials.iter().filter(|(_, trial)| trial.ended.is_some());
    let oldest: Vec<_> = ended
        .rev()
        .skip(KEPT_WHEN_ENDED)
        .map(|(id, _)| id.clone())
        .collect();
    for id in oldest {
        trials.remove(&id);
    }
}
