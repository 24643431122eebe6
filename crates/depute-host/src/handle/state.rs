//! What a handle shares with its turn: the view, the open question, and those who listen.

use std::{
    ops::Deref,
    sync::{Arc, Weak},
};

use depute_runtime::LiveAgents;
use depute_types::{
    Answer, Approver, BoxFuture, Cancel, Event, Observer, Question, Recorder, Report,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, oneshot, watch};

use super::RunEvent;
use crate::{QuestionView, RunError, RunView, TurnView};

/// The view of a handle's run, always up to date. Clones are cheap, and keep neither the project nor the record open.
#[derive(Clone)]
pub struct LiveView(pub(super) Arc<RunState>);

impl LiveView {
    /// The view as it is now, at [`Detail::Outline`](crate::Detail::Outline). The run waits until the guard is
    /// dropped, so keep it briefly, and don't call the handle meanwhile.
    pub fn read(&self) -> impl Deref<Target = RunView> {
        MutexGuard::map(self.0.inner.lock(), |inner| &mut inner.view)
    }

    /// Calls `draw` with the view and the turn that is under way, or else the last turn as it ended.
    pub fn with_latest_turn<T>(&self, draw: impl FnOnce(&RunView, &TurnView) -> T) -> Option<T> {
        let inner = self.0.inner.lock();
        let turn = inner.view.turn.as_ref().or(inner.last_turn.as_ref())?;
        Some(draw(&inner.view, turn))
    }
}

#[derive(Default)]
pub(super) struct RunState {
    inner: Mutex<Inner>,
    /// The view's question, for those who wait for one and want no other event.
    question: watch::Sender<Option<Arc<QuestionView>>>,
    /// The recorder that a chat has let go of. A turn or a background command may still have it.
    pub(super) freed_recorder: Mutex<Option<Weak<dyn Recorder>>>,
}

#[derive(Default)]
struct Inner {
    view: RunView,
    last_turn: Option<TurnView>,
    /// Cancels the turn that is under way.
    cancel: Cancel,
    /// The agents that are at work in that turn.
    agents: LiveAgents,
    questions_asked: usize,
    /// Takes the answer to the view's question.
    answer: Option<oneshot::Sender<Answer>>,
    subscribers: Vec<mpsc::UnboundedSender<RunEvent>>,
}

impl Inner {
    /// `event` is called once for each subscriber, so without any, nothing is copied.
    fn publish(&mut self, event: impl Fn() -> RunEvent) {
        self.subscribers
            .retain(|subscriber| subscriber.send(event()).is_ok());
    }
}

impl RunState {
    pub(super) fn subscribe(&self) -> mpsc::UnboundedReceiver<RunEvent> {
        let (sender, events) = mpsc::unbounded_channel();
        self.inner.lock().subscribers.push(sender);
        events
    }

    pub(super) fn update_view(&self, update: impl FnOnce(&mut RunView)) {
        update(&mut self.inner.lock().view);
    }

    pub(super) fn cancel(&self) {
        self.inner.lock().cancel.cancel();
    }

    /// Sets the token that [`cancel`](Self::cancel) cancels.
    pub(super) fn set_cancel(&self, cancel: Cancel) {
        self.inner.lock().cancel = cancel;
    }

    pub(super) fn agents(&self) -> LiveAgents {
        self.inner.lock().agents.clone()
    }

    pub(super) fn set_agents(&self, agents: LiveAgents) {
        self.inner.lock().agents = agents;
    }

    /// Ends the turn. A turn that was dropped has no `report`.
    pub(super) fn end_turn(&self, report: Option<&Report>) {
        let mut inner = self.inner.lock();
        inner.last_turn = inner.view.end_turn();
        if let Some(report) = report {
            inner.publish(|| RunEvent::TurnEnded(Box::new(report.clone())));
        }
    }

    pub(super) fn answer(&self, number: usize, answer: Answer) -> Result<(), RunError> {
        let asker = self
            .close_question(number)
            .ok_or(RunError::QuestionClosed)?;
        asker.send(answer).map_err(|_| RunError::QuestionClosed)
    }

    /// Has `ask` answer each question as it comes. It never returns.
    pub(super) async fn answer_with(&self, ask: impl AsyncFn(&QuestionView) -> Answer) {
        let mut questions = self.question.subscribe();
        loop {
            let open = questions.borrow_and_update().clone();
            let Some(question) = open else {
                let _ = questions.changed().await;
                continue;
            };
            tokio::select! {
                biased;
                _ = questions.changed() => {}
                answer = ask(&question) => {
                    // The agent may have been stopped just now, and then needs no answer.
                    let _ = self.answer(question.number, answer);
                }
            }
        }
    }

    /// Returns the question's number.
    fn open_question(&self, question: &Question, asker: oneshot::Sender<Answer>) -> usize {
        let mut inner = self.inner.lock();
        inner.questions_asked += 1;
        let question = Arc::new(QuestionView::new(inner.questions_asked, question));
        inner.view.question = Some(question.clone());
        inner.answer = Some(asker);
        inner.publish(|| RunEvent::Question(question.clone()));
        self.question.send_replace(Some(question));
        inner.questions_asked
    }

    /// Closes the question with this number if it is open, and returns where its answer goes.
    fn close_question(&self, number: usize) -> Option<oneshot::Sender<Answer>> {
        let mut inner = self.inner.lock();
        inner.view.question.take_if(|open| open.number == number)?;
        inner.publish(|| RunEvent::QuestionClosed);
        self.question.send_replace(None);
        inner.answer.take()
    }
}

impl Observer for RunState {
    fn observe(&self, event: &Event) {
        let mut inner = self.inner.lock();
        inner.view.observe(event);
        inner.publish(|| RunEvent::Agent(event.clone()));
    }
}

/// Closes a question when its agent stops waiting, as it does when it is cancelled.
struct CloseOnDrop<'a> {
    state: &'a RunState,
    number: usize,
}

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.state.close_question(self.number);
    }
}

impl Approver for RunState {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let (asker, answer) = oneshot::channel();
            let _open = CloseOnDrop {
                state: self,
                number: self.open_question(question, asker),
            };
            answer.await.unwrap_or(Answer::No(String::new()))
        })
    }
}
