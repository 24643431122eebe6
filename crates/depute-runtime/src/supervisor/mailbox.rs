//! What reaches an agent while it works: messages, and the end notices of its background work.

use std::{collections::BTreeSet, mem, sync::Arc};

use depute_types::RunId;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// What an agent reads before its next request. Clones are the same mailbox.
#[derive(Clone, Default)]
pub struct Mailbox(Arc<Inner>);

#[derive(Default)]
struct Inner {
    state: Mutex<State>,
    arrived: Notify,
    warning_listener: Mutex<Option<WarningListener>>,
}

type WarningListener = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
struct State {
    messages: Vec<String>,
    notices: Vec<Notice>,
    /// The background children whose end notices the agent has yet to read.
    awaited_children: BTreeSet<RunId>,
    /// Set once the agent will make no further request.
    is_closed: bool,
    /// Whether the agent has something to do that needs no request.
    is_rung: bool,
}

/// News of an agent's background work.
pub(crate) enum Notice {
    Child(ChildNotice),
    Command(CommandNotice),
}

impl Notice {
    fn id(&self) -> &RunId {
        match self {
            Self::Child(notice) => &notice.id,
            Self::Command(notice) => &notice.id,
        }
    }
}

/// The end of a background child.
pub(crate) struct ChildNotice {
    pub(crate) id: RunId,
    /// Whether the child had stopped before its parent was resumed, and isn't being continued.
    pub(crate) is_from_record: bool,
}

pub(crate) struct CommandNotice {
    pub(crate) id: RunId,
    pub(crate) has_ended: bool,
    /// The text of the command, if it has failed. One that was stopped has not.
    pub(crate) failed_command: Option<String>,
    /// For the agent.
    pub(crate) text: String,
    /// For the user.
    pub(crate) warnings: Vec<String>,
}

impl Mailbox {
    /// Leaves a message for the agent.
    pub fn send(&self, text: impl Into<String>) {
        self.0.state.lock().messages.push(text.into());
        self.0.arrived.notify_one();
    }

    /// Takes out the messages that the agent hasn't read.
    pub fn take(&self) -> Vec<String> {
        mem::take(&mut self.0.state.lock().messages)
    }

    /// Whether the agent has dealt with all that a person has left for it.
    pub fn is_quiet(&self) -> bool {
        let state = self.0.state.lock();
        state.messages.is_empty() && !state.is_rung
    }

    /// Has `listener` called, on any thread, with each warning that a chat's background command gives between two
    /// turns. Without a listener, those come with the next turn's events.
    pub fn on_idle_warning(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        *self.0.warning_listener.lock() = Some(Arc::new(listener));
    }

    pub(super) fn warning_listener(&self) -> Option<WarningListener> {
        self.0.warning_listener.lock().clone()
    }

    /// Wakes the agent, without a message.
    pub(crate) fn ring(&self) {
        self.0.state.lock().is_rung = true;
        self.0.arrived.notify_one();
    }

    pub(crate) fn answer_ring(&self) {
        self.0.state.lock().is_rung = false;
    }

    /// Whether the agent has a message or a notice to read.
    pub(crate) fn has_mail(&self) -> bool {
        self.has_messages() || self.notice_count() > 0
    }

    pub(crate) fn has_messages(&self) -> bool {
        !self.0.state.lock().messages.is_empty()
    }

    /// Leaves a message unless the mailbox is closed, and says whether it did. `record` is called before the agent can
    /// read the message.
    pub(super) fn send_if_open(&self, text: &str, record: impl FnOnce()) -> bool {
        let mut state = self.0.state.lock();
        if state.is_closed {
            return false;
        }
        record();
        state.messages.push(text.into());
        self.0.arrived.notify_one();
        true
    }

    /// Closes the mailbox unless it has a message, and says whether it did. So no message is accepted and never read.
    pub(crate) fn close_if_empty(&self) -> bool {
        let mut state = self.0.state.lock();
        state.is_closed = state.messages.is_empty();
        state.is_closed
    }

    pub(crate) fn close(&self) {
        self.0.state.lock().is_closed = true;
    }

    pub(crate) fn await_child(&self, child: RunId) {
        self.0.state.lock().awaited_children.insert(child);
    }

    /// Whether the agent has yet to read this child's end notice.
    pub(crate) fn awaits(&self, child: &RunId) -> bool {
        self.0.state.lock().awaited_children.contains(child)
    }

    /// How many children's end notices the agent has yet to read, whether or not they have arrived.
    pub(crate) fn awaited_children(&self) -> usize {
        self.0.state.lock().awaited_children.len()
    }

    pub(crate) fn post(&self, notice: Notice) {
        self.0.state.lock().notices.push(notice);
        self.0.arrived.notify_one();
    }

    pub(crate) fn notice_count(&self) -> usize {
        self.0.state.lock().notices.len()
    }

    /// Whether the end notice of this child or command is waiting to be read.
    pub(crate) fn has_end_of(&self, id: &RunId) -> bool {
        let state = self.0.state.lock();
        state.notices.iter().any(|notice| match notice {
            Notice::Child(notice) => notice.id == *id,
            Notice::Command(notice) => notice.has_ended && notice.id == *id,
        })
    }

    /// Whether the notice of a command that failed is waiting to be read.
    pub(crate) fn has_failed_command(&self) -> bool {
        let state = self.0.state.lock();
        state.notices.iter().any(
            |notice| matches!(notice, Notice::Command(notice) if notice.failed_command.is_some()),
        )
    }

    pub(crate) fn take_notices(&self, is_wanted: impl Fn(&RunId) -> bool) -> Vec<Notice> {
        let mut state = self.0.state.lock();
        let wanted = state
            .notices
            .extract_if(.., |notice| is_wanted(notice.id()));
        let notices: Vec<_> = wanted.collect();
        for notice in &notices {
            if let Notice::Child(child) = notice {
                state.awaited_children.remove(&child.id);
            }
        }
        notices
    }

    /// Drops all that is about children, and takes the commands' warnings. A chat's mailbox outlasts its turn, and the
    /// next turn learns from the record which children's notices are still owed.
    pub(crate) fn end_turn(&self) -> Vec<String> {
        let mut state = self.0.state.lock();
        state.awaited_children.clear();
        let mut warnings = Vec::new();
        state.notices.retain_mut(|notice| match notice {
            Notice::Child(_) => false,
            Notice::Command(notice) => {
                warnings.append(&mut notice.warnings);
                true
            }
        });
        warnings
    }

    /// Waits until `is_ready` is true. It is asked again whenever something arrives.
    pub(crate) async fn wait_until(&self, is_ready: impl Fn(&Self) -> bool) {
        while !is_ready(self) {
            self.0.arrived.notified().await;
        }
    }
}
