//! What a record says about an undo, which a redo needs in order to revert it.

use std::ops::Range;

use camino::Utf8PathBuf;
use depute_types::ChangedFolder;

use crate::state::State;

/// What one undo did, without what has been redone since.
#[derive(Debug, Clone)]
pub(crate) struct PastUndo {
    pub(crate) files: Vec<UndoneFile>,
    pub(crate) folders: Vec<ChangedFolder>,
    /// The project folder in which it ran, if the record says.
    pub(crate) project: Option<Utf8PathBuf>,
}

/// A file that an undo changed.
#[derive(Debug, Clone)]
pub(crate) struct UndoneFile {
    pub(crate) path: Utf8PathBuf,
    /// Its state before the undo.
    pub(crate) before: State,
    /// Its state after the undo. Formats before 4 don't record that, so then these are all the
    /// states that it may have had.
    pub(crate) after: Vec<State>,
    /// Whether an earlier undo had already reverted some of the run's changes to it.
    pub(crate) was_undone: bool,
}

/// The turns that one undo has dealt with, whether or not it could revert all of their changes.
#[derive(Debug, Clone)]
pub(crate) struct UndoneTurns {
    /// The undo's number.
    pub(crate) undo: usize,
    pub(crate) turns: Range<usize>,
    pub(crate) with_commands: bool,
    pub(crate) with_background: bool,
}
