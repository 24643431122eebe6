//! `servers`, and its `add`, `rm` and `login`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use camino::Utf8PathBuf;
use depute::{
    Host,
    host::{Environment, HostError},
    mcp::{Error, Server},
    settings::{ServerSettings, SettingsFile},
    text::suggest,
    types::Effect,
};
use serde::Serialize;
use serde_json::json;

use super::{import, login};
use crate::{
    Exit,
    args::{AddServerArgs, Cli, ServersAction},
    running,
    terminal::{self, BOLD, DIM, count, inline, styled},
};

#[derive(Serialize)]
struct Row {
    name: String,
    always: bool,
    tools: Vec<String>,
    /// Those of its tools that a read-only agent gets.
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

/// The project, if there is one here.
pub(super) fn project(cli: &Cli, host: &Host) -> Result<Option<Utf8PathBuf>> {
    match &cli.project {
        Some(folder) => Ok(Some(
            folder
                .canonicalize_utf8()
                .map_err(|it| HostError::Project(folder.clone(), it))?,
        )),
        None => Ok(host.find_project(".".into()).ok()),
    }
}

fn all(cli: &Cli, host: &Host) -> Result<Vec<(String, Server)>> {
    Ok(host.servers(
        project(cli, host)?
            .as_deref()
            .unwrap_or(host.environment().home()),
    ))
}

fn list(cli: &Cli) -> Result<Exit> {
    let host = Host::from_env()?;
    let row = async |(name, server): &(String, Server)| {
        let (listed, always) = (server.tools().await, host.settings().mcp[name].always);
        let specs = || {
            listed
                .iter()
                .flat_map(|listed| &listed.members)
                .map(|(_, spec)| spec)
        };
        Row {
            name: name.clone(),
            always,
            tools: specs().map(|spec| spec.name.clone()).collect(),
            read_only: specs()
                .filter(|spec| spec.effect == Effect::Read)
                .map(|spec| spec.name.clone())
                .collect(),
            error: listed.as_ref().err().map(|error| match error {
                Error::SignIn => format!("{error}; run `depute servers login {name}`"),
                _ => error.to_string(),
            }),
            warnings: listed.map(|listed| listed.warnings).unwrap_or_default(),
        }
    };
    let rows = running::block_on(futures_util::future::join_all(
        all(cli, &host)?.iter().map(row),
    ))?;
    if cli.json {
        terminal::print_json(&rows);
    } else if rows.is_empty() {
        terminal::print(
            "No server is set up. See `depute servers import` and `depute servers add`.",
        );
    } else {
        terminal::print(&Vec::from_iter(rows.iter().map(describe)).join("\n"));
    }
    Ok(Exit::Done)
}

fn describe(row: &Row) -> String {
    let state = row.error.as_ref().map_or_else(
        || count(row.tools.len(), "tool"),
        |why| format!("doesn't start: {}", inline(why)),
    );
    let mut text = format!(
        "{}{}  {state}",
        styled(BOLD, inline(&row.name)),
        if row.always { " (always)" } else { "" }
    );
    for tool in &row.tools {
        let mark = if row.read_only.contains(tool) {
            styled(DIM, "  read-only")
        } else {
            String::new()
        };
        text.push_str(&format!("\n  {tool}{mark}"));
    }
    text.extend(
        row.warnings
            .iter()
            .map(|warning| format!("\n  {}", inline(warning))),
    );
    text
}

fn add(cli: &Cli, args: &AddServerArgs) -> Result<Exit> {
    let pairs = |all: &[String], mark, form| {
        let pair = |text: &String| {
            text.split_once(mark)
                .map(|(name, it): (&str, &str)| (name.trim().to_owned(), it.trim_start().into()))
        };
        all.iter()
            .map(pair)
            .collect::<Option<_>>()
            .with_context(|| format!("write each as {form}"))
    };
    let mut server = ServerSettings::default();
    match (&args.url, &args.target[..]) {
        (Some(url), _) => server.url = Some(url.clone()),
        (None, [url]) if url.contains("://") => server.url = Some(url.clone()),
        (None, [command, arguments @ ..]) => {
            // The settings serve every project, so a relative path would mean another program in each.
            let is_relative = command.contains('/') && !command.starts_with(['/', '~', '$']);
            server.command = Some(if is_relative {
                camino::absolute_utf8(command)?.into()
            } else {
                command.clone()
            });
            server.args = arguments.to_vec();
        }
        (None, []) => bail!("give its address, or its program after `--`"),
    }
    (server.env, server.always) = (pairs(&args.env, '=', "--env NAME=VALUE")?, args.always);
    server.headers = pairs(&args.header, ':', "--header 'NAME: VALUE'")?;
    let file = Environment::current()?.settings_file();
    SettingsFile::add_servers(&file, &[(args.name.clone(), server)])?;
    announce(
        cli,
        &args.name,
        &format!(
            "Added the server {0} to {file}. An agent gets it with `mcp__{0}` in its `tools`.",
            args.name
        ),
    )
}

fn remove(cli: &Cli, name: &str) -> Result<Exit> {
    let environment = Environment::current()?;
    let mut file = SettingsFile::open(&environment.settings_file())?;
    let known = file.get("mcp")?.unwrap_or_default();
    let names = known
        .as_object()
        .into_iter()
        .flat_map(|all| all.keys().map(String::as_str));
    ensure!(
        file.unset(&format!("mcp.{}", json!(name)))?,
        "there is no server `{name}`; {}",
        suggest(name, names)
    );
    file.save()?;
    if environment.credentials().server(name)?.is_some() {
        environment.credentials().lock()?.set_server(name, None)?;
    }
    announce(cli, name, &format!("Removed the server {name}."))
}

fn sign_in(cli: &Cli, name: &str, no_open: bool) -> Result<Exit> {
    let host = Host::from_env()?;
    let unknown = || {
        anyhow!(
            "there is no server `{name}`; {}",
            suggest(name, host.settings().mcp.keys().map(String::as_str))
        )
    };
    let (_, server) = all(cli, &host)?
        .into_iter()
        .find(|(known, _)| known == name)
        .ok_or_else(unknown)?;
    running::block_on(server.sign_in(|url| login::visit(url, no_open)))?
        .with_context(|| format!("can't sign in to `{name}`"))?;
    announce(cli, name, &format!("Signed in to {name}."))
}

fn announce(cli: &Cli, name: &str, text: &str) -> Result<Exit> {
    terminal::answer(cli, &json!({"server": name}), &inline(text));
    Ok(Exit::Done)
}
