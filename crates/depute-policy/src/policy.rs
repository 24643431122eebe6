//! The inputs to a choice of model or thinking level, and the rules that can win it.

use std::{collections::BTreeMap, fmt};

use depute_catalog::Catalog;
use depute_types::{ModelRef, ThinkingLevel};
use serde::Serialize;

/// The catalogue, and the user's defaults for sub-agents.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Policy {
    /// The providers and their models.
    pub catalog: Catalog,
    /// The default sub-agent model, as written.
    pub model: Option<String>,
    /// The default sub-agent thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// Maps a written model, in any letter case, to another.
    pub aliases: BTreeMap<String, String>,
}

impl Policy {
    /// A policy without defaults or aliases.
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            model: None,
            thinking_level: None,
            aliases: BTreeMap::new(),
        }
    }

    /// What `written` stands for. An alias is followed once, so aliases can't loop.
    pub fn unalias<'a>(&'a self, written: &'a str) -> &'a str {
        let wanted = alias_key(written);
        match self
            .aliases
            .iter()
            .find(|(alias, _)| alias_key(alias) == wanted)
        {
            Some((_, target)) => target,
            None => written,
        }
    }
}

/// One spelling for all ways to write a model's name, such as `a::b` and `A/B`.
fn alias_key(name: &str) -> String {
    match name.parse::<ModelRef>() {
        Ok(model) => model.to_string().to_lowercase(),
        Err(_) => name.trim().to_lowercase(),
    }
}

/// A value, and the rule that chose it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Choice<T> {
    /// What was chosen.
    pub value: T,
    /// The rule that chose it.
    pub rule: Rule,
}

/// The rules that choose a model or a thinking level, in order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// The caller said so.
    Flag,
    /// The agent's file.
    AgentFile,
    /// The user's default for sub-agents.
    Settings,
    /// The cheap default of the session's provider.
    ProviderDefault,
    /// The session model.
    Session,
    /// `low`, for a reasoning model on the Responses API.
    ModelDefault,
    /// No rule applied.
    None,
}

/// Writes the rule for people, to follow "chosen by".
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Flag => "the flag",
            Self::AgentFile => "the agent file",
            Self::Settings => "the sub-agent default in the settings",
            Self::ProviderDefault => "the provider's cheap default",
            Self::Session => "the session model",
            Self::ModelDefault => "the default for reasoning models on the Responses API",
            Self::None => "no rule applies",
        })
    }
}
