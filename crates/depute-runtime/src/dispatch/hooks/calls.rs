//! The hooks' stage of a call. Before the call they may refuse it, want a person asked, or rewrite it. After it they may
//! comment on its result.

use std::sync::Arc;

use camino::Utf8Path;
use depute_hooks::{ClaudeCall, HookDecision, Matcher};
use depute_policy::Ruling;
use depute_types::{CallPattern, HookEvent, Subject, ToolError, ToolOutput, Verdict};
use serde_json::{Value, json};

use super::running::{Deadline, Outcome};
use crate::{
    dispatch::{
        arguments,
        call::PreparedCall,
        dispatcher::Dispatcher,
        rules::{self, Decision},
    },
    hooks::ActiveHook,
    prompts,
    run_error::CallError,
    threads::blocking,
};

const TRUST_REMEDY: &str = "The user can let the hook run with `depute trust`, or with --yes.";

impl Dispatcher {
    /// Runs the hooks that come before a call, which the rules have judged already. `notes` gets what the model is to be
    /// told with the result. A refusal is the error.
    pub(in crate::dispatch) async fn pass_hooks(
        &self,
        mut call: PreparedCall,
        mut decision: Decision,
        notes: &mut String,
    ) -> Result<(PreparedCall, Decision), CallError> {
        for event in [HookEvent::PreToolUse, HookEvent::PermissionRequest] {
            if event == HookEvent::PermissionRequest && !matches!(decision, Decision::Ask(_)) {
                break;
            }
            let hooks = self.hooks_for(event, &call).await;
            let mut outcomes = self.ask_hooks(hooks, &call).await?;
            add_context(notes, &outcomes);

            if let Some(rewriter) = rewrite(&mut call, &mut outcomes) {
                notes.push_str(&prompts::rewritten(&call.arguments));
                let (rewritten, new_decision) = rules::check(call).await?;
                call = rewritten;
                // A rule that was about the call as the model wrote it still holds.
                if !is_by_rule(&decision) {
                    decision = new_decision;
                }
                // The guards have seen other input than what will run. The `allow` of one was about that input too.
                outcomes.retain(|outcome| {
                    Arc::ptr_eq(&outcome.active, &rewriter)
                        || outcome.reply.decision != HookDecision::Allow
                });
                let mut guards = self.hooks_for(HookEvent::PreToolUse, &call).await;
                guards.retain(|guard| !guard.repeats(&rewriter));
                outcomes.extend(self.ask_hooks(guards, &call).await?);
            }
            decision = decide(decision, &outcomes);
        }
        Ok((call, decision))
    }

    /// Runs hooks that may refuse the call. It fails if one does.
    async fn ask_hooks(
        &self,
        hooks: Vec<Arc<ActiveHook>>,
        call: &PreparedCall,
    ) -> Result<Vec<Outcome>, CallError> {
        let fields = |root: &Utf8Path| call_fields(call, root);
        let outcomes = self.run_hooks(hooks, Deadline::WithAgent, fields).await;
        self.node.clock.ensure_not_stopped()?;
        self.hooks.ensure_not_stopped()?;
        let reasons: Vec<_> = outcomes.iter().filter_map(Outcome::objection).collect();
        if reasons.is_empty() {
            return Ok(outcomes);
        }
        let message = format!(
            "{} was denied by a hook: {}",
            call.spec().name,
            reasons.join("\n")
        );
        Err(ToolError::denial(message).into())
    }

    /// The hooks that follow a call which has ended in `outcome`.
    pub(in crate::dispatch) async fn hooks_after(
        &self,
        call: &PreparedCall,
        outcome: &Result<ToolOutput, ToolError>,
    ) -> Vec<Arc<ActiveHook>> {
        match outcome {
            Ok(_) => self.hooks_for(HookEvent::PostToolUse, call).await,
            Err(error) if error.is_denial() => Vec::new(),
            Err(_) => self.hooks_for(HookEvent::PostToolUseFailure, call).await,
        }
    }

    /// Runs the `hooks` that follow a call. They may replace its output, and add to `notes`.
    pub(in crate::dispatch) async fn review(
        &self,
        hooks: Vec<Arc<ActiveHook>>,
        call: &PreparedCall,
        outcome: &mut Result<ToolOutput, ToolError>,
        notes: &mut String,
    ) {
        let secrets = self.node.secrets();
        let fields = |root: &Utf8Path| {
            let mut fields = call_fields(call, root);
            match &*outcome {
                Ok(output) => {
                    fields["tool_response"] =
                        translated(call, root).response(&secrets.mask(&output.text))
                }
                Err(error) => fields["error"] = secrets.mask(&error.to_string()).into(),
            }
            fields
        };
        let outcomes = self.run_hooks(hooks, Deadline::WithAgent, fields).await;
        for reason in outcomes.iter().filter_map(Outcome::objection) {
            notes.push_str(&format!("\n\n{}", prompts::from_hook(reason)));
        }
        add_context(notes, &outcomes);
        let replacement = outcomes
            .into_iter()
            .rev()
            .find_map(|outcome| outcome.reply.updated_output);
        if let (Ok(output), Some(text)) = (outcome, replacement) {
            let exit_code = output.exit_code;
            *output = text.into();
            output.exit_code = exit_code;
        }
    }

    /// The hooks of `event` whose matcher and whose `if` the call passes.
    async fn hooks_for(&self, event: HookEvent, call: &PreparedCall) -> Vec<Arc<ActiveHook>> {
        let mut hooks = self
            .hooks
            .of(event, |matcher| matcher.matches_tool(&call.spec().name));
        if hooks.iter().all(|active| active.hook.condition.is_none()) {
            return hooks;
        }
        let call = call.clone();
        blocking(move || {
            hooks.retain(|active| {
                active
                    .hook
                    .condition
                    .as_ref()
                    .is_none_or(|rule| meets(&call, rule))
            });
            hooks
        })
        .await
    }
}

fn translated<'a>(call: &'a PreparedCall, root: &'a Utf8Path) -> ClaudeCall<'a> {
    ClaudeCall {
        tool: &call.spec().name,
        arguments: &call.arguments,
        project: call.node.planner().sandbox.base(),
        root,
    }
}

fn call_fields(call: &PreparedCall, root: &Utf8Path) -> Value {
    let translated = translated(call, root);
    json!({"tool_name": translated.name(), "tool_input": translated.input(), "tool_use_id": call.id})
}

/// Whether a call may match the `rule` of a hook's `if`. One that can't be read matches every call. It blocks.
fn meets(call: &PreparedCall, rule: &str) -> bool {
    let Ok(calls) = CallPattern::of_imported(rule) else {
        return true;
    };
    if calls.pattern().is_none() && Matcher::new(rule.trim()).matches_tool(&call.spec().name) {
        return true;
    }
    let mut subjects = call.subjects();
    subjects.extend(
        translated(call, "".into())
            .git_command()
            .map(Subject::Command),
    );
    call.node
        .planner()
        .rulebook
        .may_match(calls, call.spec(), &subjects)
}

fn add_context(notes: &mut String, outcomes: &[Outcome]) {
    for context in outcomes
        .iter()
        .filter_map(|outcome| outcome.reply.context.as_ref())
    {
        notes.push_str(&format!("\n\n{}", prompts::from_hook(context)));
    }
}

/// Gives the call the input of the last hook that has rewritten it, and returns that hook if the input is another. Input
/// that the tool can't take counts as that hook's failure.
fn rewrite(call: &mut PreparedCall, outcomes: &mut [Outcome]) -> Option<Arc<ActiveHook>> {
    let mut rewriters = outcomes.iter_mut().rev();
    let outcome = rewriters.find(|outcome| outcome.reply.updated_input.is_some())?;
    match rewritten_arguments(call, outcome) {
        Ok(arguments) if arguments == call.arguments => None,
        Ok(arguments) => {
            call.arguments = arguments;
            Some(outcome.active.clone())
        }
        Err(why) => {
            outcome.reply.failure = Some(format!("its input can't be used, since {why}"));
            None
        }
    }
}

fn rewritten_arguments(call: &PreparedCall, outcome: &Outcome) -> Result<Value, String> {
    let input = outcome.reply.updated_input.clone().unwrap_or_default();
    let arguments = translated(call, &outcome.root).arguments_from(&input, &call.spec().parameters);
    let arguments = arguments.map_err(|error| error.to_string())?.to_string();
    let mut arguments =
        arguments::parse(&arguments, call.spec()).map_err(|error| error.to_string())?;
    call.granted.tool.prepare(&mut arguments);
    Ok(arguments)
}

/// Whether a rule or a guard wants a person asked, and not only the lack of an approval.
fn is_by_rule(decision: &Decision) -> bool {
    matches!(decision, Decision::Ask(ruling) if !ruling.is_asked_by_default)
}

/// Combines the decision so far with those of hooks, of which none has refused the call.
fn decide(decision: Decision, outcomes: &[Outcome]) -> Decision {
    let question = outcomes.iter().find_map(question_of);
    let is_allowed =
        |outcome: &Outcome| outcome.reply.decision == HookDecision::Allow && outcome.may_approve();
    match (decision, question) {
        (Decision::Ask(mut ruling), Some(question)) if !ruling.is_asked_by_default => {
            ruling.reason = format!("{}, and {}", ruling.reason, question.reason);
            Decision::Ask(ruling)
        }
        (_, Some(question)) => Decision::Ask(question),
        (Decision::Ask(ruling), None)
            if ruling.is_asked_by_default && outcomes.iter().any(is_allowed) =>
        {
            Decision::AllowedByHook(ruling)
        }
        (decision, None) => decision,
    }
}

/// The ruling by which a hook has a person asked. A guard that couldn't decide does so too.
fn question_of(outcome: &Outcome) -> Option<Ruling> {
    let reason = match (&outcome.reply.failure, &outcome.reply.decision) {
        (Some(failure), _) if outcome.active.hook.is_guard() => {
            format!(
                "{} guards it and could not decide: {failure}",
                outcome.name()
            )
        }
        (_, HookDecision::Ask(reason)) => format!("a hook says to ask: {reason}"),
        _ => return None,
    };
    let mut ruling = Ruling::new(Verdict::Ask, reason);
    ruling.remedy = outcome.needs_trust().then_some(TRUST_REMEDY);
    Some(ruling)
}
