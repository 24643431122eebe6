//! The agent loop: ask the model, check its reply, run its calls, and repeat until there is an answer.

use std::sync::Arc;

use depute_types::{
    CallState, Effect, EventKind, Message, Reply, ResultBounds, RunId, Status, Stop, ToolCall,
    ToolError, ToolResult,
};

use super::{
    delegation::Delegation,
    history::History,
    hook_state::{Fired, Trigger},
    later_instructions::LaterInstructions,
    notices::{self, Notices},
    summary,
    verification::Verifier,
};
use crate::{
    assignment::Launch,
    copies::Isolated,
    dispatch::Dispatcher,
    model::{ModelClient, Visibility},
    prompts,
    run_error::RunError,
    supervisor::{Node, OwnedStep},
};

const MAX_OVERFLOWS_IN_A_ROW: u32 = 3;

pub(super) struct Agent {
    pub(super) node: Arc<Node>,
    pub(super) history: History,
    pub(super) later_instructions: LaterInstructions,
    pub(super) client: ModelClient,
    pub(super) dispatcher: Dispatcher,
    /// The bounds of its results, as the record has them.
    pub(super) result_bounds: ResultBounds,
    pub(super) max_turns: Option<u32>,
    pub(super) is_main: bool,
    /// Whether the agent's parent carries on while it works.
    pub(super) is_background: bool,
    /// Whether the agent's prompts are a person's.
    pub(super) prompts_are_from_person: bool,
    pub(super) verifier: Verifier,
    pub(super) fired: Fired,
    /// Starts the child that runs a forked skill.
    pub(super) launch: Launch,
    /// Only an agent that may delegate has it.
    pub(super) delegation: Option<Delegation>,
    /// Only an agent that has a private copy of its own has it.
    pub(super) isolated: Option<Box<Isolated>>,
}

#[derive(PartialEq)]
pub(super) enum AnswerCheck {
    Accepted,
    /// The model has more to read, such as what is wrong with its answer.
    Retry,
}

impl Agent {
    /// Takes turns until the model has given an answer.
    pub(super) async fn run_turns(&mut self) -> Result<(), RunError> {
        loop {
            self.begin_turn().await?;
            if self
                .max_turns
                .is_some_and(|limit| self.history.turns() >= limit)
            {
                return self.take_last_turn().await;
            }
            let reply = match self.request_reply().await {
                Ok(reply) => reply,
                Err(error) => {
                    Box::pin(self.outlast_failed_request(error)).await?;
                    continue;
                }
            };
            if let Some(complaint) = self.history.check_reply(&reply)? {
                self.push_user_message(complaint);
                continue;
            }
            let calls = self.accept(reply);
            if !calls.is_empty() {
                self.run_calls(&calls, vec![CallState::Pending; calls.len()])
                    .await?;
            } else if Box::pin(self.check_answer()).await? == AnswerCheck::Accepted {
                return Ok(());
            }
        }
    }

    /// Comes before each request: a sub-agent waits for its slot, and then the agent reads its mail.
    async fn begin_turn(&mut self) -> Result<(), RunError> {
        if !self.is_main {
            self.node.take_slot().await?;
        }
        self.fired.has_stopped = false;
        if self.node.chat().is_some() {
            Box::pin(self.start_requested_children()).await?;
        }
        let due = self.due_notices().await?;
        if self.node.mailbox.notice_count() > 0 {
            Box::pin(self.read_notices(due.as_deref())).await?;
        }
        for text in self.node.mailbox.take() {
            Box::pin(self.read_message(text)).await?;
        }
        self.read_hook_notes();
        self.dispatcher.hooks.ensure_not_stopped()
    }

    /// Makes no request until there is something to read.
    async fn wait_for_mail(&mut self) -> Result<(), RunError> {
        loop {
            notices::wait_for_mail(&self.node).await?;
            self.start_requested_children().await?;
            if self.node.mailbox.has_mail() {
                return Ok(());
            }
        }
    }

    /// Reads the notices that have arrived, or in a replay only those that are `due`.
    async fn read_notices(&mut self, due: Option<&[RunId]>) -> Result<(), RunError> {
        let notices = Notices::take(&self.node, due, self.dispatcher.max_result_bytes()).await;
        if let Some(text) = notices.message(&self.node) {
            let ids = &notices.ended;
            // One step holds both the message and the ids, so that no kill can repeat a notice or lose one.
            self.node.record(|| OwnedStep::Notified {
                ids: ids.clone(),
                text: text.clone(),
                failed_commands: notices.failed_commands.clone(),
            });
            for command in &notices.failed_commands {
                self.dispatcher.activity.lock().add_failed_command(command);
            }
            self.node.emit(|| EventKind::Notified { ids: ids.clone() });
            self.history.uncount_wait();
            self.history.push(Arc::new(Message::User(text)));
        }
        notices.suspension.map_or(Ok(()), Err)
    }

    /// In a chat, a request that fails must not end the children at work. The agent tries again with its next mail.
    async fn outlast_failed_request(&mut self, error: RunError) -> Result<(), RunError> {
        let node = &self.node;
        if error.status != Status::Failed
            || node.chat().is_none()
            || node.mailbox.awaited_children() == 0
        {
            return Err(error);
        }
        node.warn(&format!(
            "a request failed, and the sub-agents carry on: {}",
            error.reason
        ));
        self.wait_for_mail().await
    }

    /// Gets the model's next reply. A history that outgrows the window is summarised first.
    async fn request_reply(&mut self) -> Result<Reply, RunError> {
        self.client.learn_window(&self.node).await?;
        let mut overflows = 0;
        loop {
            if overflows > 0 || summary::is_due(&self.history, self.client.window()) {
                Box::pin(self.summarise(Trigger::FullWindow)).await?;
            }
            let Self {
                node,
                history,
                client,
                is_main,
                ..
            } = self;
            let mut request = history.request();
            request.is_prompted_by_person = *is_main && history.ends_in_prompt();
            let error = match client
                .reply(node, request, history.tokens(), Visibility::Streamed)
                .await
            {
                Ok(reply) => {
                    history.count_turn(&reply);
                    return Ok(reply);
                }
                Err(error) => error,
            };

            let is_task_too_long = overflows == 0 && history.messages().len() == 1;
            if !error.is_overflow() || is_task_too_long || overflows == MAX_OVERFLOWS_IN_A_ROW {
                return Err(error.into());
            }
            // The window is smaller than we took it to be.
            let refused_tokens = u32::try_from(history.tokens()).unwrap_or(u32::MAX);
            client.set_window(client.window().min(refused_tokens) / 8 * 7);
            overflows += 1;
        }
    }

    /// Adds a reply to the history, and gives its calls.
    fn accept(&mut self, reply: Reply) -> Vec<ToolCall> {
        let calls = reply.message.calls.clone();
        self.push(Message::Assistant(reply.message));
        calls
    }

    /// Runs the last reply's calls, and adds their results to the history. `states` says how far each got before a resume.
    pub(super) async fn run_calls(
        &mut self,
        calls: &[ToolCall],
        states: Vec<CallState>,
    ) -> Result<(), RunError> {
        self.bound_results();
        self.dispatcher.hooks.show(self.history.messages());
        let history = self.history.messages();
        let results = self.dispatcher.run_calls(calls, states, history).await?;
        if let Some(nudge) = self.history.push_results(calls, results)? {
            self.push_user_message(nudge);
        }
        if let Some(delegation) = &mut self.delegation {
            delegation.spawn_tool.end_turn();
            if let Some(news) = delegation.roster_news(&self.node).await? {
                self.push_user_message(news);
            }
        }
        Ok(())
    }

    /// Decides whether a reply without calls ends the agent. It does once no child is running, the answer fits the output
    /// schema, no hook objects, any verification passes, and no message is unread.
    pub(super) async fn check_answer(&mut self) -> Result<AnswerCheck, RunError> {
        let node = self.node.clone();
        self.start_requested_children().await?;
        if node.mailbox.awaited_children() > 0 {
            self.wait_for_mail().await?;
            return Ok(AnswerCheck::Retry);
        }
        // The answer may rest on a command that the agent takes for a success.
        let may_be_told = self.due_notices().await?.is_none_or(|due| !due.is_empty());
        if may_be_told && node.mailbox.has_failed_command() {
            return Ok(AnswerCheck::Retry);
        }
        let mut correction = self.history.schema_correction()?;
        if correction.is_none() {
            correction = self.check_stop().await?;
        }
        if correction.is_none() {
            correction = self
                .verifier
                .check(&node, &self.dispatcher, self.isolated.as_deref())
                .await?;
        }
        if let Some(correction) = correction {
            self.push_user_message(correction);
            return Ok(AnswerCheck::Retry);
        }
        // In a chat, a message that comes this late begins the next turn.
        if node.chat().is_none() && !node.mailbox.close_if_empty() {
            return Ok(AnswerCheck::Retry);
        }
        Ok(AnswerCheck::Accepted)
    }

    /// Gives an agent that is out of turns one more, to report. The tools stay on offer, so that the provider's
    /// prompt cache stays valid, but no call runs.
    async fn take_last_turn(&mut self) -> Result<(), RunError> {
        // A message that came after this request would never be read. In a chat, it begins the next turn.
        if self.node.chat().is_none() {
            self.node.mailbox.close();
        }
        self.begin_turn().await?;
        self.push_user_message(prompts::LAST_TURN);
        let reply = self.request_reply().await?;
        let is_usable =
            reply.stop == Stop::Finished && matches!(self.history.check_reply(&reply), Ok(None));
        let calls = if is_usable {
            self.accept(reply)
        } else {
            Vec::new()
        };
        Err(self.stop_at_turn_limit(&calls, vec![CallState::Pending; calls.len()]))
    }

    /// Refuses the last reply's calls, and gives the error with which the agent ends.
    pub(super) fn stop_at_turn_limit(
        &self,
        calls: &[ToolCall],
        mut states: Vec<CallState>,
    ) -> RunError {
        self.refuse_pending(calls, &mut states, prompts::NO_TURN_LEFT, |_| true);
        let used = match self.max_turns.unwrap_or_default() {
            1 => "its only turn".into(),
            turns => format!("all of its {turns} turns"),
        };
        RunError::new(
            Status::TurnLimit,
            format!("it used {used}; --max-turns and the agent's `max_turns` set that"),
        )
    }

    /// Gives each pending call that `is_refused` the error `reason` as its result, without running it.
    pub(super) fn refuse_pending(
        &self,
        calls: &[ToolCall],
        states: &mut [CallState],
        reason: &str,
        is_refused: impl Fn(&ToolCall) -> bool,
    ) {
        for (index, (call, state)) in calls.iter().zip(states).enumerate() {
            if *state == CallState::Pending && is_refused(call) {
                let result = ToolResult::new(call, Err(ToolError::new(reason)));
                self.dispatcher.record_result(index, call, &result);
                *state = CallState::Done(result);
            }
        }
    }

    /// Moves an isolated agent into its private copy, unless it is there. It gives what the model must be told of that copy.
    pub(super) async fn enter_copy(&mut self) -> Result<Vec<String>, RunError> {
        let Some(isolated) = &mut self.isolated else {
            return Ok(Vec::new());
        };
        let has_commands = self.dispatcher.toolkit.has_effect(Effect::Execute)
            || self.verifier.has_checks()
            || !self.dispatcher.hooks.is_empty()
            || self.delegation.is_some();
        let Some(entered) = Box::pin(isolated.enter(&self.node, has_commands)).await? else {
            return Ok(Vec::new());
        };
        self.dispatcher.move_to(entered.shared);
        Ok(entered.notes)
    }

    /// Adds what a person or the calling agent has said.
    pub(super) fn push_prompt(&mut self, text: String) {
        self.history.push_prompt(&text);
        self.node.record(|| OwnedStep::Prompted(text));
    }

    /// Adds a message of the runtime's own.
    pub(super) fn push_user_message(&mut self, text: impl Into<String>) {
        self.push(Message::User(text.into()));
    }

    /// Adds a message to the history, and to the record.
    fn push(&mut self, message: Message) {
        let message = Arc::new(message);
        self.history.push(message.clone());
        self.node.record(|| OwnedStep::Message(message));
    }
}
