use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Context, Result, ensure};
use camino::Utf8PathBuf;
use depute::{
    definition::Severity,
    host::Listing,
    registry::{AgentFile, FileStatus, Registry, SkillFile, Skills},
};

use crate::{
    Exit,
    args::Cli,
    context::{self, Setting},
    diagnostics,
    terminal::{self, count, inline},
};

/// How many things of one cause the summary names.
const NAMED: usize = 3;

pub(crate) fn check(cli: &Cli, paths: &[Utf8PathBuf]) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    if paths.is_empty() {
        let (found, _) = setting.host.found_servers(registry.folders().project());
        for it in found
            .iter()
            .filter(|it| it.is_the_projects && !setting.host.settings().mcp.contains_key(&it.name))
        {
            terminal::warning(&format!(
                "{} names the MCP server `{}`, which isn't started; see `depute servers import`",
                it.path, it.name
            ));
        }
        let mut listings = listings(&registry, &setting, registry.agents().entries());
        listings.extend(faulty(&registry.skills()).cloned().map(Listing::from));
        return Ok(show(cli, &registry, &listings, false));
    }
    let mut absolute = Vec::new();
    for path in paths {
        ensure!(
            path.exists() || path.is_symlink(),
            "`{path}` does not exist; name an agent file or a folder"
        );
        absolute.push(camino::absolute_utf8(path).with_context(|| path.clone())?);
    }
    let is_named = |file: &&SkillFile| {
        absolute
            .iter()
            .any(|path| file.skill.path.starts_with(path))
    };
    let (all, mut entries) = (registry.skills(), registry.inspect(&absolute));
    let skills = Vec::from_iter(all.files.iter().filter(is_named));
    // A skill's other files are no agents.
    entries.retain(|entry| {
        !skills.iter().any(|it| {
            entry
                .path
                .as_ref()
                .is_some_and(|path| path.starts_with(it.skill.folder()))
        })
    });
    let mut listings = listings(&registry, &setting, &entries);
    listings.extend(skills.into_iter().cloned().map(Listing::from));
    Ok(show(
        cli,
        &registry,
        &listings,
        paths.iter().all(|path| !path.is_dir()),
    ))
}

/// Less other tools' skills of whose name there is a sound one.
fn faulty(skills: &Skills) -> impl Iterator<Item = &SkillFile> {
    let matters = |file: &SkillFile| {
        file.skill.imported_from.is_none() || skills.find(&file.skill.name, None).is_err()
    };
    skills.files.iter().filter(move |file| match file.status {
        FileStatus::Active => !file.diagnostics.is_empty(),
        status => status == FileStatus::Broken && matters(file),
    })
}

/// Notes, such as "this is not an agent", are noise unless the file was asked for by name.
pub(crate) fn report(
    cli: &Cli,
    registry: &Registry,
    setting: &Setting,
    entries: &[AgentFile],
    with_notes: bool,
) -> Result<Exit> {
    Ok(show(
        cli,
        registry,
        &listings(registry, setting, entries),
        with_notes,
    ))
}

fn listings(registry: &Registry, setting: &Setting, entries: &[AgentFile]) -> Vec<Listing> {
    setting.listings(entries.iter().filter(|it| it.path.is_some()), registry)
}

/// One line for each cause, the commonest first.
fn gaps(listings: &[Listing]) -> String {
    let mut causes = BTreeMap::<&str, (BTreeSet<_>, BTreeSet<_>)>::new();
    for (listing, gap) in listings
        .iter()
        .flat_map(|listing| listing.unmet.iter().map(move |it| (listing, it)))
    {
        let (files, things) = causes.entry(&gap.fix).or_default();
        files.insert(&listing.path);
        things.insert(gap.what.as_str());
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|(_, (files, _))| Reverse(files.len()));
    let line = |(fix, (files, things)): &(&str, (BTreeSet<_>, BTreeSet<&str>))| {
        let more = things
            .len()
            .checked_sub(NAMED + 1)
            .map(|more| format!("and {} more", more + 1));
        let named =
            Vec::from_iter(things.iter().copied().take(NAMED).chain(more.as_deref())).join(", ");
        format!(
            "\n  {}",
            inline(format!(
                "{} without {named}: {fix}",
                count(files.len(), "file")
            ))
        )
    };
    let title = (!causes.is_empty()).then(|| "\n\nAsked for, and not given:".to_owned());
    title.into_iter().chain(causes.iter().map(line)).collect()
}

fn show(cli: &Cli, registry: &Registry, listings: &[Listing], with_notes: bool) -> Exit {
    let all = || {
        listings
            .iter()
            .flat_map(|listing| listing.diagnostics.iter().map(move |it| (listing, it)))
    };
    let number = |severity| {
        all()
            .filter(|(_, diagnostic)| diagnostic.severity == severity)
            .count()
    };
    let errors = number(Severity::Error);
    if cli.json {
        terminal::print_json(&listings);
    } else {
        let mut text = String::new();
        for (listing, diagnostic) in
            all().filter(|(_, it)| with_notes || it.severity != Severity::Note)
        {
            let path = listing.path.as_deref().unwrap_or("".into());
            let short = registry
                .folders()
                .project()
                .and_then(|root| path.strip_prefix(root).ok())
                .unwrap_or(path);
            text.extend([
                diagnostics::render(short.as_str(), diagnostic).as_str(),
                "\n\n",
            ]);
        }
        let (files, warnings) = (
            count(listings.len(), "file"),
            count(number(Severity::Warning), "warning"),
        );
        terminal::print(&format!(
            "{text}Checked {files}: {}, {warnings}.{}",
            count(errors, "error"),
            gaps(listings)
        ));
    }
    if errors == 0 {
        Exit::Done
    } else {
        Exit::Incomplete
    }
}
