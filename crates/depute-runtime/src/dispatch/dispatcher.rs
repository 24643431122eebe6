//! Takes the calls of each reply through their stages, in order.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Instant, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::file_calls::FileCall;
use depute_text::{cut, one_line, quoted};
use depute_types::{
    CallCounts, CallOrder, CallPattern, CallState, Effect, EventKind, Message, Mirror, ModelSpec,
    Restrictions, ResultBounds, Tool, ToolCall, ToolContext, ToolError, ToolOutput, ToolResult,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    approval, arguments,
    call::PreparedCall,
    folder_instructions::FolderInstructions,
    hooks::AgentHooks,
    preview, record, repeated_reads,
    rules::{self, Decision},
    run,
    toolkit::{GrantedTool, Toolkit},
};
use crate::{
    overflow,
    plan::{PathRule, Plan},
    prompts,
    run_error::{CallError, RunError},
    supervisor::{CommandStarter, Node, OwnedStep, SharedCopy},
    threads::blocking,
};

/// Runs one agent's tool calls.
pub(crate) struct Dispatcher {
    pub(super) node: Arc<Node>,
    pub(crate) toolkit: Toolkit,
    /// `None` for an agent that isn't given the project's instructions.
    folder_instructions: Option<FolderInstructions>,
    pub(crate) hooks: AgentHooks,
    pub(crate) restrictions: Arc<Restrictions>,
    /// Each call gets a clone of it.
    pub(super) context: ToolContext,
    /// Present if the agent works in a private copy.
    pub(super) mirror: Option<Mirror>,
    /// The session's tool for commands, which runs a verification whether or not the agent has that tool.
    pub(super) command_tool: Option<Arc<dyn Tool>>,
    pub(crate) activity: Mutex<CallCounts>,
    /// Since when no call of the current reply has changed a file. It is `None` until the next call starts.
    no_writes_since: Mutex<Option<Instant>>,
    /// Tokio's mutex is fair, so the calls get it in the order of the reply.
    pub(super) one_at_a_time: Arc<tokio::sync::Mutex<()>>,
}

/// However the agent ends, this stops work on other threads that has outlived its call.
impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.context.cancel.cancel();
    }
}

impl Dispatcher {
    pub(crate) fn new(
        node: Arc<Node>,
        plan: &Plan,
        restrictions: &Restrictions,
        model: &ModelSpec,
    ) -> Self {
        let toolkit = Toolkit::new(&node, plan, restrictions, model);
        let supervisor = node.supervisor();
        let mut context = ToolContext::new(node.id().clone(), &node.name);
        context.write_paths = restrictions.write_paths().map(Into::into);
        context.answers_folder = supervisor.answers_folder();
        context.can_write = toolkit.has_effect(Effect::Write);
        context.is_watched = supervisor.is_chat();
        context.can_read_unasked = restrictions.reads_freely();
        context.recorder = supervisor.recorder();
        context.run_context = Some(supervisor.run_context.clone());
        if toolkit.has_background_commands() {
            context.background = Some(Arc::new(CommandStarter(Arc::downgrade(&node))));
        }
        let command_tool = node
            .session()
            .tool(CallPattern::COMMAND)
            .map(|(tool, _)| tool);
        let mut hooks = AgentHooks::new(&supervisor.hooks, restrictions.hooks(), plan.is_main());
        hooks.runner = command_tool.as_ref().and_then(|tool| tool.hook_runner());
        let mut dispatcher = Self {
            command_tool,
            hooks,
            one_at_a_time: Arc::default(),
            activity: Mutex::default(),
            node,
            toolkit,
            folder_instructions: restrictions
                .gets_project_instructions()
                .then(FolderInstructions::default),
            restrictions: Arc::new(restrictions.clone()),
            context,
            mirror: None,
            no_writes_since: Mutex::new(None),
        };
        dispatcher.set_path_rules(plan.path_rules.clone());
        dispatcher
    }

    /// Sets the rule files that arrive with the first file that they are about.
    pub(crate) fn set_path_rules(&mut self, rules: Vec<Arc<PathRule>>) {
        if let Some(instructions) = &mut self.folder_instructions {
            instructions.path_rules = rules;
        }
    }

    /// Starts the agent's MCP servers, and adds their tools.
    pub(crate) async fn start_servers(&mut self) -> Result<(), RunError> {
        self.toolkit
            .start_servers(&self.node, &self.restrictions)
            .await
    }

    /// Has the agent's calls, and those of its later children, work in this copy from now on.
    pub(crate) fn move_to(&mut self, shared: SharedCopy) {
        *self.node.copy.lock() = Some(shared.clone());
        let SharedCopy { copy, recorder } = shared;
        self.command_tool = None;
        for tool in copy.tools() {
            if tool.spec().name == CallPattern::COMMAND {
                self.command_tool = Some(tool.clone());
            }
            self.toolkit.replace(tool);
        }
        self.hooks.runner = self
            .command_tool
            .as_ref()
            .and_then(|tool| tool.hook_runner());
        self.mirror = Some(copy.mirror().clone());
        self.context.recorder = Some(recorder);
    }

    /// Gives a resumed agent back the digests of the files that it has read, and the list of those that it has changed.
    pub(crate) fn restore(
        &self,
        seen: BTreeMap<Utf8PathBuf, String>,
        changed: &BTreeSet<Utf8PathBuf>,
    ) {
        self.context.restore_seen(seen);
        for path in changed {
            self.context.note_changed(path);
        }
    }

    pub(crate) fn can_read_files(&self) -> bool {
        self.toolkit.find(FileCall::Read.tool_name()).is_some()
    }

    pub(crate) fn changed_files(&self) -> BTreeSet<Utf8PathBuf> {
        self.context.changed_files()
    }

    pub(crate) fn max_result_bytes(&self) -> usize {
        self.context.max_result_bytes
    }

    /// Counts a call's result, and records it.
    pub(crate) fn record_result(&self, index: usize, call: &ToolCall, result: &ToolResult) {
        result.count_in(&mut self.activity.lock(), call);
        self.node
            .record(|| OwnedStep::Called(index, result.clone()));
    }

    /// Holds the results of later calls to these bounds.
    pub(crate) fn fit_to(&mut self, bounds: ResultBounds) {
        self.context.max_result_bytes = bounds.max_bytes;
        self.context.takes_images = bounds.images;
    }

    /// Runs the calls of one reply, and gives their results. `states` says how far each got before a resume.
    ///
    /// The calls start in order. Each ends before the next starts, unless its tool lets that start sooner.
    pub(crate) async fn run_calls(
        &self,
        calls: &[ToolCall],
        states: Vec<CallState>,
        history: &[Arc<Message>],
    ) -> Result<Vec<ToolResult>, RunError> {
        self.context.begin_turn();
        *self.no_writes_since.lock() = None;
        let results =
            calls
                .iter()
                .zip(states)
                .enumerate()
                .map(|(index, (call, state))| async move {
                    if let CallState::Done(result) = state {
                        return Ok(result);
                    }
                    let guard = self.one_at_a_time.clone().lock_owned().await;
                    let no_writes_since =
                        *self.no_writes_since.lock().get_or_insert_with(Instant::now);
                    let order = CallOrder::new(index, no_writes_since, guard);
                    let result = self.run_call(call, state, &order, history).await;
                    order.let_next_start();
                    result
                });
        join_all(results).await.into_iter().collect()
    }

    /// Runs one call between its two events, and records its result.
    async fn run_call(
        &self,
        call: &ToolCall,
        state: CallState,
        order: &CallOrder,
        history: &[Arc<Message>],
    ) -> Result<ToolResult, RunError> {
        self.node.clock.ensure_not_stopped()?;
        self.hooks.ensure_not_stopped()?;
        self.node.emit(|| EventKind::ToolCall {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            summary: arguments::summary(
                &call.arguments,
                self.toolkit.find(&call.name).map(|granted| &*granted.spec),
            ),
        });

        // What hooks and instructions add to the result. It is never cut.
        let mut notes = String::new();
        let outcome = if state == CallState::InFlight {
            Err(CallError::Tool(ToolError::new(prompts::INTERRUPTED)))
        } else {
            Box::pin(self.pass_stages(call, order, &mut notes)).await
        };
        let mut preview = None;
        let result = match CallError::split(outcome) {
            Ok(outcome) => {
                if self.context.is_watched {
                    preview = preview::of(call, &outcome, self.node.secrets());
                }
                let mut result = self.mask_and_cut(ToolResult::new(call, outcome)).await;
                if repeated_reads::is_repeated(call, &result, history) {
                    result.text = ToolResult::UNCHANGED.into();
                }
                result.text.push_str(&notes);
                Ok(result)
            }
            Err(error) => Err(error),
        };

        let (is_error, text) = match &result {
            Ok(result) => {
                self.record_result(order.index, call, result);
                (result.is_error, &result.text)
            }
            Err(error) => (true, &error.reason),
        };
        self.node.emit(|| EventKind::ToolResult {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            is_error,
            summary: one_line(text, 200),
        });
        if let Some(preview) = preview {
            self.node.emit(|| preview);
        }
        result
    }

    /// The way of every call: prepare, rules, hooks, approval, record, run.
    async fn pass_stages(
        &self,
        raw_call: &ToolCall,
        order: &CallOrder,
        notes: &mut String,
    ) -> Result<ToolOutput, CallError> {
        let mut call = self.prepare(raw_call, order)?;
        if let Some(path) = call.local_path().filter(|path| may_mean_another(path)) {
            let tool = call.granted.tool.clone();
            let respelling = blocking(move || tool.respelled(path.as_str()));
            if let Some(path) = self.node.clock.unless_stopped(respelling).await? {
                call.arguments["path"] = path.into();
            }
        }
        let (call, decision) = rules::check(call).await?;
        let (mut output, local_path) = if self.hooks.is_empty() {
            let local_path = call.local_path();
            let running = self.approve_and_run(call, decision, &raw_call.arguments);
            (running.await?, local_path)
        } else {
            let outcome = Box::pin(self.run_between_hooks(call, decision, order, notes)).await;
            self.node.secrets().mask_in_place(notes);
            outcome?
        };
        if let Some(path) = local_path {
            notes.push_str(&self.load_skill(&raw_call.name, &path, &mut output).await);
            notes.push_str(&self.new_folder_instructions(&path).await);
        }
        Ok(output)
    }

    /// A call that no model has made.
    pub(super) fn own_call(
        &self,
        id: &str,
        granted: GrantedTool,
        arguments: Value,
    ) -> PreparedCall {
        PreparedCall {
            node: self.node.clone(),
            index: None,
            id: id.into(),
            granted,
            arguments,
            context: self.context.clone(),
            restrictions: self.restrictions.clone(),
            mirror: self.mirror.clone(),
        }
    }

    /// Takes such a call through its stages. What hooks add to its result has no reader.
    pub(super) async fn pass_own_call(
        &self,
        call: PreparedCall,
        arguments: &str,
    ) -> Result<ToolOutput, CallError> {
        let (call, decision) = rules::check(call).await?;
        let (call, decision) = self.pass_hooks(call, decision, &mut String::new()).await?;
        self.approve_and_run(call, decision, arguments).await
    }

    /// The stages that follow the rules, for an agent that has hooks. It also gives the call's path, which a hook may
    /// have changed.
    pub(super) async fn run_between_hooks(
        &self,
        call: PreparedCall,
        decision: Decision,
        order: &CallOrder,
        notes: &mut String,
    ) -> Result<(ToolOutput, Option<Utf8PathBuf>), CallError> {
        let (call, decision) = self.pass_hooks(call, decision, notes).await?;
        let arguments = call.arguments.to_string();
        let running = self.approve_and_run(call.clone(), decision, &arguments);
        let mut outcome = CallError::split(running.await)?;

        let hooks = self.hooks_after(&call, &outcome).await;
        if !hooks.is_empty() {
            // A spawn has let later calls start, and an agent runs only one command at a time.
            let mut _turn = None;
            if !order.is_exclusive() {
                _turn = Some(self.one_at_a_time.lock().await);
            }
            self.review(hooks, &call, &mut outcome, notes).await;
        }
        Ok((outcome?, call.local_path()))
    }

    /// The stages that follow the rules: approval, record, run.
    pub(super) async fn approve_and_run(
        &self,
        mut call: PreparedCall,
        decision: Decision,
        raw_arguments: &str,
    ) -> Result<ToolOutput, CallError> {
        let approved_ruling = match decision {
            Decision::Allow => None,
            Decision::AllowReading => {
                call.context.only_reads = true;
                None
            }
            Decision::AllowedByHook(ruling) => Some(ruling),
            Decision::Ask(ruling) => {
                Box::pin(approval::obtain(&mut call, &ruling)).await?;
                call.context.approved.then_some(ruling)
            }
        };
        rules::attach_access_filter(&mut call, approved_ruling);

        let _command_slot = record::begin(&self.node, &call).await?;

        if call.spec().effect != Effect::Read {
            *self.no_writes_since.lock() = None;
        }
        run::run(call, raw_arguments).await
    }

    /// Finds the call's tool, and checks its arguments against that tool's schema.
    fn prepare(&self, call: &ToolCall, order: &CallOrder) -> Result<PreparedCall, ToolError> {
        let granted = self
            .toolkit
            .find(&call.name)
            .ok_or_else(|| self.no_such_tool(&call.name))?;
        let mut arguments = arguments::parse(&call.arguments, &granted.spec)?;
        granted.tool.prepare(&mut arguments);
        let mut context = self.context.clone();
        context.order = Some(order.clone());
        Ok(PreparedCall {
            node: self.node.clone(),
            index: Some(order.index),
            id: call.id.clone(),
            granted: granted.clone(),
            arguments,
            context,
            restrictions: self.restrictions.clone(),
            mirror: self.mirror.clone(),
        })
    }

    fn no_such_tool(&self, name: &str) -> ToolError {
        if let Some(ruling) = self.toolkit.denial_of(name, &self.node, &self.restrictions) {
            return rules::denial(name, &ruling);
        }
        let names = quoted(self.toolkit.specs().map(|spec| &spec.name));
        let available = if names.is_empty() {
            "You have no tools".to_owned()
        } else {
            format!("Your tools are {names}")
        };
        let refuse = if self.node.session().tool(name).is_some() {
            ToolError::denial
        } else {
            ToolError::new
        };
        refuse(format!(
            "`{}` is not available to you. {available}.",
            cut(name, 100)
        ))
    }

    pub(super) async fn new_folder_instructions(&self, path: &Utf8Path) -> String {
        let Some(folders) = &self.folder_instructions else {
            return String::new();
        };
        let instructions = folders
            .new_for(path, &self.node, &self.restrictions, &self.context)
            .await;
        // The call has run, so a stop at this point must not lose its result.
        instructions.unwrap_or_default()
    }

    /// The instructions of folders, rules and skills that have come with the agent's results, as they are now.
    pub(crate) async fn instructions_given(&self) -> Result<Vec<String>, RunError> {
        let mut sections = self.skills_read().await?;
        if let Some(folders) = &self.folder_instructions {
            let given = folders.given(&self.node, &self.restrictions, &self.context);
            sections.extend(given.await?);
        }
        for section in &mut sections {
            self.node.secrets().mask_in_place(section);
        }
        Ok(sections)
    }

    async fn mask_and_cut(&self, mut result: ToolResult) -> ToolResult {
        self.node.secrets().mask_in_place(&mut result.text);
        // The built-in tools page their own results. This bounds those of all the others.
        if result.text.len() > self.context.max_result_bytes {
            Box::pin(self.cut(&mut result.text)).await;
        }
        result
    }

    /// Shortens `text`, and ends it with the name of a file that has all of it.
    async fn cut(&self, text: &mut String) {
        let folder = self.context.answers_folder.clone();
        let advice = match overflow::save(folder, self.node.id(), "txt", text.clone()).await {
            Ok(path) if self.can_read_files() => format!("Read all of it in the file {path} "),
            Ok(path) => format!("Ask for less at a time. All of it is in the file {path} "),
            Err(_) => "Ask for less at a time.".into(),
        };
        let note = format!("\n[Cut here; there were {} bytes. {advice}]", text.len());
        let room = self.context.max_result_bytes.saturating_sub(note.len());
        text.truncate(text.floor_char_boundary(room));
        text.push_str(&note);
    }

    /// Lets a tool look at what its call left behind when the process died.
    pub(crate) async fn recover(
        &self,
        call: &ToolCall,
        started: SystemTime,
    ) -> Result<(), RunError> {
        // In a private copy, whatever the call left is judged when the copy is merged.
        if self.mirror.is_some() {
            return Ok(());
        }
        // The session's tool is asked, since the agent may have lost its own on being resumed.
        let Some((tool, _)) = self.node.session().tool(&call.name) else {
            return Ok(());
        };
        let context = self.context.clone();
        self.node
            .clock
            .unless_stopped(blocking(move || tool.recover(started, &context)))
            .await?;
        run::pass_on_warnings(&self.node, &self.context);
        Ok(())
    }
}

/// Whether a tool may take a path for another: it starts with `~`, or has a space or a letter that has several forms.
fn may_mean_another(path: &Utf8Path) -> bool {
    path.starts_with("~") || !path.as_str().is_ascii() || path.as_str().contains(' ')
}
