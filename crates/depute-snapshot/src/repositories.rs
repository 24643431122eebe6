//! Follows the git repositories in a tree: where their refs point, and what was removed from them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Refs};
use depute_types::{ChangedRef, ChangedRepository};

use crate::{
    changes::Findings,
    entry::{Difference, GitRole, SnapshotEntry},
    recovery::write_json_atomically,
    refs::changed_refs,
    snapshot::Snapshot,
    store::MAX_SMALL_BYTES,
};

const FILE_NAME: &str = "refs.json";
/// The entries of a git folder that say where its refs point.
const REF_STORES: [&str; 5] = ["HEAD", "refs", "packed-refs", "reftable", "logs"];

/// The repositories in one snapshot's tree.
pub(crate) struct Repositories {
    git: Git,
    /// Where `refs` is saved, for a process that takes over after a kill.
    file: Utf8PathBuf,
    /// The last known refs of each git folder, by its path in the tree.
    refs: BTreeMap<Utf8PathBuf, Refs>,
}

impl Repositories {
    /// Finds the repositories in a new snapshot, and saves their refs in the snapshot's `folder`.
    pub(crate) fn find(snapshot: &Snapshot, git: &Git, folder: &Utf8Path) -> io::Result<Self> {
        let mut refs = BTreeMap::new();
        for (path, entry) in snapshot.all_entries() {
            let path = Utf8Path::new(path);
            let is_candidate = entry.role == GitRole::Git && !entry.has_content();
            if is_candidate && is_git_folder(snapshot, git, path) {
                let git_folder = git.folder(snapshot.root().join(path));
                refs.insert(path.to_owned(), git_folder.refs().unwrap_or_default());
            }
        }
        let repositories = Self {
            git: git.clone(),
            file: folder.join(FILE_NAME),
            refs,
        };
        repositories.save()?;
        Ok(repositories)
    }

    /// Loads the refs that were saved in a snapshot's `folder`.
    pub(crate) fn open(git: &Git, folder: &Utf8Path) -> io::Result<Self> {
        let file = folder.join(FILE_NAME);
        Ok(Self {
            git: git.clone(),
            refs: serde_json::from_slice(&fs::read(&file)?)?,
            file,
        })
    }

    pub(crate) fn save(&self) -> io::Result<()> {
        write_json_atomically(&self.file, &self.refs)
    }

    /// Returns what the commands did to each repository, and remembers where its refs point now.
    ///
    /// Call this before the snapshot [advances](Snapshot::advance), while it has the old files.
    pub(crate) fn update(
        &mut self,
        snapshot: &Snapshot,
        findings: Findings<'_>,
    ) -> Vec<ChangedRepository> {
        let known_folders = self.refs.keys().cloned().collect();
        let mut changes = Vec::new();
        for (folder, differences) in self.group_by_git_folder(snapshot, findings.by_commands) {
            let repository = TouchedRepository {
                snapshot,
                folder,
                findings: Findings {
                    by_commands: &differences,
                    ..findings
                },
            };
            let change = self.update_repository(&repository, &known_folders);
            if change.is_new
                || change.is_destroyed
                || !change.files.is_empty()
                || !change.refs.is_empty()
            {
                changes.push(change);
            }
        }
        changes
    }

    /// Assigns each difference within a git folder to the innermost such folder.
    fn group_by_git_folder<'a>(
        &self,
        snapshot: &Snapshot,
        differences: &[&'a Difference],
    ) -> BTreeMap<&'a Utf8Path, Vec<&'a Difference>> {
        let is_or_was_git_folder = |folder: &&Utf8Path| {
            self.refs.contains_key(*folder) || is_git_folder(snapshot, &self.git, folder)
        };
        let mut git_folder_by_parent = BTreeMap::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &difference in differences {
            if !is_in_git_folder(difference) {
                continue;
            }
            let Some(parent) = difference.utf8_path().and_then(Utf8Path::parent) else {
                continue;
            };
            let git_folder = git_folder_by_parent
                .entry(parent)
                .or_insert_with(|| parent.ancestors().find(is_or_was_git_folder));
            if let Some(git_folder) = *git_folder {
                groups.entry(git_folder).or_default().push(difference);
            }
        }
        groups
    }

    fn update_repository(
        &mut self,
        repository: &TouchedRepository<'_>,
        known_folders: &BTreeSet<Utf8PathBuf>,
    ) -> ChangedRepository {
        let TouchedRepository {
            snapshot, folder, ..
        } = *repository;
        let old_refs = self.refs.remove(folder);
        let exists = is_git_folder(snapshot, &self.git, folder);
        let is_destroyed = old_refs.is_some() && (!exists || repository.lost_objects_folder());

        // `None` if git can't read them.
        let new_refs = if !exists {
            Some(Refs::default())
        } else if old_refs.is_some() && !is_destroyed && !repository.has_touched_refs() {
            old_refs.clone()
        } else {
            self.git.folder(snapshot.root().join(folder)).refs().ok()
        };
        let is_corrupted = new_refs.is_none() || repository.has_rewritten_object();
        let new_refs = new_refs.unwrap_or_default();

        let mut change = ChangedRepository {
            folder: folder.into(),
            is_new: old_refs.is_none(),
            is_destroyed,
            ..ChangedRepository::default()
        };
        if let Some(old_refs) = &old_refs {
            change.refs = changed_refs(old_refs, &new_refs);
            change
                .refs
                .retain(|changed| !repository.changed_after_kill(changed));
        }
        if is_destroyed {
            repository.add_all_files(&mut change, known_folders);
        } else {
            repository.add_changed_files(&mut change, is_corrupted);
        }
        if exists {
            self.refs.insert(folder.into(), new_refs);
        }
        change
    }
}

/// A git folder in which commands have changed something.
struct TouchedRepository<'a> {
    snapshot: &'a Snapshot,
    /// The git folder's path in the tree.
    folder: &'a Utf8Path,
    /// Of the commands' differences, it has only those in this git folder.
    findings: Findings<'a>,
}

impl TouchedRepository<'_> {
    /// Whether the `objects` folder was removed, or replaced by another.
    fn lost_objects_folder(&self) -> bool {
        let objects = self.folder.join("objects");
        self.findings.by_commands.iter().any(|difference| {
            let old_id = difference.old.map(|entry| entry.stat.id());
            let new_id = difference.new.map(|entry| entry.stat.id());
            difference.path == objects && old_id.is_some() && old_id != new_id
        })
    }

    fn has_touched_refs(&self) -> bool {
        let stores = REF_STORES.map(|name| self.folder.join(name));
        self.findings.by_commands.iter().any(|difference| {
            difference.changes_a_file()
                && stores
                    .iter()
                    .any(|store| difference.path.starts_with(store))
        })
    }

    /// Git never rewrites an object, but a tool that edits every file of a project does.
    fn has_rewritten_object(&self) -> bool {
        self.findings.by_commands.iter().any(|difference| {
            difference.role() == GitRole::GitObject
                && difference.old_file().is_some()
                && difference.new_file().is_some()
                && !difference.is_same_content
        })
    }

    /// Whether a person changed this ref after the watching process was killed.
    fn changed_after_kill(&self, changed: &ChangedRef) -> bool {
        let ref_file = match changed {
            ChangedRef::Named { name, .. } => name,
            ChangedRef::HeadLeft { .. } => "HEAD",
            ChangedRef::StashPushed { .. } | ChangedRef::StashDropped { .. } => "logs/refs/stash",
        };
        let changes = |differences: &[&Difference], file: &str| {
            differences.iter().any(|difference| {
                difference.changes_a_file() && difference.path == self.folder.join(file)
            })
        };
        let Findings {
            by_commands,
            after_kill,
            ..
        } = self.findings;
        changes(after_kill, ref_file)
            || (changes(after_kill, "packed-refs") && !changes(by_commands, ref_file))
    }

    /// Adds every file that the git folder had to `change`.
    fn add_all_files(&self, change: &mut ChangedRepository, git_folders: &BTreeSet<Utf8PathBuf>) {
        // A submodule's git folder lies within this one, and is a repository of its own.
        let belongs_here = |path: &Utf8Path| {
            path.ancestors()
                .find(|folder| git_folders.contains(*folder))
                == Some(self.folder)
        };
        for (path, entry) in self.snapshot.entries_within(self.folder.as_std_path()) {
            let path = Utf8Path::new(path);
            if entry.has_content() && belongs_here(path) {
                self.add_file(change, path, entry);
            }
        }
    }

    /// Adds the old versions that an undo needs to `change`. In a corrupted repository, it needs all.
    fn add_changed_files(&self, change: &mut ChangedRepository, is_corrupted: bool) {
        for difference in self.findings.by_commands {
            let (Some(path), Some(old)) = (difference.utf8_path(), difference.old_file()) else {
                continue;
            };
            if difference.is_same_content || !(is_corrupted || self.undo_needs(path, difference)) {
                continue;
            }
            // The snapshot may hold a large object as a hard link, which a write in place damages too.
            let is_large_object = old.role == GitRole::GitObject && old.stat.size > MAX_SMALL_BYTES;
            let is_written_in_place = difference
                .new
                .is_some_and(|new| new.stat.id() == old.stat.id());
            if is_large_object && is_written_in_place {
                change.unsaved_files += 1;
                change.is_destroyed = true;
            } else {
                self.add_file(change, path, old);
            }
        }
    }

    /// Whether an undo needs the old version of a file, even though the repository is intact.
    ///
    /// It needs a removed object, the files of a removed working tree that predates the commands,
    /// and the configuration that says where a submodule is.
    fn undo_needs(&self, path: &Utf8Path, difference: &Difference) -> bool {
        let Ok(relative) = path.strip_prefix(self.folder) else {
            return false;
        };
        if difference.new.is_some() {
            let is_submodule = self.folder.iter().any(|name| name == "modules");
            return is_submodule && relative == "config";
        }
        let mut components = relative.iter();
        let (Some("worktrees"), Some(name)) = (components.next(), components.next()) else {
            return difference.role() == GitRole::GitObject;
        };
        let worktree = self.folder.join("worktrees").join(name);
        let predates_commands = self.snapshot.entry(&worktree).is_some_and(|entry| {
            entry
                .stat
                .born
                .is_none_or(|born| born < self.findings.since)
        });
        predates_commands && !self.snapshot.root().join(worktree).exists()
    }

    fn add_file(&self, change: &mut ChangedRepository, path: &Utf8Path, entry: &SnapshotEntry) {
        let Ok(relative) = path.strip_prefix(self.folder) else {
            return;
        };
        // A restored lock file would block git until someone removed it.
        if relative.extension() == Some("lock") {
            return;
        }
        match self.snapshot.saved_file(entry) {
            Some(saved) => change.files.push((relative.into(), saved)),
            None => change.unsaved_files += 1,
        }
    }
}

/// Whether either side of a difference is part of a git folder.
fn is_in_git_folder(difference: &Difference) -> bool {
    let is_inside = |entry: SnapshotEntry| entry.role.is_in_git_folder();
    difference.old.is_some_and(is_inside) || difference.new.is_some_and(is_inside)
}

/// Whether `folder`, a path in the snapshot's tree, is a git folder now.
fn is_git_folder(snapshot: &Snapshot, git: &Git, folder: &Utf8Path) -> bool {
    let is_candidate = folder.iter().any(|name| name == ".git")
        || snapshot
            .entry("")
            .is_some_and(|root| root.role.is_in_git_folder());
    is_candidate && git.folder(snapshot.root().join(folder)).exists()
}
