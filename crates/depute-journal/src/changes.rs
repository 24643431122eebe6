//! One file's changes: which of them happened, and the versions that they lead through.

use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Content, Edit, RunId};

use crate::{
    JournalError,
    blobs::{self, damaged},
    format::{self, Change, StoredEdit},
};

pub(crate) type Fault = Box<dyn std::error::Error>;
/// `None` where there is no file.
pub(crate) type State = Option<Version>;

pub(crate) const USUAL_MODE: u32 = 0o644;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Version {
    pub(crate) digest: String,
    /// A file that a file tool made has none on record.
    pub(crate) mode: Option<u32>,
}

impl Version {
    pub(crate) fn stored(version: Option<(String, u32)>) -> State {
        version.map(|(digest, mode)| Self {
            digest,
            mode: Some(mode),
        })
    }

    pub(crate) fn into_stored(self) -> (String, u32) {
        (self.digest, self.mode.unwrap_or(USUAL_MODE))
    }
}

/// Whether the two have the same content, whatever their permissions.
pub(crate) fn is_like(one: &State, other: &State) -> bool {
    let [one, other] = [one, other].map(|state| {
        state
            .as_ref()
            .map(|it| (&it.digest, it.mode == Some(Content::LINK)))
    });
    one == other
}

/// `target`, but a file whose mode is not the `expected` one keeps it, since that is someone else's doing.
pub(crate) fn with_mode(target: &State, now: &State, expected: &State) -> State {
    let [ours, theirs, wanted] =
        [now, expected, target].map(|state| state.as_ref().and_then(|it| it.mode));
    let is_file = |mode: Option<u32>| mode != Some(Content::LINK);
    let keeps =
        now.is_some() && is_file(ours) && is_file(wanted) && (ours != theirs || wanted.is_none());
    target.clone().map(|it| Version {
        mode: if keeps { ours } else { wanted },
        ..it
    })
}

/// A change is recorded before it is made, so it may never have been.
#[derive(Debug, Clone)]
pub(crate) struct Attempt {
    pub(crate) old: State,
    pub(crate) new: State,
    pub(crate) cause: Cause,
    /// How many of the folders above the file come or go with it.
    pub(crate) folders: usize,
    pub(crate) by: RunId,
    /// Which of the run's folders it was made in.
    pub(crate) place: usize,
    /// Whether it succeeded, if that is known.
    pub(crate) succeeded: Option<bool>,
    pub(crate) happened: bool,
    /// How many further prompts the run had had by then.
    pub(crate) turn: usize,
    /// Whether an undo has changed its file since.
    pub(crate) may_be_undone: bool,
    /// Whether it is a command's change to a file that git ignores, which stays out of reports and diffs.
    pub(crate) is_ignored: bool,
    /// Whether a version is too large for a diff.
    pub(crate) is_large: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Cause {
    FileTool(Box<Change>),
    /// By the process with this id.
    Merge(u32),
    /// By commands, in their entry of this number.
    Command(usize),
}

impl Attempt {
    pub(crate) fn of_file_tool(change: Change, by: RunId, place: usize) -> Self {
        let version = |digest: &String| Version {
            digest: digest.clone(),
            mode: change.mode,
        };
        let (states, folders) = (
            [change.old.as_ref().map(version), Some(version(&change.new))],
            change.new_folders,
        );
        Self::new(states, folders, Cause::FileTool(change.into()), by, place)
    }

    pub(crate) fn stored(edit: StoredEdit, cause: Cause, by: RunId, place: usize) -> Self {
        let StoredEdit {
            old,
            new,
            folders,
            is_ignored,
            is_large,
            ..
        } = edit;
        Self {
            is_ignored,
            is_large,
            ..Self::new([old, new].map(Version::stored), folders, cause, by, place)
        }
    }

    fn new([old, new]: [State; 2], folders: usize, cause: Cause, by: RunId, place: usize) -> Self {
        // What a command did is recorded afterwards.
        let succeeded = matches!(cause, Cause::Command(_)).then_some(true);
        Self {
            old,
            new,
            cause,
            folders,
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
        matches!(self.cause, Cause::Command(_))
    }

    /// The number of its entry, if commands made it.
    pub(crate) fn command(&self) -> Option<usize> {
        if let Cause::Command(number) = self.cause {
            Some(number)
        } else {
            None
        }
    }

    /// The process that may have left a draft of the file.
    pub(crate) fn writer(&self) -> Option<u32> {
        match &self.cause {
            Cause::FileTool(change) => Some(change.pid),
            Cause::Merge(pid) => Some(*pid),
            Cause::Command(_) => None,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Changes {
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) standing: Standing,
    /// The folder of its latest undo.
    pub(crate) undone_in: Option<Utf8PathBuf>,
}

/// What the record says has happened to a file since its last change.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Standing {
    #[default]
    Written,
    Undone,
    /// The agents have it among their news.
    KnownReverted,
}

impl StoredEdit {
    pub(crate) fn load(&self, folder: &Utf8Path) -> Result<Edit, JournalError> {
        let load = |(digest, mode): &(String, u32)| {
            Ok::<_, JournalError>((blobs::read(folder, digest)?, *mode).into())
        };
        let (old, new) = (
            self.old.as_ref().map(load).transpose()?,
            self.new.as_ref().map(load).transpose()?,
        );
        let mut edit = Edit::new(&self.path, old, new);
        edit.folders = self.folders;
        Ok(edit)
    }
}

impl Changes {
    /// Where a change isn't known to have succeeded, what the file held next tells whether it happened.
    pub(crate) fn settle(&mut self, now: impl Fn() -> Option<State>) {
        for index in 0..self.attempts.len() {
            let Attempt {
                old,
                new,
                succeeded,
                cause,
                ..
            } = &self.attempts[index];
            let next = || {
                self.attempts
                    .get(index + 1)
                    .map(|next| next.old.clone())
                    .or_else(&now)
            };
            self.attempts[index].happened = match succeeded {
                Some(true) => true,
                // A merge that fails is taken back.
                Some(false) => {
                    !matches!(cause, Cause::Merge(_))
                        && next().is_some_and(|next| is_like(&next, new))
                }
                None => !next().is_some_and(|next| is_like(&next, old)),
            };
        }
    }

    /// Those that happened.
    pub(crate) fn made(&self) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.attempts.iter().filter(|attempt| attempt.happened)
    }

    /// The first and last of each unbroken series of those that count, less what an undo took back before the run went on.
    pub(crate) fn stretches(&self, counts: impl Fn(&Attempt) -> bool) -> Vec<(&Attempt, &Attempt)> {
        let mut standing = Vec::<&Attempt>::new();
        for attempt in self.made().filter(|it| counts(it)) {
            let was_undone =
                |earlier: &&Attempt| earlier.may_be_undone && is_like(&earlier.old, &attempt.old);
            if standing
                .last()
                .is_some_and(|last| !is_like(&last.new, &attempt.old))
            {
                standing.truncate(standing.iter().position(was_undone).unwrap_or(usize::MAX));
            }
            standing.push(attempt);
        }
        let series = standing.chunk_by(|one, next| is_like(&one.new, &next.old));
        series.map(|all| (all[0], all[all.len() - 1])).collect()
    }

    pub(crate) fn is_as_left(&self, now: &State) -> bool {
        self.made()
            .next_back()
            .is_none_or(|last| is_like(now, &last.new))
    }

    /// Whether `now` is a state that the run had left behind.
    pub(crate) fn went_back_to(&self, now: &State) -> bool {
        !self.is_as_left(now) && self.made().any(|attempt| is_like(&attempt.old, now))
    }

    /// Whether a file tool's change holds the version that has this digest.
    pub(crate) fn holds(&self, digest: &str) -> bool {
        self.attempts.iter().any(|attempt| match &attempt.cause {
            Cause::FileTool(change) => {
                change.new == digest || change.old.as_deref() == Some(digest)
            }
            _ => false,
        })
    }

    /// One of the versions that it led through, whatever its size.
    pub(crate) fn open(
        &self,
        version: &Version,
        folder: &Utf8Path,
    ) -> Result<Box<dyn Read>, JournalError> {
        match blobs::open_large(folder, &version.digest)? {
            Some(file) => Ok(Box::new(file)),
            None => Ok(Box::new(Cursor::new(self.bytes(version, folder)?))),
        }
    }

    /// The bytes of one of the versions that it led through. Whole copies are in `folder`.
    pub(crate) fn bytes(
        &self,
        Version { digest, .. }: &Version,
        folder: &Utf8Path,
    ) -> Result<Vec<u8>, JournalError> {
        let by_tools = self.attempts.iter().filter_map(|it| {
            if let Cause::FileTool(change) = &it.cause {
                Some(&**change)
            } else {
                None
            }
        });
        let by_tools = Vec::from_iter(by_tools);
        let found = by_tools
            .iter()
            .position(|it| it.new == *digest || it.old.as_ref() == Some(digest));
        let Some(index) = found else {
            return blobs::read(folder, digest);
        };
        let follows = |index: usize| {
            by_tools[index].since.is_some()
                || by_tools[index].old.as_ref() == Some(&by_tools[index - 1].new)
        };
        let first = (1..=index).rfind(|&index| !follows(index)).unwrap_or(0);
        let start = by_tools[first]
            .old
            .as_ref()
            .map(|digest| blobs::read(folder, digest))
            .transpose()?;
        let (mut old, mut new) = (Vec::new(), start.unwrap_or_default());
        for Change {
            since,
            kept: [start, end],
            middle,
            ..
        } in &by_tools[first..=index]
        {
            old = match since {
                Some(delta) => delta.apply(&new).ok_or_else(|| damaged(folder))?,
                None => new,
            };
            let kept = old
                .get(..*start)
                .zip(old.len().checked_sub(*end).map(|from| &old[from..]));
            let ((head, tail), middle) = kept
                .zip(BASE64_STANDARD.decode(middle).ok())
                .ok_or_else(|| damaged(folder))?;
            new = [head, &middle, tail].concat();
        }
        [old, new]
            .into_iter()
            .find(|bytes| format::digest(bytes) == *digest)
            .ok_or_else(|| damaged(folder))
    }

    /// The same for a state. A file without a mode on record is given `usual`.
    pub(crate) fn content(
        &self,
        state: &State,
        usual: u32,
        folder: &Utf8Path,
    ) -> Result<Option<Content>, JournalError> {
        state
            .as_ref()
            .map(|it| Ok((self.bytes(it, folder)?, it.mode.unwrap_or(usual)).into()))
            .transpose()
    }
}
