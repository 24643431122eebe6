//! Puts the bodies of skills into a prompt.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_definition::Part;
use depute_registry::{Skill, Skills};

use crate::{prompts, rules::Judge, start_error::StartError};

const MAX_BYTES: usize = 1024 * 1024;

/// The part of a prompt that holds skills, each once.
pub(super) struct SkillSection {
    available: Arc<Skills>,
    judge: Arc<Judge>,
    project: Utf8PathBuf,
    pub(super) loaded: Vec<LoadedSkill>,
}

/// One skill in a system prompt.
#[derive(Debug)]
pub(super) struct LoadedSkill {
    pub(super) skill: Skill,
    /// Its part of the prompt, in which the placeholders for arguments are still open.
    pub(super) text: String,
    body: String,
    project: Utf8PathBuf,
    /// Whether a person has chosen it, and not an agent's file.
    is_chosen: bool,
}

impl LoadedSkill {
    /// Its part of the prompt with the `task` as its arguments, and its embedded commands.
    pub(super) fn with_task(&self, task: &str) -> (String, Vec<String>) {
        // An agent's own skill is mostly background knowledge, in which `$1` is a part of some script.
        let takes_arguments = self.is_chosen || self.body.contains("$ARGUMENTS");
        self.render(takes_arguments.then_some(task))
    }

    fn render(&self, arguments: Option<&str>) -> (String, Vec<String>) {
        let mut body = String::new();
        let mut commands = Vec::new();
        for part in self.skill.fill(&self.body, arguments, &self.project) {
            match part {
                Part::Text(text) => body.push_str(&text),
                Part::Command(command) => {
                    body.push_str(&prompts::embedded_command(&command));
                    commands.push(command);
                }
            }
        }
        (prompts::skill(&self.skill, &body), commands)
    }
}

impl SkillSection {
    pub(super) fn new(available: Skills, judge: Arc<Judge>, project: Utf8PathBuf) -> Self {
        Self {
            available: Arc::new(available),
            judge,
            project,
            loaded: Vec::new(),
        }
    }

    pub(super) fn text(&self) -> String {
        self.loaded.iter().map(|loaded| &*loaded.text).collect()
    }

    /// Adds the skills that a person has chosen. One that can't be used is an error.
    pub(super) fn add_chosen(&mut self, names: &[String]) -> Result<(), StartError> {
        let available = self.available.clone();
        for name in names {
            let skill = available
                .find(name, None)
                .map_err(|error| StartError::Skill(error.to_string()))?;
            self.add(skill, true)?;
        }
        Ok(())
    }

    /// Adds the skills that the file of `agent` names, and gives a warning for each that can't be used.
    pub(super) fn add_named_by(&mut self, agent: &str, names: &[String]) -> Vec<String> {
        let available = self.available.clone();
        let mut warnings = Vec::new();
        for name in names {
            let found = available
                .find_for(name, agent)
                .map_err(|error| StartError::Skill(error.to_string()));
            if let Err(error) = found.and_then(|skill| self.add(skill, false)) {
                warnings.push(format!("the agent `{agent}` goes without a skill: {error}"));
            }
        }
        warnings
    }

    fn add(&mut self, skill: &Skill, is_chosen: bool) -> Result<(), StartError> {
        if self
            .loaded
            .iter()
            .any(|loaded| loaded.skill.path == skill.path)
        {
            return Ok(());
        }
        let body = read_body(skill, &self.judge, is_chosen)?;
        let bytes: usize = self.loaded.iter().map(|loaded| loaded.text.len()).sum();
        if bytes + body.len() > MAX_BYTES {
            return Err(unusable(skill, "skills may hold 1 MiB in all"));
        }
        let mut loaded = LoadedSkill {
            skill: skill.clone(),
            text: String::new(),
            body,
            project: self.project.clone(),
            is_chosen,
        };
        (loaded.text, _) = loaded.render(None);
        self.loaded.push(loaded);
        Ok(())
    }
}

/// The body of a skill as it is written, unless a rule withholds it. A person may have `chosen` it.
pub(crate) fn read_body(
    skill: &Skill,
    judge: &Judge,
    is_chosen: bool,
) -> Result<String, StartError> {
    if let Some(ruling) = judge.withholding_from_prompt(&skill.path, is_chosen) {
        return Err(unusable(skill, &ruling.reason));
    }
    skill
        .written_body()
        .map_err(|fault| unusable(skill, &fault.to_string()))
}

fn unusable(skill: &Skill, why: &str) -> StartError {
    StartError::Skill(format!(
        "the skill `{}` ({}) can't be used: {why}",
        skill.name, skill.path
    ))
}
