//! The recorded changes of one file, and which of them really happened.

mod contents;

use camino::Utf8PathBuf;
use depute_types::RunId;

use crate::{
    format::{Change, StoredEdit},
    state::{State, Version, has_same_content},
};

/// One change of a file. A change is recorded before it is made, so it may never have happened.
#[derive(Debug, Clone)]
pub(crate) struct Attempt {
    pub(crate) old: State,
    pub(crate) new: State,
    pub(crate) cause: Cause,
    /// How many of the folders above the file are created or removed with it.
    pub(crate) folders: usize,
    /// The agent that made it.
    pub(crate) by: RunId,
    /// The index, among the project folders that the run has used, of the one that it was made in.
    pub(crate) place: usize,
    /// Whether it succeeded, if the record says.
    pub(crate) succeeded: Option<bool>,
    /// Whether it reached the disk. See [`Changes::settle`].
    pub(crate) happened: bool,
    /// How many prompts the run had had by then, after its first.
    pub(crate) turn: usize,
    /// Whether an undo has changed the file since.
    pub(crate) may_be_undone: bool,
    /// Whether it is a command's change to a file that git ignores. Reports and diffs leave those out.
    pub(crate) is_ignored: bool,
    /// Whether either version is too large for a diff.
    pub(crate) is_large: bool,
}

/// What made a change.
#[derive(Debug, Clone)]
pub(crate) enum Cause {
    FileTool(Box<Change>),
    /// A merge, in the process with this id.
    Merge(u32),
    /// Commands.
    Command {
        /// Counts the record's steps that list what commands changed.
        number: usize,
        /// Whether only background commands were running, so that the change may be the user's.
        is_background: bool,
        /// Whether several commands were running, so that nobody can tell which made the change.
        is_shared: bool,
    },
}

impl Attempt {
    /// Builds the attempt for a file tool's write.
    pub(crate) fn of_file_tool(change: Change, by: RunId, place: usize) -> Self {
        let version = |digest: &String| Version {
            digest: digest.clone(),
            mode: change.mode,
        };
        let old = change.old.as_ref().map(version);
        let new = Some(version(&change.new));
        Self {
            folders: change.new_folders,
            ..Self::new(old, new, Cause::FileTool(change.into()), by, place)
        }
    }

    /// Builds the attempt for an edit by a merge or a command.
    pub(crate) fn stored(edit: StoredEdit, cause: Cause, by: RunId, place: usize) -> Self {
        let old = Version::stored(edit.old);
        let new = Version::stored(edit.new);
        Self {
            folders: edit.folders,
            is_ignored: edit.is_ignored,
            is_large: edit.is_large,
            ..Self::new(old, new, cause, by, place)
        }
    }

    fn new(old: State, new: State, cause: Cause, by: RunId, place: usize) -> Self {
        // Unlike other changes, a command's is recorded after it was made.
        let succeeded = matches!(cause, Cause::Command { .. }).then_some(true);
        Self {
            old,
            new,
            cause,
            folders: 0,
            by,
            place,
            succeeded,
            happened: true,
            turn: 0,
            may_be_undone: false,
            is_ignored: false,
            is_large: false,
        }
    }

    pub(crate) fn is_by_command(&self) -> bool {
        self.command_number().is_some()
    }

    /// Whether the change was made while only background commands ran.
    pub(crate) fn is_background(&self) -> bool {
        matches!(
            self.cause,
            Cause::Command {
                is_background: true,
                ..
            }
        )
    }

    /// Whether the change was made while several commands ran.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(
            self.cause,
            Cause::Command {
                is_shared: true,
                ..
            }
        )
    }

    /// The number in [`Cause::Command`], if commands made the change.
    pub(crate) fn command_number(&self) -> Option<usize> {
        match self.cause {
            Cause::Command { number, .. } => Some(number),
            Cause::FileTool(_) | Cause::Merge(_) => None,
        }
    }

    /// The id of our process that wrote the file, and so may have left a draft of it.
    pub(crate) fn writer_pid(&self) -> Option<u32> {
        match &self.cause {
            Cause::FileTool(change) => Some(change.pid),
            Cause::Merge(pid) => Some(*pid),
            Cause::Command { .. } => None,
        }
    }
}

/// Everything that a run did to one file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Changes {
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) standing: Standing,
    /// The project folder in which the file was last undone.
    pub(crate) undone_in: Option<Utf8PathBuf>,
}

/// What the record says has happened to a file since its last change.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Standing {
    /// Nothing has.
    #[default]
    Written,
    /// An undo has reverted it.
    Undone,
    /// It was reverted, and the agents are told so.
    KnownReverted,
}

impl Changes {
    /// Decides which attempts happened.
    ///
    /// Unless an attempt is known to have succeeded, the file's next state tells. After the last
    /// attempt that is `current_state`, which returns `None` if it isn't known.
    pub(crate) fn settle(&mut self, current_state: impl Fn() -> Option<State>) {
        for index in 0..self.attempts.len() {
            let attempt = &self.attempts[index];
            let next_state_is = |state: &State| match self.attempts.get(index + 1) {
                Some(next) => has_same_content(&next.old, state),
                None => current_state().is_some_and(|current| has_same_content(&current, state)),
            };
            let happened = match (attempt.succeeded, &attempt.cause) {
                (Some(true), _) => true,
                // A merge that fails is rolled back.
                (Some(false), Cause::Merge(_)) => false,
                (Some(false), _) => next_state_is(&attempt.new),
                (None, _) => !next_state_is(&attempt.old),
            };
            self.attempts[index].happened = happened;
        }
    }

    /// The attempts that happened, in order.
    pub(crate) fn made(&self) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.attempts.iter().filter(|attempt| attempt.happened)
    }

    /// Groups the attempts that `counts` accepts into series with nobody else's change in between,
    /// and returns the first and the last of each.
    ///
    /// It leaves out attempts that an undo reverted before the run was resumed.
    pub(crate) fn stretches(&self, counts: impl Fn(&Attempt) -> bool) -> Vec<(&Attempt, &Attempt)> {
        let continues =
            |earlier: &Attempt, later: &Attempt| has_same_content(&earlier.new, &later.old);
        let mut in_effect = Vec::<&Attempt>::new();
        for attempt in self.made().filter(|attempt| counts(attempt)) {
            let was_undone = |earlier: &&Attempt| {
                earlier.may_be_undone && has_same_content(&earlier.old, &attempt.old)
            };
            if in_effect
                .last()
                .is_some_and(|last| !continues(last, attempt))
                && let Some(first_undone) = in_effect.iter().position(was_undone)
            {
                in_effect.truncate(first_undone);
            }
            in_effect.push(attempt);
        }
        in_effect
            .chunk_by(|earlier, later| continues(earlier, later))
            .map(|series| (series[0], series[series.len() - 1]))
            .collect()
    }

    /// Whether `current` has the content that the run's last change gave the file.
    pub(crate) fn is_as_left(&self, current: &State) -> bool {
        self.made()
            .next_back()
            .is_none_or(|last| has_same_content(current, &last.new))
    }

    /// Whether the file is back at a state that the run had changed.
    pub(crate) fn went_back_to(&self, current: &State) -> bool {
        !self.is_as_left(current)
            && self
                .made()
                .any(|attempt| has_same_content(&attempt.old, current))
    }
}
