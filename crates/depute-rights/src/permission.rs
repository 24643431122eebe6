use std::fmt;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::CallPattern;

/// What becomes of a call. The stricter is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It runs.
    Allow,
    /// A person decides.
    Ask,
    /// It is refused.
    Deny,
}

/// In lower case.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// One rule: a verdict on some calls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Permission {
    /// Its verdict.
    pub verdict: Verdict,
    /// The calls that it is about.
    pub calls: CallPattern,
    /// Where it was written: a file or a flag.
    pub source: String,
    /// A folder from which a path that starts with one `/` counts, beside the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Utf8PathBuf>,
}

impl Permission {
    /// The `source` of an agent's own patterns.
    pub const AGENT_FILE: &str = "the agent's file";

    /// Whether an agent's file wrote it.
    pub fn is_agents(&self) -> bool {
        self.source == Self::AGENT_FILE
    }

    /// A rule from `source`.
    pub fn new(verdict: Verdict, calls: CallPattern, source: impl Into<String>) -> Self {
        Self {
            verdict,
            calls,
            source: source.into(),
            root: None,
        }
    }
}

/// Patterns that narrow an agent. The last that matches wins, and [`Verdict::Allow`] only leaves a call to the user's say.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PatternList {
    pub entries: Vec<Permission>,
    /// The one tool that it binds, unless it binds every tool that does such a thing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
    /// As OpenCode has it: `*` crosses folders, and `?` is a character of a command too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_loose: bool,
}

impl From<Permission> for PatternList {
    fn from(permission: Permission) -> Self {
        Self {
            entries: vec![permission],
            ..Self::default()
        }
    }
}
