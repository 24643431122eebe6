//! Lets a command that has changed control files ask a person whether the changes may stay.

use std::sync::Arc;

use depute_policy::Ruling;
use depute_types::{BoxFuture, Edit, Person, Verdict};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::approval::{self, Proposal};
use crate::{
    supervisor::{Node, QuestionDetails},
    threads::blocking,
};

const REASON: &str = "control files changed while its command ran. Yes keeps the change, which may be your own. No puts it \
    back, and `depute apply` can still take it";

/// The questions that one running call puts. Once this is dropped, every answer is no.
#[derive(Default)]
pub(super) struct Questions(Option<mpsc::UnboundedReceiver<KeepQuestion>>);

/// Whether some edits of control files may stay.
pub(super) struct KeepQuestion {
    edits: Vec<Edit>,
    answer: oneshot::Sender<bool>,
}

struct Sender(mpsc::UnboundedSender<KeepQuestion>);

impl Person for Sender {
    fn keeps(&self, edits: Vec<Edit>) -> BoxFuture<'_, bool> {
        let (answer, received) = oneshot::channel();
        // If the call has ended, `answer` is dropped, which counts as no.
        let _ = self.0.send(KeepQuestion { edits, answer });
        Box::pin(async { received.await.unwrap_or(false) })
    }
}

impl Questions {
    /// The person as the tool sees them.
    pub(super) fn open(&mut self) -> Arc<dyn Person> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.0 = Some(receiver);
        Arc::new(Sender(sender))
    }

    /// Waits for the tool's next question, for ever if it has none.
    pub(super) async fn next(&mut self) -> KeepQuestion {
        if let Some(receiver) = &mut self.0
            && let Some(question) = receiver.recv().await
        {
            return question;
        }
        std::future::pending().await
    }
}

impl KeepQuestion {
    /// Asks the person, and gives the tool the answer.
    pub(super) async fn put(self, node: &Node, call_id: &str) {
        let Self { edits, answer } = self;
        let files: Vec<_> = edits.iter().map(|edit| edit.path.clone()).collect();
        let (version, diff) = blocking(move || {
            let diff: String = edits.iter().map(depute_diff::unified_as_text).collect();
            (approval::version_of(&edits), diff)
        })
        .await;
        let proposal = Proposal {
            call_id,
            tool: "keep_change",
            arguments: json!({"files": files, "version": version}),
            ruling: &Ruling::new(Verdict::Ask, REASON.to_owned()),
            topic: None,
        };
        let details = QuestionDetails {
            diff: Some(diff),
            rules: Vec::new(),
        };
        let consent = approval::ask(node, proposal, async { Ok(Some(details)) }).await;
        // The tool no longer listens if its agent was stopped.
        let _ = answer.send(consent.is_ok());
    }
}
