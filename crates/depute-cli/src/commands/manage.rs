//! `depute new`, `depute edit` and `depute rm`.

use std::{fs, process::Command};

use anyhow::{Context, Result, anyhow, bail, ensure};
use camino::Utf8Path;
use depute::{
    host::Environment,
    registry::{AgentFile, Agents, EditError, OpenFile, Scope, template},
};
use serde_json::json;

use crate::{
    Exit,
    args::{AgentArgs, Cli},
    commands::check,
    context,
    terminal::{self, inline},
};

pub(crate) fn new(cli: &Cli, args: &AgentArgs) -> Result<Exit> {
    let name = args.name.trim();
    ensure!(
        !name.is_empty() && !name.contains(char::is_control),
        "an agent's name must be one line of text"
    );
    let (registry, setting) = context::agents(cli)?;
    let scope = args.scope.map_or(Scope::Project, Into::into);
    let own_writes = setting.host.environment().own_writes();
    let writing = own_writes.begin();
    let path = registry.create(scope, &template(name))?;
    writing.note(&path);
    announce(cli, "Created", &path)
}

pub(crate) fn remove(cli: &Cli, args: &AgentArgs) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    let agents = registry.agents();
    let entries = candidates(&agents, args)?;
    ensure_unambiguous(&args.name, &entries)?;
    let entry = entries[0];

    let own_writes = setting.host.environment().own_writes();
    let writing = own_writes.begin();
    entry.delete().map_err(with_override_hint)?;
    if let Some(path) = &entry.path {
        writing.note(path);
    }
    announce(cli, "Removed", entry.place().as_ref())
}

/// Fails if more than one of `entries` could be deleted.
fn ensure_unambiguous(name: &str, entries: &[&AgentFile]) -> Result<()> {
    let deletable: Vec<_> = entries
        .iter()
        .filter(|entry| entry.path.is_some() && entry.imported_from.is_none())
        .collect();
    let [first, second, ..] = deletable[..] else {
        return Ok(());
    };
    let fix = if first.scope == second.scope {
        "remove one by hand"
    } else {
        "choose with --scope"
    };
    bail!(
        "`{name}` is both {} and {}; {fix}",
        first.place(),
        second.place()
    )
}

pub(crate) fn edit(cli: &Cli, args: &AgentArgs) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    let environment = setting.host.environment();
    let agents = registry.agents();
    let entry = candidates(&agents, args)?[0];
    let mut file = entry.open().map_err(with_override_hint)?;
    let path = file.path().to_owned();
    let editor = environment.get("VISUAL").or(environment.get("EDITOR"));
    let editor = editor.with_context(|| {
        format!("no editor is set; set VISUAL or EDITOR, or open {path} yourself")
    })?;

    // The editor gets a copy, so that a save can't overwrite someone else's change, and so that running agents never
    // see a half-written file.
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join(path.file_name().unwrap_or("agent.md"));
    fs::write(&copy, file.bytes())?;
    // The variable is a shell command, such as `code --wait`. The path is only ever an argument.
    let status = Command::new("/bin/sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(&copy)
        .status()?;
    let edited = fs::read(&copy)?;
    let is_changed = edited != file.bytes();

    let outcome = if !status.success() {
        Err(anyhow!(
            "the editor `{editor}` ended with {status}, so {path} was not changed"
        ))
    } else if is_changed {
        save(environment, &mut file, edited)
    } else {
        Ok(())
    };
    if is_changed && let Err(error) = &outcome {
        let _kept = folder.keep();
        bail!("{error}; your version is in {}", copy.display());
    }
    outcome?;
    Ok(check::check_agent_file(cli, &registry, &setting, path))
}

fn save(environment: &Environment, file: &mut OpenFile, bytes: Vec<u8>) -> Result<()> {
    let own_writes = environment.own_writes();
    let writing = own_writes.begin();
    file.save(bytes)?;
    writing.note(file.path());
    Ok(())
}

/// The entries that the arguments could mean, best first. There is at least one.
fn candidates<'a>(agents: &'a Agents, args: &AgentArgs) -> Result<Vec<&'a AgentFile>> {
    let name = &args.name;
    let scope = args.scope.map(Scope::from);
    let in_scope: Vec<_> = agents
        .named(name)
        .filter(|entry| {
            scope.is_none_or(|scope| entry.scope == scope || entry.scope == Scope::Builtin)
        })
        .collect();
    if !in_scope.is_empty() {
        return Ok(in_scope);
    }
    if let Some(other) = agents.named(name).next() {
        bail!(
            "`{name}` is not in that scope; it is a {} agent",
            other.scope
        );
    }
    // For an unknown name, the registry's error suggests a similar one.
    Ok(vec![agents.find(name)?])
}

/// The registry advises overriding an agent that can't be changed. This adds the command for that.
fn with_override_hint(error: EditError) -> anyhow::Error {
    match error {
        EditError::Builtin(_) | EditError::Imported(..) => anyhow!("{error}, with `depute new`"),
        other => other.into(),
    }
}

fn announce(cli: &Cli, verb: &str, path: &Utf8Path) -> Result<Exit> {
    let text = format!("{verb} {}", inline(path));
    terminal::answer(cli, &json!({"path": path}), &text);
    Ok(Exit::Done)
}
