//! `depute servers import`: copies other programs' MCP servers into the settings.
//!
//! A project's file may be anybody's, so nothing is copied that wasn't named.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use depute::{
    Host,
    host::FoundServer,
    settings::{ServerSettings, SettingsFile},
    text::suggest,
};
use serde_json::{Value, json};

use crate::{
    Exit,
    args::Cli,
    context, input,
    terminal::{self, BOLD, DIM, inline, styled},
};

/// Parts of the names of variables that decide what code a program loads. Their values are always shown.
const CODE_LOADING_NAMES: [&str; 6] = ["PATH", "OPTIONS", "LD_", "PYTHON", "npm_", "BASH_ENV"];

pub(super) fn import(cli: &Cli, names: &[String]) -> Result<Exit> {
    let host = Host::from_env()?;
    let (found, errors) = host.found_servers(context::project_root(cli, &host)?.as_deref());
    for error in errors {
        terminal::warning(&error.to_string());
    }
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
    let path = host.environment().settings_file();
    SettingsFile::add_servers(&path, &picked)?;

    if cli.json {
        let copied: Vec<_> = picked
            .iter()
            .map(|(name, _)| json!({"server": name}))
            .collect();
        terminal::print_json(&copied);
    } else {
        for (name, server) in &picked {
            let line = format!("Copied {name} to {path}: {}", what_it_runs(server));
            terminal::print(&inline(line));
        }
    }
    Ok(Exit::Done)
}

/// Lists the servers, and returns the names or numbers that the user picks. Without a terminal, none is picked.
fn offer(cli: &Cli, found: &[FoundServer]) -> Result<Vec<String>> {
    if cli.json {
        terminal::print_json(&found.iter().map(server_json).collect::<Value>());
        return Ok(Vec::new());
    }
    if found.is_empty() {
        terminal::print("Claude Code, Cursor, VS Code and Gemini CLI have no server set up here.");
        return Ok(Vec::new());
    }
    for (number, server) in (1..).zip(found) {
        terminal::print(&format!("{number}. {}", describe(server)));
    }
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        terminal::print(
            "\nA server runs with all of your rights. To copy some: depute servers import NAME…",
        );
        return Ok(Vec::new());
    }
    let question =
        "A server runs with all of your rights. Copy which? Give names or numbers, or nothing > ";
    let answer = input::ask_line(question).unwrap_or_default();
    let words = answer.split([' ', ',']).filter(|word| !word.is_empty());
    Ok(words.map(str::to_owned).collect())
}

fn server_json(server: &FoundServer) -> Value {
    let settings = server.settings.as_ref();
    json!({
        "name": server.name,
        "from": server.program,
        "path": server.path,
        "runs": settings.ok().map(what_it_runs),
        "error": settings.err().map(ToString::to_string),
    })
}

fn describe(server: &FoundServer) -> String {
    let mut origin = format!("{}, {}", server.program, server.path);
    if server.from_project {
        origin.push_str(", which came with the project");
    }
    let details = match &server.settings {
        Ok(settings) => what_it_runs(settings),
        Err(why) => format!("can't be copied: {why}"),
    };
    format!(
        "{}  {}\n   {}",
        styled(BOLD, inline(&server.name)),
        styled(DIM, inline(origin)),
        inline(details)
    )
}

/// The name and settings of the server that `wanted` names, or numbers in the list.
fn pick(found: &[FoundServer], wanted: &str) -> Result<(String, ServerSettings)> {
    let server = match by_number(found, wanted) {
        Some(server) => server,
        None => by_name(found, wanted)?,
    };
    match &server.settings {
        Ok(settings) => Ok((server.name.clone(), settings.clone())),
        Err(why) => bail!("`{}` can't be copied: {why}", server.name),
    }
}

fn by_number<'a>(found: &'a [FoundServer], text: &str) -> Option<&'a FoundServer> {
    let number: usize = text.parse().ok()?;
    found.get(number.checked_sub(1)?)
}

fn by_name<'a>(found: &'a [FoundServer], name: &str) -> Result<&'a FoundServer> {
    let mut matching = found.iter().filter(|server| server.name == name);
    let Some(first) = matching.next() else {
        let names = found.iter().map(|server| server.name.as_str());
        bail!(
            "no other program has a server `{name}`; {}",
            suggest(name, names)
        );
    };
    if matching.any(|other| other.settings != first.settings) {
        bail!("several servers are called `{name}`; give its number in `depute servers import`");
    }
    Ok(first)
}

/// All that decides what a server runs or sends, in the form of a command line.
fn what_it_runs(server: &ServerSettings) -> String {
    let mut words = Vec::new();
    for (name, value) in &server.env {
        words.push(format!("{name}={}", redacted(name, value.expose())));
    }
    if let Some(command) = &server.command {
        words.push(quoted_if_needed(command));
    }
    for argument in &server.args {
        words.push(quoted_if_needed(argument));
    }
    if let Some(url) = &server.url {
        words.push(quoted_if_needed(url));
    }
    for (name, value) in &server.headers {
        words.push(format!("({name}: {})", redacted(name, value.expose())));
    }
    if let Some(secret) = &server.client_secret {
        let shown = redacted("client_secret", secret.expose());
        words.push(format!("(client secret: {shown})"));
    }
    if let Some(scopes) = &server.scopes {
        words.push(format!("(scopes: {})", scopes.join(" ")));
    }
    if let Some(url) = &server.callback_url {
        words.push(format!("(back to {url})"));
    }
    if let Some(folder) = &server.cwd {
        words.push(format!("(in {folder})"));
    }
    words.join(" ")
}

/// Hides a value, which may be a key, unless it loads code or takes one of the user's variables.
fn redacted<'a>(name: &str, value: &'a str) -> &'a str {
    let loads_code = CODE_LOADING_NAMES.iter().any(|part| name.contains(part));
    if loads_code || value.contains("${") {
        value
    } else {
        "…"
    }
}

fn quoted_if_needed(word: &str) -> String {
    if word.contains([' ', '"', '\'']) {
        format!("{word:?}")
    } else {
        word.to_owned()
    }
}
