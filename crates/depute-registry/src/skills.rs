use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, SkillHeader, name_key};

use crate::{Registry, Scope, files};

/// A folder with a `SKILL.md`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skill {
    /// Its name, or its folder's if it gives none.
    pub name: String,
    /// When to use it.
    pub description: Option<String>,
    /// Its scope; a bundled skill's is [`Scope::Builtin`].
    pub scope: Scope,
    /// Its `SKILL.md`.
    pub path: Utf8PathBuf,
}

/// The skills that serve a project.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skills {
    /// The winner of each name, in order of precedence.
    pub active: Vec<Skill>,
    /// Each `SKILL.md` that can't be used, and why.
    pub broken: Vec<(Utf8PathBuf, Diagnostic)>,
}

impl Registry {
    /// The skills as they are now.
    pub fn skills(&self) -> Skills {
        let (mut skills, mut taken) = (Skills::default(), HashSet::new());
        for &scope in Scope::ALL {
            let listing = self.folders().skills(scope).and_then(|folder| folder.read_dir_utf8().ok());
            let mut folders: Vec<_> =
                listing.into_iter().flatten().flatten().map(|item| item.into_path()).collect();
            folders.sort();
            for folder in folders {
                let path = folder.join("SKILL.md");
                if !path.exists() {
                    continue;
                }
                if scope == Scope::Project && self.leaves_project(&path) {
                    // Nothing there may be read, so it has no name to take.
                    let error =
                        Diagnostic::error("this skill is behind a link that leads out of the project");
                    skills.broken.push((
                        path,
                        error.with_help("copy it in, or link it into the global skills folder"),
                    ));
                    continue;
                }
                let folder_name = folder.file_name().unwrap_or_default();
                match files::read(&path)
                    .and_then(|bytes| SkillHeader::of(&depute_frontmatter::decode(&bytes)?))
                {
                    Ok(SkillHeader { name, description, .. }) => {
                        let name = name.unwrap_or_else(|| folder_name.to_owned());
                        if taken.insert(name_key(&name)) {
                            skills.active.push(Skill { name, description, scope, path });
                        }
                    }
                    Err(error) => {
                        taken.insert(name_key(folder_name));
                        skills.broken.push((path, error));
                    }
                }
            }
        }
        skills
    }

    fn leaves_project(&self, path: &Utf8Path) -> bool {
        let root = self.folders().project().and_then(|root| root.canonicalize().ok());
        !root.is_some_and(|root| path.canonicalize().is_ok_and(|real| real.starts_with(root)))
    }
}
