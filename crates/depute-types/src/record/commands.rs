//! What changed on the disk while commands ran. Paths are relative to the project, or absolute in an added folder.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// All that changed between two looks at a project.
#[derive(Debug, Clone, Default)]
pub struct CommandChanges {
    /// The files and links that were made, changed or removed.
    pub files: Vec<ChangedFile>,
    /// The folders that were made or removed, or got another mode.
    pub folders: Vec<ChangedFolder>,
    /// The changes that an undo can't or mustn't take back.
    pub losses: Vec<Loss>,
    /// What happened to git's history.
    pub repositories: Vec<ChangedRepository>,
    /// Whether only background commands were running, so that the changes may as well be the user's.
    pub is_background: bool,
    /// Whether several commands were running, so that the changes are the run's and no one agent's.
    pub is_shared: bool,
}

impl CommandChanges {
    /// Makes each path absolute, where these changes are those of an added `folder`.
    pub fn make_absolute(&mut self, folder: &Utf8Path) {
        let mut paths = Vec::new();
        paths.extend(self.files.iter_mut().map(|file| &mut file.path));
        paths.extend(self.folders.iter_mut().map(|folder| &mut folder.path));
        paths.extend(
            self.repositories
                .iter_mut()
                .map(|repository| &mut repository.folder),
        );
        for loss in &mut self.losses {
            paths.push(&mut loss.path);
            if let LossCause::MovedTo(other) | LossCause::MovedFrom(other) = &mut loss.cause {
                paths.push(other);
            }
        }
        for path in paths {
            *path = folder.join(&*path).components().collect();
        }
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
            && self.folders.is_empty()
            && self.losses.is_empty()
            && self.repositories.is_empty()
    }
}

/// One file or link, before and after.
#[derive(Debug, Clone)]
pub struct ChangedFile {
    /// Where it is.
    pub path: Utf8PathBuf,
    /// What was there.
    pub old: Option<SavedFile>,
    /// What is there.
    pub new: Option<SavedFile>,
    /// Whether git ignores it. It is then undone like any other, but stays out of reports and diffs.
    pub is_ignored: bool,
}

/// One version of a file or link.
#[derive(Debug, Clone)]
pub struct SavedFile {
    /// Its permission bits, or [`Content::LINK`](crate::Content::LINK).
    pub mode: u32,
    /// Where its bytes are. They are there only until the step has been recorded.
    pub bytes: SavedBytes,
}

/// Where a snapshot holds some bytes.
#[derive(Debug, Clone)]
pub enum SavedBytes {
    /// In a part of this file.
    Part {
        /// The file, by its absolute path.
        file: Utf8PathBuf,
        /// Where they start.
        offset: u64,
        /// How many there are.
        length: u64,
    },
    /// In all of this file, which nobody will write again. So it may be hard-linked.
    Whole(Utf8PathBuf),
    /// Nowhere. The new version of a file that is beyond the limits is only in the project.
    InProject,
}

/// One folder's permission bits, before and after. They are `None` where there is no folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFolder {
    /// Where it is.
    pub path: Utf8PathBuf,
    /// What it had.
    pub old: Option<u32>,
    /// What it has.
    pub new: Option<u32>,
}

/// A change that an undo names and leaves as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// The file or folder.
    pub path: Utf8PathBuf,
    /// Why it stays.
    pub cause: LossCause,
    /// Whether it stays out of the run's changed files.
    pub is_unlisted: bool,
}

/// Why an undo leaves a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossCause {
    /// The file was removed or rewritten, and its content had not been saved.
    Destroyed,
    /// The file had not been saved, and it was only added to, or is new.
    Grown,
    /// The file had not been saved, and was renamed to this path.
    MovedTo(Utf8PathBuf),
    /// The file is the only copy of the one that was at this path.
    MovedFrom(Utf8PathBuf),
    /// The file is older than the run, and came from a place that isn't recorded.
    MovedIn,
    /// The file changed after the last sign of life of a run that was killed.
    ChangedLater,
    /// The folder has too many files to be followed, so a change there would go unnoticed.
    Unwatched,
    /// What changed in this folder isn't known, for this reason.
    Unknown(String),
}

impl LossCause {
    /// Whether some content may now exist only inside a file that a command made, such as an archive.
    pub fn endangers_new_files(&self) -> bool {
        matches!(self, Self::Destroyed | Self::Unknown(_))
    }
}

/// What happened to one git repository.
#[derive(Debug, Clone, Default)]
pub struct ChangedRepository {
    /// Its git folder. The path is absolute if that lies outside the project.
    pub folder: Utf8PathBuf,
    /// Whether there was none before.
    pub is_new: bool,
    /// Whether it was removed, or replaced by another.
    pub is_destroyed: bool,
    /// The old versions of the files that an undo may need: all if it was destroyed, and else mostly objects. Paths are relative to its folder.
    pub files: Vec<(Utf8PathBuf, SavedFile)>,
    /// How many more such files had not been saved.
    pub unsaved_files: usize,
    /// The refs that were made, moved or deleted.
    pub refs: Vec<ChangedRef>,
}

/// One ref, before and after.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ChangedRef {
    /// A branch, a tag or a set of notes.
    Named {
        /// Its full name.
        name: String,
        /// The object that it named.
        old: Option<String>,
        /// The object that it names.
        new: Option<String>,
    },
    /// `HEAD` left this branch or detached commit.
    HeadLeft {
        /// The branch's full name, or the commit.
        old: String,
    },
    /// A stash was made.
    StashPushed {
        /// Its commit.
        commit: String,
    },
    /// A stash was dropped.
    StashDropped {
        /// Its commit.
        commit: String,
        /// Its message.
        message: String,
    },
}
