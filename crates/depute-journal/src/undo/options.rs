//! How far an undo goes.

/// The options for undoing a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Undo {
    /// Whether to revert what changed while its commands ran, too. That may include a person's edits.
    pub all: bool,
    /// Whether to report what would happen, and change nothing.
    pub dry_run: bool,
    /// Whether to revert only what changed since the run's latest prompt.
    pub last_turn: bool,
}
