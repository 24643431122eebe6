//! The changes by commands that an undo can't revert, and how it explains them.

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::LossCause;

use crate::disk;

/// A change by a command that an undo can't revert.
#[derive(Debug, Clone)]
pub(crate) struct RecordedLoss {
    pub(crate) path: Utf8PathBuf,
    pub(crate) cause: LossCause,
    pub(crate) turn: usize,
    /// How many attempts the file had had by then. An undo can revert none of those.
    pub(crate) attempts_before: usize,
}

impl RecordedLoss {
    /// The loss for a command whose changes never reached the record.
    pub(crate) fn gap(turn: usize) -> Self {
        Self {
            path: Utf8PathBuf::new(),
            cause: LossCause::Unknown("the record has a gap there".into()),
            turn,
            attempts_before: 0,
        }
    }

    /// Whether the loss is of a version that was too large to save.
    pub(crate) fn is_of_unsaved_version(&self) -> bool {
        matches!(
            self.cause,
            LossCause::Destroyed | LossCause::Grown | LossCause::MovedTo(_)
        )
    }

    /// Whether the loss only says that a change could have gone unnoticed.
    pub(crate) fn is_unwatched(&self) -> bool {
        self.cause == LossCause::Unwatched
    }

    /// Explains why an undo leaves the file as it is.
    pub(crate) fn reason(&self) -> String {
        match &self.cause {
            LossCause::Destroyed | LossCause::Grown => {
                "a command changed it, and what it held was not kept".into()
            }
            LossCause::MovedTo(path) => {
                format!("a command moved it to `{path}`, and no copy of it was kept")
            }
            LossCause::MovedFrom(path) => format!("it is the only copy of what was in `{path}`"),
            LossCause::MovedIn => "a command moved it here, so it may be the only copy".into(),
            LossCause::ChangedLater => {
                "it changed after the run's last sign of life, so it was left alone".into()
            }
            LossCause::Unwatched => "it has too many files to be followed".into(),
            LossCause::Unknown(why) => {
                format!("what a command changed here isn't known, since {why}")
            }
        }
    }

    pub(crate) fn display_path(&self) -> &Utf8Path {
        disk::display_path(&self.path)
    }
}
