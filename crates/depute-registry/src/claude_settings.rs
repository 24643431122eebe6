//! Where Claude Code's settings are, and which skills they withhold from models.

use camino::Utf8PathBuf;
use depute_text::wildcard_matches;
use depute_types::Owner;
use serde_json::Value;

use crate::{files, locations::Locations};

/// The level at which one of Claude Code's settings files applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SettingsLevel {
    /// The user's, for every project.
    User,
    /// The user's `settings.local.json`. Claude Code means it only for work in the home folder itself.
    Home,
    /// The project's.
    Project,
    /// Those of a subfolder of the project, on the way to where the user started. Only their limits and `enabledPlugins` count.
    Subfolder,
    /// Those of the repository around the project. Only their `deny` and `ask` rules, and their `enabledPlugins`, count.
    Repository,
    /// An administrator's.
    Managed,
}

impl SettingsLevel {
    /// Who the file's hooks and rules come from, which decides whether they need trust.
    pub fn owner(self) -> Owner {
        match self {
            Self::Project | Self::Subfolder | Self::Repository => Owner::Project,
            Self::User | Self::Home | Self::Managed => Owner::User,
        }
    }
}

/// One of Claude Code's settings files, which may not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClaudeSettingsFile {
    /// The file.
    pub path: Utf8PathBuf,
    /// Whose it is.
    pub level: SettingsLevel,
    /// The folder that a leading `/` means in its rules.
    pub root: Utf8PathBuf,
}

/// Claude Code's settings files. A later one overrides an earlier one.
pub(crate) fn files(locations: &Locations) -> Vec<ClaudeSettingsFile> {
    let mut files: Vec<ClaudeSettingsFile> = Vec::new();
    let mut add = |path: Utf8PathBuf, level, root: &Utf8PathBuf| {
        // The project may be the home folder.
        if files.iter().all(|file| file.path != path) {
            let root = root.clone();
            files.push(ClaudeSettingsFile { path, level, root });
        }
    };
    let claude = &locations.in_home(".claude");
    add(claude.join("settings.json"), SettingsLevel::User, claude);
    add(
        claude.join("settings.local.json"),
        SettingsLevel::Home,
        claude,
    );
    if let Some(project) = &locations.project {
        for name in [".claude/settings.json", ".claude/settings.local.json"] {
            add(project.join(name), SettingsLevel::Project, project);
            if let Some(root) = &locations.repository {
                add(root.join(name), SettingsLevel::Repository, root);
            }
            for folder in locations.way_to_start() {
                let folder = project.join(folder);
                add(folder.join(name), SettingsLevel::Subfolder, &folder);
            }
        }
    }
    if let Some(managed) = &locations.managed {
        let mut paths = json_files_in(managed.join("managed-settings.d"));
        paths.insert(0, managed.join("managed-settings.json"));
        for path in paths {
            add(path, SettingsLevel::Managed, managed);
        }
    }
    files
}

fn json_files_in(folder: Utf8PathBuf) -> Vec<Utf8PathBuf> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| !entry.file_name().starts_with('.'))
        .map(|entry| entry.into_path())
        .filter(|path| path.extension() == Some("json"))
        .collect();
    paths.sort();
    paths
}

/// The skills that no model may choose, by their names. A `*` in one is any text.
#[derive(Default)]
pub(crate) struct WithheldSkills(Vec<String>);

impl WithheldSkills {
    /// Reads `skillOverrides`, and the rules about `Skill`. No file can offer again what another withholds.
    pub(crate) fn load(locations: &Locations) -> Self {
        let mut withheld = Self::default();
        for file in self::files(locations) {
            // A file that could withhold a skill and can't be read stops every run, when its rules are loaded.
            if let Ok(settings) = files::read_json(&file.path) {
                withheld.add_overrides(&settings["skillOverrides"]);
                withheld.add_rules(&settings["permissions"]["deny"]);
                withheld.add_rules(&settings["permissions"]["ask"]);
            }
        }
        withheld
    }

    fn add_overrides(&mut self, overrides: &Value) {
        for (name, state) in overrides.as_object().into_iter().flatten() {
            if !matches!(state.as_str(), Some("on" | "name-only")) {
                self.0.push(name.clone());
            }
        }
    }

    fn add_rules(&mut self, rules: &Value) {
        let rules = rules.as_array().into_iter().flatten();
        for name in rules.filter_map(|rule| skill_named_by(rule.as_str()?)) {
            self.0.push(name.into());
            // `name:*` is that skill with any arguments, and also every skill of a plugin with that name.
            self.0.extend(name.strip_suffix(":*").map(String::from));
        }
    }

    /// Whether a skill is withheld. A plugin's skill also is if its name without the prefix is.
    pub(crate) fn contains(&self, name: &str) -> bool {
        let short_name = name.rsplit(':').next().unwrap_or(name);
        self.0.iter().any(|pattern| {
            let pattern = pattern.to_lowercase();
            [name, short_name]
                .iter()
                .any(|name| wildcard_matches(&pattern, &name.to_lowercase()))
        })
    }
}

/// The skill of `Skill(name)`, `Skill(name *)` or `Skill(name:*)`. A bare `Skill` is about all of them.
fn skill_named_by(rule: &str) -> Option<&str> {
    let rest = rule.trim().strip_prefix("Skill")?;
    if rest.is_empty() {
        return Some("*");
    }
    let inside = rest.strip_prefix('(')?.strip_suffix(')')?;
    let name = inside.split_whitespace().next()?.trim_start_matches('/');
    Some(name)
}
