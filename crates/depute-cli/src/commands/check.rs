//! `depute check`: reports what is wrong with agent files, skills and workflows, and what becomes of the rest of a setup.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use depute::{
    Host,
    definition::Severity,
    host::{Fate, Listing, SetupPart},
    registry::{AgentFile, FileStatus, Registry, Scope, SkillFile, Skills, WorkflowFile},
};

use super::setup_table;
use crate::{
    Exit,
    args::Cli,
    context::{self, ListingContext},
    diagnostics,
    terminal::{self, count, inline},
};

/// How many missing things the summary names for one cause.
const MAX_NAMED: usize = 3;

/// Whether notes, such as "this is not an agent", are printed. They are noise unless a file was asked for by name.
#[derive(Clone, Copy, PartialEq)]
enum Notes {
    Shown,
    Hidden,
}

pub(crate) fn check(cli: &Cli, paths: &[Utf8PathBuf]) -> Result<Exit> {
    let (registry, context) = context::agents(cli)?;
    let mut setup = Vec::new();
    let listings = if paths.is_empty() {
        setup.extend(context.project.iter().flat_map(|project| project.setup()));
        warn_of_project_servers(&context.host, &registry);
        let (policy, session_model) = context.host.model_policy();
        if let Some(doubt) = session_model.and_then(|model| policy.doubt_about(model)) {
            terminal::warning(&format!("the session model: {doubt}"));
        }
        list_everything(&registry, &context)
    } else {
        list_paths(&registry, &context, &absolute_paths(paths)?)
    };
    let notes = if paths.is_empty() || paths.iter().any(|path| path.is_dir()) {
        Notes::Hidden
    } else {
        Notes::Shown
    };
    Ok(report(cli, &registry, &listings, &setup, notes))
}

/// Checks one agent's file, and prints the result as `check` does.
pub(super) fn check_agent_file(
    cli: &Cli,
    registry: &Registry,
    context: &ListingContext,
    path: Utf8PathBuf,
) -> Exit {
    let listings = list_agents(registry, context, &registry.inspect(&[path]));
    report(cli, registry, &listings, &[], Notes::Shown)
}

/// Points out the MCP servers that the project ships and the user hasn't imported.
fn warn_of_project_servers(host: &Host, registry: &Registry) {
    let (servers, _errors) = host.found_servers(registry.folders().project());
    for server in servers {
        if server.from_project && !host.settings().mcp.contains_key(&server.name) {
            terminal::warning(&format!(
                "{} names the MCP server `{}`, which isn't started; see `depute servers import`",
                server.path, server.name
            ));
        }
    }
}

fn absolute_paths(paths: &[Utf8PathBuf]) -> Result<Vec<Utf8PathBuf>> {
    let mut absolute = Vec::new();
    for path in paths {
        ensure!(
            path.exists() || path.is_symlink(),
            "`{path}` does not exist; name an agent file or a folder"
        );
        absolute.push(camino::absolute_utf8(path).with_context(|| path.clone())?);
    }
    Ok(absolute)
}

/// Every agent's and workflow's file, and the skills that have a problem.
fn list_everything(registry: &Registry, context: &ListingContext) -> Vec<Listing> {
    let mut listings = list_agents(registry, context, registry.agents().entries());
    let skills = registry.skills();
    for file in &skills.files {
        if is_worth_reporting(file, &skills) {
            listings.push(file.clone().into());
        }
    }
    let workflows = context.host.workflows(registry).files;
    listings.extend(workflows.into_iter().map(Listing::from));
    listings
}

fn is_worth_reporting(file: &SkillFile, skills: &Skills) -> bool {
    match file.status {
        FileStatus::Active => !file.diagnostics.is_empty(),
        // Another tool's broken skill doesn't matter if a working one has its name.
        FileStatus::Broken => {
            file.skill.imported_from.is_none() || skills.find(&file.skill.name, None).is_err()
        }
        _ => false,
    }
}

/// The agents, skills and workflows at or beneath these absolute paths.
fn list_paths(
    registry: &Registry,
    context: &ListingContext,
    paths: &[Utf8PathBuf],
) -> Vec<Listing> {
    let mut skills = registry.skills().files;
    skills.retain(|file| paths.iter().any(|path| file.skill.path.starts_with(path)));

    // The other files in a skill's folder are not agents.
    let is_in_a_skill = |path: &Utf8Path| {
        skills
            .iter()
            .any(|file| path.starts_with(file.skill.folder()))
    };
    let is_script = |path: &&Utf8PathBuf| WorkflowFile::is_named_like_one(path) && !path.is_dir();
    let others: Vec<_> = paths
        .iter()
        .filter(|path| !is_script(path))
        .cloned()
        .collect();
    let mut entries = registry.inspect(&others);
    entries.retain(|entry| !entry.path.as_deref().is_some_and(is_in_a_skill));

    let mut listings = list_agents(registry, context, &entries);
    listings.extend(skills.into_iter().map(Listing::from));

    let mut scripts: BTreeSet<Utf8PathBuf> = paths.iter().filter(is_script).cloned().collect();
    let saved = registry.workflow_files().into_iter().map(|file| file.path);
    scripts.extend(saved.filter(|script| paths.iter().any(|path| script.starts_with(path))));
    let workflows = scripts
        .iter()
        .filter_map(|path| context.host.check_workflow(path));
    listings.extend(workflows.map(Listing::from));
    listings
}

/// Lists those of `entries` that have a file, which leaves out the built-in agents.
fn list_agents(
    registry: &Registry,
    context: &ListingContext,
    entries: &[AgentFile],
) -> Vec<Listing> {
    let with_files = entries.iter().filter(|entry| entry.path.is_some());
    context.listings(with_files, registry)
}

/// Prints the diagnostics and a summary. The exit code says whether there was an error.
fn report(
    cli: &Cli,
    registry: &Registry,
    listings: &[Listing],
    setup: &[SetupPart],
    notes: Notes,
) -> Exit {
    let broken_parts = setup.iter().filter(|part| part.fate == Fate::Broken);
    let errors = count_diagnostics(listings, Severity::Error) + broken_parts.count();
    if cli.json {
        terminal::print_json(&[listings, &list_setup(registry, setup)].concat());
    } else {
        let mut text = render_diagnostics(registry, listings, notes);
        if !setup.is_empty() {
            text.push_str(&setup_table::render(setup, registry.folders()));
            text.push_str("\n\n");
        }
        terminal::print(&format!(
            "{text}Checked {}: {}, {}.{}{}",
            count(listings.len(), "file"),
            count(errors, "error"),
            count(count_diagnostics(listings, Severity::Warning), "warning"),
            setup_summary(setup),
            unmet_summary(listings)
        ));
    }
    if errors == 0 {
        Exit::Done
    } else {
        Exit::Incomplete
    }
}

/// The parts of the setup that aren't honoured.
fn list_setup(registry: &Registry, setup: &[SetupPart]) -> Vec<Listing> {
    let project = registry.folders().project();
    let list = |part: &SetupPart| {
        let is_in_project = project.is_some_and(|root| part.path.starts_with(root));
        Listing::of_setup(
            part,
            if is_in_project {
                Scope::Project
            } else {
                Scope::Global
            },
        )
    };
    setup.iter().filter_map(list).collect()
}

/// A sentence about the parts of the setup that aren't honoured, so that "0 errors" doesn't stand alone.
fn setup_summary(setup: &[SetupPart]) -> String {
    let number = |fate| setup.iter().filter(|part| part.fate == fate).count();
    match (number(Fate::NeedsTrust), number(Fate::Lost)) {
        (0, 0) => String::new(),
        (untrusted, lost) => format!(
            " Parts of the setup that need trust: {untrusted}. Parts that are lost: {lost}."
        ),
    }
}

fn count_diagnostics(listings: &[Listing], severity: Severity) -> usize {
    listings
        .iter()
        .flat_map(|listing| &listing.diagnostics)
        .filter(|diagnostic| diagnostic.severity == severity)
        .count()
}

fn render_diagnostics(registry: &Registry, listings: &[Listing], notes: Notes) -> String {
    let project = registry.folders().project();
    let mut text = String::new();
    for listing in listings {
        let path = listing.path.as_deref().unwrap_or("".into());
        let in_project = project.and_then(|root| path.strip_prefix(root).ok());
        let shown_path = in_project.unwrap_or(path).as_str();
        for diagnostic in &listing.diagnostics {
            if notes == Notes::Shown || diagnostic.severity != Severity::Note {
                text.push_str(&diagnostics::render(shown_path, diagnostic));
                text.push_str("\n\n");
            }
        }
    }
    text
}

/// The files that lack something for which there is one fix, and what they lack.
#[derive(Default)]
struct UnmetGroup<'a> {
    files: BTreeSet<Option<&'a Utf8Path>>,
    missing: BTreeSet<&'a str>,
}

impl UnmetGroup<'_> {
    fn describe(&self, fix: &str) -> String {
        let named: Vec<_> = self.missing.iter().copied().take(MAX_NAMED).collect();
        let mut missing = named.join(", ");
        if self.missing.len() > MAX_NAMED {
            missing.push_str(&format!(", and {} more", self.missing.len() - MAX_NAMED));
        }
        let files = count(self.files.len(), "file");
        inline(format!("{files} without {missing}: {fix}"))
    }
}

/// What the files ask for and don't get, in one line for each fix. The fix for the most files is first.
fn unmet_summary(listings: &[Listing]) -> String {
    let mut by_fix = BTreeMap::<&str, UnmetGroup<'_>>::new();
    for listing in listings {
        for unmet in &listing.unmet {
            let group = by_fix.entry(&unmet.fix).or_default();
            group.files.insert(listing.path.as_deref());
            group.missing.insert(&unmet.what);
        }
    }
    if by_fix.is_empty() {
        return String::new();
    }
    let mut groups: Vec<_> = by_fix.into_iter().collect();
    groups.sort_by_key(|(_, group)| Reverse(group.files.len()));
    let mut text = String::from("\n\nAsked for, and not given:");
    for (fix, group) in groups {
        text.push_str(&format!("\n  {}", group.describe(fix)));
    }
    text
}
