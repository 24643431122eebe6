//! Rules: a verdict on some calls, and where it was written.

use std::fmt;

use camino::Utf8PathBuf;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::CallPattern;

/// What happens to a call. A stricter verdict compares as greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The call runs.
    Allow,
    /// A person decides.
    Ask,
    /// The call is refused.
    Deny,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// Where a rule was written. It is stored as the text that it displays.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RuleSource {
    /// The file of the agent that the rule restricts. Such a rule can't approve a call.
    AgentFile,
    /// A place of the user's, such as a settings file or a flag, by the name that messages give it.
    User(String),
    /// A file of settings that came with the project. Unlike the user's, its rules never open a private host.
    Project(String),
}

impl RuleSource {
    /// How [`Self::AgentFile`] is displayed. Records store this text, so it must not change.
    const AGENT_FILE: &str = "the agent's file";

    /// The name that messages give this source.
    pub fn as_str(&self) -> &str {
        match self {
            Self::AgentFile => Self::AGENT_FILE,
            Self::User(name) | Self::Project(name) => name,
        }
    }
}

impl From<String> for RuleSource {
    fn from(name: String) -> Self {
        Self::User(name)
    }
}

impl From<&str> for RuleSource {
    fn from(name: &str) -> Self {
        Self::User(name.to_owned())
    }
}

impl fmt::Display for RuleSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for RuleSource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for RuleSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Ok(if name == Self::AGENT_FILE {
            Self::AgentFile
        } else {
            Self::User(name)
        })
    }
}

/// One rule: a verdict on some calls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Permission {
    /// What happens to the calls.
    pub verdict: Verdict,
    /// The calls that the rule is about.
    pub calls: CallPattern,
    /// Where the rule was written.
    pub source: RuleSource,
    /// A folder to which a path that starts with one `/` is relative, as well as to the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Utf8PathBuf>,
    /// The paths that a rule about files doesn't cover, as `!` gives them in `.gitignore`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<CallPattern>,
}

impl Permission {
    /// Creates a rule. A string as its `source` names a [place of the user's](RuleSource::User).
    pub fn new(verdict: Verdict, calls: CallPattern, source: impl Into<RuleSource>) -> Self {
        Self {
            verdict,
            calls,
            source: source.into(),
            root: None,
            exceptions: Vec::new(),
        }
    }

    /// Whether the rule was written in an agent's file, and not by the user.
    pub fn is_from_agent_file(&self) -> bool {
        self.source == RuleSource::AgentFile
    }
}

/// An ordered list of rules that restricts an agent. The last rule that matches a call wins.
///
/// Here [`Verdict::Allow`] approves nothing: it leaves the call to the user's own rules.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PatternList {
    /// The rules, in the order in which they were written.
    pub entries: Vec<Permission>,
    /// The one tool that the list applies to. With `None`, a rule about edits applies to every tool
    /// that writes, and likewise for the other kinds of rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
    /// Whether wildcards work as in OpenCode: `*` crosses folders, and `?` is one in commands too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_loose: bool,
}

impl PatternList {
    /// Whether the list asks for all of a tool's calls but some, as `Bash(git diff *)` does in a list of tools.
    pub(crate) fn only_lists_calls(&self) -> bool {
        let [first, listed @ ..] = &self.entries[..] else {
            return false;
        };
        first.verdict == Verdict::Ask
            && !listed.is_empty()
            && listed.iter().all(|rule| rule.verdict == Verdict::Allow)
    }
}

impl From<Permission> for PatternList {
    fn from(permission: Permission) -> Self {
        Self {
            entries: vec![permission],
            ..Self::default()
        }
    }
}
