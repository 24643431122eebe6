//! Puts the bodies of skills into a prompt.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_registry::{Skill, Skills};

use crate::{prompts, rules::Judge, start_error::StartError};

const MAX_BYTES: usize = 1024 * 1024;

/// The part of a prompt that holds skills, each once.
pub(super) struct SkillSection {
    available: Arc<Skills>,
    judge: Arc<Judge>,
    added: Vec<Utf8PathBuf>,
    pub(super) text: String,
}

impl SkillSection {
    pub(super) fn new(available: Skills, judge: Arc<Judge>) -> Self {
        Self {
            available: Arc::new(available),
            judge,
            added: Vec::new(),
            text: String::new(),
        }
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
        if self.added.contains(&skill.path) {
            return Ok(());
        }
        let unusable = |why: &str| {
            StartError::Skill(format!(
                "the skill `{}` ({}) can't be used: {why}",
                skill.name, skill.path
            ))
        };
        if let Some(ruling) = self.judge.withholding_from_prompt(&skill.path, is_chosen) {
            return Err(unusable(&ruling.reason));
        }
        let body = skill.body().map_err(|fault| unusable(&fault.to_string()))?;
        if self.text.len() + body.len() > MAX_BYTES {
            return Err(unusable("skills may hold 1 MiB in all"));
        }
        self.text.push_str(&prompts::skill(skill, &body));
        self.added.push(skill.path.clone());
        Ok(())
    }
}
