//! Changes the settings file without losing its comments.

use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::CallPattern;
use toml_edit::{DocumentMut, Item, Key, Table, TableLike, Value};

use crate::{ServerSettings, Settings, SettingsError, error::Cause, file, secret};

/// The settings as text, for changes that keep its comments and layout. Keys are dotted, as in
/// `limits.max_turns`.
#[derive(Clone)]
pub struct SettingsFile {
    path: Utf8PathBuf,
    document: DocumentMut,
    /// The text as it was opened.
    original_text: String,
    /// The edits since it was opened, to be made again if someone else saves first.
    edits: Vec<Edit>,
}

#[derive(Clone)]
enum Edit {
    Set { key: String, text: String },
    Unset { key: String },
}

/// Leaves out the text, which may hold secrets.
impl fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SettingsFile")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

impl SettingsFile {
    /// Opens a file that is valid TOML, even if it isn't valid settings, so that it can be fixed.
    pub fn open(path: &Utf8Path) -> Result<Self, SettingsError> {
        let text = file::read(path)?;
        let document = text
            .parse::<DocumentMut>()
            .map_err(|error| SettingsError::from_toml(path, &text, &error.into()))?;
        Ok(Self {
            path: path.into(),
            document,
            original_text: text,
            edits: Vec::new(),
        })
    }

    /// The file's text with the edits so far, and with the line endings that it had.
    pub fn text(&self) -> String {
        let text = self.document.to_string().replace("\r\n", "\n");
        if self.original_text.contains("\r\n") {
            text.replace('\n', "\r\n")
        } else {
            text
        }
    }

    /// The file's text, with every value that may be a secret hidden.
    pub fn redacted_text(&self) -> String {
        self.redacted().text()
    }

    /// A key's value, or the whole file for an empty key. A key that is no setting is an error.
    pub fn get(&self, key: &str) -> Result<Option<serde_json::Value>, SettingsError> {
        let root: serde_json::Value = toml_edit::de::from_document(self.document.clone())
            .map_err(|error| self.error(Cause::Invalid(error.to_string())))?;
        let value = self
            .key_parts(key)?
            .iter()
            .try_fold(&root, |table, part| table.get(part));
        if value.is_none() {
            self.check_key(key)?;
        }
        Ok(value.cloned())
    }

    /// A key's value as [`get`](Self::get) returns it, with every value that may be a secret hidden.
    pub fn get_redacted(&self, key: &str) -> Result<Option<serde_json::Value>, SettingsError> {
        self.redacted().get(key)
    }

    /// Sets a key to `text`, read as a TOML value where the key takes one, and otherwise as a string.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), SettingsError> {
        let with_string = || self.with_value(key, text.into());
        *self = match text.parse::<Value>() {
            Ok(value) => self
                .with_value(key, value)
                .or_else(|error| with_string().map_err(|_| error))?,
            Err(_) => with_string()?,
        };
        self.edits.push(Edit::Set {
            key: key.into(),
            text: text.into(),
        });
        Ok(())
    }

    /// Removes a key, and returns whether it was there.
    pub fn unset(&mut self, key: &str) -> Result<bool, SettingsError> {
        let parts = self.key_parts(key)?;
        let Some((last, parents)) = parts.split_last() else {
            return Ok(false);
        };
        self.edits.push(Edit::Unset { key: key.into() });
        let before = self.document.to_string();
        let root: &mut dyn TableLike = self.document.as_table_mut();
        let table = parents
            .iter()
            .try_fold(root, |table, part| table.get_mut(part)?.as_table_like_mut());
        let was_there = table.and_then(|table| table.remove(last)).is_some();
        if let Ok(document) = with_comments_kept(&before, &self.document.to_string()).parse() {
            self.document = document;
        }
        Ok(was_there)
    }

    /// Writes the file atomically. If it has changed on disk since it was opened, the edits are made on top of that.
    pub fn save(&self) -> Result<(), SettingsError> {
        let _lock = file::lock(&self.path)?;
        if file::read(&self.path)? == self.original_text {
            return file::write(&self.path, &self.text());
        }
        let mut current = Self::open(&self.path)?;
        for edit in &self.edits {
            match edit {
                Edit::Set { key, text } => current.set(key, text)?,
                Edit::Unset { key } => {
                    current.unset(key)?;
                }
            }
        }
        file::write(&self.path, &current.text())
    }

    /// Adds rules to `permissions.allow` in the file at `path`, and saves it.
    pub fn allow(path: &Utf8Path, rules: &[CallPattern]) -> Result<(), SettingsError> {
        Self::allow_under(&["permissions"], path, rules)
    }

    /// Adds rules to the `allow` list of one `project` in the file at `path`, and saves it.
    pub fn allow_in_project(
        path: &Utf8Path,
        project: &Utf8Path,
        rules: &[CallPattern],
    ) -> Result<(), SettingsError> {
        Self::allow_under(&["projects", project.as_str()], path, rules)
    }

    fn allow_under(
        table: &[&str],
        path: &Utf8Path,
        rules: &[CallPattern],
    ) -> Result<(), SettingsError> {
        let _lock = file::lock(path)?;
        let current = Self::open(path)?;
        Settings::parse(&current.original_text, path)?;
        let parts = [table, &["allow"]].concat();
        let list = parts
            .iter()
            .try_fold(current.document.as_item(), |item, part| item.get(part));
        let mut allowed = list.and_then(Item::as_array).cloned().unwrap_or_default();
        for rule in rules.iter().map(ToString::to_string) {
            if allowed.iter().all(|known| known.as_str() != Some(&rule)) {
                allowed.push(rule);
            }
        }
        let keys: Vec<_> = parts
            .iter()
            .map(|part| Key::new(*part).to_string())
            .collect();
        let changed = current.with_value(&keys.join("."), allowed.into())?;
        file::write(path, &changed.text())
    }

    /// Adds servers to the file at `path`, and saves it. If one can't be added, none is.
    pub fn add_servers(
        path: &Utf8Path,
        servers: &[(String, ServerSettings)],
    ) -> Result<(), SettingsError> {
        let _lock = file::lock(path)?;
        let mut current = Self::open(path)?;
        let table = child_table(current.document.as_table_mut(), "mcp")
            .ok_or_else(|| SettingsError::new(path, Cause::ServersNotATable))?;
        for (name, server) in servers {
            if let Err(why) = server.validate(name) {
                let name = name.clone();
                return Err(SettingsError::new(path, Cause::InvalidServer { name, why }));
            }
            if table.contains_key(name) {
                let cause = Cause::DuplicateServer(name.clone());
                return Err(SettingsError::new(path, cause));
            }
            table.insert(name, Item::Table(server.to_table()));
        }
        let text = current.text();
        Settings::parse(&text, path)?;
        file::write(path, &text)
    }

    /// Fails if `key` is no setting. Only the parser knows the keys, so it is given a file with just this one.
    fn check_key(&self, key: &str) -> Result<(), SettingsError> {
        let empty = Self {
            document: DocumentMut::new(),
            ..self.clone()
        };
        match empty.with_value(key, "".into()) {
            Err(error) if error.is_unknown_key() => Err(error),
            _ => Ok(()),
        }
    }

    fn redacted(&self) -> Self {
        let mut copy = self.clone();
        secret::redact(&mut copy.document);
        copy
    }

    /// A copy in which `key` has `value`, if that makes valid settings.
    fn with_value(&self, key: &str, mut value: Value) -> Result<Self, SettingsError> {
        let parts = self.key_parts(key)?;
        let (last, parents) = parts
            .split_last()
            .ok_or_else(|| self.error(Cause::EmptyKey))?;
        let mut changed = self.clone();
        let mut table: &mut dyn TableLike = changed.document.as_table_mut();
        for part in parents {
            table = child_table(table, part)
                .ok_or_else(|| self.error(Cause::NotATable(part.clone())))?;
        }
        if let Some(old_value) = table.get_mut(last).and_then(Item::as_value_mut) {
            // The decor holds the comment that follows the value.
            *value.decor_mut() = old_value.decor().clone();
            *old_value = value;
        } else {
            table.insert(last, Item::Value(value));
        }
        Settings::parse(&changed.text(), &self.path).map_err(SettingsError::without_line)?;
        Ok(changed)
    }

    /// Splits a dotted key. An empty key has no parts.
    fn key_parts(&self, key: &str) -> Result<Vec<String>, SettingsError> {
        if key.is_empty() {
            return Ok(Vec::new());
        }
        // A model's name has dots and slashes of its own.
        if let Some(model) = key.strip_prefix("aliases.")
            && !model.starts_with(['"', '\''])
        {
            return Ok(vec!["aliases".into(), model.into()]);
        }
        let parts = Key::parse(key).map_err(|_| self.error(Cause::MalformedKey(key.into())))?;
        Ok(parts.iter().map(|part| part.get().to_owned()).collect())
    }

    fn error(&self, cause: Cause) -> SettingsError {
        SettingsError::new(&self.path, cause)
    }
}

/// The table `name` in `parent`, which is created if it is missing. It is `None` if `name` holds something else.
fn child_table<'a>(parent: &'a mut dyn TableLike, name: &str) -> Option<&'a mut dyn TableLike> {
    let mut new_table = Table::new();
    // An implicit table gets no header until it has a value of its own.
    new_table.set_implicit(true);
    parent
        .entry(name)
        .or_insert(Item::Table(new_table))
        .as_table_like_mut()
}

/// Puts back the comments that stood above a removed item. `before` and `after` are the file with and without that item.
///
/// TOML counts those as a part of the item, but they may be the file's header, or a setting that is switched off.
fn with_comments_kept(before: &str, after: &str) -> String {
    let line_pairs = before
        .split_inclusive('\n')
        .zip(after.split_inclusive('\n'));
    let shared_lines = line_pairs.take_while(|(old, new)| old == new);
    let position: usize = shared_lines.map(|(line, _)| line.len()).sum();

    let comments: String = before[position..]
        .split_inclusive('\n')
        .take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'))
        .collect();
    if comments.trim().is_empty() {
        return after.to_owned();
    }
    [&after[..position], &comments, &after[position..]].concat()
}
