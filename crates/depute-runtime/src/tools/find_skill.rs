//! `find_skill`, which a main agent has only when its prompt can't list every skill.

use std::cmp::Reverse;

use depute_registry::{Registry, Skill};
use depute_types::{
    Arguments, BoxFuture, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
    tool_arguments,
};
use serde_json::Value;

use crate::{prompts, threads::blocking};

const MAX_RESULTS: usize = 20;
const MAX_WORDS: usize = 50;

tool_arguments! {
    struct FindSkillArguments {
        query: String,
    }
}

pub(crate) struct FindSkill(pub(crate) Registry);

impl Tool for FindSkill {
    fn spec(&self) -> ToolSpec {
        let description = "Finds skills by words of their names and descriptions.";
        ToolSpec::new(
            "find_skill",
            Effect::Read,
            description,
            FindSkillArguments::schema(),
        )
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        let registry = self.0.clone();
        Box::pin(blocking(move || {
            let FindSkillArguments { query } = serde_json::from_value(arguments)?;
            Ok(find(&registry.skills().active, &query.to_lowercase()).into())
        }))
    }
}

fn find(skills: &[Skill], query: &str) -> String {
    let words: Vec<&str> = query
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .take(MAX_WORDS)
        .collect();
    let offered = skills.iter().filter(|skill| skill.offered);
    let mut found: Vec<_> = offered
        .map(|skill| (score(skill, &words), skill))
        .filter(|(score, _)| *score > 0)
        .collect();
    found.sort_by_key(|(score, _)| Reverse(*score));

    let mut text = format!("{} skills match, the best first:", found.len());
    for (_, skill) in found.iter().take(MAX_RESULTS) {
        text.push_str(&prompts::skill_line(skill, 400));
    }
    text
}

/// A word counts most as the whole name, less as a part of it, and least in the description.
fn score(skill: &Skill, words: &[&str]) -> usize {
    let name = skill.name.to_lowercase();
    let description = skill
        .description
        .as_deref()
        .unwrap_or_default()
        .to_lowercase();
    let score_of = |word: &&str| {
        4 * usize::from(name == *word)
            + 2 * usize::from(name.contains(word))
            + usize::from(description.contains(word))
    };
    words.iter().map(score_of).sum()
}
