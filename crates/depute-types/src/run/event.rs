use std::time::{SystemTime, UNIX_EPOCH};

use camino::Utf8PathBuf;
use serde::Serialize;

use crate::{CallCounts, ModelRef, RunId, Status, Usage, Verification, WaitCause};

/// Watches a run. It only informs, so it should return quickly.
pub trait Observer: Send + Sync {
    /// Called for each event, as it happens.
    fn observe(&self, event: &Event);
}

impl<F: Fn(&Event) + Send + Sync> Observer for F {
    fn observe(&self, event: &Event) {
        self(event);
    }
}

/// Something that happened to one agent.
///
/// However the agent ends, its `Started` has a `Finished`, each `ToolCall` a `ToolResult`, and each `Waiting`
/// a `Resumed`. Waits never overlap, and `Finished` is its last event.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    /// The agent's run.
    pub id: RunId,
    /// The run that spawned it.
    pub parent: Option<RunId>,
    /// The agent's name.
    pub agent: String,
    /// When it happened, in Unix milliseconds.
    pub at: u64,
}

impl Event {
    /// An event of the run `id`, which happens now.
    pub fn new(
        id: RunId,
        parent: Option<RunId>,
        agent: impl Into<String>,
        kind: EventKind,
    ) -> Self {
        let at = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as u64;
        Self {
            kind,
            id,
            parent,
            agent: agent.into(),
            at,
        }
    }
}

/// The kinds of event. More may be added, and so may fields, so end each pattern with `..`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's sentence covers its fields")]
pub enum EventKind {
    /// The agent began its `task` on `model`. `cheaper_default` says that this model is its provider's default for
    /// sub-agents, and cheaper than the session's. In the `background`, its parent doesn't wait for it. A script or a
    /// batch may have given it a `label`. If it `is_workflow`, its `model` is only the session's.
    Started {
        model: ModelRef,
        task: String,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        cheaper_default: bool,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        background: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<String>,
        #[serde(rename = "workflow", skip_serializing_if = "std::ops::Not::not")]
        is_workflow: bool,
    },
    /// A workflow entered the phase with this `title`.
    Phase { title: String },
    /// A workflow's script logged this `text`.
    Log { text: String },
    /// It sent a request to `model`, which voids the text of an earlier attempt.
    Request { model: ModelRef },
    /// More `text` of a reply arrived.
    Text { text: String },
    /// It called `tool`; the `summary` is the call's main argument, on one line.
    ToolCall {
        call_id: String,
        tool: String,
        summary: String,
    },
    /// The call ended; the `summary` is the start of its result.
    ToolResult {
        call_id: String,
        tool: String,
        is_error: bool,
        summary: String,
    },
    /// In a chat, the call that has just ended changed a file by this `diff`.
    Edited { call_id: String, diff: String },
    /// In a chat, the `command` that has just ended printed these last lines, its `tail`.
    Printed {
        call_id: String,
        command: String,
        tail: String,
    },
    /// It read this `text`, which its parent or a person sent while it worked.
    Message { text: String },
    /// It started `command` in the background, whose `output` goes to a file.
    CommandStarted {
        command_id: RunId,
        command: String,
        output: Utf8PathBuf,
    },
    /// It was told, in one message, that the background agents and commands with these `ids` have ended.
    Notified { ids: Vec<RunId> },
    /// Its answer was checked.
    Verified { verification: Verification },
    /// It waits for this `cause`, and for so many `seconds` if that is known.
    Waiting {
        cause: WaitCause,
        seconds: Option<f64>,
    },
    /// Its wait is over, however it ended.
    Resumed,
    /// One attempt at a request used this much. It is `unanswered` if it failed or was abandoned.
    Usage {
        usage: Usage,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        unanswered: bool,
    },
    /// The user should know this `message`. A run gives each once.
    Warning { message: String },
    /// It ended with this `answer`; `usage` includes its children's.
    Finished {
        status: Status,
        answer: String,
        usage: Usage,
        error: Option<String>,
        activity: Box<CallCounts>,
    },
}
