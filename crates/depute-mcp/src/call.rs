//! One `spawn_agent` call: a run in a task of its own, and what it has to say to the client.

use std::sync::Arc;

use depute::{
    Report,
    runtime::Run,
    types::{Answer, Approver, BoxFuture, Cancel, Event, EventKind, Observer, Question},
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

const FOR_THIS_RUN: &str = "this same call, for the whole run";
const SAVE: &str = "save the rule";

pub(crate) enum Update {
    Progress(String),
    /// The parameters of an elicitation, and where its answer goes.
    Question(Value, oneshot::Sender<Answer>),
    Done(Box<Report>),
}

/// Dropping it cancels the run.
pub(crate) struct Call {
    pub(crate) updates: mpsc::UnboundedReceiver<Update>,
    pub(crate) id: String,
    /// Rises before each question, since a wait is announced first.
    pub(crate) progress: u32,
    cancel: Cancel,
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

struct Relay(mpsc::UnboundedSender<Update>);

impl Call {
    /// `alive` is dropped when the run has ended and is recorded.
    pub(crate) fn start(run: Run, can_ask: bool, stop: Cancel, alive: impl Send + 'static) -> Self {
        let ((sender, updates), cancel) = (mpsc::unbounded_channel(), Cancel::new());
        let (relay, this_run) = (Arc::new(Relay(sender)), cancel.clone());
        let id = run.id().to_string();
        let run = run.observer(relay.clone()).cancel_on(cancel.clone());
        let run = if can_ask {
            run.approver(relay.clone())
        } else {
            run
        };
        tokio::spawn(async move {
            let stopping = async {
                stop.cancelled().await;
                this_run.cancel();
                std::future::pending().await
            };
            let report =
                tokio::select! { report = run.finish() => report, never = stopping => never };
            let _ = relay.0.send(Update::Done(Box::new(report)));
            drop(alive);
        });
        Self {
            updates,
            id,
            progress: 0,
            cancel,
        }
    }
}

impl Observer for Relay {
    fn observe(&self, event: &Event) {
        let what = match &event.kind {
            EventKind::Started { model, .. } => format!("started on {model}"),
            EventKind::ToolCall { tool, summary, .. } => format!("{tool} {summary}"),
            EventKind::Waiting { cause, .. } => format!("waiting: {cause}"),
            EventKind::Warning { message } => format!("warning: {message}"),
            _ => return,
        };
        let _ = self
            .0
            .send(Update::Progress(format!("{}: {what}", event.agent)));
    }
}

impl Approver for Relay {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        let Question {
            agent,
            tool,
            reason,
            arguments,
            diff,
            rules,
            ..
        } = question;
        let answers = ["once", FOR_THIS_RUN]
            .into_iter()
            .chain((!rules.is_empty()).then_some(SAVE))
            .chain(["no"]);
        let mut shown = diff.clone().unwrap_or_else(|| format!("{arguments:#}"));
        shown.extend(rules.iter().map(|rule| {
            format!(
                "\nSaving the rule would allow {} in all your projects.",
                json!(rule)
            )
        }));
        let properties = json!({
            "answer": {"type": "string", "title": "Allow it?", "enum": Vec::from_iter(answers), "default": "once"},
            "message": {"type": "string", "title": "A message for the agent, with a no"},
        });
        let elicitation = json!({
            "mode": "form",
            "message": format!("The agent {} wants to use {tool}; {reason}.\n{shown}", json!(agent)),
            "requestedSchema": {"type": "object", "properties": properties},
        });
        let (sender, answer) = oneshot::channel();
        let _ = self.0.send(Update::Question(elicitation, sender));
        Box::pin(async { answer.await.unwrap_or(Answer::No(String::new())) })
    }
}

/// Anything but a clear yes is a no.
pub(crate) fn answer(elicited: &Value) -> Answer {
    let content = &elicited["content"];
    match (
        elicited["action"].as_str(),
        content.get("answer").map_or(Some("once"), Value::as_str),
    ) {
        (Some("accept"), Some("once")) => Answer::Once,
        (Some("accept"), Some(FOR_THIS_RUN)) => Answer::ForThisRun,
        (Some("accept"), Some(SAVE)) => Answer::SaveRules,
        _ => Answer::No(content["message"].as_str().unwrap_or_default().to_owned()),
    }
}
