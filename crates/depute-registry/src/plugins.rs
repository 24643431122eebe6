//! The Claude Code plugins that are installed and enabled.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_definition::Diagnostic;
use depute_text::quoted;
use serde_json::{Map, Value};

use crate::{Folders, Scope, files};

const INSTALLED: &str = ".claude/plugins/installed_plugins.json";
const SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Plugin {
    pub(crate) name: String,
    pub(crate) root: Utf8PathBuf,
    pub(crate) scope: Scope,
    /// Folders, or single files.
    pub(crate) agents: Vec<Utf8PathBuf>,
    pub(crate) skills: Vec<Utf8PathBuf>,
}

#[derive(Default)]
pub(crate) struct Plugins {
    pub(crate) enabled: Vec<Plugin>,
    /// The files that keep plugins out, or parts of them.
    pub(crate) faults: Vec<(Utf8PathBuf, Diagnostic)>,
}

impl Plugin {
    /// What `${CLAUDE_PLUGIN_ROOT}` means in its own files.
    pub(crate) fn fill(root: &Utf8Path, text: &str) -> String {
        text.replace("${CLAUDE_PLUGIN_ROOT}", root.as_str())
    }
}

/// The list of what is installed, then the settings, of which a later one overrides an earlier.
pub(crate) fn deciding_files(folders: &Folders) -> Vec<Utf8PathBuf> {
    let of_project = folders
        .project()
        .into_iter()
        .flat_map(|root| SETTINGS.map(|file| root.join(file)));
    [INSTALLED, SETTINGS[0]]
        .map(|file| folders.home().join(file))
        .into_iter()
        .chain(of_project)
        .collect()
}

impl Plugins {
    pub(crate) fn of(folders: &Folders) -> Self {
        let (mut plugins, files) = (Self::default(), deciding_files(folders));
        let Some(installed) = plugins.json(&files[0]) else {
            return plugins;
        };
        let mut enabled = Map::new();
        for file in &files[1..] {
            let Some(mut settings) = plugins.json(file) else {
                continue;
            };
            if let Some(Value::Object(switches)) = settings.get_mut("enabledPlugins") {
                enabled.append(switches);
            }
        }
        // It may be the one that disables some.
        if !plugins.faults.is_empty() {
            return plugins;
        }
        let mut faults = Vec::from_iter(
            (installed["version"] != 2).then(|| "only version 2 of this file is read".to_owned()),
        );
        for (id, _) in enabled.iter().filter(|(_, switch)| **switch == true) {
            let installs = installed["plugins"][id].as_array().into_iter().flatten();
            let Some((scope, root)) = installs
                .filter_map(|it| place(it, folders))
                .min_by_key(|it| it.0)
            else {
                continue;
            };
            faults.extend((!root.is_dir()).then(|| format!("the plugin `{id}` is not in {root}")));
            let file = root.join(".claude-plugin/plugin.json");
            let (manifest, mut astray) = (plugins.json(&file).unwrap_or_default(), Vec::new());
            let agents = match manifest.get("agents") {
                Some(named) => paths(&root, named, &mut astray),
                None => vec![root.join("agents")],
            };
            let mut skills = [
                vec![root.join("skills")],
                paths(&root, &manifest["skills"], &mut astray),
            ]
            .concat();
            if !astray.is_empty() {
                let warning = Diagnostic::warning(format!("the plugin has no {}", quoted(astray)));
                plugins.faults.push((
                    file,
                    warning.with_help("name only files and folders that are inside it"),
                ));
            }
            skills.dedup();
            let name = id.split('@').next().unwrap_or(id).to_owned();
            plugins.enabled.push(Plugin {
                name,
                root,
                scope,
                agents,
                skills,
            });
        }
        let warning = Diagnostic::warning(faults.join(", and "))
            .with_help("update or install it in Claude Code");
        plugins
            .faults
            .extend((!faults.is_empty()).then(|| (files[0].clone(), warning)));
        plugins
    }

    fn json(&mut self, path: &Utf8Path) -> Option<Value> {
        let parse = |bytes: Vec<u8>| match depute_frontmatter::decode(&bytes)?.trim() {
            "" => Ok(Value::Null),
            text => serde_json::from_str(text)
                .map_err(|it| Diagnostic::error(format!("this is not JSON: {it}"))),
        };
        let read = path.exists().then(|| files::read(path).and_then(parse))?;
        let warning = |error: Diagnostic| {
            Diagnostic::warning(error.message)
                .with_help("mend it, since it says which plugins to load, and from where")
        };
        read.map_err(|error| self.faults.push((path.into(), warning(error))))
            .ok()
    }
}

/// Where one installation lies, if it serves this project.
fn place(install: &Value, folders: &Folders) -> Option<(Scope, Utf8PathBuf)> {
    let root = Utf8Path::new(install["installPath"].as_str()?);
    let is_here = || {
        let theirs = Utf8Path::new(install["projectPath"].as_str()?)
            .canonicalize()
            .ok()?;
        (theirs == folders.project()?.canonicalize().ok()?).then_some(Scope::Project)
    };
    let is_global = matches!(install["scope"].as_str(), Some("user" | "managed"));
    let scope = if is_global { Scope::Global } else { is_here()? };
    root.is_absolute().then(|| (scope, root.into()))
}

/// A manifest can name nothing outside its plugin. That, and what is missing, goes to `astray`.
fn paths<'a>(root: &Utf8Path, named: &'a Value, astray: &mut Vec<&'a str>) -> Vec<Utf8PathBuf> {
    let all = named
        .as_array()
        .map_or(std::slice::from_ref(named), Vec::as_slice);
    let stays =
        |part: Utf8Component<'_>| matches!(part, Utf8Component::Normal(_) | Utf8Component::CurDir);
    let is_there =
        |path: &&str| Utf8Path::new(path).components().all(stays) && root.join(path).exists();
    let (found, others): (Vec<_>, Vec<_>) =
        all.iter().filter_map(Value::as_str).partition(is_there);
    astray.extend(others);
    found
        .into_iter()
        .map(|path| root.join(path).components().collect())
        .collect()
}
