//! Says what a tree's differences mean for an undo.

use std::collections::{HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    ChangedFile, ChangedFolder, CommandChanges, Loss, LossCause, SavedBytes, SavedFile,
};

use crate::{
    entry::{Difference, Entry},
    scanner::{Role, Unlisted},
    snapshot::Snapshot,
    stat::Kind,
    store::MAX_TOTAL_BYTES,
};

type Identity = (u64, Option<i64>);

/// What one look at a tree found.
#[derive(Clone, Copy)]
pub(crate) struct Look<'a> {
    /// The differences that are the commands'.
    pub(crate) differences: &'a [&'a Difference],
    /// Those that came after a kill.
    pub(crate) later: &'a [&'a Difference],
    /// A file that was born before this, in nanoseconds, is no command's making.
    pub(crate) since: i64,
}

/// Turns the differences of one look into changes.
pub(crate) struct Describer<'a> {
    snapshot: &'a Snapshot,
    /// A file that was born before this, in nanoseconds, is no command's making.
    since: i64,
    /// Every file that the snapshot had among the differences.
    known: HashSet<Identity>,
    /// Those whose old content an undo can't put back where it was, each with that path.
    irreplaceable: HashMap<Identity, Utf8PathBuf>,
    /// The path at which each file among the differences is now.
    destinations: HashMap<Identity, &'a Difference>,
    changes: CommandChanges,
}

impl<'a> Describer<'a> {
    pub(crate) fn describe(snapshot: &'a Snapshot, look: &Look<'a>) -> CommandChanges {
        let Look {
            differences,
            later,
            since,
        } = *look;
        let identity = |entry: &Entry| entry.stat.identity();
        let unsaved = differences
            .iter()
            .filter(|it| it.old_file().is_some_and(|old| old.saved.is_none()));
        let irreplaceable = unsaved.chain(later).filter(|it| !it.is_same_content);
        let mut describer = Self {
            snapshot,
            since,
            known: differences
                .iter()
                .filter_map(|it| it.old_file().map(identity))
                .collect(),
            irreplaceable: irreplaceable
                .filter_map(|it| Some((identity(it.old_file()?), it.shown_path())))
                .collect(),
            destinations: differences
                .iter()
                .filter_map(|it| Some((identity(it.new_file()?), *it)))
                .collect(),
            changes: CommandChanges::default(),
        };
        for difference in differences {
            describer.add_folder(difference);
            describer.add_file(difference);
        }
        for difference in later
            .iter()
            .filter(|it| it.changes_a_file() && !it.role().is_gits())
        {
            let loss = Loss {
                path: difference.shown_path(),
                cause: LossCause::ChangedLater,
                is_unlisted: true,
            };
            describer.changes.losses.push(loss);
            describer.keep_old_version(difference);
        }
        describer.changes
    }

    /// A command may have written the file before someone else did, so its old version must not go with the snapshot.
    fn keep_old_version(&mut self, difference: &Difference) {
        let old = difference
            .old_file()
            .and_then(|entry| self.snapshot.saved_file(entry));
        if let Some(path) = difference.utf8_path().filter(|_| old.is_some()) {
            let new = difference.new_file().map(|entry| SavedFile {
                mode: entry.stat.mode,
                bytes: SavedBytes::InProject,
            });
            self.changes.files.push(ChangedFile {
                path: path.into(),
                old,
                new,
                is_ignored: true,
            });
        }
    }

    fn lose(&mut self, difference: &Difference, cause: LossCause) {
        let is_unlisted =
            difference.role() == Role::Ignored || matches!(cause, LossCause::Unknown(_));
        self.changes.losses.push(Loss {
            path: difference.shown_path(),
            cause,
            is_unlisted,
        });
    }

    fn add_folder(&mut self, difference: &Difference) {
        let folder = |entry: Option<Entry>| {
            let is_rebuilt = |entry: &Entry| matches!(entry.unlisted, Some(Unlisted::Rebuilt(_)));
            entry.filter(|entry| {
                entry.stat.kind == Kind::Folder && !entry.role.is_gits() && !is_rebuilt(entry)
            })
        };
        let old = folder(difference.old);
        let new = folder(difference.new);
        let was_unlisted = old.and_then(|entry| entry.unlisted);
        let is_unlisted = new.and_then(|entry| entry.unlisted);
        let is_same_folder = old.map(|it| it.stat.identity()) == new.map(|it| it.stat.identity());
        let unknown = if is_same_folder {
            is_unlisted.filter(|_| was_unlisted.is_none())
        } else {
            was_unlisted.or(is_unlisted)
        };
        match unknown {
            Some(Unlisted::TooMany) => self.lose(
                difference,
                LossCause::Unknown("it has too many files".into()),
            ),
            Some(_) => self.lose(difference, LossCause::Unknown("it can't be read".into())),
            None => {}
        }
        let [old, new] = [old, new].map(|entry| entry.map(|entry| entry.stat.mode));
        if let Some(path) = difference.utf8_path().filter(|_| old != new) {
            self.changes.folders.push(ChangedFolder {
                path: path.into(),
                old,
                new,
            });
        }
    }

    fn add_file(&mut self, difference: &Difference) {
        let in_working_tree = |entry: &&Entry| !entry.role.is_gits();
        let old = difference.old_file().filter(in_working_tree);
        let new = difference.new_file().filter(in_working_tree);
        if !difference.changes_a_file() || old.or(new).is_none() {
            return;
        }
        let Some(path) = difference.utf8_path() else {
            let is_runs_own =
                old.is_none_or(|old| old.stat.born.is_some_and(|born| born >= self.since));
            return match (is_runs_own, new) {
                (true, None) => {}
                (true, Some(_)) => self.lose(difference, LossCause::Grown),
                (false, _) => self.lose(
                    difference,
                    LossCause::Unknown("its name isn't UTF-8".into()),
                ),
            };
        };
        let arrival = new.and_then(|new| self.arrival(path, new));
        if let Some(old) = old.filter(|old| old.saved.is_none()) {
            self.lose(difference, self.fate_of_unsaved(difference, old));
        } else if old.is_none() && new.is_some_and(is_too_costly_to_digest) {
            if arrival.is_none() {
                self.lose(difference, LossCause::Grown);
            }
        } else {
            let in_project = |entry: &Entry| SavedFile {
                mode: entry.stat.mode,
                bytes: SavedBytes::InProject,
            };
            self.changes.files.push(ChangedFile {
                path: path.into(),
                old: old.and_then(|entry| self.snapshot.saved_file(entry)),
                new: new.map(|entry| {
                    self.snapshot
                        .saved_file(entry)
                        .unwrap_or_else(|| in_project(entry))
                }),
                is_ignored: difference.role() == Role::Ignored,
            });
        }
        if let Some(cause) = arrival {
            self.lose(difference, cause);
        }
    }

    /// Why a file that has come to `path` may be the only copy of something.
    fn arrival(&self, path: &Utf8Path, new: &Entry) -> Option<LossCause> {
        let identity = new.stat.identity();
        if let Some(origin) = self
            .irreplaceable
            .get(&identity)
            .filter(|origin| *origin != path)
        {
            return Some(LossCause::MovedFrom(origin.clone()));
        }
        let is_older = new.stat.born.is_some_and(|born| born < self.since);
        let is_only_name = new.stat.links == 1;
        (is_older && is_only_name && !self.known.contains(&identity)).then_some(LossCause::MovedIn)
    }

    fn fate_of_unsaved(&self, difference: &Difference, old: &Entry) -> LossCause {
        let Some(destination) = self.destinations.get(&old.stat.identity()) else {
            return LossCause::Destroyed;
        };
        let Some(now) = destination.new_file().map(|entry| &entry.stat) else {
            return LossCause::Destroyed;
        };
        match (
            now.looks_unchanged(&old.stat),
            destination.path == difference.path,
        ) {
            (true, false) => LossCause::MovedTo(destination.shown_path()),
            (true, true) => LossCause::Grown,
            (false, true) if now.size > old.stat.size => LossCause::Grown,
            (false, _) => LossCause::Destroyed,
        }
    }
}

/// An undo removes a new file only if its digest shows that nobody has changed it since.
fn is_too_costly_to_digest(entry: &Entry) -> bool {
    entry.stat.size > MAX_TOTAL_BYTES
}
