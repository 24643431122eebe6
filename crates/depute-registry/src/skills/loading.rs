//! Reads the files of skills, and settles which of them are active.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Diagnostic, Severity, SkillHeader, name_key};
use depute_types::{Hook, Owner};

use super::{SkillFile, Skills};
use crate::{
    FileStatus, Registry, Scope, Skill,
    claude_settings::WithheldSkills,
    commands, files,
    skill_search::{self, FoundSkill},
    source::Source,
};

impl Registry {
    /// Reads the skills and commands as they are now.
    pub fn skills(&self) -> Skills {
        let mut loader = Loader::default();
        for source in self.folders().skill_sources() {
            for found in self.search(&source) {
                loader.add(&source, found);
            }
        }
        let mut withheld = WithheldSkills::default();
        if self.folders().imports() {
            withheld = WithheldSkills::load(&self.folders().locations);
        }
        let mut files = loader.files;
        for file in &mut files {
            file.skill.offered &= !withheld.contains(&file.skill.name);
        }
        let active = files
            .iter()
            .filter(|file| file.status == FileStatus::Active)
            .map(|file| file.skill.clone())
            .collect();
        Skills { active, files }
    }

    /// The hooks of those agents, skills and commands that the project has brought or enabled.
    pub fn hooks_of_project(&self) -> Vec<Hook> {
        let mut hooks = Vec::new();
        for agent in self.agents().entries() {
            let own = agent.definition.iter().flat_map(|agent| &agent.hooks);
            hooks.extend(own.filter(|hook| !hook.is_users()).cloned());
        }
        let mut loader = Loader::default();
        let sources = self.folders().skill_sources();
        for source in sources
            .iter()
            .filter(|source| source.owner() == Owner::Project)
        {
            for found in self.search(source) {
                loader.add(source, found);
            }
        }
        hooks.extend(
            loader
                .files
                .iter()
                .flat_map(|file| file.skill.hooks())
                .cloned(),
        );
        hooks
    }

    fn search(&self, source: &Source) -> Vec<FoundSkill> {
        let boundary = match &source.plugin {
            Some(plugin) => Some(plugin.root.as_path()),
            None if source.rank.scope == Scope::Project => self.folders().project(),
            None => None,
        };
        match source.command_syntax {
            Some(_) => commands::search(source, boundary),
            None => skill_search::search(&source.path, boundary),
        }
    }
}

/// Reads skills in order of precedence.
#[derive(Default)]
struct Loader {
    files: Vec<SkillFile>,
    /// The position in `files` of the file that has each name, by that name's key.
    winners: HashMap<String, usize>,
}

impl Loader {
    fn add(&mut self, source: &Source, found: FoundSkill) {
        if let Some(error) = found.error {
            // This file isn't read, so its name is unknown and it blocks no other file.
            self.files.push(broken_file(source, found.path, error));
            return;
        }
        let mut file = match read_header(source, &found.path) {
            Ok(header) => active_file(source, found.path, header),
            Err(error) => broken_file(source, found.path, error),
        };
        let position = self.files.len();
        let winner = self
            .winners
            .entry(name_key(&file.skill.name))
            .or_insert(position);
        match self.files.get_mut(*winner) {
            // Whoever types the name of their own command means that command, and not a bundled skill.
            Some(earlier) if earlier.skill.scope == Scope::Builtin && file.skill.is_command => {
                earlier.give_way_to(&file.skill.path);
                *winner = position;
            }
            Some(earlier) => file.give_way_to(&earlier.skill.path),
            None => {}
        }
        self.files.push(file);
    }
}

fn read_header(source: &Source, path: &Utf8Path) -> Result<SkillHeader, Diagnostic> {
    if let Some(syntax) = source.command_syntax {
        return commands::read_header(path, syntax);
    }
    let mut header = SkillHeader::of(&files::read_text(path)?)?;
    header.hidden |= is_withheld_by_codex(path);
    Ok(header)
}

/// Whether the file for Codex that lies beside this `SKILL.md` says that only a person may choose the skill.
fn is_withheld_by_codex(skill_file: &Utf8Path) -> bool {
    let Ok(text) = files::read_text(&skill_file.with_file_name("agents/openai.yaml")) else {
        return false;
    };
    let settings = text.lines().filter_map(|line| line.split('#').next());
    let mut values = settings.filter_map(|line| line.split("allow_implicit_invocation").nth(1));
    values.any(|value| !value.to_lowercase().contains("true"))
}

fn active_file(source: &Source, path: Utf8PathBuf, header: SkillHeader) -> SkillFile {
    let skill = Skill::new(source, path, header);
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
    if skill.scope != Scope::Global || skill.is_command || !skill.path.is_symlink() {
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

impl SkillFile {
    fn give_way_to(&mut self, winner: &Utf8Path) {
        if self.status == FileStatus::Active {
            self.status = FileStatus::Shadowed;
            self.diagnostics = vec![Diagnostic::new(
                Severity::Note,
                format!("shadowed by {winner}"),
            )];
        }
    }
}
