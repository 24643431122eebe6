use anyhow::{Context, Result, ensure};
use camino::Utf8PathBuf;
use depute::{
    definition::Severity,
    registry::{Entry, Registry},
};

use crate::{
    Exit,
    args::Cli,
    context::{self, Setting},
    diagnostics,
    terminal::{self, count},
};

pub(crate) fn check(cli: &Cli, paths: &[Utf8PathBuf]) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    if paths.is_empty() {
        for (path, fault) in registry.skills().broken {
            terminal::warning(&format!("the skill {path} is left out: {fault}"));
        }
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
        return report(cli, &registry, &setting, registry.agents().entries(), false);
    }
    let mut absolute = Vec::new();
    for path in paths {
        ensure!(
            path.exists() || path.is_symlink(),
            "`{path}` does not exist; name an agent file or a folder"
        );
        absolute.push(camino::absolute_utf8(path).with_context(|| path.clone())?);
    }
    report(cli, &registry, &setting, &registry.inspect(&absolute), paths.iter().all(|path| !path.is_dir()))
}

/// Notes, such as "this is not an agent", are noise unless the file was asked for by name.
pub(crate) fn report(
    cli: &Cli,
    registry: &Registry,
    setting: &Setting,
    entries: &[Entry],
    with_notes: bool,
) -> Result<Exit> {
    let listings: Vec<_> =
        entries.iter().filter(|it| it.path.is_some()).map(|it| setting.listing(it)).collect();
    let all = || listings.iter().flat_map(|listing| listing.diagnostics.iter().map(move |it| (listing, it)));
    let number = |severity| all().filter(|(_, diagnostic)| diagnostic.severity == severity).count();
    let errors = number(Severity::Error);
    if cli.json {
        terminal::print_json(&listings);
    } else {
        let mut text = String::new();
        for (listing, diagnostic) in all().filter(|(_, it)| with_notes || it.severity != Severity::Note) {
            let path = listing.path.as_deref().unwrap_or("".into());
            let short =
                registry.folders().project().and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
            text.extend([diagnostics::render(short.as_str(), diagnostic).as_str(), "\n\n"]);
        }
        let (files, warnings) = (count(listings.len(), "file"), count(number(Severity::Warning), "warning"));
        terminal::print(&format!("{text}Checked {files}: {}, {warnings}.", count(errors, "error")));
    }
    Ok(if errors == 0 { Exit::Done } else { Exit::Incomplete })
}
