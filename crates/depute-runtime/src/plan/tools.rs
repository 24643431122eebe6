//! Which of a session's tools an agent's file gives it.

use std::collections::BTreeSet;

use depute_definition::{Definition, Diagnostic};
use depute_policy::{Access, Grant, GrantRule, Guards, Rules};
use depute_rights::names_server;
use depute_types::{Effect, Restrictions, SPAWN_AGENT, ToolKind, ToolSpec};

/// The standing of each of `tools`, in their order, for an agent with these restrictions.
pub(super) fn grants(
    guards: Guards,
    rules: &Rules,
    restrictions: &Restrictions,
    tools: &[ToolSpec],
    can_search: bool,
) -> Vec<Grant> {
    let mut grants = guards.grant_within(restrictions, tools);
    for (grant, tool) in grants.iter_mut().zip(tools) {
        rules.amend(grant, tool);
        if tool.kind == ToolKind::Search && grant.access != Access::Absent && !can_search {
            grant.access = Access::Absent;
            grant.rule = GrantRule::NoSearch;
        }
    }
    grants
}

/// The web tools that the agent's file lists, switches on or permits.
pub(super) fn named_web_tools(agent: &Definition, tools: &[ToolSpec]) -> BTreeSet<String> {
    let is_named = |name: &String| {
        agent.rights.listed.contains(name) || agent.rights.switched_on.contains(name)
    };
    tools
        .iter()
        .filter(|tool| tool.uses_the_web() && is_named(&tool.name))
        .map(|tool| tool.name.clone())
        .collect()
}

/// What the agent's tools would let it do here, in a few words each.
pub(super) fn abilities<'a>(
    agent: &Definition,
    guards: Guards,
    tools: &'a [ToolSpec],
) -> Vec<&'a str> {
    let restrictions = agent.restrictions_among(tools);
    let grants = guards.grant_within(&restrictions, tools);
    let granted = tools
        .iter()
        .zip(&grants)
        .filter(|(_, grant)| grant.access != Access::Absent);
    let granted: Vec<&ToolSpec> = granted.map(|(tool, _)| tool).collect();

    let mut abilities = Vec::new();
    for (effect, words) in [
        (Effect::Read, "read"),
        (Effect::Write, "write"),
        (Effect::Execute, "run commands"),
    ] {
        if granted
            .iter()
            .any(|tool| tool.effect == effect && tool.kind == ToolKind::Local)
        {
            abilities.push(words);
        }
    }
    if guards.nesting && agent.rights.asks_to_delegate() {
        abilities.push("delegate");
    }
    // An agent that doesn't name the web tools can count on them only where the network is allowed.
    let wants_the_web = guards.network || !named_web_tools(agent, tools).is_empty();
    if wants_the_web && granted.iter().any(|tool| tool.uses_the_web()) {
        abilities.push("use the web");
    }
    let servers = tools.iter().filter(|tool| {
        matches!(tool.kind, ToolKind::Server { .. }) && restrictions.allows(&tool.name)
    });
    abilities.extend(servers.map(|server| server.name.as_str()));
    abilities
}

/// Why the agent can't be spawned here, if its file lists tools and none of them exists.
pub(super) fn why_unusable(agent: &Definition, tools: &[ToolSpec]) -> Option<Diagnostic> {
    let exists = |listed: &String| {
        listed == SPAWN_AGENT
            || tools.iter().any(|tool| match &tool.kind {
                ToolKind::Server { name, .. } => names_server(listed, name),
                _ => tool.name == *listed,
            })
    };
    let rights = &agent.rights;
    if rights.listed.is_empty()
        || rights
            .listed
            .iter()
            .chain(&rights.servers.attached)
            .any(exists)
    {
        return None;
    }
    let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
    Some(
        agent
            .missing_tools(&names)
            .unwrap_or_else(|| Diagnostic::warning("none of its tools is available")),
    )
}
