//! Runs a verification's command. It passes the same stages as a call that a model made.

use std::sync::Arc;

use depute_policy::GrantRule;
use depute_types::{ToolError, WaitCause};
use serde_json::json;

use super::{call::PreparedCall, dispatcher::Dispatcher, rules, toolkit::GrantedTool};
use crate::run_error::{CallError, RunError};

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
        let call = self.prepare_check(check)?;
        let (call, decision) = if check.is_users {
            rules::check_users_call(call).await?
        } else {
            rules::check(call).await?
        };
        self.approve_and_run(call, decision, &check.command).await?;
        Ok(())
    }

    fn prepare_check(&self, check: &Check) -> Result<PreparedCall, ToolError> {
        let tool = self.command_tool.clone();
        let tool =
            tool.ok_or_else(|| ToolError::denial("this session has no tool for commands"))?;
        let guards = self.node.planner().guards;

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
        let timeout_ms = u64::try_from(self.node.limits().timeout.as_millis()).unwrap_or(u64::MAX);
        Ok(PreparedCall {
            node: self.node.clone(),
            index: None,
            id: "verify".into(),
            granted: GrantedTool {
                spec: Arc::new(tool.spec()),
                tool,
                ask_rule: (!guards.auto_approve).then_some(GrantRule::Command),
            },
            arguments: json!({"command": check.command, "timeout": timeout_ms}),
            context,
            // The agent's list of tools says what its model may call, and so doesn't apply.
            restrictions: Arc::new(self.restrictions.inherited()),
            mirror: self.mirror.clone(),
        })
    }
}
