//! A hook: a command that runs at some point in an agent's work, and may object to it.

use std::{fmt, time::Duration};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

/// One hook. Those of an agent's file are among its [restrictions](crate::Restrictions), and are stored with them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// When the hook runs.
    pub event: HookEvent,
    /// The tools, agents or causes that it is for: names between `|`, or a regular expression. An empty one is for all.
    pub matcher: String,
    /// A rule, such as `Bash(git push *)`, that a call must match as well.
    pub condition: Option<String>,
    /// What runs.
    pub action: HookAction,
    /// How long it may take, if its file says so.
    pub timeout: Option<Duration>,
    /// Whether a failure of the hook counts as an objection.
    pub blocks_on_failure: bool,
    /// Whether the hook only informs, so that it can't object.
    pub only_informs: bool,
    /// Where the hook was written.
    pub source: HookSource,
}

impl Hook {
    /// A hook for every occurrence of `event`. Until it is given a source, it counts as a project's.
    pub fn new(event: HookEvent, action: HookAction) -> Self {
        Self {
            event,
            matcher: String::new(),
            condition: None,
            action,
            timeout: None,
            blocks_on_failure: false,
            only_informs: false,
            source: HookSource::default(),
        }
    }

    /// Whether the hook can refuse a call. The calls that such a hook matches need a person whenever it can't decide.
    pub fn is_guard(&self) -> bool {
        self.event == HookEvent::PreToolUse && !self.only_informs
    }

    /// Whether the hook runs anything here.
    pub fn is_supported(&self) -> bool {
        !matches!(self.action, HookAction::Unsupported(_))
    }

    /// Whether the hook is the user's own, and so needs no approval.
    pub fn is_users(&self) -> bool {
        self.source.owner == Owner::User
    }
}

/// Shows the hook's event, the calls that it is for, and what it runs.
impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.event)?;
        if !self.matcher.is_empty() {
            write!(f, " on {}", self.matcher)?;
        }
        if let Some(condition) = &self.condition {
            write!(f, " if {condition}")?;
        }
        write!(f, ": {}", self.action)
    }
}

/// The points at which hooks run, by Claude Code's names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum HookEvent {
    /// A run starts or is resumed, or its history has been summarised.
    SessionStart,
    /// A person's prompt is about to reach a model.
    UserPromptSubmit,
    /// A call is about to run.
    PreToolUse,
    /// A person is about to be asked about a call.
    PermissionRequest,
    /// A call has succeeded.
    PostToolUse,
    /// A call has run and failed.
    PostToolUseFailure,
    /// A sub-agent starts.
    SubagentStart,
    /// A sub-agent ends.
    SubagentStop,
    /// The main agent ends, or ends its turn in a chat.
    Stop,
    /// A history is about to be summarised.
    PreCompact,
    /// A history has been summarised.
    PostCompact,
}

impl HookEvent {
    /// Every event.
    pub const ALL: &[Self] = &[
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::Stop,
        Self::PreCompact,
        Self::PostCompact,
    ];
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a hook runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookAction {
    /// A script for the shell.
    Shell(String),
    /// A program and its arguments, which no shell interprets.
    Program(Vec<String>),
    /// Something that Depute doesn't run. The text is a clause that says why.
    Unsupported(String),
}

impl fmt::Display for HookAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(text) | Self::Unsupported(text) => f.write_str(text),
            Self::Program(words) => f.write_str(&words.join(" ")),
        }
    }
}

/// Where a hook was written.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookSource {
    /// The file. It is empty for an agent that has none.
    pub file: Utf8PathBuf,
    /// Who wrote or enabled the hook.
    pub owner: Owner,
    /// The folder of the plugin that the hook came with.
    pub plugin: Option<Utf8PathBuf>,
}

/// Who a hook or a rule comes from, which decides whether it needs trust.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// The user's, or their administrator's.
    User,
    /// A project's, and so anybody's. It can run or allow something only once it is approved.
    #[default]
    Project,
}
