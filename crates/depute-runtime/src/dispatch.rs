//! The one place where tool calls run, so the one place where an agent's tool list is enforced.

use depute_policy::{Access, GrantRule};
use depute_types::{
    CallState, Effect, EventKind, Question, Report, SPAWN_AGENT, Step, Tool, ToolCall, ToolContext,
    ToolError, ToolOutput, ToolResult, text,
};
use futures_util::future::join_all;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{
    agent::{Agent, Ending},
    arguments, prompts,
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
    pub(crate) async fn dispatch(
        &mut self,
        calls: &[ToolCall],
        earlier: Vec<CallState>,
    ) -> Result<Vec<ToolResult>, Ending> {
        // A result may take an eighth of the window, at four bytes a token.
        let bearable = (self.line.spec.context_window / 2) as usize;
        self.context.max_result_bytes = bearable.clamp(1000, ToolContext::MAX_RESULT_BYTES);
        self.context.takes_images = self.line.spec.images;
        let mut next_spawn = |call: &ToolCall| {
            self.spawns += u32::from(call.name == SPAWN_AGENT);
            self.spawns
        };
        let numbers: Vec<_> = calls.iter().map(&mut next_spawn).collect();
        let turnstile = Mutex::new(None);
        let states = earlier.into_iter().chain(std::iter::repeat(CallState::Pending));
        let settle = |(index, (state, number))| self.settle(index, &calls[index], state, number, &turnstile);
        let outcomes = join_all(states.zip(numbers).enumerate().map(settle)).await;
        let (results, children): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        children.into_iter().flatten().for_each(|child| self.report.adopt(child));
        results.into_iter().collect()
    }

    /// The turnstile holds the time since which no call of this turn has touched a file.
    async fn settle(
        &self,
        index: usize,
        call: &ToolCall,
        earlier: CallState,
        spawn_number: u32,
        turnstile: &Mutex<Option<std::time::Instant>>,
    ) -> (Result<ToolResult, Ending>, Option<Report>) {
        if let CallState::Done(result) = earlier {
            return (Ok(result), None);
        }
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
            if earlier == CallState::InFlight {
                return Err(ToolError::new(prompts::INTERRUPTED).into());
            }
            let arguments = arguments::parse(&call.arguments, spec.ok_or_else(|| self.no_such_tool(tool))?)?;
            if tool == SPAWN_AGENT {
                let quiet_since = *turn.get_or_insert_with(std::time::Instant::now);
                let prepared = self.prepare_child(&arguments, spawn_number, quiet_since).await?;
                drop(turn);
                return self.hand_back(child.insert(prepared.await)).await;
            }
            *turn = None;
            self.call_tool(index, tool, arguments).await
        };
        let mut result = match outcome.await {
            Ok(output) => ToolResult::new(call, Ok(output)),
            Err(Fault::Tool(error)) => ToolResult::new(call, Err(error)),
            Err(Fault::End(ending)) => return (Err(ending), child),
        };
        cut(&mut result.text, self.context.max_result_bytes);
        if let Err(ending) = self.record(Step::Called(index, &result)) {
            return (Err(ending), child);
        }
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

    async fn call_tool(&self, position: usize, name: &str, arguments: Value) -> Result<ToolOutput, Fault> {
        let session = &self.node.tree.session.0;
        let index = session.tool_specs.iter().position(|tool| tool.name == name);
        let index = index.ok_or_else(|| self.no_such_tool(name))?;
        let (tool, effect) = (&*session.tools[index], session.tool_specs[index].effect);
        let mut context = self.context.clone();
        context.approved = self.approve(name, tool, &arguments).await?;
        if context.approved {
            self.node.emit(|| EventKind::Resumed);
        }
        let _slot = match effect {
            Effect::Execute => {
                Some(self.queue(&session.command_slots, "queued behind --max-commands").await?)
            }
            _ => None,
        };
        if effect != Effect::Read {
            self.record(Step::Calling(position))?;
        }
        let outcome = self.clock.guard(tool.call(arguments, &context)).await;
        context.take_warnings().iter().for_each(|warning| self.node.warn_once(warning));
        Ok(outcome??)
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
