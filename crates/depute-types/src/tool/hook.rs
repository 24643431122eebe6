//! How the runtime has its hooks run.

use std::time::Duration;

use camino::Utf8PathBuf;
use serde_json::Value;

use crate::{BoxFuture, Hook, ToolContext, ToolError};

/// Runs hooks as commands, in a project or in a private copy of it.
pub trait HookRunner: Send + Sync {
    /// The folder at which `hook` would see the agent's files.
    fn root(&self, hook: &Hook) -> Utf8PathBuf;

    /// Runs one hook. The error is a clause that says why it gave no exit code, such as "it timed out". The future ends
    /// soon after [`ToolContext::cancel`] fires.
    fn run<'a>(
        &'a self,
        request: HookRequest,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<HookOutput, ToolError>>;
}

/// One run of a hook.
#[derive(Debug, Clone)]
pub struct HookRequest {
    /// The hook, which has been approved.
    pub hook: Hook,
    /// What the hook gets on its standard input.
    pub input: Value,
    /// How long it may take.
    pub timeout: Duration,
    /// The file with the agent's messages, which the hook may read.
    pub transcript: Option<Utf8PathBuf>,
}

/// What a hook has printed, and how it ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HookOutput {
    /// Its exit code.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}
