//! `depute config`: shows and changes the settings.

use anyhow::Result;
use depute::{Host, host::Environment, settings::SettingsFile};
use serde_json::Value;

use crate::{
    Exit,
    args::{Cli, ConfigAction},
    terminal::{self, block},
};

pub(crate) fn config(cli: &Cli, action: Option<&ConfigAction>) -> Result<Exit> {
    let environment = Environment::current()?;
    let path = environment.settings_file();
    match action {
        None => {
            let file = SettingsFile::open(&path)?;
            if cli.json {
                return Ok(print_value(cli, file.get_redacted("")?));
            }
            let text = format!("# {path}\n{}", file.redacted_text().trim_end());
            terminal::print(&block(text));
            Ok(Exit::Done)
        }
        Some(ConfigAction::Path) => Ok(print_value(cli, Some(path.as_str().into()))),
        Some(ConfigAction::Get { key }) => {
            let value = SettingsFile::open(&path)?.get_redacted(key)?;
            Ok(print_value(cli, value))
        }
        Some(ConfigAction::Set { key, value }) => {
            let mut file = SettingsFile::open(&path)?;
            file.set(key, value)?;
            save(cli, environment, &file, key)
        }
        Some(ConfigAction::Unset { key }) => {
            let mut file = SettingsFile::open(&path)?;
            if !file.unset(key)? {
                // Reading the key fails if it is misspelt, and not just unset.
                file.get(key)?;
            }
            save(cli, environment, &file, key)
        }
    }
}

/// Prints a setting's value. The exit code says whether there is one.
fn print_value(cli: &Cli, value: Option<Value>) -> Exit {
    match &value {
        _ if cli.json => terminal::print_json(&value),
        Some(Value::String(text)) => terminal::print(&block(text)),
        Some(other) => terminal::print_json(other),
        None => {}
    }
    if value.is_some() {
        Exit::Done
    } else {
        Exit::Incomplete
    }
}

fn save(
    cli: &Cli,
    environment: Environment,
    file: &SettingsFile,
    changed_key: &str,
) -> Result<Exit> {
    file.save()?;
    // Settings that don't load yet are only a warning, since a provider takes several keys to set up.
    if let Err(error) = Host::load(environment) {
        terminal::warning(&error.to_string());
    }
    if cli.json {
        terminal::print_json(&file.get_redacted(changed_key).unwrap_or_default());
    }
    Ok(Exit::Done)
}
