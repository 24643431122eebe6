//! The folders in which agents and skills are looked for.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    ClaudeSettingsFile, Scope, claude_settings,
    locations::Locations,
    other_tools::{AGENT_FOLDERS, COMMAND_FOLDERS, SKILL_FOLDERS, ToolFolders, WORKFLOW_FOLDERS},
    plugins::{Plugin, PluginHooks, Plugins},
    source::Source,
};

/// Where agents and skills are looked for. None of the folders needs to exist.
#[derive(Debug, Clone)]
pub struct Folders {
    pub(crate) locations: Locations,
    bundled_skills: Option<Utf8PathBuf>,
    import: bool,
    settings: Option<Utf8PathBuf>,
    added: Vec<Utf8PathBuf>,
    personal: Personal,
}

/// How much of what the user has set up in their home folder takes effect. Their denials always do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Personal {
    /// All of it.
    All,
    /// Their agents, skills and workflows, but not their instructions, hooks and `allow` rules.
    Definitions,
    /// None of it.
    Nothing,
}

impl Folders {
    /// The usual folders beneath `home` and `project`, including other tools'.
    pub fn new(home: impl Into<Utf8PathBuf>, project: impl Into<Utf8PathBuf>) -> Self {
        let mut folders = Self::global(home);
        folders.locations.project = Some(project.into());
        folders
    }

    /// The usual folders beneath `home`, for when no project is open.
    pub fn global(home: impl Into<Utf8PathBuf>) -> Self {
        Self {
            locations: Locations {
                home: home.into(),
                ..Locations::default()
            },
            bundled_skills: None,
            import: true,
            settings: None,
            added: Vec::new(),
            personal: Personal::All,
        }
    }

    /// Sets whether other tools' agents and skills are loaded.
    #[must_use]
    pub fn import(self, import: bool) -> Self {
        Self { import, ..self }
    }

    /// Sets how much of the user's own setup takes effect.
    #[must_use]
    pub fn with_personal(self, personal: Personal) -> Self {
        Self { personal, ..self }
    }

    /// How much of the user's own setup takes effect.
    pub fn personal(&self) -> Personal {
        self.personal
    }

    /// Sets the folder of bundled skills.
    #[must_use]
    pub fn bundled_skills(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self {
            bundled_skills: Some(folder.into()),
            ..self
        }
    }

    /// Says that another tool's folder in the home folder, such as `.claude`, is at `place`.
    #[must_use]
    pub fn moved(mut self, folder: &'static str, place: impl Into<Utf8PathBuf>) -> Self {
        self.locations.moved.push((folder, place.into()));
        self
    }

    /// Sets the folder in which an administrator keeps Claude Code's settings and instructions.
    #[must_use]
    pub fn managed_in(mut self, folder: impl Into<Utf8PathBuf>) -> Self {
        self.locations.managed = Some(folder.into());
        self
    }

    /// Sets the folder of Depute's own settings, which may also hold the user's instructions and hooks.
    #[must_use]
    pub fn settings_in(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self {
            settings: Some(folder.into()),
            ..self
        }
    }

    /// Sets the real folders beside the project that agents may work in. No agent or skill is loaded from those.
    #[must_use]
    pub fn with_added(self, added: Vec<Utf8PathBuf>) -> Self {
        Self { added, ..self }
    }

    /// The folders beside the project that agents may work in.
    pub fn added(&self) -> &[Utf8PathBuf] {
        &self.added
    }

    /// Sets the root of a repository that holds the project, and that commands can read. Its limits then bind them.
    #[must_use]
    pub fn within_repository(mut self, root: Option<Utf8PathBuf>) -> Self {
        self.locations.repository = root;
        self
    }

    /// Sets the folder in which the user started. It counts only if it lies in the project.
    #[must_use]
    pub fn started_in(mut self, folder: impl Into<Utf8PathBuf>) -> Self {
        self.locations.start = Some(folder.into());
        self
    }

    /// The project's subfolders on the way to the one in which the user started, from the top down and with that one.
    pub fn way_to_start(&self) -> Vec<&Utf8Path> {
        self.locations.way_to_start()
    }

    /// The folder in which the user started, relative to the project. It is empty for the project's root.
    pub fn start(&self) -> &Utf8Path {
        self.way_to_start().pop().unwrap_or("".into())
    }

    /// Whether what belongs to other tools is loaded.
    pub fn imports(&self) -> bool {
        self.import
    }

    /// The administrator's folder.
    pub fn managed(&self) -> Option<&Utf8Path> {
        self.locations.managed.as_deref()
    }

    /// The folder of Depute's own settings.
    pub fn settings(&self) -> Option<&Utf8Path> {
        self.settings.as_deref()
    }

    /// Where another tool's `path`, such as `.claude/skills`, is for this user.
    pub fn in_home(&self, path: &str) -> Utf8PathBuf {
        self.locations.in_home(path)
    }

    /// Claude Code's settings files, even while importing is off. A later one overrides an earlier one.
    pub fn claude_settings(&self) -> Vec<ClaudeSettingsFile> {
        claude_settings::files(&self.locations)
    }

    /// The project's root.
    pub fn project(&self) -> Option<&Utf8Path> {
        self.locations.project.as_deref()
    }

    /// The home folder.
    pub fn home(&self) -> &Utf8Path {
        &self.locations.home
    }

    /// Depute's own agents folder in a scope. The built-in scope has none.
    pub fn agents(&self, scope: Scope) -> Option<Utf8PathBuf> {
        Some(self.native_root(scope)?.join("agents"))
    }

    /// Depute's own skills folder in a scope.
    pub fn skills(&self, scope: Scope) -> Option<Utf8PathBuf> {
        match scope {
            Scope::Builtin => self.bundled_skills.clone(),
            Scope::Project | Scope::Global => Some(self.native_root(scope)?.join("skills")),
        }
    }

    /// Every folder from which agents, skills or commands could load, even while importing is off.
    pub fn all(&self) -> Vec<Utf8PathBuf> {
        let importing = self.clone().import(true);
        importing
            .agent_sources()
            .into_iter()
            .chain(importing.skill_sources())
            .filter(|source| source.problem.is_none())
            .map(|source| source.path)
            .collect()
    }

    /// Other tools' skills folders in the home folder, as far as they exist. Agents may read them.
    pub fn imported_global_skills(&self) -> Vec<Utf8PathBuf> {
        if !self.import {
            return Vec::new();
        }
        SKILL_FOLDERS
            .iter()
            .map(|folders| self.in_home(folders.in_home))
            .filter(|folder| folder.is_dir())
            .collect()
    }

    /// The folders of the enabled Claude Code plugins. Agents may read them.
    pub fn plugin_roots(&self) -> Vec<Utf8PathBuf> {
        self.plugins()
            .enabled
            .iter()
            .map(|plugin| plugin.root.clone())
            .collect()
    }

    /// The files that hold the hooks of Claude Code's plugins.
    pub fn plugin_hooks(&self) -> Vec<PluginHooks> {
        self.plugins().hooks
    }

    pub(crate) fn agent_sources(&self) -> Vec<Source> {
        let mut sources = self.native_sources(Self::agents);
        sources.extend(self.imported_sources(AGENT_FOLDERS));
        let plugins = self.plugins();
        sources.extend(plugin_sources(&plugins.enabled, |plugin| &plugin.agents));
        for (path, problem) in plugins.problems {
            sources.push(Source::of_plugin_problem(path, problem));
        }
        self.in_effect(sources)
    }

    /// The sources of skills and then those of commands, each in order of precedence.
    pub(crate) fn skill_sources(&self) -> Vec<Source> {
        let plugins = self.plugins().enabled;
        let mut skills = self.native_sources(Self::skills);
        skills.extend(self.imported_sources(SKILL_FOLDERS));
        skills.extend(plugin_sources(&plugins, |plugin| &plugin.skills));
        skills.sort_by_key(|source| source.rank);

        let mut commands = self.native_sources(Self::commands);
        commands.extend(plugin_sources(&plugins, |plugin| &plugin.commands));
        let mut commands: Vec<_> = commands.into_iter().map(Source::of_commands).collect();
        commands.extend(self.imported_sources(COMMAND_FOLDERS));
        commands.sort_by_key(|source| source.rank);

        self.in_effect([skills, commands].concat())
    }

    /// The sources of workflows, in order of precedence.
    pub(crate) fn workflow_sources(&self) -> Vec<Source> {
        let mut sources = self.native_sources(Self::workflows);
        if !self.import {
            return self.in_effect(sources);
        }
        let tool = &WORKFLOW_FOLDERS;
        for folder in self.locations.start_and_above() {
            sources.push(Source::imported(
                folder.join(tool.in_project),
                Scope::Project,
                tool,
            ));
        }
        sources.push(Source::imported(
            self.in_home(tool.in_home),
            Scope::Global,
            tool,
        ));
        sources.extend(plugin_sources(&self.plugins().enabled, |plugin| {
            &plugin.workflows
        }));
        self.in_effect(sources)
    }

    fn in_effect(&self, mut sources: Vec<Source>) -> Vec<Source> {
        if self.personal == Personal::Nothing {
            sources.retain(|source| source.rank.scope != Scope::Global);
        }
        sources
    }

    /// Depute's own workflows folder in a scope. The built-in scope has none.
    pub fn workflows(&self, scope: Scope) -> Option<Utf8PathBuf> {
        Some(self.native_root(scope)?.join("workflows"))
    }

    fn commands(&self, scope: Scope) -> Option<Utf8PathBuf> {
        Some(self.native_root(scope)?.join("commands"))
    }

    fn native_root(&self, scope: Scope) -> Option<Utf8PathBuf> {
        match scope {
            Scope::Project => Some(self.project()?.join(".bricks")),
            Scope::Global => Some(self.home().join(".bricks-project-desktop")),
            Scope::Builtin => None,
        }
    }

    fn native_sources(&self, folder_of: fn(&Self, Scope) -> Option<Utf8PathBuf>) -> Vec<Source> {
        Scope::ALL
            .iter()
            .filter_map(|&scope| Some(Source::native(folder_of(self, scope)?, scope)))
            .collect()
    }

    fn imported_sources(&self, tools: &[ToolFolders]) -> Vec<Source> {
        if !self.import {
            return Vec::new();
        }
        let mut sources = Vec::new();
        for tool in tools {
            let in_project = self.project().map(|root| root.join(tool.in_project));
            let in_home = self.in_home(tool.in_home);
            // The project may be the home folder.
            let is_same_folder = in_project.as_ref() == Some(&in_home);
            if let Some(folder) = in_project {
                sources.push(Source::imported(folder, Scope::Project, tool));
            }
            if !is_same_folder {
                sources.push(Source::imported(in_home, Scope::Global, tool));
            }
        }
        sources
    }

    fn plugins(&self) -> Plugins {
        if self.import {
            Plugins::load(&self.locations)
        } else {
            Plugins::default()
        }
    }
}

fn plugin_sources(plugins: &[Arc<Plugin>], paths_of: fn(&Plugin) -> &[Utf8PathBuf]) -> Vec<Source> {
    let mut sources = Vec::new();
    for plugin in plugins {
        let paths = paths_of(plugin).iter();
        sources.extend(paths.map(|path| Source::of_plugin(path.clone(), plugin)));
    }
    sources
}
