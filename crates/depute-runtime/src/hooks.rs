//! Where a session's hooks come from.

use std::sync::Arc;

use depute_hooks::Matcher;
use depute_types::{Hook, HookEvent};

/// Gives a session the hooks that run for every agent, and says which of a project's the user trusts. Both methods may
/// block.
pub trait HookSupply: Send + Sync {
    /// The hooks of settings and plugins, as they are now. It is called for each run, and each turn of a chat.
    fn hooks(&self) -> Vec<Hook>;

    /// The project's hooks, wherever they were written, if the user trusts them as they are now.
    fn trusted(&self) -> Vec<Hook>;
}

/// A hook, with its matcher ready.
pub(crate) struct ActiveHook {
    pub(crate) hook: Hook,
    /// The event at which it runs for this agent.
    pub(crate) event: HookEvent,
    pub(crate) matcher: Matcher,
}

impl ActiveHook {
    pub(crate) fn new(hook: Hook) -> Arc<Self> {
        Self::on(hook.event, hook)
    }

    pub(crate) fn on(event: HookEvent, hook: Hook) -> Arc<Self> {
        let matcher = Matcher::new(&hook.matcher);
        Arc::new(Self {
            hook,
            event,
            matcher,
        })
    }

    /// Whether running both would only do one thing twice.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let (one, other) = (&self.hook, &other.hook);
        one.action == other.action
            && one.source.plugin == other.source.plugin
            && one.only_informs == other.only_informs
    }
}
