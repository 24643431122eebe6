//! Puts skills' bodies into a prompt.

use depute_registry::Skill;
use depute_types::Restrictions;

use super::{Plan, planner::Planner};
use crate::{error::StartError, prompts};

const MAX_BYTES: usize = 1024 * 1024;

impl Planner {
    /// The text for the skills that an agent's file `names`, of which a missing one is a warning, and for those that a
    /// person has `chosen`, of which it is an error.
    pub(crate) fn skills(
        &self,
        plan: &mut Plan,
        names: &[String],
        chosen: &[String],
    ) -> Result<String, StartError> {
        if names.is_empty() && chosen.is_empty() {
            return Ok(String::new());
        }
        let (skills, mut text, mut taken) = (self.registry.skills(), String::new(), Vec::new());
        let mut add = |skill: &Skill, is_chosen| {
            if !taken.contains(&skill.path) {
                let body = self.skill_body(
                    skill,
                    &plan.restrictions,
                    is_chosen,
                    MAX_BYTES.saturating_sub(text.len()),
                )?;
                text.push_str(&prompts::skill(skill, &body));
                taken.push(skill.path.clone());
            }
            Ok(())
        };
        for name in chosen {
            skills
                .find(name, None)
                .map_err(|error| error.to_string())
                .and_then(|skill| add(skill, true))
                .map_err(StartError::Skill)?;
        }
        for name in names {
            if let Err(why) = skills
                .find_for(name, &plan.name)
                .map_err(|error| error.to_string())
                .and_then(|skill| add(skill, false))
            {
                plan.warnings.push(format!(
                    "the agent `{}` goes without a skill: {why}",
                    plan.name
                ));
            }
        }
        Ok(text)
    }

    fn skill_body(
        &self,
        skill: &Skill,
        within: &Restrictions,
        is_chosen: bool,
        room: usize,
    ) -> Result<String, String> {
        let body = match self
            .rulebook
            .judge(within)
            .withholding_from_prompt(&skill.path, is_chosen)
        {
            Some(ruling) => Err(ruling.reason),
            None => skill.body().map_err(|fault| fault.to_string()),
        };
        let fitting = |body: String| {
            if body.len() > room {
                Err("skills may hold 1 MiB in all".into())
            } else {
                Ok(body)
            }
        };
        body.and_then(fitting).map_err(|why| {
            format!(
                "the skill `{}` ({}) can't be used: {why}",
                skill.name, skill.path
            )
        })
    }
}
