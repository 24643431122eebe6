//! The agent loop: ask the model, check its reply, run its calls, and repeat until there is an answer.

use std::sync::Arc;

use depute_types::{
    CallState, Effect, Message, Reply, Status, Stop, ToolCall, ToolError, ToolResult,
};

use super::{delegation::Delegation, history::History, summary};
use crate::{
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
    pub(super) client: ModelClient,
    pub(super) dispatcher: Dispatcher,
    pub(super) max_turns: Option<u32>,
    /// Only a main agent has it.
    pub(super) delegation: Option<Delegation>,
    /// Only an agent that works in a private copy has it.
    pub(super) isolated: Option<Box<Isolated>>,
}

#[derive(PartialEq)]
pub(super) enum AnswerCheck {
    Accepted,
    /// The model has been told what is wrong with its answer.
    Retry,
}

impl Agent {
    /// Takes turns until the model has given an answer.
    pub(super) async fn run_turns(&mut self) -> Result<(), RunError> {
        while self
            .max_turns
            .is_none_or(|limit| self.history.turns() < limit)
        {
            for message in self.node.mailbox.take() {
                self.push_user_message(message);
            }
            let reply = self.request_reply().await?;
            if let Some(complaint) = self.history.check_reply(&reply)? {
                self.push_user_message(complaint);
                continue;
            }
            let calls = self.accept(reply);
            if !calls.is_empty() {
                self.run_calls(&calls, vec![CallState::Pending; calls.len()])
                    .await?;
            } else if self.check_answer()? == AnswerCheck::Accepted {
                return Ok(());
            }
        }
        self.take_last_turn().await
    }

    /// Gets the model's next reply. A history that outgrows the window is summarised first.
    async fn request_reply(&mut self) -> Result<Reply, RunError> {
        let Self {
            node,
            history,
            client,
            ..
        } = self;
        client.learn_window(node).await?;
        let mut overflows = 0;
        loop {
            if overflows > 0 || summary::is_due(history, client.window()) {
                summary::summarise(node, history, client, prompts::CONTINUE).await?;
            }
            let mut request = history.request();
            request.by_person = self.delegation.is_some() && history.ends_in_prompt();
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
        self.dispatcher.fit_to(&self.client.spec);
        let results = self.dispatcher.run_calls(calls, states).await?;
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

    /// Checks the answer against the output schema, and asks the model to correct it if it doesn't fit.
    pub(super) fn check_answer(&mut self) -> Result<AnswerCheck, RunError> {
        let Some(correction) = self.history.schema_correction()? else {
            return Ok(AnswerCheck::Accepted);
        };
        self.push_user_message(correction);
        Ok(AnswerCheck::Retry)
    }

    /// Gives an agent that is out of turns one more, to report. The tools stay on offer to keep the cache, but no call runs.
    async fn take_last_turn(&mut self) -> Result<(), RunError> {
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
                self.node
                    .record(|| OwnedStep::Called(index, result.clone()));
                *state = CallState::Done(result);
            }
        }
    }

    /// Moves an isolated agent into its private copy, unless it is there. It gives what the model must be told of that copy.
    pub(super) async fn enter_copy(&mut self) -> Result<Vec<String>, RunError> {
        let Some(isolated) = &mut self.isolated else {
            return Ok(Vec::new());
        };
        let has_commands = self.dispatcher.toolkit.has_effect(Effect::Execute);
        let Some(entered) = Box::pin(isolated.enter(&self.node, has_commands)).await? else {
            return Ok(Vec::new());
        };
        self.dispatcher.move_to(&*entered.copy, entered.recorder);
        Ok(entered.notes)
    }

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
