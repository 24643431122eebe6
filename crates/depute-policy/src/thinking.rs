use depute_types::{ModelSpec, ThinkingLevel, Wire};
use serde::Serialize;

use crate::{Policy, Rule};

/// A thinking level, and how it came about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ThinkingChoice {
    /// What the request carries.
    pub value: Option<ThinkingLevel>,
    /// The rule that won.
    pub rule: Rule,
    /// What that rule asked for, which differs where the model lacks the level.
    pub requested: Option<ThinkingLevel>,
}

impl ThinkingChoice {
    /// The level that a flag asks for, or none: the main agent's choice.
    pub fn by_flag(requested: Option<ThinkingLevel>, model: Option<&ModelSpec>) -> Self {
        Self::first(&[(Rule::Flag, requested)], model)
    }

    fn first(steps: &[(Rule, Option<ThinkingLevel>)], model: Option<&ModelSpec>) -> Self {
        let &(rule, requested) = steps
            .iter()
            .find(|(_, level)| level.is_some())
            .unwrap_or(&(Rule::None, None));
        let value = requested
            .and_then(|level| model.map_or(requested, |model| nearest_level(level, model)));
        Self {
            value,
            rule,
            requested,
        }
    }
}

fn nearest_level(level: ThinkingLevel, model: &ModelSpec) -> Option<ThinkingLevel> {
    model
        .thinking
        .range(level..)
        .next()
        .or(model.thinking.last_key_value())
        .map(|(&level, _)| level)
}

impl Policy {
    /// Chooses a sub-agent's level: the `flag`, the `agent_file`, the settings, the model's default.
    /// A level that the `model` lacks moves to the next above, else the next below.
    pub fn thinking(
        &self,
        flag: Option<ThinkingLevel>,
        agent_file: Option<ThinkingLevel>,
        model: Option<&ModelSpec>,
    ) -> ThinkingChoice {
        let reasons_on_responses =
            model.is_some_and(|model| model.wire == Wire::Responses && model.reasons);
        let model_default = reasons_on_responses.then_some(ThinkingLevel::Low);
        let steps = [
            (Rule::Flag, flag),
            (Rule::AgentFile, agent_file),
            (Rule::Settings, self.thinking_level),
            (Rule::ModelDefault, model_default),
        ];
        ThinkingChoice::first(&steps, model)
    }
}
