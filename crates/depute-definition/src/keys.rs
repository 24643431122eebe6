//! Every tool's spelling of the frontmatter keys. A new dialect is more rows.

use unicode_normalization::UnicodeNormalization;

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
    ProjectInstructions,
    /// In units of so many seconds.
    Timeout(u32),
    /// Hides the agent from models when it has this value.
    HiddenWhen(bool),
    Mode,
    Servers,
    Skills,
    Disable,
    Isolation,
    /// Promises a protection that we don't give.
    Unenforced,
    /// YAML's `<<`, which could carry restrictions that we wouldn't see.
    Merge,
    Restricts(Restriction),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Restriction {
    Tools,
    Disallowed,
    ReadOnly,
    Permission,
    PermissionMode,
    WritePaths,
}

const KEYS: &[(&str, Key)] = &[
    ("name", Key::Name),
    ("description", Key::Description),
    ("model", Key::Model),
    ("thinking_level", Key::ThinkingLevel),
    ("effort", Key::Effort),
    ("thinking", Key::Effort),
    ("reasoningEffort", Key::Effort),
    ("model_reasoning_effort", Key::Effort),
    ("temperature", Key::Temperature),
    ("max_turns", Key::MaxTurns),
    ("steps", Key::MaxTurns),
    ("maxSteps", Key::MaxTurns),
    ("output_schema", Key::OutputSchema),
    ("project_instructions", Key::ProjectInstructions),
    ("timeout", Key::Timeout(1)),
    ("timeout_mins", Key::Timeout(60)),
    ("disable-model-invocation", Key::HiddenWhen(true)),
    ("infer", Key::HiddenWhen(false)),
    ("mode", Key::Mode),
    ("mcpServers", Key::Servers),
    ("skills", Key::Skills),
    ("disable", Key::Disable),
    ("disabled", Key::Disable),
    ("isolation", Key::Isolation),
    ("hooks", Key::Unenforced),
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

fn folded_chars(word: &str) -> impl Iterator<Item = char> {
    word.trim()
        .chars()
        .filter(|c| !matches!(c, '-' | '_'))
        .flat_map(char::to_lowercase)
}

/// A word without letter case, `-` or `_`, so that all its styles are one.
pub(crate) fn fold(word: &str) -> String {
    folded_chars(word).collect()
}

pub(crate) fn same_word(one: &str, other: &str) -> bool {
    folded_chars(one).eq(folded_chars(other))
}

/// Whether one edit or swap, at most, turns one word into the other.
pub(crate) fn is_slip(word: &str, of: &str) -> bool {
    folded_chars(word)
        .count()
        .abs_diff(folded_chars(of).count())
        <= 1
        && strsim::osa_distance(&fold(word), &fold(of)) <= 1
}

pub(crate) fn lookup(written: &str) -> Option<Key> {
    KEYS.iter()
        .find(|(spelling, _)| same_word(written, spelling))
        .map(|&(_, key)| key)
}

/// The known key that `written` is, or is a slip for. Restricting keys come first, and then our own spellings.
pub(crate) fn intended(written: &str) -> Option<(&'static str, Key)> {
    let slips = KEYS
        .iter()
        .copied()
        .filter(|(spelling, _)| is_slip(written, spelling));
    slips.min_by_key(|(_, key)| !matches!(key, Key::Restricts(_)))
}

/// The usual spelling of each key that is worth writing in an agent file.
#[doc(hidden)]
pub fn own_keys() -> impl Iterator<Item = &'static str> {
    let is_own = |key: &Key| {
        !matches!(
            key,
            Key::Effort
                | Key::Timeout(60)
                | Key::HiddenWhen(false)
                | Key::Mode
                | Key::Unenforced
                | Key::Merge
        )
    };
    KEYS.chunk_by(|one, next| one.1 == next.1)
        .map(|same| same[0])
        .filter(move |it| is_own(&it.1))
        .map(|it| it.0)
}

/// The key of ours that `written` is most like, if it is like any.
pub(crate) fn nearest(written: &str) -> Option<&'static str> {
    let written = fold(&String::from_iter(written.nfkc().take(100)));
    let (distance, key) = own_keys()
        .map(|key| (strsim::osa_distance(&written, &fold(key)), key))
        .min()?;
    (distance <= 2 && distance * 2 < written.len()).then_some(key)
}

/// Whether the key can hide or disable an agent.
pub(crate) fn is_hiding(written: &str) -> bool {
    matches!(
        lookup(written),
        Some(Key::HiddenWhen(_) | Key::Mode | Key::Disable)
    )
}

pub(crate) fn is_guarded(written: &str) -> bool {
    matches!(intended(written), Some((_, Key::Restricts(_))))
}
