//! The one place where tool calls run.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
    time::{Instant, SystemTime},
};

use camino::Utf8PathBuf;
use depute_text as text;
use depute_types::{
    CallState, Effect, EventKind, Mirror, ModelSpec, PrivateCopy, Recorder, Restrictions,
    SPAWN_AGENT, Screen, Subject, ToolCall, ToolContext, ToolError, ToolKind, ToolOutput,
    ToolResult, ToolSpec, Verdict,
};
use futures_util::future::join_all;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

use super::{
    assignment::{Searcher, Services, SpawnCall},
    folders::Folders,
    gate::{self, Pending},
    keeping,
    toolkit::Toolkit,
};
use crate::{
    arguments,
    ending::{Ending, Fault},
    overflow,
    planning::Plan,
    prompts, spawn_tool,
    threads::blocking,
    tree::{Details, Entry, Node},
};

pub(super) struct Dispatcher {
    kit: Toolkit,
    /// The main agent's `spawn_agent`.
    spawn_agent: Option<ToolSpec>,
    /// Unless it goes without the project's instructions.
    folders: Option<Folders>,
    restrictions: Arc<Restrictions>,
    context: ToolContext,
    /// Where the agent works in a copy.
    mirror: Option<Mirror>,
}

/// Lets one call go at a time. It holds the time since which no call of this turn has touched a file.
type Turnstile<'a> = MutexGuard<'a, Option<Instant>>;

/// Stops work that outlives a dropped call, however the agent ends.
impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.context.cancel.cancel();
    }
}

impl Dispatcher {
    pub(super) fn new(
        node: &Node,
        plan: &Plan,
        restrictions: &Restrictions,
        model: &ModelSpec,
    ) -> Self {
        let kit = Toolkit::new(node, plan, restrictions, model);
        let mut context = ToolContext::new(node.id.clone(), &node.name);
        context.write_paths = restrictions.write_paths().map(Into::into);
        context.answers = node.tree.answers();
        context.writes = kit
            .tools
            .iter()
            .any(|tool| tool.spec.effect == Effect::Write);
        context.reads = restrictions.reads_freely();
        context.recorder.clone_from(&node.tree.whole_run.recorder);
        context.whole_run = Some(node.tree.whole_run.clone());
        Self {
            kit,
            spawn_agent: plan
                .role
                .main()
                .map(|roster| spawn_tool::spec(&roster.listing())),
            folders: restrictions.is_instructed().then(Folders::default),
            restrictions: Arc::new(restrictions.clone()),
            context,
            mirror: None,
        }
    }

    /// Whether its tools may run only in a private copy.
    pub(super) fn is_isolated(&self) -> bool {
        self.kit.is_isolated
    }

    pub(super) fn has_commands(&self) -> bool {
        self.kit
            .tools
            .iter()
            .any(|tool| tool.spec.effect == Effect::Execute)
    }

    /// From now on, its calls work in this copy, and are recorded through `recorder`.
    pub(super) fn move_to(&mut self, copy: &dyn PrivateCopy, recorder: Arc<dyn Recorder>) {
        self.kit.exchange(copy.tools());
        (self.mirror, self.context.recorder) = (Some(copy.mirror().clone()), Some(recorder));
    }

    /// Adds the tools of the agent's servers, and says whether it has any servers.
    pub(super) async fn gather(&mut self, node: &Node) -> Result<bool, Ending> {
        self.kit.gather(node, &self.restrictions).await
    }

    /// The names of all that it is granted, for its record.
    pub(super) fn names(&self) -> Vec<String> {
        self.kit
            .names
            .iter()
            .cloned()
            .chain(self.spawn_agent.iter().map(|spec| spec.name.clone()))
            .collect()
    }

    /// What the model is offered.
    fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.kit
            .tools
            .iter()
            .map(|tool| &*tool.spec)
            .chain(&self.spawn_agent)
    }

    /// The same, to keep.
    pub(super) fn offer(&self, node: &Node) -> Arc<[ToolSpec]> {
        let own = || self.specs().cloned().collect();
        if self.spawn_agent.is_some() {
            return own();
        }
        let mut offers = node.tree.session.offers.lock();
        let shared = offers
            .entry(self.specs().map(|spec| spec.name.clone()).collect())
            .or_insert_with(own);
        // A server that was started again may have changed its tools.
        if self
            .specs()
            .zip(&**shared)
            .any(|(ours, theirs)| ours.kind != ToolKind::Local && ours != theirs)
        {
            *shared = own();
        }
        shared.clone()
    }

    /// Takes back what the agent knew of files, and what it had changed.
    pub(super) fn recall(
        &self,
        seen: BTreeMap<Utf8PathBuf, String>,
        changed: &BTreeSet<Utf8PathBuf>,
    ) {
        self.context.restore_seen(seen);
        changed
            .iter()
            .for_each(|path| self.context.note_changed(path));
    }

    pub(super) fn changed_files(&self) -> BTreeSet<Utf8PathBuf> {
        self.context.changed_files()
    }

    /// Has results fit a window of so many tokens.
    pub(super) fn fit(&mut self, window: u32, takes_images: bool) {
        // A result may take an eighth of the window, at four bytes a token.
        self.context.max_result_bytes =
            (window as usize / 2).clamp(1000, ToolContext::MAX_RESULT_BYTES);
        self.context.takes_images = takes_images;
    }

    /// Runs one turn's calls, of which `states` says how far each got before. They start in order. Each
    /// ordinary call ends before the next starts, and spawns run side by side.
    pub(super) async fn run(
        &self,
        node: &Node,
        calls: &[ToolCall],
        states: Vec<CallState>,
        services: Services<'_>,
    ) -> Result<Vec<ToolResult>, Ending> {
        self.context.begin_turn();
        let turnstile = &Mutex::new(None);
        let results =
            calls
                .iter()
                .zip(states)
                .enumerate()
                .map(|(index, (call, state))| async move {
                    match state {
                        CallState::Done(result) => Ok(result),
                        state => {
                            self.settle(node, index, call, state, services, turnstile.lock().await)
                                .await
                        }
                    }
                });
        join_all(results).await.into_iter().collect()
    }

    /// Lets a tool look at what its call left when the process died.
    pub(super) async fn recover(
        &self,
        node: &Node,
        call: &ToolCall,
        started: SystemTime,
    ) -> Result<(), Ending> {
        let session = &node.tree.session;
        let index = session
            .planner
            .tools
            .iter()
            .position(|spec| spec.name == call.name);
        // In a copy, whatever it left is judged when that is merged.
        if let Some(index) = index.filter(|_| self.mirror.is_none()) {
            let (tool, context) = (session.tools[index].clone(), self.context.clone());
            node.clock
                .guard(blocking(move || tool.recover(started, &context)))
                .await?;
            self.pass_on_warnings(node);
        }
        Ok(())
    }

    /// One call, between its two events.
    async fn settle(
        &self,
        node: &Node,
        index: usize,
        call: &ToolCall,
        state: CallState,
        services: Services<'_>,
        mut turn: Turnstile<'_>,
    ) -> Result<ToolResult, Ending> {
        node.clock.guard(async {}).await?;
        let (ToolCall { id, name, .. }, spec) =
            (call, self.specs().find(|spec| spec.name == call.name));
        let summary = || arguments::summary(&call.arguments, spec);
        node.emit(|| EventKind::ToolCall {
            call_id: id.clone(),
            tool: name.clone(),
            summary: summary(),
        });

        let mut instructions = String::new();
        let outcome = async {
            if state == CallState::InFlight {
                return Err(ToolError::new(prompts::INTERRUPTED).into());
            }
            let arguments = arguments::parse(
                &call.arguments,
                spec.ok_or_else(|| self.no_such_tool(node, name))?,
            )?;
            let Some(spawner) = services.spawner.filter(|_| name == SPAWN_AGENT) else {
                *turn = None;
                let path = arguments["path"]
                    .as_str()
                    .filter(|_| spec.is_some_and(|it| it.kind == ToolKind::Local))
                    .map(Utf8PathBuf::from);
                let output = self
                    .call_tool(node, index, call, arguments, services.searcher)
                    .await?;
                if let Some((folders, path)) = self.folders.as_ref().zip(path) {
                    // A stop now must not lose the result of a call that has run.
                    instructions = folders
                        .instructions(node, &path, &self.restrictions, &self.context)
                        .await
                        .unwrap_or_default();
                }
                return Ok(output);
            };
            let mut arguments = arguments;
            // Rules are about the agent that would run, whichever the call names.
            spawner
                .followed_up(&arguments)
                .into_iter()
                .for_each(|agent| arguments["agent"] = agent.into());
            self.pass_spawn(node, call, &arguments).await?;
            let (quiet_since, max_result_bytes) = (
                *turn.get_or_insert_with(Instant::now),
                self.context.max_result_bytes,
            );
            let child = spawner
                .spawn(SpawnCall {
                    parent: node,
                    index,
                    arguments,
                    quiet_since,
                    max_result_bytes,
                })
                .await?;
            drop(turn);
            child.await
        };
        let mut result = match outcome.await {
            Ok(output) => Ok(ToolResult::new(call, Ok(output))),
            Err(Fault::Tool(error)) => Ok(ToolResult::new(call, Err(error))),
            Err(Fault::End(ending)) => Err(ending),
        };
        if let Ok(result) = &mut result {
            node.secrets().mask_in_place(&mut result.text);
            if result.text.len() > self.context.max_result_bytes {
                Box::pin(self.cut(node, &mut result.text)).await;
            }
            result.text.push_str(&instructions);
            node.note(|| Entry::Called(index, result.clone()));
        }
        let (is_error, text) = result
            .as_ref()
            .map_or_else(|it| (true, &it.reason), |it| (it.is_error, &it.text));
        let summary = || text::one_line(text, 200);
        node.emit(|| EventKind::ToolResult {
            call_id: id.clone(),
            tool: name.clone(),
            is_error,
            summary: summary(),
        });
        result
    }

    fn no_such_tool(&self, node: &Node, name: &str) -> ToolError {
        let planner = &node.tree.session.planner;
        let judge = planner.rulebook.judge(&self.restrictions);
        let ruling = planner
            .tools
            .iter()
            .chain(self.kit.denied.iter().map(|spec| &**spec))
            .find(|spec| spec.name == name)
            .map(|spec| judge.by_rules(spec, &[], None));
        if let Some(ruling) = ruling.filter(|ruling| ruling.verdict == Verdict::Deny) {
            return gate::denial(name, &ruling);
        }
        let yours = match text::quoted(self.specs().map(|tool| &tool.name)) {
            none if none.is_empty() => "You have no tools".to_owned(),
            tools => format!("Your tools are {tools}"),
        };
        ToolError::new(format!(
            "`{}` is not available to you. {yours}.",
            text::cut(name, 100)
        ))
    }

    /// Rules, approval, a slot, the record, and then the tool.
    async fn call_tool(
        &self,
        node: &Node,
        index: usize,
        call: &ToolCall,
        arguments: Value,
        searcher: &dyn Searcher,
    ) -> Result<ToolOutput, Fault> {
        let session = &node.tree.session;
        let granted = self
            .kit
            .tools
            .iter()
            .find(|tool| tool.spec.name == call.name);
        let granted = granted.ok_or_else(|| self.no_such_tool(node, &call.name))?;
        let (tool, effect) = (&granted.tool, granted.spec.effect);

        if let Some(mask) = (effect != Effect::Read)
            .then(|| mask_among(&arguments))
            .flatten()
        {
            let why = format!(
                "`{mask}` stands for a secret that you weren't shown. Edit around it, so that the value stays"
            );
            return Err(ToolError::new(format!("{} was not run: {why}", call.name)).into());
        }
        let (restrictions, mut context) = (self.restrictions.clone(), self.context.clone());
        let pending = Pending {
            session: session.clone(),
            restrictions,
            mirror: self.mirror.clone(),
            granted: granted.clone(),
            arguments,
            context: context.clone(),
            shown: OnceLock::new(),
        };
        let pending = Arc::new(pending);
        let passage = pending.pass(node, call).await?;
        context.approved_diff = pending.shown.get().cloned();
        let arguments = Arc::try_unwrap(pending)
            .map_or_else(|shared| shared.arguments.clone(), |own| own.arguments);
        context.approved = passage.by_a_person;
        context.screen = passage.screen.map(|screen| screen as Arc<dyn Screen>);
        if granted.spec.kind == ToolKind::Search {
            return searcher
                .search(node, arguments["query"].as_str().unwrap_or_default())
                .await;
        }
        let _slot = match effect {
            Effect::Execute if granted.spec.kind == ToolKind::Local => Some(
                node.queue(
                    "queued behind --max-commands",
                    session.command_slots.acquire(),
                )
                .await?,
            ),
            _ => None,
        };
        if effect != Effect::Read {
            node.note(|| Entry::Calling(index));
            node.recorded().await?;
        }
        let path = arguments["path"].as_str().map(Utf8PathBuf::from);
        let is_command = effect == Effect::Execute;
        if is_command {
            // It may move or remove the file that it prints.
            node.clock
                .guard(self.learn_secrets(node, call.arguments.clone(), None, true))
                .await?;
        }
        node.clock.guard(async {}).await?;
        let (person, mut requests) = keeping::line();
        context.person =
            (is_command && node.tree.approvals.approver.is_some()).then(|| person.clone());
        let mut work = tool.call(arguments, &context);
        let worked = loop {
            tokio::select! {
                worked = node.clock.guard(&mut work) => break worked,
                Some(request) = requests.recv() => Box::pin(keeping::answer(node, call, request)).await,
            }
        };
        drop(requests);
        let outcome = match worked {
            Ok(outcome) => outcome.map_err(Fault::Tool),
            Err(ending) => {
                context.cancel.cancel();
                // Only a success is a result. Anything else may be the stop's doing, so the call stays open.
                let late = if tool.winds_down() {
                    Node::wind_down(work).await
                } else {
                    None
                };
                late.and_then(Result::ok).ok_or(Fault::End(ending))
            }
        };
        let said = match &outcome {
            Ok(output) => format!("{}\n{}", call.arguments, output.text),
            Err(Fault::Tool(error)) => format!("{}\n{error}", call.arguments),
            Err(Fault::End(_)) => String::new(),
        };
        self.learn_secrets(node, said, path, false).await;
        self.pass_on_warnings(node);
        outcome
    }

    /// Brings the masker up to date with the project's files, and with those that a call or its result names.
    async fn learn_secrets(
        &self,
        node: &Node,
        text: String,
        path: Option<Utf8PathBuf>,
        thorough: bool,
    ) {
        let secrets = node.secrets().clone();
        let project = node.tree.session.planner.sandbox.base();
        let folder = self
            .mirror
            .as_ref()
            .map_or(project, |mirror| &mirror.copy)
            .to_owned();
        if secrets.masker().is_some() {
            blocking(move || secrets.look_around(&text, path.as_deref(), &folder, thorough)).await;
        }
    }

    /// A spawn has no path among its subjects, so judging it doesn't block.
    async fn pass_spawn(
        &self,
        node: &Node,
        call: &ToolCall,
        arguments: &Value,
    ) -> Result<(), Fault> {
        let judge = node.tree.session.planner.rulebook.judge(&self.restrictions);
        let Some(spec) = self
            .spawn_agent
            .as_ref()
            .filter(|_| !judge.rules.is_empty())
        else {
            return Ok(());
        };
        let agent = Subject::Agent(arguments["agent"].as_str().unwrap_or_default().into());
        let ruling = judge.by_rules(spec, &[agent], None);
        match ruling.verdict {
            Verdict::Allow => Ok(()),
            Verdict::Ask => {
                let details = async { Ok(Some(Details::default())) };
                Box::pin(gate::ask(node, call, (arguments, None), &ruling, details))
                    .await
                    .map(drop)
            }
            Verdict::Deny => Err(gate::denial(&call.name, &ruling).into()),
        }
    }

    /// Our own tools page their results. This bounds all the others.
    async fn cut(&self, node: &Node, text: &mut String) {
        let (size, name) = (
            text.len(),
            format!("{}-{:08x}.txt", node.id, fastrand::u32(..)),
        );
        let rest = match overflow::keep(self.context.answers.clone(), name, text.clone()).await {
            Ok(path) if self.specs().any(|tool| tool.name == "read_file") => {
                format!("Read all of it in the file {path} ")
            }
            Ok(path) => format!("Ask for less at a time. All of it is in the file {path} "),
            Err(_) => "Ask for less at a time.".into(),
        };
        let note = format!("\n[Cut here; there were {size} bytes. {rest}]");
        text.truncate(
            text.floor_char_boundary(self.context.max_result_bytes.saturating_sub(note.len())),
        );
        text.push_str(&note);
    }

    fn pass_on_warnings(&self, node: &Node) {
        self.context
            .take_warnings()
            .iter()
            .for_each(|warning| node.warn(warning));
    }
}

/// The first mask of a secret in any text among a call's arguments.
fn mask_among(arguments: &Value) -> Option<&str> {
    match arguments {
        Value::String(text) => depute_secrets::mask_in(text),
        Value::Array(items) => items.iter().find_map(mask_among),
        Value::Object(fields) => fields.values().find_map(mask_among),
        _ => None,
    }
}
