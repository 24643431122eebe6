use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Severity, SkillHeader, name_key};
use depute_text::{closest, cut};
use serde::Serialize;

use crate::{
    FileStatus, Registry, Scope, files, folders::Source, plugins::Plugin, skill_search::search,
};

/// A folder with a `SKILL.md`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skill {
    /// Its name, or its folder's if it gives none.
    pub name: String,
    /// When to use it.
    pub description: Option<String>,
    /// Its scope; a bundled skill's is [`Scope::Builtin`].
    pub scope: Scope,
    /// Its `SKILL.md`.
    pub path: Utf8PathBuf,
    /// Whether a model may choose it. A person always may.
    pub offered: bool,
    /// The other tool in whose folder it lies.
    pub imported_from: Option<&'static str>,
    /// The folder of the plugin that it came with.
    pub plugin: Option<Utf8PathBuf>,
}

/// What became of one `SKILL.md`. Its JSON is what `depute skills --json` prints.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SkillFile {
    /// The skill, as far as it could be read.
    #[serde(flatten)]
    pub skill: Skill,
    /// What became of it.
    pub status: FileStatus,
    /// Why it has that status.
    pub diagnostics: Vec<Diagnostic>,
}

/// The skills that serve a project.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Skills {
    /// The winner of each name, in order of precedence.
    pub active: Vec<Skill>,
    /// Every file, whatever became of it, in order of precedence.
    pub files: Vec<SkillFile>,
}

impl Skill {
    /// The folder in which its other files lie.
    pub fn folder(&self) -> &Utf8Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// What follows its frontmatter. Nothing in it is run.
    pub fn body(&self) -> Result<String, Diagnostic> {
        let bytes = files::read(&self.path)?;
        let body = depute_frontmatter::body(&depute_frontmatter::decode(&bytes)?)?
            .trim()
            .replace("\r\n", "\n");
        Ok(self
            .plugin
            .as_ref()
            .map_or(body.clone(), |root| Plugin::fill(root, &body)))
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
    /// The skills as they are now.
    pub fn skills(&self) -> Skills {
        let (mut skills, mut holders) = (Skills::default(), HashMap::<_, Utf8PathBuf>::new());
        for source in self.folders().skill_sources() {
            let project = self
                .folders()
                .project()
                .filter(|_| source.scope == Scope::Project);
            let bound = source
                .plugin
                .as_ref()
                .map(|plugin| plugin.root.as_path())
                .or(project);
            for (path, fault) in search(&source.folder, bound) {
                // Nothing behind such a link may be read, so it has no name to take.
                let takes_name = fault.is_none();
                let (skill, fault) = read(&source, path, fault);
                let key = name_key(&skill.name);
                let holder = holders
                    .get(&key)
                    .map(|holder| format!("shadowed by {holder}"));
                if takes_name {
                    holders.entry(key).or_insert_with(|| skill.path.clone());
                }
                let (status, diagnostics) = match (fault, holder) {
                    (Some(fault), _) => (FileStatus::Broken, vec![fault]),
                    (None, Some(note)) => (
                        FileStatus::Shadowed,
                        vec![Diagnostic::new(Severity::Note, note)],
                    ),
                    (None, None) => {
                        skills.active.push(skill.clone());
                        (
                            FileStatus::Active,
                            Vec::from_iter(out_of_reach(&skill, &source)),
                        )
                    }
                };
                skills.files.push(SkillFile {
                    skill,
                    status,
                    diagnostics,
                });
            }
        }
        skills
    }
}

/// Agents may read the folder that a link in a skills folder leads to, but not a single file.
fn out_of_reach(skill: &Skill, source: &Source) -> Option<Diagnostic> {
    let real = (skill.scope == Scope::Global && skill.path.is_symlink())
        .then(|| skill.path.canonicalize().ok())??;
    let holds_it = |folder: &Utf8Path| {
        folder
            .canonicalize()
            .is_ok_and(|folder| real.starts_with(folder))
    };
    let warning = Diagnostic::warning(
        "this file is a link out of its folder, so an agent's tools can't read it",
    );
    (!holds_it(skill.folder()) && !holds_it(&source.folder))
        .then(|| warning.with_help("link the skill's whole folder instead"))
}

fn read(
    source: &Source,
    path: Utf8PathBuf,
    fault: Option<Diagnostic>,
) -> (Skill, Option<Diagnostic>) {
    let header = || SkillHeader::of(&depute_frontmatter::decode(&files::read(&path)?)?);
    let (header, fault) = match fault.map_or_else(header, Err) {
        Ok(header) => (header, None),
        Err(fault) => (SkillHeader::default(), Some(fault)),
    };
    let folder = path
        .parent()
        .and_then(Utf8Path::file_name)
        .unwrap_or_default();
    let (own, plugin) = (
        header.name.as_deref().unwrap_or(folder),
        source.plugin.as_deref(),
    );
    let skill = Skill {
        name: plugin.map_or(own.into(), |plugin| format!("{}:{own}", plugin.name)),
        description: header.description,
        scope: source.scope,
        path,
        offered: !header.hidden,
        imported_from: source.imported_from,
        plugin: plugin.map(|plugin| plugin.root.clone()),
    };
    (skill, fault)
}
