//! One agent file, with its scope and its status.

use std::{fmt, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Definition, Diagnostic, Dialect, Reading};
use serde::Serialize;

use crate::{
    Scope,
    rank::{Rank, Tier},
    source::{Source, stem},
};

/// Whether an agent file or a skill is in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileStatus {
    /// The file is the one that its name means.
    Active,
    /// The file is valid, but another one has its name.
    Shadowed,
    /// The file can't be used, and it keeps files of lower precedence from taking its name.
    Broken,
    /// The file is not an agent.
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
    /// The scope of the file's folder.
    pub scope: Scope,
    /// The file's path, as it was found. A built-in agent has none.
    pub path: Option<Utf8PathBuf>,
    /// The other tool in whose folder the file lies.
    pub imported_from: Option<&'static str>,
    /// Whether the file is in use.
    pub status: FileStatus,
    /// The agent, if the file is active or shadowed.
    pub definition: Option<Arc<Definition>>,
    /// The reasons for the status, and any warnings.
    pub diagnostics: Vec<Diagnostic>,
    pub(crate) tier: Tier,
    pub(crate) dialect: Dialect,
    /// Whether this stands for a folder whose files are unknown, and so could have any name.
    pub(crate) is_unlisted_folder: bool,
    /// Whether the file is broken in a way that may have garbled its name.
    name_in_doubt: bool,
}

impl AgentFile {
    pub(crate) fn new(source: &Source, path: Option<&Utf8Path>, mut reading: Reading) -> Self {
        if let Some(path) = path {
            qualify_plugin_agent(&mut reading, source, path);
            if let Some(agent) = &mut reading.definition {
                source.claim_hooks(&mut agent.hooks, path);
            }
        }
        let status = match &reading.definition {
            Some(_) => FileStatus::Active,
            None if reading.is_broken() => FileStatus::Broken,
            None => FileStatus::Ignored,
        };
        Self {
            name: reading
                .name
                .unwrap_or_else(|| path.map(stem).unwrap_or_default().to_owned()),
            scope: source.rank.scope,
            path: path.map(Utf8Path::to_owned),
            imported_from: source.imported_from,
            status,
            definition: reading.definition.map(Arc::new),
            diagnostics: reading.diagnostics,
            tier: source.rank.tier,
            dialect: path.map_or(source.dialect, |path| source.dialect_of(path)),
            is_unlisted_folder: false,
            name_in_doubt: reading.name_in_doubt,
        }
    }

    /// A file whose content couldn't be read.
    pub(crate) fn unusable(source: &Source, path: &Utf8Path, diagnostic: Diagnostic) -> Self {
        Self::new(source, Some(path), diagnostic.into())
    }

    /// A folder whose files couldn't be listed.
    pub(crate) fn unlisted_folder(
        source: &Source,
        path: &Utf8Path,
        diagnostic: Diagnostic,
    ) -> Self {
        Self {
            is_unlisted_folder: true,
            ..Self::unusable(source, path, diagnostic)
        }
    }

    /// The file's path, or "the built-in agent".
    pub fn place(&self) -> &str {
        self.path
            .as_ref()
            .map_or("the built-in agent", |path| path.as_str())
    }

    /// Whether this file would win its name over a file at `path` in Depute's own folder of `scope`.
    pub fn outranks(&self, scope: Scope, path: &str) -> bool {
        self.precedence() < (Rank::native(scope), path)
    }

    pub(crate) fn rank(&self) -> Rank {
        Rank {
            tier: self.tier,
            scope: self.scope,
        }
    }

    /// The key by which files are ordered. Of those with one name, the least wins.
    pub(crate) fn precedence(&self) -> (Rank, &str) {
        (self.rank(), self.place())
    }

    /// The file's stem, if its name may be garbled. The file then blocks both names.
    pub(crate) fn alternative_name(&self) -> Option<&str> {
        self.path
            .as_deref()
            .filter(|_| self.name_in_doubt)
            .map(stem)
    }

    /// The first diagnostic, as `path:line: message`.
    pub(crate) fn describe_problem(&self) -> String {
        let place = self.place();
        let Some(diagnostic) = self.diagnostics.first() else {
            return place.to_owned();
        };
        match diagnostic.line() {
            Some(line) => format!("{place}:{line}: {diagnostic}"),
            None => format!("{place}: {diagnostic}"),
        }
    }
}

/// If the source is a plugin, renames the agent to `plugin:subfolder:name`, as Claude Code does.
fn qualify_plugin_agent(reading: &mut Reading, source: &Source, path: &Utf8Path) {
    let Some(plugin) = &source.plugin else {
        return;
    };
    let mut parts = vec![plugin.name.as_str()];
    if let Some(folder) = path.parent()
        && let Ok(subfolders) = folder.strip_prefix(&source.path)
    {
        parts.extend(subfolders);
    }
    parts.push(reading.name.as_deref().unwrap_or(stem(path)));
    let name = parts.join(":");

    if let Some(agent) = &mut reading.definition {
        agent.name.clone_from(&name);
    }
    reading.name = Some(name);
    reading.name_in_doubt = false;
}
