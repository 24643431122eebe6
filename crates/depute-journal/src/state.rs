//! The state of a file, as a record describes it: a digest and a mode.

use depute_types::Content;

/// The mode that is assumed for a file that has none on record.
pub(crate) const DEFAULT_MODE: u32 = 0o644;

/// What is at a path. It is `None` if there is no file or link.
pub(crate) type State = Option<Version>;

/// One version of a file or link.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Version {
    pub(crate) digest: String,
    /// `None` for a file that a file tool created, whose mode isn't recorded.
    pub(crate) mode: Option<u32>,
}

impl Version {
    /// Converts the digest and the mode that a record stores.
    pub(crate) fn stored(version: Option<(String, u32)>) -> State {
        let (digest, mode) = version?;
        Some(Self {
            digest,
            mode: Some(mode),
        })
    }

    pub(crate) fn into_stored(self) -> (String, u32) {
        (self.digest, self.mode.unwrap_or(DEFAULT_MODE))
    }

    fn is_link(&self) -> bool {
        self.mode == Some(Content::LINK)
    }
}

/// Whether two states are the same apart from their permissions.
pub(crate) fn has_same_content(one: &State, other: &State) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.digest == other.digest && one.is_link() == other.is_link(),
        (None, None) => true,
        _ => false,
    }
}

/// Returns the state to give a file that is `current` in order to restore it to `target`.
///
/// That is `target`, but the file keeps its mode if `target` has none, or if someone else has
/// changed the mode from the `expected` one.
pub(crate) fn keeping_foreign_mode(target: &State, current: &State, expected: &State) -> State {
    let mut target = target.clone()?;
    if let Some(current) = current
        && !current.is_link()
        && !target.is_link()
    {
        let expected_mode = expected.as_ref().and_then(|version| version.mode);
        if current.mode != expected_mode || target.mode.is_none() {
            target.mode = current.mode;
        }
    }
    Some(target)
}
