//! `servers import`. A project's file may be anybody's, so nothing is copied that wasn't named.

use std::io::{self, IsTerminal};

use anyhow::{Result, anyhow, bail};
use depute::{
    Host,
    host::FoundServer,
    settings::{ServerSettings, SettingsFile},
    text::suggest,
};
use serde_json::json;

use super::servers;
use crate::{
    Exit,
    args::Cli,
    output,
    terminal::{self, BOLD, DIM, inline, styled},
};

pub(super) fn import(cli: &Cli, names: &[String]) -> Result<Exit> {
    let host = Host::from_env()?;
    let (found, faults) = host.found_servers(servers::project(cli, &host)?.as_deref());
    faults
        .iter()
        .for_each(|fault| terminal::warning(&fault.to_string()));
    let names = if names.is_empty() {
        offer(cli, &found)?
    } else {
        names.to_vec()
    };
    if names.is_empty() {
        return Ok(Exit::Done);
    }
    let picked = names
        .iter()
        .map(|name| pick(&found, name))
        .collect::<Result<Vec<_>>>()?;
    let file = host.environment().settings_file();
    SettingsFile::add_servers(&file, &picked)?;
    if cli.json {
        terminal::print_json(&Vec::from_iter(
            picked.iter().map(|(name, _)| json!({"server": name})),
        ));
    } else {
        picked.iter().for_each(|(name, server)| {
            terminal::print(&inline(format!(
                "Copied {name} to {file}: {}",
                runs(server)
            )))
        });
    }
    Ok(Exit::Done)
}

/// Shows them all, and gives those that a person at a terminal picks.
fn offer(cli: &Cli, found: &[FoundServer]) -> Result<Vec<String>> {
    if cli.json {
        let row = |it: &FoundServer| {
            let (runs, error) = (
                it.settings.as_ref().ok().map(runs),
                it.settings.as_ref().err(),
            );
            json!({"name": it.name, "from": it.program, "path": it.path, "runs": runs, "error": error})
        };
        terminal::print_json(&Vec::from_iter(found.iter().map(row)));
        return Ok(Vec::new());
    }
    for (number, it) in (1..).zip(found) {
        let place = format!(
            "{}, {}{}",
            it.program,
            it.path,
            if it.is_the_projects {
                ", which came with the project"
            } else {
                ""
            }
        );
        let what = it
            .settings
            .as_ref()
            .map_or_else(|why| format!("can't be copied: {why}"), runs);
        terminal::print(&format!(
            "{number}. {}  {}\n   {}",
            styled(BOLD, inline(&it.name)),
            styled(DIM, inline(place)),
            inline(what)
        ));
    }
    if found.is_empty() {
        terminal::print("Claude Code, Cursor, VS Code and Gemini CLI have no server set up here.");
    } else if io::stdin().is_terminal() && io::stderr().is_terminal() {
        output::flush();
        terminal::status(
            "A server runs with all of your rights. Copy which? Give names or numbers, or nothing > ",
        );
        let line = io::stdin().lines().next().transpose()?.unwrap_or_default();
        return Ok(line
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .map(Into::into)
            .collect());
    } else {
        terminal::print(
            "\nA server runs with all of your rights. To copy some: depute servers import NAME…",
        );
    }
    Ok(Vec::new())
}

fn pick(found: &[FoundServer], wanted: &str) -> Result<(String, ServerSettings)> {
    let by_number = wanted
        .parse::<usize>()
        .ok()
        .and_then(|number| found.get(number.checked_sub(1)?));
    let mut named = found.iter().filter(|it| it.name == wanted);
    let unknown = || {
        anyhow!(
            "no other program has a server `{wanted}`; {}",
            suggest(wanted, found.iter().map(|it| it.name.as_str()))
        )
    };
    let first = by_number.or_else(|| named.next()).ok_or_else(unknown)?;
    if by_number.is_none() && named.any(|other| other.settings != first.settings) {
        bail!("several servers are called `{wanted}`; give its number in `depute servers import`");
    }
    let settings = first
        .settings
        .clone()
        .map_err(|why| anyhow!("`{}` can't be copied: {why}", first.name))?;
    Ok((first.name.clone(), settings))
}

/// All that decides what it runs or sends. Of a value that may be a key, only the variables that it takes are shown.
fn runs(server: &ServerSettings) -> String {
    let shown = |name: &str, value: &str| {
        let steers = ["PATH", "OPTIONS", "LD_", "PYTHON", "npm_", "BASH_ENV"]
            .iter()
            .any(|part| name.contains(part));
        if steers || value.contains("${") {
            value.to_owned()
        } else {
            "…".into()
        }
    };
    let variables = server
        .env
        .iter()
        .map(|(name, it)| format!("{name}={}", shown(name, it.expose())));
    let words = server.command.iter().chain(&server.args).chain(&server.url);
    let quoted = words.map(|word| {
        if word.contains([' ', '"', '\'']) {
            format!("{word:?}")
        } else {
            word.clone()
        }
    });
    let headers = server
        .headers
        .iter()
        .map(|(name, it)| format!("({name}: {})", shown(name, it.expose())));
    let folder = server.cwd.iter().map(|folder| format!("(in {folder})"));
    Vec::from_iter(variables.chain(quoted).chain(headers).chain(folder)).join(" ")
}
