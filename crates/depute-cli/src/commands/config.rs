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
    let open = || SettingsFile::open(&path);
    let value = match action {
        None if cli.json => open()?.get_to_show("")?,
        None => Some(format!("# {path}\n{}", open()?.text_to_show().trim_end()).into()),
        Some(ConfigAction::Path) => Some(path.as_str().into()),
        Some(ConfigAction::Get { key }) => open()?.get_to_show(key)?,
        Some(ConfigAction::Set { key, .. } | ConfigAction::Unset { key }) => {
            let mut file = open()?;
            match action {
                Some(ConfigAction::Set { value, .. }) => file.set(key, value)?,
                _ if file.unset(key)? => {}
                _ => drop(file.get(key)?),
            }
            file.save()?;
            // Only a warning, since a provider takes several keys to set up.
            Host::load(environment)
                .err()
                .inspect(|error| terminal::warning(&error.to_string()));
            if cli.json {
                terminal::print_json(&file.get_to_show(key).unwrap_or_default());
            }
            return Ok(Exit::Done);
        }
    };
    match &value {
        _ if cli.json => terminal::print_json(&value),
        Some(Value::String(text)) => terminal::print(&block(text)),
        Some(other) => terminal::print_json(other),
        None => {}
    }
    Ok(if value.is_some() {
        Exit::Done
    } else {
        Exit::Incomplete
    })
}
