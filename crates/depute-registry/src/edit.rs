//! Creates, opens and deletes agent files.

use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Origin, Reading};
use tempfile::NamedTempFile;

use crate::{
    AgentFile, EditError, FileStatus, OpenFile, Registry, Scope, rank::Rank,
    temporary::write_temporary,
};

const MAX_SLUG_BYTES: usize = 80;

/// The text from which a new agent with this name starts.
pub fn template(name: &str) -> String {
    include_str!("../builtin/template.md").replacen("name: my-agent", &name_line(name), 1)
}

/// The line `name: …`, with quotes only if the name needs them.
pub(crate) fn name_line(name: &str) -> String {
    let unquoted = format!("name: {name}");
    let reading = Reading::of(&format!("---\n{unquoted}\n---\n"), Origin::native());
    let reads_back = reading.name.as_deref() == Some(name) && reading.diagnostics.is_empty();
    if reads_back && name.starts_with(char::is_alphabetic) && !name.contains(char::is_control) {
        return unquoted;
    }
    // A JSON string is valid YAML too.
    format!("name: {}", serde_json::Value::from(name))
}

impl Registry {
    /// Writes `text` to a new file in Depute's own folder of `scope`. The file is named after the agent.
    pub fn create(&self, scope: Scope, text: &str) -> Result<Utf8PathBuf, EditError> {
        let folder = self
            .folders()
            .agents(scope)
            .ok_or(EditError::NoFolder(scope))?;
        let name = Reading::of(text, Origin::native()).name.unwrap_or_default();
        let agents = self.agents();
        let existing = agents
            .named(&name)
            .find(|file| file.rank() == Rank::native(scope) && file.status != FileStatus::Ignored);
        if let Some(existing) = existing {
            return Err(EditError::Exists(name, existing.place().into()));
        }
        fs::create_dir_all(&folder).map_err(|error| EditError::Io(folder.clone(), error))?;
        let temporary = write_temporary(&folder, text.as_bytes())?;
        persist_under_free_name(temporary, &folder, &slug(&name))
    }
}

impl AgentFile {
    /// Opens the file for editing.
    pub fn open(&self) -> Result<OpenFile, EditError> {
        OpenFile::open(self.editable_path()?)
    }

    /// Removes the file for good. If it is a link, only the link is removed.
    pub fn delete(&self) -> Result<(), EditError> {
        let path = self.editable_path()?;
        fs::remove_file(path).map_err(|error| EditError::Io(path.into(), error))
    }

    fn editable_path(&self) -> Result<&Utf8Path, EditError> {
        match (&self.path, self.imported_from) {
            (None, _) => Err(EditError::Builtin(self.name.clone())),
            (Some(path), Some(tool)) => Err(EditError::Imported(path.clone(), tool)),
            (Some(path), None) => Ok(path),
        }
    }
}

/// Renames a temporary file to the first of `slug.md`, `slug-2.md` and so on that doesn't exist.
fn persist_under_free_name(
    mut file: NamedTempFile,
    folder: &Utf8Path,
    slug: &str,
) -> Result<Utf8PathBuf, EditError> {
    let mut path = folder.join(format!("{slug}.md"));
    let mut number = 1_u64;
    loop {
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => {
                file = failure.file
            }
            Err(failure) => return Err(EditError::Io(path, failure.error)),
        }
        number += 1;
        path = folder.join(format!("{slug}-{number}.md"));
    }
}

/// Turns a name into lowercase words with `-` between them, which are safe as a file's name.
fn slug(name: &str) -> String {
    let lowercase = name.to_lowercase();
    let words: Vec<_> = lowercase
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug = words.join("-");
    let shortened = slug[..slug.floor_char_boundary(MAX_SLUG_BYTES)].trim_end_matches('-');
    if shortened.is_empty() {
        "agent"
    } else {
        shortened
    }
    .to_owned()
}
