use std::sync::mpsc;

use anyhow::Result;
use depute::{
    definition::Severity,
    host::Listing,
    registry::{Agents, FileStatus, Registry},
    text::one_line,
    types::{ToolKind, ToolSpec},
};

use crate::{
    Exit,
    args::{Cli, ListArgs},
    context::{self, Setting},
    output,
    terminal::{self, count, inline},
};

pub(crate) fn list(cli: &Cli, args: &ListArgs) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    if !args.watch {
        show(cli, args, &setting, &registry, &registry.agents());
        return Ok(Exit::Done);
    }
    let (sender, changes) = mpsc::channel();
    let _watch = registry.watch(move |agents| drop(sender.send(agents)))?;
    for agents in changes {
        show(cli, args, &setting, &registry, &agents);
        if !cli.json {
            terminal::print("");
        }
        if !output::is_open() {
            break;
        }
    }
    Ok(Exit::Done)
}

fn show(cli: &Cli, args: &ListArgs, setting: &Setting, registry: &Registry, agents: &Agents) {
    let entries = agents
        .entries()
        .iter()
        .filter(|entry| args.all || entry.status == FileStatus::Active);
    let listings = setting.listings(entries, registry);
    if cli.json {
        return terminal::print_json(&listings);
    }
    let table = if args.all {
        terminal::table(
            ["NAME", "SCOPE", "STATUS", "FILE"],
            &Vec::from_iter(listings.iter().map(file_row)),
        )
    } else {
        let row = |listing| agent_row(listing, &setting.tools);
        terminal::table(
            ["NAME", "SCOPE", "TOOLS", "DESCRIPTION"],
            &Vec::from_iter(listings.iter().map(row)),
        )
    };
    terminal::print(&format!("{table}\n\n{}", summary(args, agents, &listings)));
}

pub(super) fn scope(listing: &Listing) -> String {
    listing.imported_from.map_or_else(
        || listing.scope.to_string(),
        |tool| format!("{} ({tool})", listing.scope),
    )
}

fn agent_row(listing: &Listing, all: &[ToolSpec]) -> [String; 4] {
    let marked = |tool: &String| {
        if listing.ask.contains(tool) {
            format!("{tool}(ask)")
        } else {
            tool.clone()
        }
    };
    let own = Vec::from_iter(
        all.iter()
            .filter(|tool| !matches!(tool.kind, ToolKind::Server { .. }))
            .map(|tool| tool.name.clone()),
    );
    let tools = match listing.tools.len() {
        0 => "none".to_owned(),
        _ if listing.tools.starts_with(&own) && listing.ask.is_empty() => ["all".to_owned()]
            .iter()
            .chain(&listing.tools[own.len()..])
            .cloned()
            .collect::<Vec<_>>()
            .join(" "),
        _ => listing
            .tools
            .iter()
            .map(marked)
            .collect::<Vec<_>>()
            .join(" "),
    };
    let description = one_line(listing.description.as_deref().unwrap_or_default(), 70);
    [
        inline(&listing.name),
        scope(listing),
        tools,
        inline(description),
    ]
}

pub(super) fn file_row(listing: &Listing) -> [String; 4] {
    let mut file = listing
        .path
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let mut reasons = listing
        .diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity != Severity::Warning);
    if let Some(reason) = reasons
        .next()
        .or(listing.diagnostics.first())
        .filter(|_| listing.status != FileStatus::Active)
    {
        file.extend(reason.line().map(|line| format!(":{line}")));
        file = format!("{file}{}{reason}", if file.is_empty() { "" } else { ": " });
    }
    [
        inline(&listing.name),
        scope(listing),
        listing.status.to_string(),
        inline(file),
    ]
}

fn summary(args: &ListArgs, agents: &Agents, listings: &[Listing]) -> String {
    let number = |status| {
        agents
            .entries()
            .iter()
            .filter(|entry| entry.status == status)
            .count()
    };
    let mut text = format!("{}.", count(number(FileStatus::Active), "active agent"));
    let warns = |listing: &&Listing| {
        listing
            .diagnostics
            .iter()
            .any(|it| it.severity == Severity::Warning)
    };
    match listings.iter().filter(warns).count() {
        0 => {}
        files => text.push_str(&format!(
            " `depute check` has warnings on {}.",
            count(files, "file")
        )),
    }
    let others = [
        FileStatus::Shadowed,
        FileStatus::Broken,
        FileStatus::Ignored,
    ]
    .into_iter()
    .filter(|&it| number(it) > 0);
    match others
        .map(|status| format!("{} {status}", number(status)))
        .collect::<Vec<_>>()
        .join(", ")
    {
        others if others.is_empty() => text,
        others if args.all => format!("{text} Also {others}."),
        others => format!("{text} Hidden: {others}; `depute list --all` shows them."),
    }
}
