//! The file that remembers which projects the user trusts.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::{SettingsError, error::Cause, file};

const FORMAT: u64 = 1;

/// The user's answers to whether they trust a project. The file need not exist.
#[derive(Debug, Clone)]
pub struct TrustFile(Utf8PathBuf);

/// One answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrustAnswer {
    /// The digest of all that the user was asked about. The answer holds for nothing else.
    pub digest: String,
    /// Whether they said yes.
    pub trusted: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    format: u64,
    #[serde(default)]
    projects: BTreeMap<Utf8PathBuf, TrustAnswer>,
}

impl TrustFile {
    /// The file at this path.
    pub fn at(path: impl Into<Utf8PathBuf>) -> Self {
        Self(path.into())
    }

    /// The latest answer about the project at this real path.
    pub fn answer(&self, project: &Utf8Path) -> Result<Option<TrustAnswer>, SettingsError> {
        Ok(self.read()?.projects.remove(project))
    }

    /// Stores an answer about a project, or with `None` forgets it.
    pub fn set(
        &self,
        project: &Utf8Path,
        answer: Option<TrustAnswer>,
    ) -> Result<(), SettingsError> {
        let _lock = file::lock(&self.0)?;
        let mut contents = self.read()?;
        contents.format = FORMAT;
        match answer {
            Some(answer) => contents.projects.insert(project.into(), answer),
            None => contents.projects.remove(project),
        };
        let text = serde_json::to_string_pretty(&contents)
            .map_err(|error| SettingsError::new(&self.0, Cause::Unwritable(error.to_string())))?;
        file::write(&self.0, &text)
    }

    fn read(&self) -> Result<Contents, SettingsError> {
        let text = file::read(&self.0)?;
        if text.trim().is_empty() {
            return Ok(Contents::default());
        }
        let contents: Contents = serde_json::from_str(&text).map_err(|error| {
            SettingsError::new(&self.0, Cause::DamagedTrust).at_line(error.line())
        })?;
        if contents.format > FORMAT {
            return Err(SettingsError::new(
                &self.0,
                Cause::NewerFormat(contents.format),
            ));
        }
        Ok(contents)
    }
}
