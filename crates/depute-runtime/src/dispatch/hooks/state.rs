//! The hooks that bind one agent, and what they have asked of it.

use std::sync::Arc;

use depute_hooks::Matcher;
use depute_types::{Hook, HookEvent, HookRunner, Message};
use parking_lot::Mutex;

use super::transcript::Transcript;
use crate::{hooks::ActiveHook, run_error::RunError};

#[derive(Default)]
pub(crate) struct AgentHooks {
    /// The user's come first, so that of two equal hooks the one that needs no approval runs.
    active: Mutex<Vec<Arc<ActiveHook>>>,
    /// Runs them where the agent works.
    pub(in crate::dispatch) runner: Option<Arc<dyn HookRunner>>,
    /// Whether the agent is the main one, which has other events than a sub-agent.
    pub(super) is_main: bool,
    /// Why a hook wants the agent to end.
    stop_reason: Mutex<Option<String>>,
    pub(super) transcript: Arc<Mutex<Transcript>>,
}

impl AgentHooks {
    pub(in crate::dispatch) fn new(
        of_run: &[Arc<ActiveHook>],
        own: &[Hook],
        is_main: bool,
    ) -> Self {
        let hooks = Self {
            active: Mutex::new(of_run.to_vec()),
            is_main,
            ..Self::default()
        };
        hooks.add(own);
        hooks
    }

    /// Adds hooks of the agent's own file, or of one of its skills. Their `Stop` means the end of this agent.
    pub(crate) fn add(&self, own: &[Hook]) {
        let mut active = self.active.lock();
        active.extend(own.iter().map(|hook| {
            let ends_sub_agent = hook.event == HookEvent::Stop && !self.is_main;
            let event = if ends_sub_agent {
                HookEvent::SubagentStop
            } else {
                hook.event
            };
            ActiveHook::on(event, hook.clone())
        }));
        active.sort_by_key(|active| !active.hook.is_users());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.active.lock().is_empty()
    }

    /// The hooks of `event` whose matcher passes `matches`.
    pub(crate) fn of(
        &self,
        event: HookEvent,
        matches: impl Fn(&Matcher) -> bool,
    ) -> Vec<Arc<ActiveHook>> {
        let mut hooks = self.active.lock().clone();
        hooks.retain(|active| active.event == event && matches(&active.matcher));
        hooks
    }

    /// Keeps the agent's messages for its hooks to read.
    pub(crate) fn show(&self, messages: &[Arc<Message>]) {
        if !self.is_empty() {
            self.transcript.lock().update(messages);
        }
    }

    pub(super) fn request_stop(&self, reason: String) {
        self.stop_reason.lock().get_or_insert(reason);
    }

    /// Fails once a hook has asked that the agent end.
    pub(crate) fn ensure_not_stopped(&self) -> Result<(), RunError> {
        match &*self.stop_reason.lock() {
            Some(reason) => Err(RunError::failed(format!("a hook stopped it: {reason}"))),
            None => Ok(()),
        }
    }
}
