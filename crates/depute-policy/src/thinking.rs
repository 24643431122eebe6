//! Chooses a sub-agent's thinking level.

use depute_types::{ModelSpec, ThinkingLevel, Wire};
use serde::Serialize;

use crate::{Policy, Rule};

/// A thinking level, and how it came about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct ThinkingChoice {
    /// What the request carries.
    pub value: Option<ThinkingLevel>,
    /// The rule that won.
    pub rule: Rule,
    /// What that rule asked for, which differs where the model lacks the level.
    pub requested: Option<ThinkingLevel>,
}

impl ThinkingChoice {
    /// Chooses the main agent's level, which only a flag can set.
    pub fn by_flag(requested: Option<ThinkingLevel>, model: Option<&ModelSpec>) -> Self {
        Self::first_requested(&[(Rule::Flag, requested)], model)
    }

    /// Takes the level of the first rule that asks for one.
    fn first_requested(
        requests: &[(Rule, Option<ThinkingLevel>)],
        model: Option<&ModelSpec>,
    ) -> Self {
        for &(rule, requested) in requests {
            if let Some(level) = requested {
                let value = match model {
                    Some(model) => nearest_level(level, model),
                    None => Some(level),
                };
                return Self {
                    value,
                    rule,
                    requested,
                };
            }
        }
        Self {
            value: None,
            rule: Rule::None,
            requested: None,
        }
    }
}

/// The lowest level of `model` that is at least `level`, or else its highest.
fn nearest_level(level: ThinkingLevel, model: &ModelSpec) -> Option<ThinkingLevel> {
    let at_least = model.thinking.range(level..).next();
    let (&nearest, _) = at_least.or(model.thinking.last_key_value())?;
    Some(nearest)
}

impl Policy {
    /// Chooses a sub-agent's level from the first source that gives one: the `flag`, the
    /// `agent_file`, the settings, or the model's default.
    ///
    /// A level that the `model` lacks moves to the next above, or else to the next below.
    pub fn thinking(
        &self,
        flag: Option<ThinkingLevel>,
        agent_file: Option<ThinkingLevel>,
        model: Option<&ModelSpec>,
    ) -> ThinkingChoice {
        let reasons_on_responses =
            model.is_some_and(|model| model.wire == Wire::Responses && model.reasons);
        let model_default = reasons_on_responses.then_some(ThinkingLevel::Low);
        let requests = [
            (Rule::Flag, flag),
            (Rule::AgentFile, agent_file),
            (Rule::Settings, self.thinking_level),
            (Rule::ModelDefault, model_default),
        ];
        ThinkingChoice::first_requested(&requests, model)
    }
}
