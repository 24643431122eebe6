//! Takes the calls of a workflow's script through the same stages as a model's.

use std::{sync::Arc, time::Instant};

use depute_text::one_line;
use depute_types::{CallOrder, CallPattern, CommandResult, EventKind, Tool, ToolError, ToolOutput};
use serde_json::{Map, Value};
use tokio::sync::OwnedMutexGuard;

use super::{arguments, call::PreparedCall, dispatcher::Dispatcher, rules, toolkit::GrantedTool};
use crate::{run_error::CallError, supervisor::Node};

/// A script can sift far more output than a model.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
const MAX_NOTE_CHARS: usize = 1000;
const MAX_SUMMARY_CHARS: usize = 200;

impl Dispatcher {
    /// Waits until no other command of the caller's is running. The record can follow only one at a time.
    pub(crate) async fn lock_commands(&self) -> OwnedMutexGuard<()> {
        self.one_at_a_time.clone().lock_owned().await
    }

    /// Has the rules, the hooks and perhaps a person judge a call of a `tool` that does nothing.
    pub(crate) async fn pass_gate(
        &self,
        tool: Arc<dyn Tool>,
        arguments: Value,
    ) -> Result<ToolOutput, CallError> {
        let mut _turn = None;
        if !self.hooks.is_empty() {
            _turn = Some(self.lock_commands().await);
        }
        let granted = GrantedTool {
            spec: Arc::new(tool.spec()),
            tool,
            ask_rule: None,
        };
        self.pass_own_call(self.own_call("agent", granted, arguments), "")
            .await
    }

    /// Runs the command of the script's call at position `index`. `options` are further arguments for the tool.
    pub(crate) async fn run_for_script(
        &self,
        turn: OwnedMutexGuard<()>,
        index: usize,
        command: &str,
        options: Map<String, Value>,
    ) -> Result<CommandResult, CallError> {
        let mut events = CallEvents::begin(&self.node, index, command);
        let order = CallOrder::new(index, Instant::now(), turn);
        let mut notes = String::new();
        let outcome = async {
            let call = self.prepare_for_script(&events.call_id, command, options)?;
            let (call, decision) = rules::check(call).await?;
            self.run_between_hooks(call, decision, &order, &mut notes)
                .await
        };
        let outcome = outcome.await;
        // No model is there to read what the hooks have said.
        if !notes.trim().is_empty() {
            self.node.warn(&one_line(&notes, MAX_NOTE_CHARS));
        }
        let secrets = self.node.secrets();
        match CallError::split(outcome)? {
            Ok((output, _)) => {
                let result = CommandResult {
                    code: output.exit_code.unwrap_or_default(),
                    output: secrets.mask(&output.text).into_owned(),
                };
                events.failure = (result.code != 0).then(|| format!("exit code {}", result.code));
                Ok(result)
            }
            Err(error) => {
                let error = error.map_message(|message| secrets.mask(&message).into_owned());
                events.failure = Some(error.to_string());
                Err(error.into())
            }
        }
    }

    fn prepare_for_script(
        &self,
        id: &str,
        command: &str,
        options: Map<String, Value>,
    ) -> Result<PreparedCall, ToolError> {
        if self.toolkit.find(CallPattern::COMMAND).is_none() {
            return Err(ToolError::denial(
                "bash was denied: this run has no commands, as under --read-only",
            ));
        }
        let mut call = self.prepare_command(id, command, self.node.limits().timeout)?;
        let mut fields = call.arguments.as_object().cloned().unwrap_or_default();
        fields.extend(options);
        call.arguments = arguments::check(fields, call.spec())?;
        call.context.is_for_script = true;
        call.context.max_result_bytes = MAX_OUTPUT_BYTES;
        Ok(call)
    }
}

/// Gives the observers a call's first event, and its last when this is dropped, however the call ends.
struct CallEvents<'a> {
    node: &'a Node,
    call_id: String,
    failure: Option<String>,
}

impl<'a> CallEvents<'a> {
    fn begin(node: &'a Node, index: usize, command: &str) -> Self {
        let call_id = format!("script-{index}");
        node.emit(|| EventKind::ToolCall {
            call_id: call_id.clone(),
            tool: CallPattern::COMMAND.into(),
            summary: one_line(&node.secrets().mask(command), MAX_SUMMARY_CHARS),
        });
        Self {
            node,
            call_id,
            failure: Some("it was stopped".into()),
        }
    }
}

impl Drop for CallEvents<'_> {
    fn drop(&mut self) {
        self.node.emit(|| EventKind::ToolResult {
            call_id: self.call_id.clone(),
            tool: CallPattern::COMMAND.into(),
            is_error: self.failure.is_some(),
            summary: one_line(
                self.failure.as_deref().unwrap_or_default(),
                MAX_SUMMARY_CHARS,
            ),
        });
    }
}
