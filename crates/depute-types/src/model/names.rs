//! The names of models, thinking levels and wires.

use std::{fmt, str::FromStr, sync::Arc};

use depute_text::suggest;
use serde::{Deserialize, Serialize};

/// The error for a text that is not the name of a model, or of a thinking level.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// A provider and one of its models, written `provider/id` or `provider::id`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ModelRef {
    provider: Arc<str>,
    id: Arc<str>,
}

impl ModelRef {
    /// The model `id` of `provider`.
    pub fn new(provider: &str, id: &str) -> Self {
        Self {
            provider: provider.into(),
            id: id.into(),
        }
    }

    /// The provider's name, such as `anthropic`.
    pub fn provider(&self) -> &str {
        &self.provider
    }

    /// The provider's own name for the model.
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl FromStr for ModelRef {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // An id may contain either separator, so the one that comes first ends the provider.
        let first_split = ["/", "::"]
            .into_iter()
            .filter_map(|separator| text.split_once(separator))
            .min_by_key(|(provider, _)| provider.len());
        if let Some((provider, id)) = first_split {
            let provider = provider.trim();
            let id = id.trim();
            if !provider.is_empty() && !id.is_empty() {
                return Ok(Self::new(provider, id));
            }
        }
        Err(ParseError(format!(
            "`{text}` is not a model; write `provider/id`, such as `anthropic/claude-sonnet-5-5`"
        )))
    }
}

impl TryFrom<String> for ModelRef {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

impl From<ModelRef> for String {
    fn from(model: ModelRef) -> Self {
        model.to_string()
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.id)
    }
}

/// How hard a model thinks before it answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
}

impl ThinkingLevel {
    /// Every level, from least to most.
    pub const ALL: &[Self] = &[
        Self::Off,
        Self::Minimal,
        Self::Low,
        Self::Medium,
        Self::High,
        Self::Xhigh,
    ];

    /// The level's name in files and flags.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
        }
    }
}

/// Takes any letter case, with or without `-` and `_`.
impl FromStr for ThinkingLevel {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let name = text.trim().to_lowercase().replace(['-', '_'], "");
        if let Some(level) = Self::ALL.iter().find(|level| level.as_str() == name) {
            return Ok(*level);
        }
        let hint = suggest(text, Self::ALL.iter().map(|level| level.as_str()));
        Err(ParseError(format!(
            "`{text}` is not a thinking level; {hint}"
        )))
    }
}

impl TryFrom<String> for ThinkingLevel {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

impl fmt::Display for ThinkingLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The protocol on which a model is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Wire {
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
    /// OpenAI's Chat Completions, and the many servers that follow it.
    Chat,
    /// Google's `streamGenerateContent`.
    Gemini,
}

impl fmt::Display for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Messages => "messages",
            Self::Responses => "responses",
            Self::Chat => "chat",
            Self::Gemini => "gemini",
        };
        f.pad(name)
    }
}
