//! The runs that the panel has started.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use camino::Utf8PathBuf;
use depute::{
    Report,
    runtime::Run,
    types::{Answer, Approver, BoxFuture, Cancel, Event, EventKind, Observer, Question},
};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use tokio::sync::{oneshot, watch};

/// Older ones are still under Runs.
const KEPT_WHEN_ENDED: usize = 20;
/// Less than a page's own wait, so that only a page without its script meets this.
const READING_TIME: Duration = Duration::from_millis(600);

pub(crate) struct Trials {
    all: Mutex<BTreeMap<String, Trial>>,
    pub(crate) changed: watch::Sender<()>,
    questions_changed: watch::Sender<()>,
}

#[derive(Clone, Default, Deserialize)]
pub(crate) struct Task {
    pub(crate) task: String,
    #[serde(default)]
    pub(crate) instructions_file: String,
}

#[derive(Default)]
pub(crate) struct Trial {
    pub(crate) agent: String,
    pub(crate) project: Utf8PathBuf,
    pub(crate) task: Task,
    pub(crate) cancel: Cancel,
    /// What happened, each text with its role.
    pub(crate) log: Vec<(&'static str, String)>,
    /// The reply that is arriving.
    pub(crate) text: String,
    /// Why it waits, since when, and for how many seconds if that is known.
    pub(crate) wait: Option<(String, SystemTime, Option<f64>)>,
    pub(crate) question: Option<Open>,
    asked: usize,
    pub(crate) report: Option<Report>,
    pub(crate) ended: Option<SystemTime>,
}

/// A question that waits for its answer.
pub(crate) struct Open {
    /// It keeps a late click from answering the next one.
    pub(crate) number: usize,
    pub(crate) question: Question,
    /// When a page first had it.
    pub(crate) shown: Option<Instant>,
    pub(crate) reply: oneshot::Sender<Answer>,
}

impl Open {
    pub(crate) fn could_have_been_read(&self) -> bool {
        self.shown
            .is_some_and(|shown| shown.elapsed() >= READING_TIME)
    }
}

impl Trial {
    pub(crate) fn new(agent: &str, project: Utf8PathBuf, task: Task) -> Self {
        Self {
            agent: agent.into(),
            project,
            task,
            ..Self::default()
        }
    }

    /// Ends the reply that was arriving.
    fn settle_text(&mut self) {
        self.log
            .extend((!self.text.is_empty()).then(|| ("agent", std::mem::take(&mut self.text))));
    }
}

/// One trial's way to its page.
struct Handle(Arc<Trials>, String);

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

    pub(crate) fn update(&self, id: &str, change: impl FnOnce(&mut Trial)) {
        if let Some(trial) = self.all().get_mut(id) {
            let had_question = trial.question.is_some();
            change(trial);
            if had_question != trial.question.is_some() {
                self.questions_changed.send_replace(());
            }
        }
        self.changed.send_replace(());
    }

    /// Runs `prompt`, as a follow-up if the run is here already, and else as this `new` trial.
    pub(crate) fn start(self: &Arc<Self>, run: Run, prompt: &str, new: Trial) -> String {
        let (id, cancel) = (run.id().to_string(), Cancel::new());
        let mut all = self.all();
        let mut trial = all.remove(&id).unwrap_or(new);
        let ended = Vec::from_iter(
            all.iter()
                .filter(|(_, trial)| trial.report.is_some())
                .map(|(id, _)| id.clone()),
        );
        ended
            .iter()
            .rev()
            .skip(KEPT_WHEN_ENDED)
            .for_each(|id| drop(all.remove(id)));
        trial.settle_text();
        trial.log.push(("user", prompt.into()));
        all.insert(
            id.clone(),
            Trial {
                cancel: cancel.clone(),
                report: None,
                ..trial
            },
        );
        let handle = Arc::new(Handle(self.clone(), id.clone()));
        tokio::spawn(async move {
            let report = run
                .observer(handle.clone())
                .approver(handle.clone())
                .cancel_on(cancel)
                .finish()
                .await;
            handle.0.update(&handle.1, |trial| {
                // What it said before it failed is no answer.
                if report.status != depute::Status::Completed {
                    trial.settle_text();
                }
                (trial.question, trial.wait, trial.report) = (None, None, Some(report));
                trial.ended = Some(SystemTime::now());
            });
        });
        id
    }

    pub(crate) async fn end_all(&self) {
        self.all().values().for_each(|trial| trial.cancel.cancel());
        let _ = self
            .changed
            .subscribe()
            .wait_for(|()| self.all().values().all(|trial| trial.report.is_some()))
            .await;
    }
}

impl Observer for Handle {
    fn observe(&self, event: &Event) {
        self.0.update(&self.1, |trial| match &event.kind {
            EventKind::Request { .. } => trial.text.clear(),
            EventKind::Text { text } => trial.text.push_str(text),
            EventKind::ToolCall { tool, summary, .. } => {
                trial.settle_text();
                trial.log.push(("call", format!("{tool} {summary}")));
            }
            EventKind::ToolResult {
                is_error, summary, ..
            } => trial
                .log
                .push((if *is_error { "error" } else { "result" }, summary.clone())),
            EventKind::Waiting { cause, seconds } => {
                trial.wait = Some((cause.to_string(), SystemTime::now(), *seconds))
            }
            EventKind::Resumed => trial.wait = None,
            EventKind::Warning { message } => trial.log.push(("warning", message.clone())),
            _ => {}
        });
    }
}

impl Approver for Handle {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        let (reply, answer) = oneshot::channel();
        self.0.update(&self.1, |trial| {
            trial.asked += 1;
            trial.question = Some(Open {
                number: trial.asked,
                question: question.clone(),
                shown: None,
                reply,
            });
        });
        Box::pin(async { answer.await.unwrap_or(Answer::No(String::new())) })
    }
}
