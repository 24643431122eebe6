//! The [`Tool`] trait.

use std::{sync::Arc, time::SystemTime};

use serde_json::Value;

use crate::{BoxFuture, HookRunner, Subject, ToolContext, ToolError, ToolOutput, ToolSpec};

/// Something that an agent can do.
pub trait Tool: Send + Sync {
    /// What the model is told, and what the tool may affect.
    fn spec(&self) -> ToolSpec;

    /// Corrects a call's arguments, before any rule or person sees them. It must not block.
    fn prepare(&self, _arguments: &mut Value) {}

    /// The path of the file that a call's `path` means, if no file has that very name. This is called on a thread that may
    /// block, before any rule or person sees the call.
    fn respelled(&self, _path: &str) -> Option<String> {
        None
    }

    /// Whether the tool can hold this call to [reading](ToolContext::only_reads).
    fn can_hold_to_reading(&self, _arguments: &Value) -> bool {
        false
    }

    /// Why a person must approve this very call, even under `--yes`. Unless the tool only
    /// [reads](crate::Effect::Read), this is called on a thread that may block.
    fn needs_approval(&self, _arguments: &Value, _context: &ToolContext) -> Option<String> {
        None
    }

    /// What this call would touch, so that rules about commands and paths bind it. It must not block.
    fn subjects(&self, _arguments: &Value, _context: &ToolContext) -> Vec<Subject> {
        Vec::new()
    }

    /// Why the tool would refuse this call even with approval, so that nobody is asked in vain. This is called on a
    /// thread that may block.
    fn refusal(&self, _arguments: &Value, _context: &ToolContext) -> Option<ToolError> {
        None
    }

    /// The diff that this call would make, for the person who is asked. This is called on a thread that may block.
    fn diff(
        &self,
        _arguments: &Value,
        _context: &ToolContext,
    ) -> Result<Option<String>, ToolError> {
        Ok(None)
    }

    /// Runs a call. `arguments` is an object with the required keys, and without optional ones that were
    /// empty or `null`. When the agent is stopped, [`ToolContext::cancel`] fires and the future is dropped.
    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>>;

    /// Lists the tools of a [server](crate::ToolKind::Server), and starts the server if need be. Problems go to
    /// `warn`.
    fn members<'a>(&'a self, _warn: &'a (dyn Fn(&str) + Sync)) -> BoxFuture<'a, Vec<Member>> {
        Box::pin(async { Vec::new() })
    }

    /// What a [server](crate::ToolKind::Server) says about the use of its tools.
    fn instructions(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async { None })
    }

    /// Whether a call can leave a command running, through [`ToolContext::background`]. Its agent then gets `stop` too.
    fn has_background_commands(&self) -> bool {
        false
    }

    /// What runs hooks where this tool runs commands. Without such a tool, a session runs no hook.
    fn hook_runner(&self) -> Option<Arc<dyn HookRunner>> {
        None
    }

    /// Whether a call ends by itself soon after [`ToolContext::cancel`] fires. It then gets a few seconds to
    /// do so before it is dropped, and its agent ends only afterwards. That suits work on another thread.
    fn winds_down(&self) -> bool {
        false
    }

    /// Called when a run is resumed, for a call that was running when the process died. The tool may
    /// [warn](ToolContext::warn) of what that call left behind. This is called on a thread that may block.
    fn recover(&self, _started: SystemTime, _context: &ToolContext) {}
}

/// One tool of a server, with its spec.
pub type Member = (Arc<dyn Tool>, Arc<ToolSpec>);
