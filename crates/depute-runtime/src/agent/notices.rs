//! Waits for an agent's background work, and puts the news of it into one message.

use std::time::Duration;

use depute_types::{RunId, WaitCause};
use tokio::time::{Instant, timeout_at};

use crate::{
    prompts,
    run_error::RunError,
    supervisor::{ChildNotice, ChildState, Mailbox, Node, Notice},
    tools::spawn_result,
};

/// Children that end within this time of each other are reported together, which saves their parent requests.
const QUIET_TIME: Duration = Duration::from_millis(200);
const MAX_GATHERING_TIME: Duration = Duration::from_secs(2);
/// All the notices of one message may take as much as this many tool results.
const RESULTS_PER_MESSAGE: usize = 4;
/// However many children end together, each gets this much. The rest of a longer answer is in a file.
const MIN_NOTICE_BYTES: usize = 1000;

/// The notices that were in an agent's mailbox.
#[derive(Default)]
pub(super) struct Notices {
    /// The children and commands whose ends `texts` report.
    pub(super) ended: Vec<RunId>,
    /// The text of each of those commands that failed.
    pub(super) failed_commands: Vec<String>,
    texts: Vec<String>,
    /// Present if a child was stopped with the whole run, as when the budget is spent. Its notice stays owed, and its
    /// parent stops too, so that a resume continues both.
    pub(super) suspension: Option<RunError>,
}

impl Notices {
    /// Takes the notices out of the agent's mailbox, or `only` some. `max_result_bytes` is the size of one tool result.
    pub(super) async fn take(node: &Node, only: Option<&[RunId]>, max_result_bytes: usize) -> Self {
        let notices = node
            .mailbox
            .take_notices(|id| only.is_none_or(|ids| ids.contains(id)));
        let share = max_result_bytes * RESULTS_PER_MESSAGE / notices.len().max(1);
        let max_bytes = share.min(max_result_bytes).max(MIN_NOTICE_BYTES);

        let mut taken = Self::default();
        for notice in notices {
            match notice {
                Notice::Child(notice) => taken.add_child(node, notice, max_bytes).await,
                Notice::Command(notice) => {
                    for warning in &notice.warnings {
                        node.warn(warning);
                    }
                    if notice.has_ended {
                        taken.ended.push(notice.id);
                    }
                    if let Some(command) = &notice.failed_command {
                        taken
                            .failed_commands
                            .push(node.secrets().mask(command).into_owned());
                    }
                    taken.texts.push(notice.text);
                }
            }
        }
        taken
    }

    async fn add_child(&mut self, node: &Node, notice: ChildNotice, max_bytes: usize) {
        let ChildNotice { id, is_from_record } = notice;
        let Some(ChildState::Ended(mut child)) = node.children.state(node.id(), &id) else {
            self.suspension = Some(RunError::failed("a sub-agent crashed"));
            return;
        };
        if child.is_suspended() && is_from_record {
            child.error = Some(prompts::STOPPED_WITH_RUN.into());
        } else if child.is_suspended() {
            self.suspension = Some(RunError::new(child.status, child.error.unwrap_or_default()));
            return;
        }
        let result =
            spawn_result::text(&child, max_bytes, node.supervisor().answers_folder()).await;
        self.texts.push(prompts::child_ended(&child.agent, &result));
        self.ended.push(id);
    }

    /// The message for the agent, unless there is no news.
    pub(super) fn message(&self, node: &Node) -> Option<String> {
        if self.texts.is_empty() {
            return None;
        }
        let mut message = format!("{}\n\n{}", prompts::NOTICES, self.texts.join("\n\n"));
        let children_left = node.mailbox.awaited_children();
        if children_left > 0 {
            message.push_str("\n\n");
            message.push_str(&prompts::children_left(children_left));
        }
        node.secrets().mask_in_place(&mut message);
        Some(message)
    }
}

/// Waits, without a slot or a request, until a message or a notice has arrived, or the mailbox is rung.
pub(super) async fn wait_for_mail(node: &Node) -> Result<(), RunError> {
    let mailbox = &node.mailbox;
    let _paused = node.step_aside();
    let _wait = node.begin_wait(WaitCause::Children, None);
    let waiting = async {
        mailbox
            .wait_until(|mailbox| mailbox.has_mail() || !mailbox.is_quiet())
            .await;

        gather(mailbox).await;
    };
    node.clock.unless_stopped(waiting).await
}

/// Gives further children a moment to end, unless a message is waiting or none is running.
async fn gather(mailbox: &Mailbox) {
    let latest = Instant::now() + MAX_GATHERING_TIME;
    loop {
        let count = mailbox.notice_count();
        if !mailbox.is_quiet() || count >= mailbox.awaited_children() {
            return;
        }
        let more =
            mailbox.wait_until(|mailbox| !mailbox.is_quiet() || mailbox.notice_count() > count);
        if timeout_at(latest.min(Instant::now() + QUIET_TIME), more)
            .await
            .is_err()
        {
            return;
        }
    }
}
