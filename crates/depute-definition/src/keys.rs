//! The frontmatter keys, in every dialect's spelling. A new dialect needs only more rows in the table.

use unicode_normalization::UnicodeNormalization;

use crate::words::{normalize, same_word, within_one_edit};

/// What a key means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key {
    Name,
    Description,
    Model,
    ThinkingLevel,
    /// Another tool's word for the level, whose values we may not all know.
    Effort,
    Temperature,
    MaxTurns,
    OutputSchema,
    /// Gives the agent the project's instructions when it has this value.
    InstructedWhen(bool),
    Timeout(TimeUnit),
    /// Hides the agent from models when it has this value.
    HiddenWhen(bool),
    /// OpenCode's `mode`, whose value `primary` hides the agent from models.
    Mode,
    Servers,
    Skills,
    Disable,
    Isolation,
    Background,
    Verify,
    MaxCost,
    /// Copilot's list of the agents that this one may spawn.
    Agents,
    Hooks,
    /// Gemini CLI's `kind`, whose value `remote` stands for an agent on another machine.
    Kind,
    /// Promises a protection that we don't give.
    Unenforced,
    /// YAML's `<<`, which could carry restrictions that we wouldn't see.
    Merge,
    Restricts(Restriction),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeUnit {
    Seconds,
    Minutes,
}

/// A key that limits what the agent may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Restriction {
    Tools,
    Disallowed,
    ReadOnly,
    Permission,
    PermissionMode,
    WritePaths,
}

/// The spellings of one key are adjacent, and the usual one is first.
const KEYS: &[(&str, Key)] = &[
    ("name", Key::Name),
    ("description", Key::Description),
    ("model", Key::Model),
    ("thinking_level", Key::ThinkingLevel),
    ("effort", Key::Effort),
    ("thinking", Key::Effort),
    ("reasoningEffort", Key::Effort),
    ("model_reasoning_effort", Key::Effort),
    ("variant", Key::Effort),
    ("temperature", Key::Temperature),
    ("max_turns", Key::MaxTurns),
    ("steps", Key::MaxTurns),
    ("maxSteps", Key::MaxTurns),
    ("output_schema", Key::OutputSchema),
    ("project_instructions", Key::InstructedWhen(true)),
    ("omitClaudeMd", Key::InstructedWhen(false)),
    ("timeout", Key::Timeout(TimeUnit::Seconds)),
    ("timeout_mins", Key::Timeout(TimeUnit::Minutes)),
    ("disable-model-invocation", Key::HiddenWhen(true)),
    ("infer", Key::HiddenWhen(false)),
    ("mode", Key::Mode),
    ("mcpServers", Key::Servers),
    ("skills", Key::Skills),
    ("disable", Key::Disable),
    ("disabled", Key::Disable),
    ("isolation", Key::Isolation),
    ("background", Key::Background),
    ("is_background", Key::Background),
    ("verify", Key::Verify),
    ("max_cost", Key::MaxCost),
    ("agents", Key::Agents),
    ("hooks", Key::Hooks),
    ("kind", Key::Kind),
    ("sandbox", Key::Unenforced),
    ("sandbox_mode", Key::Unenforced),
    ("<<", Key::Merge),
    ("tools", Key::Restricts(Restriction::Tools)),
    ("allowed-tools", Key::Restricts(Restriction::Tools)),
    ("disallowedTools", Key::Restricts(Restriction::Disallowed)),
    ("excludeTools", Key::Restricts(Restriction::Disallowed)),
    ("deniedTools", Key::Restricts(Restriction::Disallowed)),
    ("blockedTools", Key::Restricts(Restriction::Disallowed)),
    ("disabledTools", Key::Restricts(Restriction::Disallowed)),
    ("readonly", Key::Restricts(Restriction::ReadOnly)),
    ("permission", Key::Restricts(Restriction::Permission)),
    ("permissions", Key::Restricts(Restriction::Permission)),
    (
        "permissionMode",
        Key::Restricts(Restriction::PermissionMode),
    ),
    ("write_paths", Key::Restricts(Restriction::WritePaths)),
];

pub(crate) fn lookup(written: &str) -> Option<Key> {
    KEYS.iter()
        .find(|(spelling, _)| same_word(written, spelling))
        .map(|&(_, key)| key)
}

/// The known spelling that is at most one edit away from `written`, with its key. Of several, one that
/// restricts wins.
pub(crate) fn correct_typo(written: &str) -> Option<(&'static str, Key)> {
    KEYS.iter()
        .copied()
        .filter(|(spelling, _)| within_one_edit(written, spelling))
        .min_by_key(|(_, key)| !matches!(key, Key::Restricts(_)))
}

/// The usual spelling of each key that is worth writing in one of Depute's own agent files, for an editor
/// to complete.
pub fn own_keys() -> impl Iterator<Item = &'static str> {
    KEYS.chunk_by(|(_, key), (_, next)| key == next)
        .filter_map(|spellings| spellings.first())
        .filter(|(_, key)| !is_only_for_imports(*key))
        .map(|&(spelling, _)| spelling)
}

fn is_only_for_imports(key: Key) -> bool {
    matches!(
        key,
        Key::Effort
            | Key::Timeout(TimeUnit::Minutes)
            | Key::HiddenWhen(false)
            | Key::InstructedWhen(false)
            | Key::Mode
            | Key::Kind
            | Key::Agents
            | Key::Unenforced
            | Key::Merge
    )
}

/// The one of [`own_keys`] that `written` is most like, if any is close enough to suggest.
pub(crate) fn closest_own_key(written: &str) -> Option<&'static str> {
    // NFKC turns full-width letters into ASCII.
    let written: String = written.nfkc().take(100).collect();
    let written = normalize(&written);
    let (distance, key) = own_keys()
        .map(|key| (strsim::osa_distance(&written, &normalize(key)), key))
        .min()?;
    (distance <= 2 && distance * 2 < written.len()).then_some(key)
}

/// Whether the key can hide or disable an agent.
pub(crate) fn can_hide_agent(written: &str) -> bool {
    matches!(
        lookup(written),
        Some(Key::HiddenWhen(_) | Key::Mode | Key::Disable)
    )
}

/// Whether the key restricts an agent, or is a typo for one that does.
pub(crate) fn may_restrict(written: &str) -> bool {
    matches!(correct_typo(written), Some((_, Key::Restricts(_))))
}
