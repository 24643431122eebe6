//! One place from which agents or skills load, and its precedence.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Dialect, Origin, Syntax};
use depute_types::{Hook, HookSource, Owner};

use crate::{
    Scope,
    other_tools::{AGENT_FOLDERS, ToolFolders},
    plugins::Plugin,
    rank::{Rank, Tier},
};

/// One folder of agents, of skills or of commands. A plugin's source may also be a single file.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Source {
    pub(crate) path: Utf8PathBuf,
    pub(crate) rank: Rank,
    pub(crate) imported_from: Option<&'static str>,
    pub(crate) dialect: Dialect,
    pub(crate) plugin: Option<Arc<Plugin>>,
    /// Present if the source holds commands.
    pub(crate) command_syntax: Option<Syntax>,
    /// Set if `path` is a file that configures plugins and has a problem. It is listed among the agent
    /// files, so that the problem is reported.
    pub(crate) problem: Option<Diagnostic>,
}

impl Source {
    pub(crate) fn native(path: Utf8PathBuf, scope: Scope) -> Self {
        Self {
            path,
            rank: Rank::native(scope),
            imported_from: None,
            dialect: Dialect::Common,
            plugin: None,
            command_syntax: None,
            problem: None,
        }
    }

    pub(crate) fn imported(path: Utf8PathBuf, scope: Scope, folders: &ToolFolders) -> Self {
        Self {
            rank: Rank {
                tier: folders.tier,
                scope,
            },
            imported_from: Some(folders.tool),
            dialect: folders.dialect,
            command_syntax: folders.command_syntax,
            ..Self::native(path, scope)
        }
    }

    pub(crate) fn of_plugin(path: Utf8PathBuf, plugin: &Arc<Plugin>) -> Self {
        Self {
            plugin: Some(plugin.clone()),
            ..Self::in_plugin_tier(path, plugin.scope)
        }
    }

    /// This source, as one of commands in Claude Code's syntax.
    pub(crate) fn of_commands(self) -> Self {
        Self {
            command_syntax: Some(Syntax::Claude),
            ..self
        }
    }

    /// Whose word the hooks in this source's files are.
    pub(crate) fn owner(&self) -> Owner {
        match (&self.plugin, self.rank.scope) {
            (Some(plugin), _) => plugin.owner,
            (None, Scope::Project) => Owner::Project,
            (None, _) => Owner::User,
        }
    }

    /// Notes in each of `hooks` that it was written in this source's file at `path`.
    pub(crate) fn claim_hooks(&self, hooks: &mut [Hook], path: &Utf8Path) {
        for hook in hooks {
            hook.source = HookSource {
                file: path.into(),
                owner: self.owner(),
                plugin: self.plugin.as_ref().map(|plugin| plugin.root.clone()),
            };
        }
    }

    pub(crate) fn has_toml_files(&self) -> bool {
        self.dialect == Dialect::Codex || self.command_syntax == Some(Syntax::Gemini)
    }

    pub(crate) fn of_plugin_problem(path: Utf8PathBuf, problem: Diagnostic) -> Self {
        Self {
            problem: Some(problem),
            ..Self::in_plugin_tier(path, Scope::Global)
        }
    }

    fn in_plugin_tier(path: Utf8PathBuf, scope: Scope) -> Self {
        Self {
            rank: Rank {
                tier: Tier::Plugin,
                scope,
            },
            imported_from: Some("Claude Code plugin"),
            dialect: Dialect::Plugin,
            ..Self::native(path, scope)
        }
    }

    /// Guesses the source of an agent file in any project, from its extension and the folders above it.
    pub(crate) fn guess(path: &Utf8Path) -> Self {
        let is_within = |folder: &str| path.ancestors().any(|ancestor| ancestor.ends_with(folder));
        let is_toml = path.extension() == Some("toml");
        let tool = AGENT_FOLDERS.iter().find(|folders| match folders.dialect {
            Dialect::Codex => is_toml,
            _ => !is_toml && (is_within(folders.in_project) || is_within(folders.in_home)),
        });
        match tool {
            Some(folders) => Self::imported(path.into(), Scope::Project, folders),
            None => Self::native(path.into(), Scope::Project),
        }
    }

    /// How to read the agent file at `path`, which is in this source.
    pub(crate) fn origin<'a>(&self, path: &'a Utf8Path) -> Origin<'a> {
        let origin = match self.imported_from {
            Some(_) => Origin::imported(stem(path)),
            None => Origin::native(),
        };
        origin.dialect(self.dialect_of(path))
    }

    pub(crate) fn dialect_of(&self, path: &Utf8Path) -> Dialect {
        match self.dialect {
            Dialect::Common if path.as_str().ends_with(".agent.md") => Dialect::Copilot,
            dialect => dialect,
        }
    }
}

/// A file's name without its extension, and without the `.agent` that Copilot puts before that.
pub(crate) fn stem(path: &Utf8Path) -> &str {
    let stem = path.file_stem().unwrap_or_default();
    stem.strip_suffix(".agent").unwrap_or(stem)
}
