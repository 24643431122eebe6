//! The skills and commands that were found, and which one each name means.

mod loading;

use camino::Utf8PathBuf;
use depute_definition::{Diagnostic, name_key};
use depute_text::{closest, cut};
use serde::Serialize;

use crate::{FileStatus, Skill};

/// One `SKILL.md` or command, whether it is in use or not. Its JSON is what `depute skills --json` prints.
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
    #[error(
        "the skill `{name}` is withheld from models, as by `disable-model-invocation`; pass `--skill` to use it"
    )]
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

    /// Finds the skill that a person means by `/name`. Letter case doesn't matter, and a prefix such as a plugin's may
    /// be left out if only one skill has the rest of the name.
    pub fn find_typed(&self, name: &str) -> Result<&Skill, SkillError> {
        if self.file_named(name).is_some() {
            return self.find(name, None);
        }
        let only_skill_whose = |part_of: fn(&str) -> &str| {
            let mut skills = self
                .active
                .iter()
                .filter(|skill| part_of(&skill.name).eq_ignore_ascii_case(name));
            skills.next().filter(|_| skills.next().is_none())
        };
        match only_skill_whose(|full| full).or_else(|| only_skill_whose(without_prefix)) {
            Some(skill) => Ok(skill),
            None => self.find(name, None),
        }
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
        let in_plugin = names.clone().find(|full| without_prefix(full) == name);
        in_plugin.or_else(|| closest(name, names))
    }
}

fn without_prefix(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}
