//! `depute servers`, and its `add`, `rm` and `login`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use depute::{
    Host,
    host::Environment,
    mcp::{Error, Server},
    settings::{Secret, ServerSettings, SettingsFile},
    text::suggest,
    types::Effect,
};
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::json;

use super::{import, login};
use crate::{
    Exit,
    args::{AddServerArgs, Cli, ServersAction},
    context, running,
    terminal::{self, BOLD, DIM, count, inline, styled},
};

/// What starting a server showed.
#[derive(Default, Serialize)]
struct ServerStatus {
    name: String,
    always: bool,
    tools: Vec<String>,
    /// The tools among `tools` that a read-only agent gets.
    read_only: Vec<String>,
    error: Option<String>,
    warnings: Vec<String>,
}

pub(crate) fn servers(cli: &Cli, action: Option<&ServersAction>) -> Result<Exit> {
    match action {
        None => list(cli),
        Some(ServersAction::Add(args)) => add(cli, args),
        Some(ServersAction::Rm { name }) => remove(cli, name),
        Some(ServersAction::Login { name, no_open }) => sign_in(cli, name, *no_open),
        Some(ServersAction::Import { names }) => import::import(cli, names),
    }
}

fn configured_servers(cli: &Cli, host: &Host) -> Result<Vec<(String, Server)>> {
    let project = context::project_root(cli, host)?;
    let root = project.as_deref().unwrap_or(host.environment().home());
    Ok(host.servers(root))
}

fn list(cli: &Cli) -> Result<Exit> {
    let host = Host::from_env()?;
    let servers = configured_servers(cli, &host)?;
    let probes = servers
        .iter()
        .map(|(name, server)| probe(&host, name, server));
    let statuses = running::block_on(join_all(probes))?;
    if cli.json {
        terminal::print_json(&statuses);
    } else if statuses.is_empty() {
        terminal::print(
            "No server is set up. See `depute servers import` and `depute servers add`.",
        );
    } else {
        for status in &statuses {
            terminal::print(&describe(status));
        }
    }
    Ok(Exit::Done)
}

/// Starts a server, and asks for its tools.
async fn probe(host: &Host, name: &str, server: &Server) -> ServerStatus {
    let mut status = ServerStatus {
        name: name.to_owned(),
        always: host.settings().mcp[name].always,
        ..ServerStatus::default()
    };
    match server.tools().await {
        Ok(listed) => {
            for (_, spec) in &listed.members {
                status.tools.push(spec.name.clone());
                if spec.effect == Effect::Read {
                    status.read_only.push(spec.name.clone());
                }
            }
            status.warnings = listed.warnings;
        }
        Err(error @ Error::SignIn) => {
            status.error = Some(format!("{error}; run `depute servers login {name}`"));
        }
        Err(error) => status.error = Some(error.to_string()),
    }
    status
}

fn describe(status: &ServerStatus) -> String {
    let mut text = styled(BOLD, inline(&status.name));
    if status.always {
        text.push_str(" (always)");
    }
    match &status.error {
        Some(why) => text.push_str(&format!("  doesn't start: {}", inline(why))),
        None => text.push_str(&format!("  {}", count(status.tools.len(), "tool"))),
    }
    for tool in &status.tools {
        text.push_str(&format!("\n  {tool}"));
        if status.read_only.contains(tool) {
            text.push_str(&styled(DIM, "  read-only"));
        }
    }
    for warning in &status.warnings {
        text.push_str(&format!("\n  {}", inline(warning)));
    }
    text
}

fn add(cli: &Cli, args: &AddServerArgs) -> Result<Exit> {
    let mut server = ServerSettings {
        always: args.always,
        env: parse_pairs(&args.env, '=').context("write each as --env NAME=VALUE")?,
        headers: parse_pairs(&args.header, ':').context("write each as --header 'NAME: VALUE'")?,
        ..ServerSettings::default()
    };
    match (&args.url, &args.target[..]) {
        (Some(url), _) => server.url = Some(url.clone()),
        (None, [url]) if url.contains("://") => server.url = Some(url.clone()),
        (None, [command, arguments @ ..]) => {
            server.command = Some(absolute_command(command)?);
            server.args = arguments.to_vec();
        }
        (None, []) => bail!("give its address, or its program after `--`"),
    }
    let name = &args.name;
    let path = Environment::current()?.settings_file();
    SettingsFile::add_servers(&path, &[(name.clone(), server)])?;
    let text = format!(
        "Added the server {name} to {path}. An agent gets it with `mcp__{name}` in its `tools`."
    );
    announce(cli, name, &text)
}

/// Splits each text into a name and a value. It is `None` if one lacks the separator.
fn parse_pairs(texts: &[String], separator: char) -> Option<BTreeMap<String, Secret>> {
    let mut pairs = BTreeMap::new();
    for text in texts {
        let (name, value) = text.split_once(separator)?;
        pairs.insert(name.trim().to_owned(), value.trim_start().into());
    }
    Some(pairs)
}

/// Makes a relative path to a program absolute. The settings serve every project, and it would mean another in each.
fn absolute_command(command: &str) -> Result<String> {
    let is_relative_path = command.contains('/') && !command.starts_with(['/', '~', '$']);
    if is_relative_path {
        Ok(camino::absolute_utf8(command)?.into())
    } else {
        Ok(command.to_owned())
    }
}

fn remove(cli: &Cli, name: &str) -> Result<Exit> {
    let environment = Environment::current()?;
    let mut file = SettingsFile::open(&environment.settings_file())?;
    let servers = file.get("mcp")?.unwrap_or_default();
    // The name is quoted, since it may hold a dot.
    let key = format!("mcp.{}", json!(name));
    if !file.unset(&key)? {
        let servers = servers.as_object().cloned().unwrap_or_default();
        return Err(unknown_server(name, servers.keys()));
    }
    file.save()?;
    let credentials = environment.credentials();
    if credentials.server(name)?.is_some() {
        credentials.lock()?.set_server(name, None)?;
    }
    announce(cli, name, &format!("Removed the server {name}."))
}

fn sign_in(cli: &Cli, name: &str, no_open: bool) -> Result<Exit> {
    let host = Host::from_env()?;
    let servers = configured_servers(cli, &host)?;
    let Some((_, server)) = servers.iter().find(|(known, _)| known == name) else {
        return Err(unknown_server(name, host.settings().mcp.keys()));
    };
    running::block_on(server.sign_in(|url| login::visit(url, no_open)))?
        .with_context(|| format!("can't sign in to `{name}`"))?;
    announce(cli, name, &format!("Signed in to {name}."))
}

fn unknown_server<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> anyhow::Error {
    let suggestion = suggest(name, known.map(String::as_str));
    anyhow!("there is no server `{name}`; {suggestion}")
}

fn announce(cli: &Cli, name: &str, text: &str) -> Result<Exit> {
    terminal::answer(cli, &json!({"server": name}), &inline(text));
    Ok(Exit::Done)
}
