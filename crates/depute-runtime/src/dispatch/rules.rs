//! The rules stage of a call: the rules allow it, refuse it, or want a person asked.

use std::sync::Arc;

use depute_policy::Ruling;
use depute_types::{Effect, ToolError, Verdict};
use serde_json::Value;

use super::call::PreparedCall;
use crate::{
    rules::{CallFilter, JudgedCall, WebAccess},
    run_error::CallError,
    threads::blocking,
};

/// What the rules say of a call that they don't refuse.
pub(super) enum Decision {
    Allow,
    /// It is a command that only reads, and must run without write access.
    AllowReading,
    /// A person must approve it, because of this ruling.
    Ask(Ruling),
    /// A hook has spared the question that this ruling would have put.
    AllowedByHook(Ruling),
}

/// Judges the call, and gives it back with the decision. A refusal is the error.
pub(super) async fn check(call: PreparedCall) -> Result<(PreparedCall, Decision), CallError> {
    refuse_masks(&call)?;
    // Most calls only read, under no rule. Judging those looks at no file, so it needs no thread.
    let is_trivial = call.spec().effect == Effect::Read
        && call.ask_rule().is_none()
        && call.judge().rules.is_empty();
    if is_trivial {
        let decision = decide(&call)?;
        return Ok((call, decision));
    }
    let node = call.node.clone();
    let deciding = blocking(move || decide(&call).map(|decision| (call, decision)));
    Ok(node.clock.unless_stopped(deciding).await??)
}

/// Judges the call by the rules as they are now. It may block.
pub(super) fn decide(call: &PreparedCall) -> Result<Decision, ToolError> {
    let tool = &*call.granted.tool;
    let ruling = call.judge().judge_call(&JudgedCall {
        tool,
        spec: call.spec(),
        arguments: &call.arguments,
        context: &call.context,
        restrictions: &call.restrictions,
        ask_rule: call.ask_rule(),
    });
    match ruling.verdict {
        Verdict::Allow if ruling.only_reads => Ok(Decision::AllowReading),
        Verdict::Allow => Ok(Decision::Allow),
        Verdict::Deny => Err(denial(&call.spec().name, &ruling)),
        // Nobody is asked about a call that its tool would refuse anyway.
        Verdict::Ask => match tool.refusal(&call.arguments, &call.context) {
            Some(refusal) => Err(refusal),
            None => Ok(Decision::Ask(ruling)),
        },
    }
}

/// Judges a call that the user wrote. No rule binds that, but the tool may still want a person asked.
pub(super) async fn check_users_call(
    call: PreparedCall,
) -> Result<(PreparedCall, Decision), CallError> {
    let node = call.node.clone();
    let deciding = blocking(move || {
        let decision = match call
            .granted
            .tool
            .needs_approval(&call.arguments, &call.context)
        {
            Some(reason) => Decision::Ask(Ruling::new(Verdict::Ask, reason)),
            None => Decision::Allow,
        };
        (call, decision)
    });
    Ok(node.clock.unless_stopped(deciding).await?)
}

/// What the model is told of a call that a rule denies.
pub(super) fn denial(tool: &str, ruling: &Ruling) -> ToolError {
    ToolError::denial(format!(
        "{tool} was denied: {}. Don't look for another way to do it.",
        ruling.reason
    ))
}

/// Lets the tool ask the rules about what it touches beyond its arguments, as a search does for each file. `approved` is
/// the ruling that a person has said yes to.
pub(super) fn attach_access_filter(call: &mut PreparedCall, approved: Option<Ruling>) {
    let judge = call.judge();
    let uses_the_web = call.spec().uses_the_web();
    if judge.rules.is_empty() && !uses_the_web {
        return;
    }
    let web = uses_the_web.then(|| WebAccess {
        tool: call.granted.spec.clone(),
        ask_rule: call.granted.ask_rule,
        approved_hosts: call.node.supervisor().approvals.approved_hosts(),
    });
    let mut filter = CallFilter::new(judge, web);
    if let Some(ruling) = approved {
        filter = filter.with_approval(ruling, call.subjects());
    }
    call.context.access_filter = Some(Arc::new(filter));
}

/// The model sees a mask in place of each secret. Written back, that mask would replace the real value.
fn refuse_masks(call: &PreparedCall) -> Result<(), ToolError> {
    if call.spec().effect == Effect::Read {
        return Ok(());
    }
    match first_mask(&call.arguments) {
        Some(mask) => Err(ToolError::new(format!(
            "{} was not run: `{mask}` stands for a secret that you weren't shown. Edit around it, so that the value stays",
            call.spec().name
        ))),
        None => Ok(()),
    }
}

fn first_mask(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => depute_secrets::mask_in(text),
        Value::Array(items) => items.iter().find_map(first_mask),
        Value::Object(fields) => fields.values().find_map(first_mask),
        _ => None,
    }
}
