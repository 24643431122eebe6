//! `new`, `edit` and `rm`.

use std::{fs, process::Command};

use anyhow::{Context, Result, anyhow, bail, ensure};
use camino::Utf8Path;
use depute::{
    host::Environment,
    registry::{AgentFile, Agents, EditError, Scope, template},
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
    let (registry, own_writes) = (
        context::agents(cli)?.0,
        Environment::current()?.own_writes(),
    );
    let writing = own_writes.begin();
    let path = registry.create(
        args.scope.map_or(Scope::Project, Into::into),
        &template(name),
    )?;
    writing.note(&path);
    announce(cli, "Created", &path)
}

pub(crate) fn remove(cli: &Cli, args: &AgentArgs) -> Result<Exit> {
    let agents = context::agents(cli)?.0.agents();
    let found = candidates(&agents, args)?;
    let own: Vec<_> = found
        .iter()
        .filter(|entry| entry.path.is_some() && entry.imported_from.is_none())
        .collect();
    if let [first, second, ..] = own[..] {
        let fix = if first.scope == second.scope {
            "remove one by hand"
        } else {
            "choose with --scope"
        };
        bail!(
            "`{}` is both {} and {}; {fix}",
            args.name,
            first.place(),
            second.place()
        );
    }
    let own_writes = Environment::current()?.own_writes();
    let writing = own_writes.begin();
    found[0].delete().map_err(with_override_hint)?;
    found[0].path.iter().for_each(|path| writing.note(path));
    announce(cli, "Removed", found[0].place().as_ref())
}

/// The editor gets a copy, so that a save can't overwrite someone else's change, and so that running
/// agents never see a half-written file.
pub(crate) fn edit(cli: &Cli, args: &AgentArgs) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    let mut file = candidates(&registry.agents(), args)?[0]
        .open()
        .map_err(with_override_hint)?;
    let (path, environment) = (file.path().to_owned(), Environment::current()?);
    let editor = environment.get("VISUAL").or(environment.get("EDITOR"));
    let editor = editor.with_context(|| {
        format!("no editor is set; set VISUAL or EDITOR, or open {path} yourself")
    })?;

    let folder = tempfile::tempdir()?;
    let copy = folder.path().join(path.file_name().unwrap_or("agent.md"));
    fs::write(&copy, file.bytes())?;
    // The variable is a shell command, such as `code --wait`. The path is only ever an argument.
    let status = Command::new("/bin/sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(&copy)
        .status()?;
    let edited = fs::read(&copy)?;
    let changed = edited != file.bytes();
    let saved = match status.success() {
        true if changed => {
            let own_writes = environment.own_writes();
            let writing = own_writes.begin();
            file.save(edited)
                .map(|()| writing.note(&path))
                .map_err(Into::into)
        }
        true => Ok(()),
        false => Err(anyhow!(
            "the editor `{editor}` ended with {status}, so {path} was not changed"
        )),
    };
    match saved {
        Err(error) if changed => {
            let _kept = folder.keep();
            bail!("{error}; your version is in {}", copy.display())
        }
        saved => saved?,
    }
    check::report(cli, &registry, &setting, &registry.inspect(&[path]), true)
}

/// The entries that the arguments could mean, best first. There is at least one.
fn candidates<'a>(agents: &'a Agents, args: &AgentArgs) -> Result<Vec<&'a AgentFile>> {
    let scope = args.scope.map(Scope::from);
    let in_scope = |entry: &&AgentFile| {
        scope.is_none_or(|scope| entry.scope == scope || entry.scope == Scope::Builtin)
    };
    let found: Vec<_> = agents.named(&args.name).filter(in_scope).collect();
    match (found.is_empty(), agents.named(&args.name).next()) {
        (false, _) => Ok(found),
        (true, Some(other)) => bail!(
            "`{}` is not in that scope; it is a {} agent",
            args.name,
            other.scope
        ),
        (true, None) => Ok(vec![agents.find(&args.name)?]),
    }
}

fn with_override_hint(error: EditError) -> anyhow::Error {
    match error {
        EditError::Builtin(_) | EditError::Imported(..) => anyhow!("{error}, with `depute new`"),
        other => other.into(),
    }
}

fn announce(cli: &Cli, verb: &str, path: &Utf8Path) -> Result<Exit> {
    terminal::answer(
        cli,
        &json!({"path": path}),
        &format!("{verb} {}", inline(path)),
    );
    Ok(Exit::Done)
}
