//! Lets a command that has changed control files ask a person whether they may stay.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use depute_policy::Ruling;
use depute_types::{BoxFuture, Edit, Person, ToolCall, Verdict};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::gate;
use crate::{
    threads::blocking,
    tree::{Details, Node},
};

const REASON: &str = "control files changed while its command ran. Yes keeps the change, which may be your own. No puts it \
    back, and `depute apply` can still take it";

/// Some edits, and where the answer goes.
pub(super) struct Request(Vec<Edit>, oneshot::Sender<bool>);

struct Line(mpsc::UnboundedSender<Request>);

impl Person for Line {
    fn keeps(&self, edits: Vec<Edit>) -> BoxFuture<'_, bool> {
        let (sender, answer) = oneshot::channel();
        let _ = self.0.send(Request(edits, sender));
        Box::pin(async { answer.await.unwrap_or(false) })
    }
}

/// What a tool is given, and where its questions arrive. Once that is dropped, every answer is no.
pub(super) fn line() -> (Arc<dyn Person>, mpsc::UnboundedReceiver<Request>) {
    let (sender, requests) = mpsc::unbounded_channel();
    (Arc::new(Line(sender)), requests)
}

pub(super) async fn answer(node: &Node, call: &ToolCall, Request(edits, answer): Request) {
    let files = Vec::from_iter(edits.iter().map(|edit| edit.path.clone()));
    let diff: String = blocking(move || edits.iter().map(depute_diff::unified).collect()).await;
    // An answer for the whole run is about the same arguments, so they must differ whenever the change does.
    let mut version = DefaultHasher::new();
    diff.hash(&mut version);
    let arguments = json!({"files": files, "version": format!("{:016x}", version.finish())});
    let details = async {
        Ok(Some(Details {
            diff: Some(diff),
            rules: Vec::new(),
        }))
    };
    let (call, ruling) = (
        ToolCall::new(&call.id, "keep_change", ""),
        Ruling::new(Verdict::Ask, REASON.to_owned()),
    );
    let _ = answer.send(
        gate::ask(node, &call, (&arguments, None), &ruling, details)
            .await
            .is_ok(),
    );
}
