//! Shows a plan.

use depute::{
    Plan,
    definition::{Definition, Unmet},
    policy::Access,
    types::{Isolate, Permission},
};
use maud::{Markup, html};

use crate::{
    language::Language,
    markup::{message, notice, shown},
    place::Place,
};

pub(super) fn model(words: Language, plan: &Plan) -> String {
    plan.model
        .value
        .as_ref()
        .map_or(words.word("plan.no_model").into(), ToString::to_string)
}

pub(super) fn level(words: Language, plan: &Plan) -> &'static str {
    plan.thinking_level
        .value
        .map_or(words.word("none"), |level| level.as_str())
}

/// Why it would fail before its first request.
pub(super) fn fault(place: &Place, plan: &Plan) -> Option<Markup> {
    match &plan.model.value {
        Some(model) => place.project().host().fault_of(model).map(message),
        None => Some(place.words.say("plan.set_a_model", &[])),
    }
}

pub(super) fn tools(words: Language, plan: &Plan) -> Markup {
    html! {
        ul.tools aria-label=(words.word("plan.tools")) {
            @for grant in plan.grants.iter().filter(|grant| grant.access != Access::Absent) {
                li title=(words.name("grant", grant.rule)) { (grant.tool) @if grant.access == Access::Asked { " " em { (words.word("plan.asks")) } } }
            }
            @if plan.tools.is_empty() { li { (words.word("plan.no_tools")) } }
        }
    }
}

/// Gaps of one cause share their fix.
pub(super) fn unmet(words: Language, unmet: &[Unmet]) -> Markup {
    let mut sorted = Vec::from_iter(unmet);
    sorted.sort_by_key(|it| &it.fix);
    html! {
        @for same in sorted.chunk_by(|one, next| one.fix == next.fix) {
            p.problem.warn {
                b { (words.word("plan.unmet")) } " "
                (message(depute::text::cut(&Vec::from_iter(same.iter().map(|it| it.what.as_str())).join(", "), 240)))
                br; span.hint { (message(&same[0].fix)) }
            }
        }
    }
}

pub(super) fn rules<'a>(
    words: Language,
    rules: impl IntoIterator<Item = &'a Permission>,
) -> Markup {
    html! {
        @for rule in rules {
            tr { th { (words.name("verdict", rule.verdict.to_string())) } td { code { (shown(rule.calls.to_string())) } } td { (rule.source) } }
        }
    }
}

pub(super) fn in_full(place: &Place, plan: &Plan, agent: Option<&Definition>) -> Markup {
    let (words, thinking, sandbox) = (place.words, plan.thinking_level, place.project().sandbox());
    let (restrictions, users) = (
        agent.map(Definition::restrictions).unwrap_or_default(),
        place.project().rules(),
    );
    html! {
        @if let Some(fault) = fault(place, plan) { (notice("bad", fault)) }
        @for warning in &plan.warnings { (notice("warn", message(warning))) }
        table.plan {
            tr {
                th { (words.word("plan.model")) }
                td colspan="2" { code.chosen { (model(words, plan)) } @if plan.model.value.is_some() { br; (words.name("rule", plan.model.rule)) } }
            }
            tr {
                th { (words.word("plan.thinking")) } td { code { (level(words, plan)) } }
                td {
                    (words.name("rule", thinking.rule))
                    @if let Some(asked) = thinking.requested.filter(|_| thinking.requested != thinking.value) { (words.say("plan.lacks", &[&asked])) }
                }
            }
            @for grant in &plan.grants {
                tr.absent[grant.access == Access::Absent] {
                    th { code { (grant.tool) } } td { (words.name("access", grant.access)) } td { (words.name("grant", grant.rule)) }
                }
            }
            @if let Some(skills) = agent.map(|it| &it.skills).filter(|it| !it.is_empty()) {
                tr { th { (words.word("reach.skills")) } td colspan="2" { code { (skills.join(", ")) } } }
            }
            @if let Some(folders) = &plan.write_paths {
                tr { th { (words.word("plan.writes")) } td colspan="2" { (message(depute::text::quoted(folders))) } }
            }
            @if plan.isolate() != Isolate::No { tr { th { (words.word("plan.works_in")) } td colspan="2" { (words.word("plan.copy")) } } }
            (rules(words, restrictions.patterns().iter().flat_map(|list| &list.entries).chain(users.iter().flatten())))
            tr {
                th { (words.word("reach.sandbox")) } td { code { (sandbox.backend.as_deref().unwrap_or(words.word("none"))) } }
                td { (message(sandbox.note.unwrap_or_default())) }
            }
        }
        details #prompt { summary { (words.word("plan.prompt")) } pre { (plan.system_prompt) } }
    }
}
