//! Finds the Claude Code plugins that are installed and enabled.

use std::{collections::BTreeMap, sync::Arc};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_definition::Diagnostic;
use depute_text::quoted;
use depute_types::{HookSource, Owner};
use serde_json::Value;

use crate::{
    ClaudeSettingsFile, Scope, SettingsLevel, claude_settings, files, locations::Locations,
    skill_search::SKILL_FILE,
};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Plugin {
    pub(crate) name: String,
    pub(crate) root: Utf8PathBuf,
    pub(crate) scope: Scope,
    /// Whose settings have enabled the plugin.
    pub(crate) owner: Owner,
    /// Folders of agents, or single agent files.
    pub(crate) agents: Vec<Utf8PathBuf>,
    pub(crate) skills: Vec<Utf8PathBuf>,
    pub(crate) commands: Vec<Utf8PathBuf>,
    pub(crate) workflows: Vec<Utf8PathBuf>,
}

/// A file with a plugin's hooks, under its key `hooks`. It may not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PluginHooks {
    /// The file, its plugin, and whose settings have enabled that.
    pub source: HookSource,
    /// Whether the plugin is off, although the user may not have switched it off. Its guards then stay.
    pub only_guards: bool,
}

#[derive(Default)]
pub(crate) struct Plugins {
    pub(crate) enabled: Vec<Arc<Plugin>>,
    pub(crate) hooks: Vec<PluginHooks>,
    /// The files whose problems keep a plugin, or a part of one, from loading.
    pub(crate) problems: Vec<(Utf8PathBuf, Diagnostic)>,
}

/// What the settings say of one plugin.
#[derive(Default)]
struct Switch {
    is_on: bool,
    /// The same, if the project's settings are left aside.
    is_on_for_user: bool,
    /// Whether any settings switch it on, and only those of a subfolder or of the repository around the project then off.
    keeps_guards: bool,
}

impl Switch {
    fn owner(&self) -> Owner {
        if self.is_on_for_user {
            Owner::User
        } else {
            Owner::Project
        }
    }
}

/// Expands the variable by which a plugin's files name its folder.
pub(crate) fn expand_root(text: &str, root: &Utf8Path) -> String {
    text.replace("${CLAUDE_PLUGIN_ROOT}", root.as_str())
}

/// The file that lists the installed plugins.
pub(crate) fn installed_file(locations: &Locations) -> Utf8PathBuf {
    locations.in_home(".claude/plugins/installed_plugins.json")
}

/// The files that enable plugins. A later one overrides an earlier one.
pub(crate) fn settings_files(locations: &Locations) -> impl Iterator<Item = ClaudeSettingsFile> {
    let files = claude_settings::files(locations).into_iter();
    files.filter(|file| file.level != SettingsLevel::Home)
}

impl Plugins {
    pub(crate) fn load(locations: &Locations) -> Self {
        let mut plugins = Self::default();
        let installed_file = installed_file(locations);
        let Some(installed) = plugins.read_json(&installed_file) else {
            return plugins;
        };
        let installation_of =
            |id: &str| Installation::best(&installed["plugins"][id], locations.project.as_deref());
        let switches = plugins.read_switches(locations);
        // A settings file that can't be read may be the one that disables a plugin, or the one that enables a guard.
        if !plugins.problems.is_empty() {
            for id in installed["plugins"]
                .as_object()
                .into_iter()
                .flat_map(|ids| ids.keys())
            {
                if let Some(installation) = installation_of(id) {
                    let owner = switches.get(id).map(Switch::owner).unwrap_or_default();
                    plugins.keep_guards(&installation.root, owner);
                }
            }
            return plugins;
        }

        let mut complaints = Vec::new();
        if installed["version"] != 2 {
            complaints.push("only version 2 of this file is read".to_owned());
        }
        for (id, switch) in switches {
            let Some(installation) = installation_of(&id) else {
                continue;
            };
            if switch.is_on {
                if !installation.root.is_dir() {
                    complaints.push(format!("the plugin `{id}` is not in {}", installation.root));
                }
                plugins.add(&id, installation, switch.owner());
            } else if switch.is_on_for_user || switch.keeps_guards {
                plugins.keep_guards(&installation.root, switch.owner());
            }
        }
        if !complaints.is_empty() {
            let warning = Diagnostic::warning(complaints.join(", and "))
                .with_help("update or install it in Claude Code");
            plugins.problems.push((installed_file, warning));
        }
        plugins
    }

    /// Reads which plugins the settings enable, by ids such as `name@marketplace`.
    fn read_switches(&mut self, locations: &Locations) -> BTreeMap<String, Switch> {
        let mut switches = BTreeMap::<String, Switch>::new();
        for file in settings_files(locations) {
            let settings = self.read_json(&file.path).unwrap_or_default();
            for (id, value) in settings["enabledPlugins"].as_object().into_iter().flatten() {
                let switch = switches.entry(id.clone()).or_default();
                switch.is_on = *value == true;
                if file.level.owner() == Owner::User {
                    switch.is_on_for_user = switch.is_on;
                }
                let only_limits_count = matches!(
                    file.level,
                    SettingsLevel::Subfolder | SettingsLevel::Repository
                );
                switch.keeps_guards = switch.is_on || (switch.keeps_guards && only_limits_count);
            }
        }
        switches
    }

    /// Adds an enabled plugin, with the folders that its manifest names.
    fn add(&mut self, id: &str, Installation { root, scope }: Installation, owner: Owner) {
        let manifest_file = manifest_file(&root);
        let manifest = self.read_json(&manifest_file).unwrap_or_default();
        let mut rejected = Vec::new();
        let mut named_or_usual = |key: &str| match manifest.get(key) {
            Some(paths) => resolve_paths(&root, paths, &mut rejected),
            None => vec![root.join(key)],
        };
        let agents = named_or_usual("agents");
        let commands = named_or_usual("commands");
        let workflows = named_or_usual("workflows");
        let mut skills = vec![root.join("skills")];
        skills.extend(resolve_paths(&root, &manifest["skills"], &mut rejected));
        skills.dedup();
        if !skills.contains(&root) && root.join(SKILL_FILE).exists() {
            skills.push(root.join(SKILL_FILE));
        }
        let hook_files = hook_files(&root, &manifest, &mut rejected);
        self.add_hooks(hook_files, &root, owner, false);
        if !rejected.is_empty() {
            let warning = Diagnostic::warning(format!("the plugin has no {}", quoted(rejected)))
                .with_help("name only files and folders that are inside it");
            self.problems.push((manifest_file, warning));
        }
        let name = id.split('@').next().unwrap_or(id).to_owned();
        self.enabled.push(Arc::new(Plugin {
            name,
            root,
            scope,
            owner,
            agents,
            skills,
            commands,
            workflows,
        }));
    }

    /// Keeps the guards of a plugin that isn't loaded.
    fn keep_guards(&mut self, root: &Utf8Path, owner: Owner) {
        let manifest = files::read_json(&manifest_file(root)).unwrap_or_default();
        let hook_files = hook_files(root, &manifest, &mut Vec::new());
        self.add_hooks(hook_files, root, owner, true);
    }

    fn add_hooks(
        &mut self,
        files: Vec<Utf8PathBuf>,
        root: &Utf8Path,
        owner: Owner,
        only_guards: bool,
    ) {
        for file in files {
            let plugin = Some(root.to_owned());
            self.hooks.push(PluginHooks {
                source: HookSource {
                    file,
                    owner,
                    plugin,
                },
                only_guards,
            });
        }
    }

    /// Reads a file that needn't exist. If it exists and can't be read, that is noted as a problem.
    fn read_json(&mut self, path: &Utf8Path) -> Option<Value> {
        if !path.exists() {
            return None;
        }
        match files::read_json(path) {
            Ok(value) => Some(value),
            Err(error) => {
                let warning = Diagnostic::warning(error.message)
                    .with_help("mend it, since it says which plugins to load, and from where");
                self.problems.push((path.into(), warning));
                None
            }
        }
    }
}

fn manifest_file(root: &Utf8Path) -> Utf8PathBuf {
    root.join(".claude-plugin/plugin.json")
}

/// The usual file of a plugin's hooks, and those that its manifest names. The manifest may also hold hooks itself.
fn hook_files<'a>(
    root: &Utf8Path,
    manifest: &'a Value,
    rejected: &mut Vec<&'a str>,
) -> Vec<Utf8PathBuf> {
    let usual = root.join("hooks/hooks.json");
    let mut files = resolve_paths(root, &manifest["hooks"], rejected);
    if !files.contains(&usual) {
        files.insert(0, usual);
    }
    // A manifest that can't be read may hold a guard.
    if manifest["hooks"].is_object() || manifest.is_null() {
        files.push(manifest_file(root));
    }
    files
}

/// One installed copy of a plugin.
struct Installation {
    root: Utf8PathBuf,
    scope: Scope,
}

impl Installation {
    /// Of a plugin's installations, the one for this project, or else the one for all projects.
    fn best(installations: &Value, project: Option<&Utf8Path>) -> Option<Self> {
        installations
            .as_array()?
            .iter()
            .filter_map(|installation| Self::parse(installation, project))
            .min_by_key(|installation| installation.scope)
    }

    /// Returns `None` for an installation that is malformed, or is for another project.
    fn parse(installation: &Value, project: Option<&Utf8Path>) -> Option<Self> {
        let root = Utf8Path::new(installation["installPath"].as_str()?);
        if !root.is_absolute() {
            return None;
        }
        if matches!(installation["scope"].as_str(), Some("user" | "managed")) {
            return Some(Self {
                root: root.into(),
                scope: Scope::Global,
            });
        }
        let its_project = Utf8Path::new(installation["projectPath"].as_str()?)
            .canonicalize()
            .ok()?;
        let this_project = project?.canonicalize().ok()?;
        (its_project == this_project).then(|| Self {
            root: root.into(),
            scope: Scope::Project,
        })
    }
}

/// Resolves a manifest's path, or list of paths. Those that are missing or outside the plugin go to `rejected`.
fn resolve_paths<'a>(
    root: &Utf8Path,
    paths: &'a Value,
    rejected: &mut Vec<&'a str>,
) -> Vec<Utf8PathBuf> {
    let paths = paths
        .as_array()
        .map_or(std::slice::from_ref(paths), Vec::as_slice);
    let mut resolved = Vec::new();
    for written in paths.iter().filter_map(Value::as_str) {
        let is_inside = Utf8Path::new(written)
            .components()
            .all(|component| matches!(component, Utf8Component::Normal(_) | Utf8Component::CurDir));
        let path = root.join(written);
        if is_inside && path.exists() {
            // Collecting the components drops each `.`.
            resolved.push(path.components().collect());
        } else {
            rejected.push(written);
        }
    }
    resolved
}
