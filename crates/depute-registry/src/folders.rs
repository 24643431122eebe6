//! The folders in which agents and skills are looked for.

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    Scope,
    other_tools::{AGENT_FOLDERS, SKILL_FOLDERS, ToolFolders},
    plugins::Plugins,
    source::Source,
};

/// Where agents and skills are looked for. None of the folders needs to exist.
#[derive(Debug, Clone)]
pub struct Folders {
    home: Utf8PathBuf,
    project: Option<Utf8PathBuf>,
    bundled_skills: Option<Utf8PathBuf>,
    import: bool,
}

impl Folders {
    /// The usual folders beneath `home` and `project`, including other tools'.
    pub fn new(home: impl Into<Utf8PathBuf>, project: impl Into<Utf8PathBuf>) -> Self {
        Self {
            project: Some(project.into()),
            ..Self::global(home)
        }
    }

    /// The usual folders beneath `home`, for when no project is open.
    pub fn global(home: impl Into<Utf8PathBuf>) -> Self {
        Self {
            home: home.into(),
            project: None,
            bundled_skills: None,
            import: true,
        }
    }

    /// Sets whether other tools' agents and skills are loaded.
    #[must_use]
    pub fn import(self, import: bool) -> Self {
        Self { import, ..self }
    }

    /// Sets the folder of bundled skills.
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

    /// Every folder from which agents or skills could load, even while importing is off.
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
            .map(|folders| self.home.join(folders.in_home))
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

    pub(crate) fn agent_sources(&self) -> Vec<Source> {
        let mut sources = self.native_sources(Self::agents);
        sources.extend(self.imported_sources(AGENT_FOLDERS));
        let plugins = self.plugins();
        for plugin in &plugins.enabled {
            sources.extend(
                plugin
                    .agents
                    .iter()
                    .map(|path| Source::of_plugin(path.clone(), plugin)),
            );
        }
        for (path, problem) in plugins.problems {
            sources.push(Source::of_plugin_problem(path, problem));
        }
        sources
    }

    /// The sources of skills, in order of precedence.
    pub(crate) fn skill_sources(&self) -> Vec<Source> {
        let mut sources = self.native_sources(Self::skills);
        sources.extend(self.imported_sources(SKILL_FOLDERS));
        for plugin in &self.plugins().enabled {
            sources.extend(
                plugin
                    .skills
                    .iter()
                    .map(|path| Source::of_plugin(path.clone(), plugin)),
            );
        }
        sources.sort_by_key(|source| source.rank);
        sources
    }

    fn native_root(&self, scope: Scope) -> Option<Utf8PathBuf> {
        match scope {
            Scope::Project => Some(self.project()?.join(".bricks")),
            Scope::Global => Some(self.home.join(".bricks-project-desktop")),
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
            let in_home = self.home.join(tool.in_home);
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
            Plugins::load(self.home(), self.project())
        } else {
            Plugins::default()
        }
    }
}
