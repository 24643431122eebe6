//! `find_skill`, which a main agent has only when its prompt can't list every skill.

use std::cmp::Reverse;

use depute_registry::{Registry, Skill};
use depute_types::{
    BoxFuture, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, arguments_schema,
};
use serde_json::Value;

use crate::{prompts, threads::blocking};

const MAX_FOUND: usize = 20;

pub(crate) struct FindSkill(pub(crate) Registry);

impl Tool for FindSkill {
    fn spec(&self) -> ToolSpec {
        let parameters = arguments_schema(&[("query", ("string", true), "")]);
        ToolSpec::new(
            "find_skill",
            Effect::Read,
            "Finds skills by words of their names and descriptions.",
            parameters,
        )
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        let (registry, query) = (
            self.0.clone(),
            arguments["query"]
                .as_str()
                .unwrap_or_default()
                .to_lowercase(),
        );
        Box::pin(blocking(move || {
            Ok(find(&registry.skills().active, &query).into())
        }))
    }
}

fn find(skills: &[Skill], query: &str) -> String {
    let words = Vec::from_iter(
        query
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .take(50),
    );
    let score = |skill: &Skill| {
        let (name, description) = (
            skill.name.to_lowercase(),
            skill
                .description
                .as_deref()
                .unwrap_or_default()
                .to_lowercase(),
        );
        let worth = |&word: &&str| {
            4 * usize::from(name == word)
                + 2 * usize::from(name.contains(word))
                + usize::from(description.contains(word))
        };
        words.iter().map(worth).sum::<usize>()
    };
    let mut found = Vec::from_iter(
        skills
            .iter()
            .filter(|it| it.offered)
            .map(|it| (score(it), it))
            .filter(|it| it.0 > 0),
    );
    found.sort_by_key(|(score, _)| Reverse(*score));
    let lines = found
        .iter()
        .take(MAX_FOUND)
        .map(|(_, skill)| prompts::skill_line(skill, 400));
    format!(
        "{} skills match, the best first:{}",
        found.len(),
        String::from_iter(lines)
    )
}
