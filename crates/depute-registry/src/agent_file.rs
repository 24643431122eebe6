use std::{fmt, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Definition, Diagnostic, Dialect, Reading};
use serde::Serialize;

use crate::folders::{self, Source};

/// Whom an agent or a skill serves, in order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// One project.
    Project,
    /// Every project of this user.
    Global,
    /// Everyone: it comes with Depute.
    Builtin,
}

impl Scope {
    /// Every scope, in order of precedence.
    pub const ALL: &[Self] = &[Self::Project, Self::Global, Self::Builtin];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What became of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileStatus {
    /// Its name means this agent.
    Active,
    /// It is sound, but another file has its name.
    Shadowed,
    /// It can't be used, and it keeps lower files from taking its name.
    Broken,
    /// It is not an agent.
    Ignored,
}

impl fmt::Display for FileStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One agent file, or a built-in agent.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AgentFile {
    /// The agent's name, or the file's stem where none could be read.
    pub name: String,
    /// Its scope.
    pub scope: Scope,
    /// Its file, as it was found; a built-in has none.
    pub path: Option<Utf8PathBuf>,
    /// The other tool in whose folder it lies.
    pub imported_from: Option<&'static str>,
    /// What became of it.
    pub status: FileStatus,
    /// The agent, if it is active or shadowed.
    pub definition: Option<Arc<Definition>>,
    /// Why it has its status, and any warnings.
    pub diagnostics: Vec<Diagnostic>,
    pub(crate) tier: u8,
    pub(crate) dialect: Dialect,
    /// It stands for a folder whose files are unknown, so it could have any name.
    pub(crate) hides_files: bool,
    /// It is broken and its name may be garbled, so it blocks its file's stem too.
    pub(crate) name_in_doubt: bool,
}

impl AgentFile {
    pub(crate) fn new(source: &Source, path: Option<&Utf8Path>, mut reading: Reading) -> Self {
        if let Some((plugin, path)) = source.plugin.as_ref().zip(path) {
            let subfolders = path
                .parent()
                .and_then(|it| it.strip_prefix(&source.folder).ok())
                .into_iter()
                .flatten();
            let own = reading.name.as_deref().unwrap_or(folders::stem(path));
            let name = Vec::from_iter(
                [plugin.name.as_str()]
                    .into_iter()
                    .chain(subfolders)
                    .chain([own]),
            )
            .join(":");
            if let Some(agent) = &mut reading.definition {
                agent.name.clone_from(&name);
            }
            (reading.name, reading.name_in_doubt) = (Some(name), false);
        }
        let status = match &reading.definition {
            Some(_) => FileStatus::Active,
            None if reading.is_broken() => FileStatus::Broken,
            None => FileStatus::Ignored,
        };
        Self {
            name: reading
                .name
                .unwrap_or_else(|| path.map(folders::stem).unwrap_or_default().to_owned()),
            scope: source.scope,
            path: path.map(Utf8Path::to_owned),
            imported_from: source.imported_from,
            status,
            definition: reading.definition.map(Arc::new),
            diagnostics: reading.diagnostics,
            tier: source.tier,
            dialect: path.map_or(source.dialect, |path| source.dialect_of(path)),
            hides_files: false,
            name_in_doubt: reading.name_in_doubt,
        }
    }

    /// Its path, or "the built-in agent".
    pub fn place(&self) -> &str {
        self.path
            .as_ref()
            .map_or("the built-in agent", |path| path.as_str())
    }

    /// The name that it blocks besides its own.
    pub(crate) fn also_blocks(&self) -> Option<&str> {
        self.path
            .as_deref()
            .filter(|_| self.name_in_doubt)
            .map(folders::stem)
    }

    /// Whether it would win its name over a file at `path`, in a scope's own folder.
    #[doc(hidden)]
    pub fn outranks(&self, scope: Scope, path: &str) -> bool {
        (self.rank(), self.place()) < ((0, scope), path)
    }

    /// Lower wins.
    pub(crate) fn rank(&self) -> (u8, Scope) {
        (self.tier, self.scope)
    }

    /// `path:line: cause; fix`, of its first diagnostic.
    pub(crate) fn fault(&self) -> String {
        let first = self.diagnostics.first();
        let line = first
            .and_then(Diagnostic::line)
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        format!(
            "{}{line}: {}",
            self.place(),
            first.map(ToString::to_string).unwrap_or_default()
        )
    }
}
