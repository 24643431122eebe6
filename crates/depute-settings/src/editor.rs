use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::CallPattern;
use toml_edit::{DocumentMut, Item, Key, Table, TableLike, Value};

use crate::{ServerSettings, Settings, SettingsError, file, secret};

/// The settings as text, for changes that keep its comments and layout. Keys are dotted, as in
/// `limits.max_turns`.
#[derive(Clone)]
pub struct SettingsFile {
    path: Utf8PathBuf,
    document: DocumentMut,
    crlf: bool,
    /// The text that was opened, and each key that was since set or unset.
    opened: String,
    changes: Vec<(String, Option<String>)>,
}

/// It leaves out the text, which may hold secrets.
impl fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SettingsFile")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

impl SettingsFile {
    /// Opens a file that is valid TOML, even if it isn't valid settings, so that it can be mended.
    pub fn open(path: &Utf8Path) -> Result<Self, SettingsError> {
        let text = file::read(path)?;
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            SettingsError::in_toml(path, &text, &error.into())
        })?;
        Ok(Self {
            path: path.into(),
            document,
            crlf: text.contains("\r\n"),
            opened: text,
            changes: Vec::new(),
        })
    }

    /// Its text.
    pub fn text(&self) -> String {
        let text = self.document.to_string().replace("\r\n", "\n");
        if self.crlf {
            text.replace('\n', "\r\n")
        } else {
            text
        }
    }

    /// Its text, with the values of headers and key commands hidden.
    pub fn text_to_show(&self) -> String {
        self.without_secrets().text()
    }

    /// Like [`get`](Self::get), with the same hidden.
    pub fn get_to_show(&self, key: &str) -> Result<Option<serde_json::Value>, SettingsError> {
        self.without_secrets().get(key)
    }

    /// What the file says for a key, or for all keys if it is empty. A key that can't exist is an error.
    pub fn get(&self, key: &str) -> Result<Option<serde_json::Value>, SettingsError> {
        let all: serde_json::Value = toml_edit::de::from_document(self.document.clone())
            .map_err(|error| self.fault(error))?;
        let found = self
            .names(key)?
            .iter()
            .try_fold(&all, |table, name| table.get(name));
        // Only the parser knows the keys, so it is asked about this one alone.
        let mut probe = Self {
            document: DocumentMut::new(),
            ..self.clone()
        };
        match found.is_none().then(|| probe.set(key, "")) {
            Some(Err(error)) if error.is_unknown_key() => Err(error),
            _ => Ok(found.cloned()),
        }
    }

    /// Sets a key to `text`, read as a TOML value where the key takes one, and otherwise as a string.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), SettingsError> {
        let as_string = || self.with(key, text.into());
        *self = match text.parse::<Value>() {
            Ok(value) => self
                .with(key, value)
                .or_else(|error| as_string().map_err(|_| error))?,
            Err(_) => as_string()?,
        };
        self.changes.push((key.into(), Some(text.into())));
        Ok(())
    }

    /// Removes a key, and says whether it was there.
    pub fn unset(&mut self, key: &str) -> Result<bool, SettingsError> {
        let names = self.names(key)?;
        let Some((last, tables)) = names.split_last() else {
            return Ok(false);
        };
        self.changes.push((key.into(), None));
        let root: &mut dyn TableLike = self.document.as_table_mut();
        let table = tables
            .iter()
            .try_fold(root, |table, name| table.get_mut(name)?.as_table_like_mut());
        Ok(table.and_then(|table| table.remove(last)).is_some())
    }

    /// Writes it, atomically. If the file has changed since it was opened, its changes are made on top of that.
    pub fn save(&self) -> Result<(), SettingsError> {
        let _turn = file::lock(&self.path)?;
        if file::read(&self.path)? == self.opened {
            return file::write(&self.path, &self.text());
        }
        let mut current = Self::open(&self.path)?;
        for (key, text) in &self.changes {
            match text {
                Some(text) => current.set(key, text)?,
                None => drop(current.unset(key)?),
            }
        }
        file::write(&self.path, &current.text())
    }

    /// Adds to `permissions.allow` in the file at `path`, as it is at that moment.
    pub fn allow(path: &Utf8Path, rules: &[CallPattern]) -> Result<(), SettingsError> {
        let _turn = file::lock(path)?;
        let current = Self::open(path)?;
        let known = current
            .document
            .get("permissions")
            .and_then(|table| table.get("allow")?.as_array());
        let mut all = known.cloned().unwrap_or_default();
        for rule in rules.iter().map(ToString::to_string) {
            if all.iter().all(|known| known.as_str() != Some(&rule)) {
                all.push(rule);
            }
        }
        Settings::parse(&current.opened, path)?;
        file::write(path, &current.with("permissions.allow", all.into())?.text())
    }

    /// Adds servers to the file at `path`, as it is at that moment: all of them, or none.
    pub fn add_servers(
        path: &Utf8Path,
        servers: &[(String, ServerSettings)],
    ) -> Result<(), SettingsError> {
        let _turn = file::lock(path)?;
        let mut file = Self::open(path)?;
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let all = file
            .document
            .entry("mcp")
            .or_insert(Item::Table(implicit))
            .as_table_like_mut();
        let all = all.ok_or_else(|| SettingsError::new(path, "`mcp` must be a table"))?;
        for (name, server) in servers {
            let taken = all
                .contains_key(name)
                .then_some("there is one of that name; remove it first, with `depute servers rm`");
            if let Some(fault) = server.fault(name).or(taken) {
                return Err(SettingsError::new(
                    path,
                    format!("the server `{name}` can't be added: {fault}"),
                ));
            }
            all.insert(name, Item::Table(server.to_table()));
        }
        Settings::parse(&file.text(), path)?;
        file::write(path, &file.text())
    }

    fn without_secrets(&self) -> Self {
        let mut shown = self.clone();
        secret::hide(&mut shown.document);
        shown
    }

    fn with(&self, key: &str, mut value: Value) -> Result<Self, SettingsError> {
        let (names, mut changed) = (self.names(key)?, self.clone());
        let (last, tables) = names
            .split_last()
            .ok_or_else(|| self.fault("name a key, such as `model`"))?;
        let mut table: &mut dyn TableLike = changed.document.as_table_mut();
        for name in tables {
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let item = table.entry(name).or_insert(Item::Table(implicit));
            table = item
                .as_table_like_mut()
                .ok_or_else(|| self.fault(format!("`{name}` has no keys beneath it")))?;
        }
        match table.get_mut(last).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => drop(table.insert(last, Item::Value(value))),
        }
        Settings::parse(&changed.text(), &self.path)
            .map(|_| changed)
            .map_err(|error| error.unsaved(&self.path))
    }

    fn names(&self, key: &str) -> Result<Vec<String>, SettingsError> {
        match key
            .strip_prefix("aliases.")
            .filter(|model| !model.starts_with(['"', '\'']))
        {
            // A model's name has dots and slashes of its own.
            Some(model) => Ok(vec!["aliases".into(), model.into()]),
            None if key.is_empty() => Ok(Vec::new()),
            None => Key::parse(key)
                .map(|names| names.iter().map(|name| name.get().to_owned()).collect())
                .map_err(|_| {
                    self.fault(format!(
                        "`{key}` is not a key; write one such as `limits.max_turns`"
                    ))
                }),
        }
    }

    fn fault(&self, cause: impl ToString) -> SettingsError {
        SettingsError::new(&self.path, cause)
    }
}
