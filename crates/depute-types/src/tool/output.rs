//! What a call returns, whether it succeeds or fails.

use crate::{Image, Status};

/// What a successful call returns.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// The text for the model to read.
    pub text: String,
    /// Images for the model to look at.
    pub images: Vec<Image>,
    /// What the call has changed, for a person who [watches](crate::ToolContext::is_watched). The model doesn't get it.
    pub diff: Option<String>,
    /// A command's exit code, if the call was [a script's](crate::ToolContext::is_for_script).
    pub exit_code: Option<i32>,
}

impl<T: Into<String>> From<T> for ToolOutput {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            images: Vec::new(),
            diff: None,
            exit_code: None,
        }
    }
}

/// Why a call failed, in words that the model can act on. The run continues, unless it [stops](Self::stopping) the agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolError {
    message: String,
    stops_as: Option<Status>,
    is_denial: bool,
}

impl ToolError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            stops_as: None,
            is_denial: false,
        }
    }

    /// The error of a call that a rule, a guard or a person refused.
    pub fn denial(message: impl Into<String>) -> Self {
        Self {
            is_denial: true,
            ..Self::new(message)
        }
    }

    /// Whether the call was [refused](Self::denial).
    pub fn is_denial(&self) -> bool {
        self.is_denial
    }

    /// This error, with `change` applied to its message.
    #[must_use]
    pub fn map_message(mut self, change: impl FnOnce(String) -> String) -> Self {
        self.message = change(self.message);
        self
    }

    /// An error that ends the calling agent with this status, as when the budget is spent. The model isn't told, and
    /// the call runs again if the agent is resumed.
    pub fn stopping(status: Status, reason: impl Into<String>) -> Self {
        Self {
            stops_as: Some(status),
            ..Self::new(reason)
        }
    }

    /// The status with which this error ends the calling agent, if it does.
    pub fn stops_as(&self) -> Option<Status> {
        self.stops_as
    }
}

impl std::fmt::Display for ToolError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

/// Lets a tool use `?` on any error.
impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}
