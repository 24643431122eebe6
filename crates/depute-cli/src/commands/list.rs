//! `depute list`: lists the agents.

use std::sync::mpsc;

use anyhow::Result;
use depute::{
    definition::{Diagnostic, Severity},
    host::Listing,
    registry::{Agents, FileStatus, Registry},
    text::one_line,
    types::{ToolKind, ToolSpec},
};

use crate::{
    Exit,
    args::{Cli, ListArgs},
    context::{self, ListingContext},
    output,
    terminal::{self, count, inline},
};

const MAX_DESCRIPTION_CHARS: usize = 70;

pub(crate) fn list(cli: &Cli, args: &ListArgs) -> Result<Exit> {
    let (registry, context) = context::agents(cli)?;
    if !args.watch {
        show(cli, args, &context, &registry, &registry.agents());
        return Ok(Exit::Done);
    }
    let (sender, changes) = mpsc::channel();
    let _watch = registry.watch(move |agents| {
        let _ = sender.send(agents);
    })?;
    for agents in changes {
        show(cli, args, &context, &registry, &agents);
        if !cli.json {
            terminal::print("");
        }
        if !output::is_open() {
            break;
        }
    }
    Ok(Exit::Done)
}

fn show(
    cli: &Cli,
    args: &ListArgs,
    context: &ListingContext,
    registry: &Registry,
    agents: &Agents,
) {
    let entries = agents
        .entries()
        .iter()
        .filter(|entry| args.all || entry.status == FileStatus::Active);
    let listings = context.listings(entries, registry);
    if cli.json {
        return terminal::print_json(&listings);
    }
    let table = if args.all {
        files_table(&listings)
    } else {
        agents_table(&listings, &context.tools)
    };
    terminal::print(&format!("{table}\n\n{}", summary(args, agents, &listings)));
}

/// The cell that gives a file's scope, and the tool from which it is imported.
pub(super) fn scope_cell(listing: &Listing) -> String {
    match listing.imported_from {
        Some(tool) => format!("{} ({tool})", listing.scope),
        None => listing.scope.to_string(),
    }
}

/// The cell that gives the start of a file's description.
pub(super) fn description_cell(listing: &Listing) -> String {
    let description = listing.description.as_deref().unwrap_or_default();
    inline(one_line(description, MAX_DESCRIPTION_CHARS))
}

fn agents_table(listings: &[Listing], tools: &[ToolSpec]) -> String {
    let built_in_tools: Vec<_> = tools
        .iter()
        .filter(|tool| !matches!(tool.kind, ToolKind::Server { .. }))
        .map(|tool| tool.name.clone())
        .collect();
    let row = |listing: &Listing| {
        [
            inline(&listing.name),
            scope_cell(listing),
            tools_cell(listing, &built_in_tools),
            description_cell(listing),
        ]
    };
    let rows: Vec<_> = listings.iter().map(row).collect();
    terminal::table(["NAME", "SCOPE", "TOOLS", "DESCRIPTION"], &rows)
}

/// The cell that names an agent's tools. The word `all` stands for every built-in one.
fn tools_cell(listing: &Listing, built_in_tools: &[String]) -> String {
    if listing.tools.is_empty() {
        return "none".to_owned();
    }
    let mut words = Vec::new();
    if listing.ask.is_empty()
        && let Some(servers) = listing.tools.strip_prefix(built_in_tools)
    {
        words.push("all".to_owned());
        words.extend_from_slice(servers);
    } else {
        for tool in &listing.tools {
            let mark = if listing.ask.contains(tool) {
                "(ask)"
            } else {
                ""
            };
            words.push(format!("{tool}{mark}"));
        }
    }
    words.join(" ")
}

/// The table of `--all`, which gives each file's status.
pub(super) fn files_table(listings: &[Listing]) -> String {
    let row = |listing: &Listing| {
        [
            inline(&listing.name),
            scope_cell(listing),
            listing.status.to_string(),
            file_cell(listing),
        ]
    };
    let rows: Vec<_> = listings.iter().map(row).collect();
    terminal::table(["NAME", "SCOPE", "STATUS", "FILE"], &rows)
}

/// The cell that gives a file's path, and why the file isn't active.
fn file_cell(listing: &Listing) -> String {
    let mut text = listing
        .path
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    if let Some(reason) = why_inactive(listing) {
        if let Some(line) = reason.line() {
            text.push_str(&format!(":{line}"));
        }
        if !text.is_empty() {
            text.push_str(": ");
        }
        text.push_str(&reason.to_string());
    }
    inline(text)
}

fn why_inactive(listing: &Listing) -> Option<&Diagnostic> {
    if listing.status == FileStatus::Active {
        return None;
    }
    let diagnostics = &listing.diagnostics;
    let error_or_note = diagnostics
        .iter()
        .find(|diagnostic| !is_warning(diagnostic));
    error_or_note.or(diagnostics.first())
}

fn is_warning(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity == Severity::Warning
}

fn summary(args: &ListArgs, agents: &Agents, listings: &[Listing]) -> String {
    let count_with = |status| {
        agents
            .entries()
            .iter()
            .filter(|entry| entry.status == status)
            .count()
    };
    let mut text = format!("{}.", count(count_with(FileStatus::Active), "active agent"));

    let with_warnings = listings
        .iter()
        .filter(|listing| listing.diagnostics.iter().any(is_warning))
        .count();
    if with_warnings > 0 {
        let files = count(with_warnings, "file");
        text.push_str(&format!(" `depute check` has warnings on {files}."));
    }

    let mut inactive = Vec::new();
    for status in [
        FileStatus::Shadowed,
        FileStatus::Broken,
        FileStatus::Ignored,
    ] {
        let files = count_with(status);
        if files > 0 {
            inactive.push(format!("{files} {status}"));
        }
    }
    let inactive = inactive.join(", ");
    if inactive.is_empty() {
        text
    } else if args.all {
        format!("{text} Also {inactive}.")
    } else {
        format!("{text} Hidden: {inactive}; `depute list --all` shows them.")
    }
}

/// A table of skills or workflows.
pub(super) fn descriptions_table(listings: &[Listing]) -> String {
    let rows: Vec<_> = listings
        .iter()
        .map(|listing| {
            [
                inline(&listing.name),
                scope_cell(listing),
                description_cell(listing),
            ]
        })
        .collect();
    terminal::table(["NAME", "SCOPE", "DESCRIPTION"], &rows)
}
