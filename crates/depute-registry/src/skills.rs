//! Loads the skills, and decides which one each name means.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Severity, SkillHeader, name_key};
use depute_text::{closest, cut};
use serde::Serialize;

use crate::{
    FileStatus, Registry, Scope, files, plugins,
    skill_search::{FoundSkill, search},
    source::Source,
};

/// A folder with a `SKILL.md`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skill {
    /// The skill's name, or its folder's if the file gives none.
    pub name: String,
    /// When to use the skill.
    pub description: Option<String>,
    /// The skill's scope. A bundled skill's is [`Scope::Builtin`].
    pub scope: Scope,
    /// The skill's `SKILL.md`.
    pub path: Utf8PathBuf,
    /// Whether a model may choose the skill. A person always may.
    pub offered: bool,
    /// The other tool in whose folder the skill lies.
    pub imported_from: Option<&'static str>,
    /// The folder of the plugin that the skill came with.
    pub plugin: Option<Utf8PathBuf>,
}

/// One `SKILL.md`, whether it is in use or not. Its JSON is what `depute skills --json` prints.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SkillFile {
    /// The skill, as far as it could be read.
    #[serde(flatten)]
    pub skill: Skill,
    /// Whether the file is in use.
    pub status: FileStatus,
    /// The reasons for the status, and any warnings.
    pub diagnostics: Vec<Diagnostic>,
}

/// The skills that serve a project.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Skills {
    /// The winner of each name, in order of precedence.
    pub active: Vec<Skill>,
    /// Every file, whatever its status, in order of precedence.
    pub files: Vec<SkillFile>,
}

impl Skill {
    /// The folder in which the skill's other files lie.
    pub fn folder(&self) -> &Utf8Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Reads the skill's instructions, which follow its frontmatter. Nothing in them is run.
    pub fn body(&self) -> Result<String, Diagnostic> {
        let text = files::read_text(&self.path)?;
        let body = depute_frontmatter::body(&text)?
            .trim()
            .replace("\r\n", "\n");
        Ok(match &self.plugin {
            Some(root) => plugins::expand_root(&body, root),
            None => body,
        })
    }

    fn new(source: &Source, path: Utf8PathBuf, header: SkillHeader) -> Self {
        let folder_name = path
            .parent()
            .and_then(Utf8Path::file_name)
            .unwrap_or_default();
        let own_name = header.name.as_deref().unwrap_or(folder_name);
        let name = match &source.plugin {
            Some(plugin) => format!("{}:{own_name}", plugin.name),
            None => own_name.to_owned(),
        };
        Self {
            name,
            description: header.description,
            scope: source.rank.scope,
            path,
            offered: !header.hidden,
            imported_from: source.imported_from,
            plugin: source.plugin.as_ref().map(|plugin| plugin.root.clone()),
        }
    }
}

/// Why a name gives no skill.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SkillError {
    /// No skill has the name.
    #[error("there is no skill named `{name}`; {}", hint(closest.as_deref()))]
    Unknown {
        /// The name that was asked for.
        name: String,
        /// The skill that was probably meant.
        closest: Option<String>,
    },
    /// The file that has the name is broken.
    #[error("the skill `{name}` can't be used until {path} is mended: {reason}")]
    Broken {
        /// The skill's name.
        name: String,
        /// The skill's `SKILL.md`.
        path: Utf8PathBuf,
        /// What is wrong with the file, and how to fix it.
        reason: String,
    },
    /// An agent's file names a skill that only a person may choose.
    #[error("the skill `{name}` has `disable-model-invocation`; pass `--skill` to use it")]
    NotOffered {
        /// The name that was asked for.
        name: String,
    },
}

fn hint(closest: Option<&str>) -> String {
    match closest {
        Some(name) => format!("did you mean `{name}`?"),
        None => "`depute skills` lists those that are installed".into(),
    }
}

impl Skills {
    /// Finds the active skill with this name. If `agent` is a plugin's, that plugin's own skills come first.
    pub fn find(&self, name: &str, agent: Option<&str>) -> Result<&Skill, SkillError> {
        let of_same_plugin = agent
            .and_then(|agent| agent.split_once(':'))
            .and_then(|(plugin, _)| self.file_named(&format!("{plugin}:{name}")));
        let Some(file) = of_same_plugin.or_else(|| self.file_named(name)) else {
            return Err(SkillError::Unknown {
                name: cut(name, 100).into(),
                closest: self.closest_name(name).map(Into::into),
            });
        };
        if file.status != FileStatus::Active {
            return Err(SkillError::Broken {
                name: file.skill.name.clone(),
                path: file.skill.path.clone(),
                reason: file.diagnostics.iter().map(ToString::to_string).collect(),
            });
        }
        Ok(&file.skill)
    }

    /// Finds a skill that the file of `agent` names. It can't be one that only a person may choose.
    pub fn find_for(&self, name: &str, agent: &str) -> Result<&Skill, SkillError> {
        let skill = self.find(name, Some(agent))?;
        if !skill.offered {
            return Err(SkillError::NotOffered { name: name.into() });
        }
        Ok(skill)
    }

    /// The active file with this name, or else the first that has it.
    fn file_named(&self, name: &str) -> Option<&SkillFile> {
        let key = name_key(name);
        self.files
            .iter()
            .filter(|file| name_key(&file.skill.name) == key)
            .min_by_key(|file| file.status != FileStatus::Active)
    }

    /// A plugin's skill with this name after its prefix, or else a skill whose name is spelled similarly.
    fn closest_name(&self, name: &str) -> Option<&str> {
        let names = self.active.iter().map(|skill| skill.name.as_str());
        let in_plugin = names
            .clone()
            .find(|full| full.rsplit(':').next() == Some(name));
        in_plugin.or_else(|| closest(name, names))
    }
}

impl Registry {
    /// Reads the skills as they are now.
    pub fn skills(&self) -> Skills {
        let mut files = Vec::new();
        let mut winners = HashMap::new();
        for source in self.folders().skill_sources() {
            let boundary = match &source.plugin {
                Some(plugin) => Some(plugin.root.as_path()),
                None if source.rank.scope == Scope::Project => self.folders().project(),
                None => None,
            };
            for found in search(&source.path, boundary) {
                files.push(load(&source, found, &mut winners));
            }
        }
        let active = files
            .iter()
            .filter(|file| file.status == FileStatus::Active)
            .map(|file| file.skill.clone())
            .collect();
        Skills { active, files }
    }
}

/// Reads one skill. `winners` has the path of the first file of each name so far, by that name's key.
fn load(
    source: &Source,
    found: FoundSkill,
    winners: &mut HashMap<String, Utf8PathBuf>,
) -> SkillFile {
    if let Some(error) = found.error {
        // This file isn't read, so its name is unknown and it blocks no other file.
        return broken_file(source, found.path, error);
    }
    let header = match files::read_text(&found.path).and_then(|text| SkillHeader::of(&text)) {
        Ok(header) => header,
        Err(error) => {
            let file = broken_file(source, found.path, error);
            winners
                .entry(name_key(&file.skill.name))
                .or_insert_with(|| file.skill.path.clone());
            return file;
        }
    };

    let skill = Skill::new(source, found.path, header);
    let key = name_key(&skill.name);
    if let Some(winner) = winners.get(&key) {
        let note = Diagnostic::new(Severity::Note, format!("shadowed by {winner}"));
        return SkillFile {
            skill,
            status: FileStatus::Shadowed,
            diagnostics: vec![note],
        };
    }
    winners.insert(key, skill.path.clone());
    let mut diagnostics = Vec::new();
    if is_unreadable_for_tools(&skill, source) {
        let warning = Diagnostic::warning(
            "this file is a link out of its folder, so an agent's tools can't read it",
        )
        .with_help("link the skill's whole folder instead");
        diagnostics.push(warning);
    }
    SkillFile {
        skill,
        status: FileStatus::Active,
        diagnostics,
    }
}

fn broken_file(source: &Source, path: Utf8PathBuf, error: Diagnostic) -> SkillFile {
    SkillFile {
        skill: Skill::new(source, path, SkillHeader::default()),
        status: FileStatus::Broken,
        diagnostics: vec![error],
    }
}

/// Agents' tools may follow a link from a global skills folder to another folder, but not to a single file.
fn is_unreadable_for_tools(skill: &Skill, source: &Source) -> bool {
    if skill.scope != Scope::Global || !skill.path.is_symlink() {
        return false;
    }
    let Ok(target) = skill.path.canonicalize() else {
        return false;
    };
    let contains_target = |folder: &Utf8Path| {
        folder
            .canonicalize()
            .is_ok_and(|folder| target.starts_with(folder))
    };
    !contains_target(skill.folder()) && !contains_target(&source.path)
}
