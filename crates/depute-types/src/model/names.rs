use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use depute_text::suggest;

/// A text that names no model or level.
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

    /// Such as `anthropic`.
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
        let splits = ["/", "::"]
            .into_iter()
            .filter_map(|separator| text.split_once(separator));
        match splits
            .min_by_key(|(provider, _)| provider.len())
            .map(|(p, id)| (p.trim(), id.trim()))
        {
            Some((provider, id)) if !provider.is_empty() && !id.is_empty() => {
                Ok(Self::new(provider, id))
            }
            _ => Err(ParseError(format!(
                "`{text}` is not a model; write `provider/id`, such as `anthropic/claude-sonnet-5-5`"
            ))),
        }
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

    /// Its name in files and flags.
    pub fn as_str(self) -> &'static str {
        ["off", "minimal", "low", "medium", "high", "xhigh"][self as usize]
    }
}

/// Takes any letter case, with or without `-` and `_`.
impl FromStr for ThinkingLevel {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let name = text.trim().to_lowercase().replace(['-', '_'], "");
        Self::ALL
            .iter()
            .copied()
            .find(|level| level.as_str() == name)
            .ok_or_else(|| {
                let hint = suggest(text, Self::ALL.iter().map(|level| level.as_str()));
                ParseError(format!("`{text}` is not a thinking level; {hint}"))
            })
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
        f.pad(["messages", "responses", "chat", "gemini"][*self as usize])
    }
}
