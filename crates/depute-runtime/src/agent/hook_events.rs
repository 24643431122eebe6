//! Fires the hooks of an agent's own life: its start, its prompts, its summaries and its end.

use depute_hooks::Matcher;
use depute_types::{HookEvent, Status};
use serde_json::{Value, json};

use super::{hook_state::Trigger, turns::Agent};
use crate::{
    dispatch::{Deadline, Outcome},
    prompts,
    run_error::RunError,
};

const MAX_BLOCKED_STOPS: u32 = 8;

impl Agent {
    async fn fire(
        &self,
        event: HookEvent,
        matches: impl Fn(&Matcher) -> bool,
        deadline: Deadline,
        fields: Value,
    ) -> Vec<Outcome> {
        let hooks = self.dispatcher.hooks.of(event, matches);
        if hooks.is_empty() {
            return Vec::new();
        }
        self.dispatcher.hooks.show(self.history.messages());
        Box::pin(
            self.dispatcher
                .run_hooks(hooks, deadline, |_| fields.clone()),
        )
        .await
    }

    /// Fires an event whose hooks are told apart by the value of one `field`.
    async fn fire_because(&self, event: HookEvent, field: &str, cause: &str) -> Vec<Outcome> {
        let matches = |matcher: &Matcher| matcher.matches(cause);
        self.fire(event, matches, Deadline::WithAgent, json!({field: cause}))
            .await
    }

    /// Keeps what hooks have said for the model. The objection of one that can't block is for the user.
    fn take_notes(&mut self, outcomes: Vec<Outcome>) {
        for outcome in outcomes {
            if let Some(reason) = outcome.objection() {
                self.node
                    .warn(&format!("{} says: {reason}", outcome.name()));
            }
            self.fired.notes.extend(outcome.reply.context);
        }
    }

    pub(super) fn read_hook_notes(&mut self) {
        for note in std::mem::take(&mut self.fired.notes) {
            let note = prompts::from_hook(&self.node.secrets().mask(&note));
            self.push_user_message(note);
        }
    }

    /// Fires the hooks of the agent's start, unless that is done.
    pub(super) async fn fire_start(&mut self, is_resumed: bool) {
        if std::mem::replace(&mut self.fired.has_started, true) {
            return;
        }
        let node = self.node.clone();
        let begins_session = node.is_root() && node.chat().is_none_or(|chat| chat.begin_session());
        if self.dispatcher.hooks.is_empty() {
            return;
        }
        if begins_session {
            let source = if is_resumed { "resume" } else { "startup" };
            let outcomes = self
                .fire_because(HookEvent::SessionStart, "source", source)
                .await;
            self.take_notes(outcomes);
        }
        if !self.is_main {
            let matches = |matcher: &Matcher| matcher.matches_agent(&node.name);
            let outcomes = self
                .fire(
                    HookEvent::SubagentStart,
                    matches,
                    Deadline::WithAgent,
                    json!({}),
                )
                .await;
            self.take_notes(outcomes);
        }
    }

    /// Shows a person's prompt to the hooks. If one blocks it, this gives the reason.
    pub(super) async fn screen_prompt(&mut self, prompt: &str) -> Result<Option<String>, RunError> {
        let fields = json!({"prompt": prompt});
        let outcomes = self
            .fire(
                HookEvent::UserPromptSubmit,
                |_| true,
                Deadline::WithAgent,
                fields,
            )
            .await;
        self.node.clock.ensure_not_stopped()?;
        let reason = outcomes
            .iter()
            .find_map(|outcome| outcome.objection().or(outcome.reply.stop_reason.as_deref()));
        if let Some(reason) = reason {
            return Ok(Some(format!("a hook blocked the prompt: {reason}")));
        }
        self.take_notes(outcomes);
        Ok(None)
    }

    /// Summarises the history between its hooks. They can stop only a summary that a person asked for, since an agent
    /// with a full window can't go on without one.
    pub(super) async fn summarise(&mut self, trigger: Trigger) -> Result<(), RunError> {
        let (cause, instruction) = match trigger {
            Trigger::Person => ("manual", prompts::AWAIT_PROMPT),
            Trigger::FullWindow => ("auto", prompts::CONTINUE),
        };
        let outcomes = self
            .fire_because(HookEvent::PreCompact, "trigger", cause)
            .await;
        if let Some(reason) = outcomes.iter().find_map(Outcome::objection)
            && trigger == Trigger::Person
        {
            return Err(RunError::failed(format!(
                "a hook blocked the summary: {reason}"
            )));
        }
        self.take_notes(outcomes);
        self.dispatcher.hooks.ensure_not_stopped()?;

        let summary = self.rebuild_history(instruction).await?;

        let matches = |matcher: &Matcher| matcher.matches(cause);
        let fields = json!({"trigger": cause, "compact_summary": summary});
        let mut outcomes = self
            .fire(HookEvent::PostCompact, matches, Deadline::WithAgent, fields)
            .await;
        if self.node.is_root() {
            outcomes.extend(
                self.fire_because(HookEvent::SessionStart, "source", "compact")
                    .await,
            );
        }
        self.take_notes(outcomes);
        self.read_hook_notes();
        self.dispatcher.hooks.ensure_not_stopped()
    }

    async fn fire_stop(&mut self, deadline: Deadline, status: Status) -> Vec<Outcome> {
        self.fired.has_stopped = true;
        if self.dispatcher.hooks.is_empty() {
            return Vec::new();
        }
        let event = if self.is_main {
            HookEvent::Stop
        } else {
            HookEvent::SubagentStop
        };
        let matches = |matcher: &Matcher| self.is_main || matcher.matches_agent(&self.node.name);
        let fields = json!({
            "stop_hook_active": self.fired.blocked_stops > 0,
            "last_assistant_message": self.history.final_answer(),
            "status": status,
        });
        self.fire(event, matches, deadline, fields).await
    }

    /// Shows an answer to the hooks of the agent's end. If one objects, this gives the message that sends the agent back
    /// to work.
    pub(super) async fn check_stop(&mut self) -> Result<Option<String>, RunError> {
        let outcomes = self.fire_stop(Deadline::WithAgent, Status::Completed).await;
        if outcomes.is_empty() {
            return Ok(None);
        }
        self.node.clock.ensure_not_stopped()?;
        let reasons: Vec<_> = outcomes.iter().filter_map(Outcome::objection).collect();
        // A hook that wants the agent to end has its way, since the agent is about to.
        let is_ended = outcomes
            .iter()
            .any(|outcome| outcome.reply.stop_reason.is_some());
        if reasons.is_empty() || is_ended {
            return Ok(None);
        }
        let reason = self.node.secrets().mask(&reasons.join("\n")).into_owned();
        if self.fired.blocked_stops == MAX_BLOCKED_STOPS {
            return Err(RunError::failed(format!(
                "a hook sent it back to work {MAX_BLOCKED_STOPS} times, and still objects: {}",
                depute_text::one_line(&reason, 400)
            )));
        }
        self.fired.blocked_stops += 1;
        self.fired.has_stopped = false;
        Ok(Some(prompts::from_hook(&reason)))
    }

    /// Fires the hooks of the agent's end, unless they have seen its last answer. They can no longer send it back.
    pub(super) async fn fire_last_stop(&mut self, status: Status) {
        if self.fired.has_started && !self.fired.has_stopped {
            let deadline = match status {
                Status::Cancelled => Deadline::Soon,
                _ => Deadline::WithRun,
            };
            let outcomes = self.fire_stop(deadline, status).await;
            self.take_notes(outcomes);
        }
    }
}
