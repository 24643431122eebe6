//! The one place where tool calls run, so the one place where an agent's tool list is enforced.

use depute_policy::{Access, GrantRule};
use depute_types::{
    EventKind, Question, Report, SPAWN_AGENT, Tool, ToolCall, ToolError, ToolOutput, ToolResult, text,
};
use futures_util::future::join_all;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{
    agent::{Agent, Ending},
    arguments,
};

/// Why a call has no output.
pub(crate) enum Fault {
    /// The model is told, and goes on.
    Tool(ToolError),
    /// The agent stops.
    End(Ending),
}

impl From<ToolError> for Fault {
    fn from(error: ToolError) -> Self {
        Self::Tool(error)
    }
}

impl From<Ending> for Fault {
    fn from(ending: Ending) -> Self {
        Self::End(ending)
    }
}

impl Agent<'_> {
    /// Runs one turn's calls. They start in order. Each ordinary call ends before the next starts, and
    /// spawns run side by side.
    pub(crate) async fn dispatch(&mut self, calls: &[ToolCall]) -> Result<Vec<ToolResult>, Ending> {
        let mut next_spawn = |call: &ToolCall| {
            self.spawns += u32::from(call.name == SPAWN_AGENT);
            self.spawns
        };
        let numbers: Vec<_> = calls.iter().map(&mut next_spawn).collect();
        let turnstile = Mutex::new(None);
        let outcomes =
            join_all(calls.iter().zip(numbers).map(|(call, number)| self.settle(call, number, &turnstile)))
                .await;
        let (results, children): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        children.into_iter().flatten().for_each(|child| self.report.adopt(child));
        results.into_iter().collect()
    }

    /// The turnstile holds the time since which no call of this turn has touched a file.
    async fn settle(
        &self,
        call: &ToolCall,
        spawn_number: u32,
        turnstile: &Mutex<Option<std::time::Instant>>,
    ) -> (Result<ToolResult, Ending>, Option<Report>) {
        let mut turn = turnstile.lock().await;
        let spec = self.tools.iter().find(|tool| tool.name == call.name);
        let (call_id, tool) = (&call.id, &call.name);
        let summary = || arguments::summary(&call.arguments, spec);
        self.node.emit(|| EventKind::ToolCall {
            call_id: call_id.clone(),
            tool: tool.clone(),
            summary: summary(),
        });

        let mut child = None;
        let outcome = async {
            self.clock.guard(async {}).await?;
            let arguments = arguments::parse(&call.arguments, spec.ok_or_else(|| self.no_such_tool(tool))?)?;
            if tool == SPAWN_AGENT {
                let quiet_since = *turn.get_or_insert_with(std::time::Instant::now);
                let prepared = self.prepare_child(&arguments, spawn_number, quiet_since).await?;
                drop(turn);
                return self.hand_back(child.insert(prepared.await)).await;
            }
            *turn = None;
            self.call_tool(tool, arguments).await
        };
        let mut result = match outcome.await {
            Ok(output) => ToolResult::new(call, Ok(output)),
            Err(Fault::Tool(error)) => ToolResult::new(call, Err(error)),
            Err(Fault::End(ending)) => return (Err(ending), child),
        };
        cut(&mut result.text, self.context.max_result_bytes);
        self.node.emit(|| EventKind::ToolResult {
            call_id: call_id.clone(),
            tool: tool.clone(),
            is_error: result.is_error,
            summary: text::one_line(&result.text, 200),
        });
        (Ok(result), child)
    }

    fn no_such_tool(&self, name: &str) -> ToolError {
        let yours = match self.tools.as_slice() {
            [] => "You have no tools".to_owned(),
            tools => format!("Your tools are {}", text::quoted(tools.iter().map(|tool| &tool.name))),
        };
        ToolError::new(format!("`{}` is not available to you. {yours}.", text::cut(name, 100)))
    }

    async fn call_tool(&self, name: &str, arguments: Value) -> Result<ToolOutput, Fault> {
        let session = &self.node.tree.session.0;
        let index = session.tool_specs.iter().position(|tool| tool.name == name);
        let tool = &*session.tools[index.ok_or_else(|| self.no_such_tool(name))?];
        let mut context = self.context.clone();
        context.approved = self.approve(name, tool, &arguments).await?;
        if context.approved {
            self.node.emit(|| EventKind::Resumed);
        }
        Ok(self.clock.guard(tool.call(arguments, &context)).await??)
    }

    /// Whether a person approved the call; `false` if nobody had to.
    async fn approve(&self, name: &str, tool: &dyn Tool, arguments: &Value) -> Result<bool, Fault> {
        const ONLY_A_PERSON: &str = "Only a person can allow this, even with --yes.";
        let asked =
            self.plan.grant(name).filter(|grant| grant.access == Access::Asked).map(|grant| grant.rule);
        let (reason, remedy) = match (tool.needs_approval(arguments, &self.context), asked) {
            (Some(reason), _) => (reason, ONLY_A_PERSON),
            (None, Some(GrantRule::Command)) => {
                ("it runs a command".into(), "The user can allow commands with --yes.")
            }
            (None, Some(_)) => ("the agent's file says to ask".into(), ONLY_A_PERSON),
            (None, None) => return Ok(false),
        };
        let question = Question::new(self.node.id.clone(), &self.plan.name, name, arguments.clone(), &reason);
        let approval =
            self.node.tree.approvals.obtain(&question, remedy, || self.node.waiting("awaiting approval"));
        self.clock.excuse(approval).await??;
        Ok(true)
    }
}

/// Our own tools page their results. This bounds all the others.
fn cut(text: &mut String, max: usize) {
    if text.len() > max {
        let note = format!("\n[Cut here; there were {} bytes. Ask for less at a time.]", text.len());
        text.truncate(text.floor_char_boundary(max.saturating_sub(note.len())));
        text.push_str(&note);
    }
}
