use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Dialect, Origin};

use crate::{
    Scope,
    plugins::{Plugin, Plugins},
};

pub(crate) const CODEX: &str = ".codex/agents";
const PLUGIN: &str = "Claude Code plugin";

/// Each other tool, its folders in a project and in the home folder, its dialect, and its tier. A lower tier wins,
/// whatever the scope, so that a new row in a new tier changes the meaning of no name.
const IMPORTS: &[(&str, &str, &str, Dialect, u8)] = &[
    (
        "Claude Code",
        ".claude/agents",
        ".claude/agents",
        Dialect::Common,
        1,
    ),
    (
        "OpenCode",
        ".opencode/agent",
        ".config/opencode/agent",
        Dialect::Common,
        1,
    ),
    (
        "OpenCode",
        ".opencode/agents",
        ".config/opencode/agents",
        Dialect::Common,
        1,
    ),
    (
        "Gemini CLI",
        ".gemini/agents",
        ".gemini/agents",
        Dialect::Common,
        1,
    ),
    (
        "GitHub Copilot",
        ".github/agents",
        ".copilot/agents",
        Dialect::Copilot,
        1,
    ),
    (
        "Cursor",
        ".cursor/agents",
        ".cursor/agents",
        Dialect::Common,
        1,
    ),
    ("Codex", CODEX, CODEX, Dialect::Codex, 2),
    (
        "Factory",
        ".factory/droids",
        ".factory/droids",
        Dialect::Factory,
        2,
    ),
    (
        "Qwen Code",
        ".qwen/agents",
        ".qwen/agents",
        Dialect::Common,
        2,
    ),
];
const PLUGIN_TIER: u8 = 3;

/// Each other tool, with its skills folders in a project and in the home folder.
const SKILL_IMPORTS: &[(&str, &str, &str)] = &[
    ("Claude Code", ".claude/skills", ".claude/skills"),
    ("Codex and others", ".agents/skills", ".agents/skills"),
    ("Gemini CLI", ".gemini/skills", ".gemini/skills"),
    ("Cursor", ".cursor/skills", ".cursor/skills"),
    ("GitHub Copilot", ".github/skills", ".copilot/skills"),
    ("OpenCode", ".opencode/skills", ".config/opencode/skills"),
    ("Factory", ".factory/skills", ".factory/skills"),
    ("Qwen Code", ".qwen/skills", ".qwen/skills"),
];

/// Where agents and skills are looked for. None of the folders needs to exist.
#[derive(Debug, Clone)]
pub struct Folders {
    home: Utf8PathBuf,
    project: Option<Utf8PathBuf>,
    bundled_skills: Option<Utf8PathBuf>,
    import: bool,
}

/// One folder of agents or of skills.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Source {
    pub(crate) folder: Utf8PathBuf,
    pub(crate) scope: Scope,
    pub(crate) imported_from: Option<&'static str>,
    pub(crate) dialect: Dialect,
    pub(crate) tier: u8,
    pub(crate) plugin: Option<Arc<Plugin>>,
    /// It is a file that would say where more are, and can't be read.
    pub(crate) fault: Option<Diagnostic>,
}

impl Source {
    pub(crate) fn native(folder: Utf8PathBuf, scope: Scope) -> Self {
        Self {
            folder,
            scope,
            imported_from: None,
            dialect: Dialect::Common,
            tier: 0,
            plugin: None,
            fault: None,
        }
    }

    fn of_plugins(folder: Utf8PathBuf, scope: Scope) -> Self {
        Self {
            imported_from: Some(PLUGIN),
            dialect: Dialect::Plugin,
            tier: PLUGIN_TIER,
            ..Self::native(folder, scope)
        }
    }

    pub(crate) fn origin<'a>(&self, path: &'a Utf8Path) -> Origin<'a> {
        let origin = if self.imported_from.is_some() {
            Origin::imported(stem(path))
        } else {
            Origin::native()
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

impl Folders {
    /// The usual folders beneath `home` and `project`, other tools' included.
    pub fn new(home: impl Into<Utf8PathBuf>, project: impl Into<Utf8PathBuf>) -> Self {
        Self {
            project: Some(project.into()),
            ..Self::global(home)
        }
    }

    /// The same where no project is open.
    pub fn global(home: impl Into<Utf8PathBuf>) -> Self {
        Self {
            home: home.into(),
            project: None,
            bundled_skills: None,
            import: true,
        }
    }

    /// Whether other tools' agents and skills are loaded.
    #[must_use]
    pub fn import(self, import: bool) -> Self {
        Self { import, ..self }
    }

    /// Names the folder of bundled skills.
    #[must_use]
    pub fn bundled_skills(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self {
            bundled_skills: Some(folder.into()),
            ..self
        }
    }

    /// The project's root.
    pub fn project(&self) -> Option<&Utf8Path> {
        self.project.as_deref()
    }

    /// The home folder.
    pub fn home(&self) -> &Utf8Path {
        &self.home
    }

    /// A scope's own agents folder. Built-in agents have none.
    pub fn agents(&self, scope: Scope) -> Option<Utf8PathBuf> {
        self.native(scope).map(|folder| folder.join("agents"))
    }

    /// A scope's skills folder.
    pub fn skills(&self, scope: Scope) -> Option<Utf8PathBuf> {
        match scope {
            Scope::Builtin => self.bundled_skills.clone(),
            _ => self.native(scope).map(|folder| folder.join("skills")),
        }
    }

    /// Every folder from which agents or skills could load, even while importing is off.
    pub fn all(&self) -> Vec<Utf8PathBuf> {
        let all = self.clone().import(true);
        let sources = all.sources().into_iter().chain(all.skill_sources());
        sources
            .filter(|source| source.fault.is_none())
            .map(|source| source.folder)
            .collect()
    }

    /// Other tools' skills folders in the home folder, as far as they exist. Agents may read them.
    pub fn imported_global_skills(&self) -> Vec<Utf8PathBuf> {
        SKILL_IMPORTS
            .iter()
            .filter(|_| self.import)
            .map(|(.., folder)| self.home.join(folder))
            .filter(|folder| folder.is_dir())
            .collect()
    }

    /// The folders of the enabled Claude Code plugins. Agents may read them.
    pub fn plugin_roots(&self) -> Vec<Utf8PathBuf> {
        self.plugins()
            .enabled
            .into_iter()
            .map(|plugin| plugin.root)
            .collect()
    }

    fn native(&self, scope: Scope) -> Option<Utf8PathBuf> {
        match scope {
            Scope::Project => Some(self.project()?.join(".bricks")),
            Scope::Global => Some(self.home.join(".bricks-project-desktop")),
            Scope::Builtin => None,
        }
    }

    fn plugins(&self) -> Plugins {
        if self.import {
            Plugins::of(self)
        } else {
            Plugins::default()
        }
    }

    /// Another tool's folders in the project and at home, which can be one.
    fn imported(
        &self,
        tool: &'static str,
        in_project: &str,
        in_home: &str,
    ) -> impl Iterator<Item = Source> + use<> {
        let (ours, home) = (
            self.project().map(|root| root.join(in_project)),
            self.home.join(in_home),
        );
        let home = (Some(&home) != ours.as_ref()).then_some((home, Scope::Global));
        let both = ours
            .map(|ours| (ours, Scope::Project))
            .into_iter()
            .chain(home);
        both.map(move |(folder, scope)| Source {
            imported_from: Some(tool),
            tier: 1,
            ..Source::native(folder, scope)
        })
    }

    pub(crate) fn sources(&self) -> Vec<Source> {
        let native = Scope::ALL
            .iter()
            .filter_map(|&scope| Some(Source::native(self.agents(scope)?, scope)));
        let imports = IMPORTS.iter().filter(|_| self.import).flat_map(
            |&(tool, ours, home, dialect, tier)| {
                self.imported(tool, ours, home).map(move |source| Source {
                    dialect,
                    tier,
                    ..source
                })
            },
        );
        let Plugins { enabled, faults } = self.plugins();
        let faults = faults.into_iter().map(|(path, it)| Source {
            fault: Some(it),
            ..Source::of_plugins(path, Scope::Global)
        });
        native
            .chain(imports)
            .chain(of_plugins(enabled, |plugin| &plugin.agents))
            .chain(faults)
            .collect()
    }

    /// In order of precedence.
    pub(crate) fn skill_sources(&self) -> Vec<Source> {
        let native = Scope::ALL
            .iter()
            .filter_map(|&scope| Some(Source::native(self.skills(scope)?, scope)));
        let imports = SKILL_IMPORTS.iter().filter(|_| self.import);
        let imports = imports.flat_map(|&(tool, ours, home)| self.imported(tool, ours, home));
        let plugins = of_plugins(self.plugins().enabled, |plugin| &plugin.skills);
        let mut all = Vec::from_iter(native.chain(imports).chain(plugins));
        all.sort_by_key(|source| (source.tier, source.scope));
        all
    }

    /// How a file at `path` is read, going by the folder that it is in, in whichever project.
    pub(crate) fn source_like(path: &Utf8Path) -> Source {
        let within = |folder: &str| path.ancestors().any(|ancestor| ancestor.ends_with(folder));
        let is_toml = path.extension() == Some("toml");
        let is_its = |&&(_, ours, home, dialect, _): &&_| match dialect {
            Dialect::Codex => is_toml,
            _ => !is_toml && (within(ours) || within(home)),
        };
        let native = Source::native(path.to_owned(), Scope::Project);
        match IMPORTS.iter().find(is_its) {
            Some(&(tool, _, _, dialect, tier)) => Source {
                imported_from: Some(tool),
                dialect,
                tier,
                ..native
            },
            None => native,
        }
    }
}

fn of_plugins(
    plugins: Vec<Plugin>,
    folders: fn(&Plugin) -> &Vec<Utf8PathBuf>,
) -> impl Iterator<Item = Source> {
    plugins.into_iter().map(Arc::new).flat_map(move |plugin| {
        let source = move |(folder, plugin): (_, Arc<Plugin>)| {
            let source = Source::of_plugins(folder, plugin.scope);
            Source {
                plugin: Some(plugin),
                ..source
            }
        };
        folders(&plugin)
            .clone()
            .into_iter()
            .zip(std::iter::repeat(plugin))
            .map(source)
    })
}

/// A file's name less its extension and `.agent`.
pub(crate) fn stem(path: &Utf8Path) -> &str {
    let stem = path.file_stem().unwrap_or_default();
    stem.strip_suffix(".agent").unwrap_or(stem)
}
