//! The loop of a workflow: it gives a script one reply, passes on the calls that follow, and waits for the next reply.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use depute_text::count;
use depute_types::{
    BoxFuture, Script, ScriptInput, ScriptReply, ScriptRequest, ScriptStep, ScriptTokens, Usage,
};
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    calls::Calls,
    ledger::{Again, Earlier, Ledger, Order},
    options::{AgentCall, CommandCall},
    outcome::Outcome,
    progress::Progress,
    scripts::{Address, Scripts, TOP},
};
use crate::{
    plan::{Chooser, ScriptSource, WorkflowRequest},
    run_error::RunError,
    supervisor::OwnedStep,
    threads::blocking,
};

/// How many calls a workflow may make beyond its limit on agents. That ends a loop of timers, commands or refused calls.
const MAX_OTHER_CALLS: usize = 10_000;

pub(super) struct Driver<'a> {
    calls: &'a Calls,
    ledger: Ledger,
    scripts: Scripts,
    progress: Progress<'a>,
    /// The replies that took no waiting. They come first.
    immediate: VecDeque<(Address, Outcome)>,
    /// The calls that are in the ledger, by their order. They come next. One that is being made again has no reply yet.
    recorded: BTreeMap<Order, (Address, Option<Outcome>)>,
    /// The replies that have arrived while such a one was awaited.
    held_back: VecDeque<(Address, Outcome)>,
    running: FuturesUnordered<BoxFuture<'a, (Address, Result<Outcome, RunError>)>>,
    /// The key of each timer, by when it is due.
    timers: BTreeMap<(Instant, Address), String>,
    max_tokens: Option<u64>,
    call_count: usize,
    /// What the agents have used whose results the script has had. That makes `budget` say the same after a resume.
    usage: Usage,
    /// The tokens that the run has used outside this workflow, when that began.
    tokens_of_others: u64,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        calls: &'a Calls,
        script: Script,
        ledger: Ledger,
        tokens_of_others: u64,
    ) -> Result<Self, RunError> {
        let engine = calls.node.planner().engine().map_err(RunError::failed)?;
        Ok(Self {
            calls,
            ledger,
            max_tokens: script.max_tokens,
            scripts: Scripts::new(engine.clone(), script),
            progress: Progress::new(&calls.node),
            immediate: VecDeque::new(),
            recorded: BTreeMap::new(),
            running: FuturesUnordered::new(),
            held_back: VecDeque::new(),
            timers: BTreeMap::new(),
            call_count: 0,
            usage: Usage::default(),
            tokens_of_others,
        })
    }

    /// Runs the script, and gives the value that it returns. Its commands end with it.
    pub(super) async fn run(mut self) -> Result<Value, RunError> {
        let clock = &self.calls.node.clock;
        let ending = clock.unless_stopped(self.run_to_end()).await;
        self.progress.finish();
        ending?
    }

    async fn run_to_end(&mut self) -> Result<Value, RunError> {
        loop {
            let (script, reply) = match self.scripts.next_to_start() {
                Some(script) => (script, None),
                None => {
                    let (address, outcome) = self.next_outcome().await?;
                    (address.script, Some(self.hand_over(address, outcome)))
                }
            };
            let tokens = self.tokens();
            let step = self
                .scripts
                .step(script, ScriptInput { reply, tokens })
                .await;
            if let Some(value) = self.follow(script, step).await? {
                return Ok(value);
            }
        }
    }

    async fn next_outcome(&mut self) -> Result<(Address, Outcome), RunError> {
        if let Some(reply) = self.immediate.pop_front() {
            return Ok(reply);
        }
        match self.recorded.pop_first() {
            Some((_, (address, Some(outcome)))) => return Ok((address, outcome)),
            Some((_, (address, None))) => return self.outcome_at(address).await,
            None => {}
        }
        if let Some(reply) = self.held_back.pop_front() {
            return Ok(reply);
        }
        let timer = self.timers.keys().next().copied();
        let due = async {
            let (time, address) = timer?;
            tokio::time::sleep_until(time).await;
            Some((time, address))
        };
        tokio::select! {
            biased;
            Some((address, outcome)) = self.running.next() => Ok((address, outcome?)),
            Some(timer) = due => {
                let key = self.timers.remove(&timer).unwrap_or_default();
                let position = self.calls.record_call(key, None);
                Ok((timer.1, Outcome::of(Ok(Value::Null)).recorded_on_delivery(position, None)))
            }
            else => Err(RunError::failed(
                "the script waits for a promise that nothing will settle; look for a missing `resolve`",
            )),
        }
    }

    /// Waits for the running call at `address`, and holds back the replies to the others.
    async fn outcome_at(&mut self, address: Address) -> Result<(Address, Outcome), RunError> {
        loop {
            let position = self
                .held_back
                .iter()
                .rposition(|(held, _)| *held == address);
            if let Some(reply) = position.and_then(|position| self.held_back.remove(position)) {
                return Ok(reply);
            }
            let (ended, outcome) = self
                .running
                .next()
                .await
                .ok_or_else(|| RunError::failed("a call of the script was lost"))?;
            self.held_back.push_back((ended, outcome?));
        }
    }

    /// Notes that the script gets this outcome, and turns it into a reply.
    fn hand_over(&mut self, address: Address, outcome: Outcome) -> ScriptReply {
        if let Some((index, result)) = outcome.to_record {
            self.calls
                .node
                .record(|| OwnedStep::ScriptCalled(index, result));
        }
        self.calls.unmerged.lock().extend(outcome.unmerged);
        self.usage += outcome.usage;
        self.progress.failed += usize::from(outcome.has_failed);
        ScriptReply {
            call: address.call,
            result: outcome.result,
        }
    }

    fn tokens(&self) -> ScriptTokens {
        let total = self.max_tokens;
        let used = self.usage.tokens().saturating_add(self.tokens_of_others);
        ScriptTokens {
            total,
            spent: self.usage.output_tokens,
            remaining: total.map(|total| total.saturating_sub(used)),
        }
    }

    /// Acts on one step of a script. It gives the workflow's value once there is one.
    async fn follow(&mut self, script: usize, step: ScriptStep) -> Result<Option<Value>, RunError> {
        // Once the budget is spent every call throws, and the run's status says why.
        if self.calls.spent_budget().is_none() {
            for error in &step.swallowed {
                self.progress
                    .note_swallowed(&self.scripts.describe(script, error));
            }
        }
        for request in step.requests {
            self.pass_on(script, request).await?;
        }
        let Some(ending) = step.ending else {
            return Ok(None);
        };
        let ending = ending.map_err(|error| self.scripts.describe(script, &error));
        self.timers
            .retain(|(_, address), _| address.script != script);
        if let Some(caller) = self.scripts.end(script) {
            self.immediate.push_back((caller, Outcome::of(ending)));
            return Ok(None);
        }
        let value = ending.map_err(RunError::failed)?;
        if !self.running.is_empty() {
            self.calls.node.warn(&format!(
                "the script returned with {} left, and that work was stopped; look for a missing `await`",
                count(self.running.len(), "call")
            ));
        }
        Ok(Some(value))
    }

    async fn pass_on(&mut self, script: usize, request: ScriptRequest) -> Result<(), RunError> {
        let (address, started) = match request {
            ScriptRequest::Log { text } => {
                self.progress.log(&text);
                return Ok(());
            }
            ScriptRequest::Phase { title } => {
                self.progress.enter_phase(&title);
                return Ok(());
            }
            ScriptRequest::ClearTimer { call } => {
                self.timers
                    .retain(|(_, address), _| *address != Address { script, call });
                return Ok(());
            }
            ScriptRequest::Timer { call, milliseconds } => {
                let address = self.count_call(script, call)?;
                self.start_timer(address, milliseconds);
                return Ok(());
            }
            ScriptRequest::Agent {
                call,
                prompt,
                options,
            } => {
                let address = self.count_call(script, call)?;
                (address, self.start_agent(address, prompt, options))
            }
            ScriptRequest::Command {
                call,
                command,
                options,
            } => {
                let address = self.count_call(script, call)?;
                (address, self.start_command(address, command, options))
            }
            ScriptRequest::Workflow {
                call,
                name,
                is_path,
                args,
            } => {
                let address = self.count_call(script, call)?;
                let source = match is_path {
                    true => ScriptSource::Path(name.into()),
                    false => ScriptSource::Name(name),
                };
                (address, self.start_workflow(address, source, args).await)
            }
        };
        if let Err(message) = started {
            self.immediate
                .push_back((address, Outcome::throwing(message)));
        }
        Ok(())
    }

    fn count_call(&mut self, script: usize, call: u64) -> Result<Address, RunError> {
        let limit = self.calls.node.spawn_count.limit as usize + MAX_OTHER_CALLS;
        self.call_count += 1;
        if self.call_count > limit {
            return Err(RunError::failed(format!(
                "the script made more than {limit} calls, timers included; look for a loop that never ends"
            )));
        }
        Ok(Address { script, call })
    }

    /// A timer that has fired before fires in the same place among the results, without its wait.
    fn start_timer(&mut self, address: Address, milliseconds: u64) {
        let key = format!("timer {} {} {milliseconds}", address.script, address.call);
        if let Some(Earlier::WithoutResult(Again {
            order: Some(order), ..
        })) = self.ledger.take(&key, None)
        {
            self.recorded
                .insert(order, (address, Some(Outcome::of(Ok(Value::Null)))));
            return;
        }
        let time = Instant::now() + Duration::from_millis(milliseconds.min(u32::MAX.into()));
        self.timers.insert((time, address), key);
    }

    fn reuse(&mut self, address: Address, order: Order, outcome: Outcome) {
        self.progress.reused += 1;
        self.recorded.insert(order, (address, Some(outcome)));
    }

    /// Gives a call that is made again the place that its earlier outcome had.
    fn keep_place(&mut self, address: Address, again: Again) {
        if let Some(order) = again.order {
            self.recorded.insert(order, (address, None));
        }
    }

    /// The error is the message that the call throws, as it is for the next two.
    fn start_agent(
        &mut self,
        address: Address,
        prompt: String,
        options: Value,
    ) -> Result<(), String> {
        let call = AgentCall::new(prompt, options)?;
        if let Some(title) = &call.phase {
            self.progress.note_phase(title);
        }
        let calls = self.calls;
        let key = call.key();
        let earlier = self.ledger.take(&key, call.label.as_deref());

        let spawns = &calls.node.spawn_count;
        let has_agent = matches!(
            earlier,
            Some(Earlier::Ended { .. } | Earlier::Unfinished(..))
        );
        // A count that the workflow shares with an agent above has its earlier agents already.
        let is_counted = has_agent && calls.node.placement.spawn_count.is_some();
        let is_within_limit = is_counted || spawns.add();
        // An agent that has started before goes on even past the limit.
        if !is_within_limit && !has_agent {
            spawns.take_back();
            return Err(format!(
                "this run has used all of its {} spawns; --max-spawns sets that",
                spawns.limit
            ));
        }
        match earlier {
            Some(Earlier::Ended { order, outcome }) => self.reuse(address, order, outcome),
            Some(Earlier::Unfinished(again, record)) => {
                self.keep_place(address, again);
                self.wait_for(address, calls.continue_agent(again.position, record));
            }
            Some(Earlier::WithoutResult(again)) => {
                self.keep_place(address, again);
                self.wait_for(address, calls.new_agent(call, key, Some(again.position)));
            }
            None => self.wait_for(address, calls.new_agent(call, key, None)),
        }
        Ok(())
    }

    fn start_command(
        &mut self,
        address: Address,
        command: String,
        options: Value,
    ) -> Result<(), String> {
        let call = CommandCall::new(command, options)?;
        let key = call.key();
        let earlier = match self.ledger.take(&key, None) {
            Some(Earlier::Ended { order, outcome }) => {
                self.reuse(address, order, outcome);
                return Ok(());
            }
            Some(Earlier::WithoutResult(again)) => {
                self.keep_place(address, again);
                Some(again)
            }
            Some(Earlier::Unfinished(..)) | None => None,
        };
        self.wait_for(address, self.calls.command(call, key, earlier));
        Ok(())
    }

    async fn start_workflow(
        &mut self,
        address: Address,
        source: ScriptSource,
        args: Option<String>,
    ) -> Result<(), String> {
        if address.script != TOP {
            return Err(
                "workflows nest only one level deep, so this one can't call workflow()".into(),
            );
        }
        let session = self.calls.node.session().clone();
        let restrictions = self.calls.dispatcher.restrictions.clone();
        let request = WorkflowRequest::new(source, None);
        let loading = blocking(move || {
            session
                .planner
                .load_script(&request, Chooser::Agent(&restrictions))
        });
        let loaded = loading.await.map_err(|error| error.to_string())?;
        self.scripts.add(
            Script {
                args,
                ..loaded.script
            },
            address,
        );
        Ok(())
    }

    fn wait_for(
        &mut self,
        address: Address,
        call: impl Future<Output = Result<Outcome, RunError>> + Send + 'a,
    ) {
        self.running
            .push(Box::pin(async move { (address, call.await) }));
    }
}
