//! Which of a repository's files may be shown.

use camino::Utf8Path;
use depute_sandbox::Sandbox;

use crate::error::{Error, QueryError};

/// Says why the content of the file at an absolute path must not be shown.
pub(crate) type Withholding = Box<dyn Fn(&Utf8Path) -> Option<String> + Send + Sync>;

/// The project, less its private folders and its withheld files.
pub(crate) struct Scope {
    pub(crate) sandbox: Sandbox,
    /// Whether the project is only a part of its working tree.
    pub(crate) is_subfolder: bool,
    pub(crate) withholding: Option<Withholding>,
}

impl Scope {
    pub(crate) fn project(&self) -> &Utf8Path {
        self.sandbox.base()
    }

    /// Why the file at this path from the project is withheld.
    pub(crate) fn why_withheld(&self, path: &str) -> Option<String> {
        self.withholding.as_ref()?(&self.project().join(path))
    }

    /// A file's path from the project, if its content may be shown.
    pub(crate) fn showable(&self, path: &str) -> Result<String, Error> {
        let relative = self.relative(path)?;
        match self.why_withheld(&relative) {
            Some(reason) => Err(QueryError::Withheld {
                path: path.into(),
                reason,
            }
            .into()),
            None => Ok(relative),
        }
    }

    /// A path as it is from the project.
    pub(crate) fn relative(&self, path: &str) -> Result<String, Error> {
        let in_project = |part: &Utf8Path| -> Result<_, Error> {
            let location = self.sandbox.locate(part)?;
            let relative = location
                .in_base()
                .ok_or_else(|| QueryError::OutsideProject(path.into()))?;
            Ok(relative.to_owned())
        };
        let written = Utf8Path::new(path);
        // To git a link is a file like any other, so the last name isn't followed.
        let relative = match (written.parent(), written.file_name()) {
            (Some(folder), Some(name)) if self.project().join(path).is_symlink() => {
                in_project(folder)?.join(name)
            }
            _ => in_project(written)?,
        };
        Ok(if relative == "" {
            ".".into()
        } else {
            relative.into()
        })
    }

    /// The pathspecs that keep git to `path`, to the project, and out of its private folders. There
    /// are none where nothing needs that.
    pub(crate) fn pathspecs(&self, path: Option<&str>) -> Result<Vec<String>, Error> {
        let mut pathspecs: Vec<_> = self
            .sandbox
            .denied()
            .iter()
            .filter_map(|folder| folder.strip_prefix(self.project()).ok())
            .map(|folder| excluding(folder.as_str()))
            .collect();
        if path.is_some() || self.is_subfolder || !pathspecs.is_empty() {
            pathspecs.push(including(&self.relative(path.unwrap_or("."))?));
        }
        Ok(pathspecs)
    }
}

/// The pathspec for exactly this file or folder.
pub(crate) fn including(path: &str) -> String {
    format!(":(literal){path}")
}

/// The pathspec that leaves out exactly this file or folder.
pub(crate) fn excluding(path: &str) -> String {
    format!(":(exclude,literal){path}")
}
