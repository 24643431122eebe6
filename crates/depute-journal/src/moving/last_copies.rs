//! Keeps an undo from destroying the last copy of something that it couldn't restore.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::file_move::Move;
use crate::{changes::Attempt, format, state::State};

/// What could not be restored, and so which other files must stay.
#[derive(Default)]
pub(crate) struct LastCopies {
    /// The path of each version that won't be restored, by its digest.
    unrestored: HashMap<String, Utf8PathBuf>,
    hidden: Option<HiddenContent>,
}

/// Old content that may survive, unrecognisably, in a file that a command created, such as an archive.
struct HiddenContent {
    /// The path that had the content.
    origin: Utf8PathBuf,
    /// The number of the last command that can have created such a file.
    last_command: usize,
}

impl LastCopies {
    /// Spares any other file that has had `version`, which won't be restored to `origin`.
    pub(crate) fn spare_copies_of(&mut self, origin: &Utf8Path, version: &State) {
        // Every empty file is a copy of every other, and none is worth keeping.
        if let Some(version) = version
            && version.digest != format::digest(b"")
        {
            self.unrestored
                .insert(version.digest.clone(), origin.into());
        }
    }

    /// Spares every file that a command created, since any may contain what was at `origin`.
    pub(crate) fn spare_all_created_files(&mut self, origin: &Utf8Path) {
        self.spare_files_created_until(usize::MAX, origin);
    }

    /// Spares the files that were created by the commands up to the number `last_command`, since any
    /// may contain what was at `origin`.
    pub(crate) fn spare_files_created_until(&mut self, last_command: usize, origin: &Utf8Path) {
        if self
            .hidden
            .as_ref()
            .is_none_or(|hidden| hidden.last_command < last_command)
        {
            self.hidden = Some(HiddenContent {
                origin: origin.into(),
                last_command,
            });
        }
    }

    /// Explains why a move must not be made, if it may destroy a last copy.
    pub(super) fn reason_to_spare(&self, file: &Move<'_>) -> Option<String> {
        let has_nothing_to_lose = file.from.is_none();
        if has_nothing_to_lose {
            return None;
        }
        if let Some(origin) = self.origin_of_content(file) {
            return Some(format!(
                "it holds what was in `{origin}`, which could not be brought back"
            ));
        }
        let HiddenContent {
            origin,
            last_command,
        } = self.hidden.as_ref()?;
        if file.is_removal() && was_created_until(file, *last_command) {
            return Some(format!(
                "a command made it, so it may hold the only copy of what was in `{origin}`"
            ));
        }
        None
    }

    /// Returns another path whose unrestored version the run has put in this file.
    fn origin_of_content(&self, file: &Move<'_>) -> Option<&Utf8PathBuf> {
        file.changes
            .made()
            .filter_map(|attempt| attempt.new.as_ref())
            .filter_map(|version| self.unrestored.get(&version.digest))
            .find(|origin| *origin != file.path)
    }
}

/// Whether one of the commands up to the number `last_command` created the file.
fn was_created_until(file: &Move<'_>, last_command: usize) -> bool {
    file.changes
        .made()
        .filter(|attempt| attempt.old.is_none())
        .filter_map(Attempt::command_number)
        .any(|command| command <= last_command)
}
