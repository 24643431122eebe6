//! Creates, opens and deletes agent files.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Origin, Reading};
use tempfile::NamedTempFile;

use crate::{AgentFile, FileStatus, OpenFile, Registry, Scope, files, source::Rank};

const MAX_SLUG_BYTES: usize = 80;

/// Why an agent file was not changed.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// The agent with this name comes with Depute.
    #[error(
        "`{0}` is built in and can't be changed; to override it, create an agent of the same name"
    )]
    Builtin(String),
    /// The scope is the built-in one, or no project is open.
    #[error("there is no {0} agents folder here; choose another scope, or name a project")]
    NoFolder(Scope),
    /// The file belongs to the named tool.
    #[error(
        "{0} belongs to {1}, so Depute doesn't change it; to override it, create an agent of the same name"
    )]
    Imported(Utf8PathBuf, &'static str),
    /// The scope has an agent of this name, in this file.
    #[error("`{0}` already exists, in {1}; edit that, or choose another name")]
    Exists(String, Utf8PathBuf),
    /// Someone else changed or removed the file since it was opened.
    #[error("{0} changed since it was opened, so it was not overwritten")]
    Conflict(Utf8PathBuf),
    /// The text or the file can't be handled, for example because it is too large.
    #[error("{0}: {1}")]
    Unusable(Utf8PathBuf, Diagnostic),
    /// The file system returned an error.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
}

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

/// Writes `content` to a temporary file in `folder`, which a rename can then put in place atomically.
pub(crate) fn write_temporary(
    folder: &Utf8Path,
    content: &[u8],
) -> Result<NamedTempFile, EditError> {
    if content.len() as u64 > files::MAX_FILE_BYTES {
        return Err(EditError::Unusable(folder.into(), files::too_large()));
    }
    let io_error = |error| EditError::Io(folder.into(), error);
    // The umask applies to these, as it does for any new file.
    let permissions = Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder)
        .map_err(io_error)?;
    file.write_all(content).map_err(io_error)?;
    file.as_file().sync_all().map_err(io_error)?;
    Ok(file)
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
