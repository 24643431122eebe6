//! Renders an agent's plan: its model, tools, rules and prompt.

use std::collections::BTreeMap;

use depute::{
    Plan, Session,
    definition::{Definition, Unmet},
    host::CommandAccess,
    policy::{Access, Grant},
    text::quoted,
    types::{CallPattern, Isolate, Permission, Verdict},
};
use maud::{Markup, html};

use crate::{
    language::Language,
    markup::{notice, shown},
    place::Place,
};

/// A paragraph names so many of the things that an agent goes without.
const NAMED_UNMET: usize = 8;

/// The name of a plan's model, or a note that it has none.
pub(super) fn model(words: Language, plan: &Plan) -> String {
    match &plan.model.value {
        Some(model) => model.to_string(),
        None => words.word("plan.no_model").into(),
    }
}

/// The name of a plan's thinking level, or a note that it has none.
pub(super) fn thinking_level(words: Language, plan: &Plan) -> &'static str {
    match plan.thinking_level.value {
        Some(level) => level.as_str(),
        None => words.word("none"),
    }
}

/// Why a run of this plan would fail before its first request, if it would.
pub(super) fn model_problem(place: &Place, plan: &Plan) -> Option<Markup> {
    match &plan.model.value {
        Some(model) => place
            .project()
            .host()
            .why_unusable(model)
            .map(|fault| place.words.relay(fault)),
        None => Some(place.words.say("plan.set_a_model", &[])),
    }
}

/// A short list of the tools that a plan grants.
pub(super) fn tools(words: Language, plan: &Plan) -> Markup {
    let granted = plan
        .grants
        .iter()
        .filter(|grant| grant.access != Access::Absent);
    html! {
        ul.tools aria-label=(words.word("plan.tools")) {
            @for grant in granted {
                li title=(words.name("grant", grant.rule)) {
                    (grant.tool)
                    @if grant.access == Access::Asked { " " em { (words.word("plan.asks")) } }
                }
            }
            @if plan.tools.is_empty() { li { (words.word("plan.no_tools")) } }
        }
    }
}

/// What an agent's file asks for and doesn't get, in one paragraph for each fix.
pub(super) fn unmet(words: Language, unmet: &[Unmet]) -> Markup {
    let mut by_fix = BTreeMap::<&str, Vec<&str>>::new();
    for item in unmet {
        by_fix.entry(&item.fix).or_default().push(&item.what);
    }
    html! {
        @for (fix, missing) in by_fix {
            p.problem.warn {
                b { (words.word("plan.unmet")) } " "
                @for (index, what) in missing.iter().take(NAMED_UNMET).enumerate() {
                    @if index > 0 { ", " }
                    (words.relay(what))
                }
                @if missing.len() > NAMED_UNMET { " +" (missing.len() - NAMED_UNMET) }
                br;
                span.hint { (words.relay(fix)) }
            }
        }
    }
}

/// A table row for each rule, with its pattern, its verdict and its source.
pub(super) fn rule_rows(words: Language, rules: &[Permission]) -> Markup {
    html! {
        @for rule in rules {
            (rule_row(words, &words.name("verdict", rule.verdict.to_string()), rule))
        }
    }
}

fn rule_row(words: Language, verdict: &str, rule: &Permission) -> Markup {
    html! {
        tr {
            th { code { (shown(rule.calls.to_string())) } }
            td { (verdict) }
            td { (words.relay(&rule.source)) }
        }
    }
}

/// A pattern in an agent's file. Listing a call there approves nothing, so the row says what such a call would meet.
fn agent_rule_row(words: Language, session: &Session, plan: &Plan, rule: &Permission) -> Markup {
    let verdict = match rule.verdict {
        Verdict::Allow => verdict_on_listed(session, plan, &rule.calls),
        stricter => stricter,
    };
    if verdict == Verdict::Ask {
        return rule_row(words, &words.name("access", Access::Asked), rule);
    }
    rule_row(words, &words.name("verdict", verdict.to_string()), rule)
}

/// What becomes of the plainest call that a pattern in the agent's file lists.
fn verdict_on_listed(session: &Session, plan: &Plan, calls: &CallPattern) -> Verdict {
    let plainest = match (calls.tool(), calls.pattern()) {
        (CallPattern::COMMAND, Some(command)) => {
            let command = command.trim_end_matches(":*").replace('*', "");
            CallPattern::of_call(&format!("bash({})", command.trim()))
        }
        _ => Ok(calls.clone()),
    };
    plainest.map_or(Verdict::Ask, |call| session.judge(plan, &call).verdict)
}

/// Everything about a plan, with the reason for each choice. `agent` is the definition from which it was made.
pub(super) fn in_full(
    place: &Place,
    session: &Session,
    plan: &Plan,
    agent: Option<&Definition>,
) -> Markup {
    let words = place.words;
    let (absent, granted): (Vec<_>, Vec<_>) = plan
        .grants
        .iter()
        .partition(|grant| grant.access == Access::Absent);
    html! {
        @if let Some(problem) = model_problem(place, plan) { (notice("bad", problem)) }
        @for warning in &plan.warnings { (notice("warn", words.relay(warning))) }
        table.plan {
            (model_rows(words, plan))
            (tool_rows(words, &granted))
            @if let Some(agent) = agent { (skills_row(words, agent)) }
            (write_rows(words, plan))
            @if let Some(agent) = agent {
                @for list in agent.restrictions().patterns() {
                    @for rule in &list.entries { (agent_rule_row(words, session, plan, rule)) }
                }
            }
            @if let Ok(users_rules) = place.project().rules() { (rule_rows(words, &users_rules)) }
            (sandbox_row(place))
        }
        @if !absent.is_empty() {
            details #absent {
                summary { (words.text("plan.absent", &[&absent.len()])) }
                table.plan { (tool_rows(words, &absent)) }
            }
        }
        details #prompt {
            summary { (words.word("plan.prompt")) }
            pre { (plan.system_prompt) }
        }
    }
}

fn model_rows(words: Language, plan: &Plan) -> Markup {
    let thinking = plan.thinking_level;
    let unavailable_level = thinking
        .requested
        .filter(|&level| thinking.value != Some(level));
    html! {
        tr {
            th { (words.word("plan.model")) }
            td colspan="2" {
                code.chosen { (model(words, plan)) }
                @if plan.model.value.is_some() { br; (words.name("rule", plan.model.rule)) }
            }
        }
        tr {
            th { (words.word("plan.thinking")) }
            td { code { (thinking_level(words, plan)) } }
            td {
                (words.name("rule", thinking.rule))
                @if let Some(level) = unavailable_level { (words.say("plan.lacks", &[&level])) }
            }
        }
    }
}

fn tool_rows(words: Language, grants: &[&Grant]) -> Markup {
    html! {
        @for grant in grants {
            tr.absent[grant.access == Access::Absent] {
                th { code { (grant.tool) } }
                td { (words.name("access", grant.access)) }
                td { (words.name("grant", grant.rule)) }
            }
        }
    }
}

fn skills_row(words: Language, agent: &Definition) -> Markup {
    html! {
        @if !agent.skills.is_empty() {
            tr {
                th { (words.word("reach.skills")) }
                td colspan="2" { code { (agent.skills.join(", ")) } }
            }
        }
    }
}

/// Where the agent may write, and whether it does so in a private copy.
fn write_rows(words: Language, plan: &Plan) -> Markup {
    html! {
        @if let Some(folders) = &plan.write_paths {
            tr {
                th { (words.word("plan.writes")) }
                td colspan="2" { (words.relay(quoted(folders))) }
            }
        }
        @if plan.isolate() != Isolate::No {
            tr {
                th { (words.word("plan.works_in")) }
                td colspan="2" { (words.word("plan.copy")) }
            }
        }
    }
}

/// The message that says how commands run without confinement, or with it.
pub(super) fn access_key(access: CommandAccess) -> &'static str {
    match access {
        CommandAccess::Confined => "reach.confined",
        CommandAccess::Full => "reach.unconfined",
        CommandAccess::FullIfApproved => "reach.unconfined_if_approved",
        CommandAccess::None => "reach.no_commands",
    }
}

fn sandbox_row(place: &Place) -> Markup {
    let words = place.words;
    let sandbox = place.project().sandbox();
    html! {
        tr {
            th { (words.word("reach.sandbox")) }
            td { code { (sandbox.backend.as_deref().unwrap_or(words.word("none"))) } }
            td { @if sandbox.access != CommandAccess::Confined { (words.word(access_key(sandbox.access))) } }
        }
    }
}
