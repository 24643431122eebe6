//! The changes of commands that an undo can't take back, and what it says of them.

use camino::Utf8PathBuf;
use depute_types::LossCause;

/// One such change.
#[derive(Debug, Clone)]
pub(crate) struct RecordedLoss {
    pub(crate) path: Utf8PathBuf,
    pub(crate) cause: LossCause,
    pub(crate) turn: usize,
    /// How many attempts its file had had by then. An undo steps back over none of those.
    pub(crate) attempts_before: usize,
}

impl RecordedLoss {
    /// For a command whose changes never reached the record.
    pub(crate) fn gap(turn: usize) -> Self {
        let cause = LossCause::Unknown("the record has a gap there".into());
        Self {
            path: Utf8PathBuf::new(),
            cause,
            turn,
            attempts_before: 0,
        }
    }

    /// Whether it is about a version that was too large to save, and not about where a file came from.
    pub(crate) fn is_of_unsaved_version(&self) -> bool {
        matches!(
            self.cause,
            LossCause::Destroyed | LossCause::Grown | LossCause::MovedTo(_)
        )
    }

    /// Whether it only says that a change could have gone unnoticed.
    pub(crate) fn is_unwatched(&self) -> bool {
        self.cause == LossCause::Unwatched
    }

    /// Why its file stays as it is.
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

    /// The project's root is `.` to people.
    pub(crate) fn shown_path(&self) -> Utf8PathBuf {
        if self.path == "" {
            ".".into()
        } else {
            self.path.clone()
        }
    }
}
