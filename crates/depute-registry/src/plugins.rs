//! Finds the Claude Code plugins that are installed and enabled.

use std::sync::Arc;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_definition::Diagnostic;
use depute_text::quoted;
use serde_json::{Map, Value};

use crate::{Scope, files};

const SETTINGS: &str = ".claude/settings.json";
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Plugin {
    pub(crate) name: String,
    pub(crate) root: Utf8PathBuf,
    pub(crate) scope: Scope,
    /// Folders of agents, or single agent files.
    pub(crate) agents: Vec<Utf8PathBuf>,
    pub(crate) skills: Vec<Utf8PathBuf>,
}

#[derive(Default)]
pub(crate) struct Plugins {
    pub(crate) enabled: Vec<Arc<Plugin>>,
    /// The files whose problems keep a plugin, or a part of one, from loading.
    pub(crate) problems: Vec<(Utf8PathBuf, Diagnostic)>,
}

/// Expands the variable by which a plugin's files name its folder.
pub(crate) fn expand_root(text: &str, root: &Utf8Path) -> String {
    text.replace("${CLAUDE_PLUGIN_ROOT}", root.as_str())
}

/// The file that lists the installed plugins.
pub(crate) fn installed_file(home: &Utf8Path) -> Utf8PathBuf {
    home.join(".claude/plugins/installed_plugins.json")
}

/// The files that enable plugins. A later one overrides an earlier one.
pub(crate) fn settings_files(home: &Utf8Path, project: Option<&Utf8Path>) -> Vec<Utf8PathBuf> {
    let mut files = vec![home.join(SETTINGS)];
    if let Some(project) = project {
        files.extend([project.join(SETTINGS), project.join(LOCAL_SETTINGS)]);
    }
    files
}

impl Plugins {
    pub(crate) fn load(home: &Utf8Path, project: Option<&Utf8Path>) -> Self {
        let mut plugins = Self::default();
        let installed_file = installed_file(home);
        let Some(installed) = plugins.read_json(&installed_file) else {
            return plugins;
        };
        let enabled_ids = plugins.read_enabled_ids(home, project);
        // A settings file that can't be read may be the one that disables a plugin.
        if !plugins.problems.is_empty() {
            return plugins;
        }

        let mut complaints = Vec::new();
        if installed["version"] != 2 {
            complaints.push("only version 2 of this file is read".to_owned());
        }
        for id in enabled_ids {
            if let Some(installation) = Installation::best(&installed["plugins"][&id], project) {
                if !installation.root.is_dir() {
                    complaints.push(format!("the plugin `{id}` is not in {}", installation.root));
                }
                plugins.add(&id, installation);
            }
        }
        if !complaints.is_empty() {
            let warning = Diagnostic::warning(complaints.join(", and "))
                .with_help("update or install it in Claude Code");
            plugins.problems.push((installed_file, warning));
        }
        plugins
    }

    /// Reads the ids, such as `name@marketplace`, of the plugins that the settings enable.
    fn read_enabled_ids(&mut self, home: &Utf8Path, project: Option<&Utf8Path>) -> Vec<String> {
        let mut switches = Map::new();
        for file in settings_files(home, project) {
            if let Some(mut settings) = self.read_json(&file)
                && let Some(Value::Object(overrides)) = settings.get_mut("enabledPlugins")
            {
                switches.append(overrides);
            }
        }
        switches
            .into_iter()
            .filter(|(_, switch)| *switch == true)
            .map(|(id, _)| id)
            .collect()
    }

    /// Adds an enabled plugin, with the folders that its manifest names.
    fn add(&mut self, id: &str, Installation { root, scope }: Installation) {
        let manifest_file = root.join(".claude-plugin/plugin.json");
        let manifest = self.read_json(&manifest_file).unwrap_or_default();
        let mut rejected = Vec::new();
        let agents = match manifest.get("agents") {
            Some(paths) => resolve_paths(&root, paths, &mut rejected),
            None => vec![root.join("agents")],
        };
        let mut skills = vec![root.join("skills")];
        skills.extend(resolve_paths(&root, &manifest["skills"], &mut rejected));
        skills.dedup();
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
            agents,
            skills,
        }));
    }

    /// Reads a file that needn't exist. If it exists and can't be read, that is noted as a problem.
    fn read_json(&mut self, path: &Utf8Path) -> Option<Value> {
        if !path.exists() {
            return None;
        }
        match parse_json_file(path) {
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

fn parse_json_file(path: &Utf8Path) -> Result<Value, Diagnostic> {
    match files::read_text(path)?.trim() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text)
            .map_err(|error| Diagnostic::error(format!("this is not JSON: {error}"))),
    }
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
