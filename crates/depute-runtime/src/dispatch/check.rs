//! Runs a verification's command, or one that a skill embeds.
//!
//! An embedded command passes the rules, the `PreToolUse` hooks and approval. A verification passes no hooks, and the
//! user's own passes no rules either.

use std::{sync::Arc, time::Duration};

use depute_policy::GrantRule;
use depute_text::one_line;
use depute_types::{ToolError, ToolOutput, WaitCause};
use serde_json::json;

use super::{call::PreparedCall, dispatcher::Dispatcher, rules, toolkit::GrantedTool};
use crate::run_error::{CallError, RunError};

const EMBEDDED_TIMEOUT: Duration = Duration::from_secs(120);

/// A command that must pass before an answer counts.
pub(crate) struct Check {
    pub(crate) command: String,
    /// Whether the user gave the command. One from an agent's file needs approval like any other.
    pub(crate) is_users: bool,
}

#[derive(PartialEq)]
pub(crate) enum CheckOutcome {
    Passed,
    /// The command failed, with this output.
    Failed(String),
    /// The command didn't run, for this reason.
    Refused(String),
}

impl Dispatcher {
    pub(crate) async fn run_check(&self, check: &Check) -> Result<CheckOutcome, RunError> {
        let _wait = self.node.begin_wait(WaitCause::Verifying, None);
        let error = match self.pass_check_stages(check).await {
            Ok(()) => return Ok(CheckOutcome::Passed),
            Err(CallError::Run(error)) => return Err(error),
            Err(CallError::Tool(error)) => error,
        };
        let text = self.node.secrets().mask(&error.to_string()).into_owned();
        Ok(if error.is_denial() {
            CheckOutcome::Refused(text)
        } else {
            CheckOutcome::Failed(text)
        })
    }

    async fn pass_check_stages(&self, check: &Check) -> Result<(), CallError> {
        let call = self.prepare_command("verify", &check.command, self.node.limits().timeout)?;
        let (call, decision) = if check.is_users {
            rules::check_users_call(call).await?
        } else {
            rules::check(call).await?
        };
        self.approve_and_run(call, decision, &check.command).await?;
        Ok(())
    }

    /// Runs a command that a skill embeds, and gives the text that takes its place.
    pub(crate) async fn run_embedded(&self, command: &str) -> Result<String, RunError> {
        let text = match Box::pin(self.pass_embedded_stages(command)).await {
            Ok(output) => output.text,
            Err(CallError::Run(error)) => return Err(error),
            Err(CallError::Tool(error)) if error.is_denial() => {
                let shown = one_line(command, 200);
                self.node.warn(&format!(
                    "the embedded command `{shown}` was not run: {error}"
                ));
                format!("[`{shown}` was not run: {error}]")
            }
            Err(CallError::Tool(error)) => error.to_string(),
        };
        Ok(self.node.secrets().mask(text.trim_end()).into_owned())
    }

    async fn pass_embedded_stages(&self, command: &str) -> Result<ToolOutput, CallError> {
        let call = self.prepare_command("embedded", command, EMBEDDED_TIMEOUT)?;
        self.pass_own_call(call, command).await
    }

    /// A call of the tool for commands, which no model has made.
    pub(super) fn prepare_command(
        &self,
        id: &str,
        command: &str,
        timeout: Duration,
    ) -> Result<PreparedCall, ToolError> {
        let tool = self.command_tool.clone();
        let tool =
            tool.ok_or_else(|| ToolError::denial("this session has no tool for commands"))?;
        let guards = self.node.planner().current_guards();

        // The command runs what the agent wrote, so it may write no more than the agent.
        let mut context = self.context.clone();
        if self.restrictions.is_read_only() {
            context.write_paths = Some(Vec::new());
        }
        if guards.unconfined && context.write_paths.is_some() {
            return Err(ToolError::denial(
                "commands aren't confined here, so nothing could hold it to what the agent may write",
            ));
        }
        let timeout_ms = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        Ok(PreparedCall {
            node: self.node.clone(),
            index: None,
            id: id.into(),
            granted: GrantedTool {
                spec: Arc::new(tool.spec()),
                tool,
                ask_rule: (!guards.auto_approve).then_some(GrantRule::Command),
            },
            arguments: json!({"command": command, "timeout": timeout_ms}),
            context,
            // The agent's list of tools says what its model may call, and so doesn't apply.
            restrictions: Arc::new(self.restrictions.inherited()),
            mirror: self.mirror.clone(),
        })
    }
}

/// The last lines of a command's output, which usually say what failed, on one line.
pub(crate) fn ending_of(output: &str) -> String {
    let lines: Vec<&str> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let last = &lines[lines.len().saturating_sub(3)..];
    one_line(&last.join(" "), 400)
}
