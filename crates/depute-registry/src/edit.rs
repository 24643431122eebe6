//! Creating, saving and deleting agent files.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Origin, Reading};
use tempfile::NamedTempFile;

use crate::{AgentFile, FileStatus, Registry, Scope, files};

/// Why an agent file was not changed.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// It comes with Depute.
    #[error(
        "`{0}` is built in and can't be changed; to override it, create an agent of the same name"
    )]
    Builtin(String),
    /// The scope is the built-in one, or no project is open.
    #[error("there is no {0} agents folder here; choose another scope, or name a project")]
    NoFolder(Scope),
    /// It is another tool's.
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
    /// The text, or the file, is past what can be handled.
    #[error("{0}: {1}")]
    Unusable(Utf8PathBuf, Diagnostic),
    /// The system refused.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
}

/// An agent file as it was when it was opened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenFile {
    path: Utf8PathBuf,
    bytes: Vec<u8>,
}

impl OpenFile {
    /// Where it is.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// What it held.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Writes exactly `content`, atomically, unless the file has changed since. A link stays a link.
    pub fn save(&mut self, content: impl Into<Vec<u8>>) -> Result<(), EditError> {
        let (content, io) = (content.into(), |error| {
            EditError::Io(self.path.clone(), error)
        });
        let conflict = || EditError::Conflict(self.path.clone());
        let target = self.path.canonicalize_utf8().map_err(|_| conflict())?;
        let draft = draft(target.parent().unwrap_or(&target), &content)?;
        draft
            .as_file()
            .set_permissions(fs::metadata(&target).map_err(io)?.permissions())
            .map_err(io)?;
        if files::read(&target).as_ref() != Ok(&self.bytes) {
            return Err(conflict());
        }
        draft
            .persist(&target)
            .map_err(|failure| io(failure.error))?;
        self.bytes = content;
        Ok(())
    }
}

/// The text from which a new agent of this name starts.
pub fn template(name: &str) -> String {
    include_str!("../builtin/template.md").replacen("name: my-agent", &name_line(name), 1)
}

/// `name: …`, in quotes only where it needs them.
pub(crate) fn name_line(name: &str) -> String {
    let plain = format!("name: {name}");
    let reading = Reading::of(&format!("---\n{plain}\n---\n"), Origin::native());
    let is_word = name.starts_with(char::is_alphabetic) && !name.contains(char::is_control);
    match is_word && reading.name.as_deref() == Some(name) && reading.diagnostics.is_empty() {
        true => plain,
        false => format!("name: {}", serde_json::Value::from(name)),
    }
}

impl Registry {
    /// Writes `text` to a new file in a scope's own folder, named by a slug of the agent's name.
    pub fn create(&self, scope: Scope, text: &str) -> Result<Utf8PathBuf, EditError> {
        let name = Reading::of(text, Origin::native()).name.unwrap_or_default();
        let folder = self
            .folders()
            .agents(scope)
            .ok_or(EditError::NoFolder(scope))?;
        let agents = self.agents();
        let is_rival =
            |entry: &&AgentFile| entry.rank() == (0, scope) && entry.status != FileStatus::Ignored;
        if let Some(rival) = agents.named(&name).find(is_rival) {
            return Err(EditError::Exists(name.clone(), rival.place().into()));
        }
        fs::create_dir_all(&folder).map_err(|error| EditError::Io(folder.clone(), error))?;
        let (slug, mut draft) = (slug(&name), draft(&folder, text.as_bytes())?);
        let (mut path, mut number) = (folder.join(format!("{slug}.md")), 1_u64);
        loop {
            match draft.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                    draft = taken.file
                }
                Err(failure) => return Err(EditError::Io(path, failure.error)),
            }
            number += 1;
            path = folder.join(format!("{slug}-{number}.md"));
        }
    }
}

impl AgentFile {
    /// Opens its file for editing.
    pub fn open(&self) -> Result<OpenFile, EditError> {
        let path = self.own_path()?;
        let bytes = files::read(path).map_err(|fault| EditError::Unusable(path.into(), fault))?;
        Ok(OpenFile {
            path: path.into(),
            bytes,
        })
    }

    /// Removes its file for good. Of a link, only the link goes.
    pub fn delete(&self) -> Result<(), EditError> {
        let path = self.own_path()?;
        fs::remove_file(path).map_err(|error| EditError::Io(path.into(), error))
    }

    fn own_path(&self) -> Result<&Utf8Path, EditError> {
        match (&self.path, self.imported_from) {
            (None, _) => Err(EditError::Builtin(self.name.clone())),
            (Some(path), Some(tool)) => Err(EditError::Imported(path.clone(), tool)),
            (Some(path), None) => Ok(path),
        }
    }
}

fn draft(folder: &Utf8Path, content: &[u8]) -> Result<NamedTempFile, EditError> {
    if content.len() as u64 > files::MAX_FILE_BYTES {
        return Err(EditError::Unusable(folder.into(), files::too_large()));
    }
    let write = || {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.as_file().sync_all().map(|()| draft)
    };
    write().map_err(|error| EditError::Io(folder.into(), error))
}

fn slug(name: &str) -> String {
    let lower = name.to_lowercase();
    let words: Vec<_> = lower
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug = words.join("-");
    match slug[..slug.floor_char_boundary(80)].trim_end_matches('-') {
        "" => "agent".to_owned(),
        slug => slug.to_owned(),
    }
}
