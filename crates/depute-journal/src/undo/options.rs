//! How far an undo goes.

/// The options for undoing a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Undo {
    /// Whether to revert what changed while its commands ran, too. That may include a person's edits.
    pub all: bool,
    /// With `all`, whether to revert what changed while only background commands ran. That may well be a person's own
    /// work, so set this only once they have confirmed the [files](crate::Undone::unconfirmed).
    pub confirmed: bool,
    /// Whether to report what would happen, and change nothing.
    pub dry_run: bool,
    /// Whether to revert only the latest turn that still has a change to revert. A turn starts with a prompt.
    pub last_turn: bool,
}
