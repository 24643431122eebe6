//! Follows the git repositories in a tree: where their refs point, and what was removed from them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::Path,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Refs};
use depute_types::{ChangedRef, ChangedRepository};

use crate::{
    changes::Look,
    entry::{Difference, Entry},
    scanner::Role,
    snapshot::Snapshot,
    store::MAX_SMALL_BYTES,
};

const NAME: &str = "refs.json";
/// The entries of a git folder that say where its refs point.
const REF_STORES: [&str; 5] = ["HEAD", "refs", "packed-refs", "reftable", "logs"];

pub(crate) struct Repositories {
    git: Git,
    /// Where `known` is kept, for a process that takes over after a kill.
    file: Utf8PathBuf,
    /// The refs of each git folder, by its path in the tree.
    known: BTreeMap<Utf8PathBuf, Refs>,
}

impl Repositories {
    /// Those in a new snapshot, which is kept in `folder`.
    pub(crate) fn find(snapshot: &Snapshot, git: &Git, folder: &Utf8Path) -> io::Result<Self> {
        let mut known = BTreeMap::new();
        for (path, entry) in snapshot.entries_within(Path::new("")) {
            let path = Utf8Path::new(path);
            if entry.role == Role::Git && !entry.has_content() && is_git_folder(snapshot, git, path)
            {
                known.insert(
                    path.to_owned(),
                    git.folder(snapshot.root().join(path))
                        .refs()
                        .unwrap_or_default(),
                );
            }
        }
        let repositories = Self {
            git: git.clone(),
            file: folder.join(NAME),
            known,
        };
        repositories.save()?;
        Ok(repositories)
    }

    pub(crate) fn open(git: &Git, folder: &Utf8Path) -> io::Result<Self> {
        let file = folder.join(NAME);
        Ok(Self {
            git: git.clone(),
            known: serde_json::from_slice(&fs::read(&file)?)?,
            file,
        })
    }

    pub(crate) fn save(&self) -> io::Result<()> {
        let draft = self.file.with_extension("draft");
        fs::write(&draft, serde_json::to_vec(&self.known)?)?;
        fs::rename(draft, &self.file)
    }

    /// What these differences did to each repository. The snapshot must not have taken them over yet.
    pub(crate) fn update(
        &mut self,
        snapshot: &Snapshot,
        look: &Look<'_>,
    ) -> Vec<ChangedRepository> {
        let mut by_folder = BTreeMap::<Utf8PathBuf, Vec<&Difference>>::new();
        let mut owners = BTreeMap::<&Utf8Path, Option<&Utf8Path>>::new();
        for &difference in look.differences.iter().filter(|it| is_in_git_folder(it)) {
            let Some(folder) = difference.utf8_path().and_then(Utf8Path::parent) else {
                continue;
            };
            let is_owner = |it: &&Utf8Path| {
                self.known.contains_key(*it) || is_git_folder(snapshot, &self.git, it)
            };
            if let Some(owner) = *owners
                .entry(folder)
                .or_insert_with(|| folder.ancestors().find(is_owner))
            {
                by_folder.entry(owner.into()).or_default().push(difference);
            }
        }
        let folders = BTreeSet::from_iter(self.known.keys().cloned());
        let changes = by_folder.iter().map(|(folder, differences)| {
            self.update_one(
                snapshot,
                folder,
                &Look {
                    differences,
                    ..*look
                },
                &folders,
            )
        });
        let is_news = |it: &ChangedRepository| {
            it.is_new || it.is_destroyed || !it.files.is_empty() || !it.refs.is_empty()
        };
        changes.filter(is_news).collect()
    }

    fn update_one(
        &mut self,
        snapshot: &Snapshot,
        folder: &Utf8Path,
        look: &Look<'_>,
        all_folders: &BTreeSet<Utf8PathBuf>,
    ) -> ChangedRepository {
        let differences = look.differences;
        let before = self.known.remove(folder);
        let exists = is_git_folder(snapshot, &self.git, folder);
        let objects = folder.join("objects");
        let replaces_objects = |it: &&Difference| {
            it.path == objects
                && it.old.is_some_and(|old| {
                    it.new
                        .is_none_or(|new| new.stat.identity() != old.stat.identity())
                })
        };
        let is_destroyed =
            before.is_some() && (!exists || differences.iter().any(replaces_objects));
        let touches_refs = |it: &&Difference| {
            it.changes_a_file()
                && REF_STORES
                    .iter()
                    .any(|name| it.path.starts_with(folder.join(name)))
        };
        let rewrites_an_object = differences.iter().any(|it| rewrites_object(it));
        let after = match &before {
            _ if !exists => Some(Refs::default()),
            Some(before) if !is_destroyed && !differences.iter().any(touches_refs) => {
                Some(before.clone())
            }
            _ => self.git.folder(snapshot.root().join(folder)).refs().ok(),
        };
        let is_corrupted = rewrites_an_object || after.is_none();
        let after = after.unwrap_or_default();

        let mut refs = before
            .as_ref()
            .map(|before| changed_refs(before, &after))
            .unwrap_or_default();
        refs.retain(|change| !came_later(change, folder, look));
        let mut change = ChangedRepository {
            folder: folder.into(),
            is_new: before.is_none(),
            is_destroyed,
            refs,
            ..ChangedRepository::default()
        };
        if is_destroyed {
            // A submodule's git folder lies within, and is a repository of its own.
            let is_own = |path: &Utf8Path| {
                path.ancestors().find(|it| all_folders.contains(*it)) == Some(folder)
            };
            for (path, entry) in snapshot.entries_within(folder.as_std_path()) {
                if entry.has_content() && is_own(Utf8Path::new(path)) {
                    add_file(&mut change, snapshot, Utf8Path::new(path), entry);
                }
            }
        } else {
            let is_needed = |it: &&&Difference| {
                is_corrupted || is_part_of_history(it, folder, snapshot, look.since)
            };
            for difference in differences
                .iter()
                .filter(|it| !it.is_same_content)
                .filter(is_needed)
            {
                let Some((path, entry)) = difference.utf8_path().zip(difference.old_file()) else {
                    continue;
                };
                // The snapshot has only another name for a large object, which a write in place has spoilt too.
                let is_written_in_place = difference
                    .new
                    .is_some_and(|new| new.stat.identity() == entry.stat.identity());
                if is_written_in_place
                    && entry.role == Role::GitObject
                    && entry.stat.size > MAX_SMALL_BYTES
                {
                    change.unsaved_files += 1;
                    change.is_destroyed = true;
                } else {
                    add_file(&mut change, snapshot, path, entry);
                }
            }
        }
        if exists {
            self.known.insert(folder.into(), after);
        }
        change
    }
}

/// Git never does that. A tool that edits every file of a project does.
fn rewrites_object(difference: &Difference) -> bool {
    let is_there_twice = difference.old_file().is_some() && difference.new_file().is_some();
    is_there_twice && difference.role() == Role::GitObject && !difference.is_same_content
}

/// Whether an undo needs the old version of this file of the git folder `folder`: a removed object, a part of a removed
/// working tree that is older than `since`, or the settings that say where a submodule is.
fn is_part_of_history(
    difference: &Difference,
    folder: &Utf8Path,
    snapshot: &Snapshot,
    since: i64,
) -> bool {
    let Some(inside) = difference
        .utf8_path()
        .and_then(|path| path.strip_prefix(folder).ok())
    else {
        return false;
    };
    if difference.new.is_some() {
        return inside == "config" && folder.iter().any(|name| name == "modules");
    }
    let working_tree = inside
        .strip_prefix("worktrees")
        .ok()
        .and_then(|rest| rest.iter().next());
    let Some(name) = working_tree else {
        return difference.role() == Role::GitObject;
    };
    let own = folder.join("worktrees").join(name);
    let is_older = snapshot
        .entry(&own)
        .is_some_and(|entry| entry.stat.born.is_none_or(|born| born < since));
    is_older && !snapshot.root().join(own).exists()
}

/// Whether a person changed this ref after a kill.
fn came_later(change: &ChangedRef, folder: &Utf8Path, look: &Look<'_>) -> bool {
    let file = match change {
        ChangedRef::Named { name, .. } => name,
        ChangedRef::HeadLeft { .. } => "HEAD",
        ChangedRef::StashPushed { .. } | ChangedRef::StashDropped { .. } => "logs/refs/stash",
    };
    let has = |differences: &[&Difference], file: &str| {
        differences
            .iter()
            .any(|it| it.changes_a_file() && it.path == folder.join(file))
    };
    has(look.later, file) || (has(look.later, "packed-refs") && !has(look.differences, file))
}

fn is_in_git_folder(difference: &Difference) -> bool {
    [difference.old, difference.new]
        .iter()
        .flatten()
        .any(|entry| entry.role.is_gits())
}

/// Whether the folder at this path in the tree is a git folder now.
fn is_git_folder(snapshot: &Snapshot, git: &Git, folder: &Utf8Path) -> bool {
    let is_gits = folder.iter().any(|name| name == ".git")
        || snapshot.entry("").is_some_and(|root| root.role.is_gits());
    is_gits && git.folder(snapshot.root().join(folder)).exists()
}

fn add_file(change: &mut ChangedRepository, snapshot: &Snapshot, path: &Utf8Path, entry: &Entry) {
    // A lock that came back would stop git for good.
    let Some(inside) = path
        .strip_prefix(&change.folder)
        .ok()
        .filter(|path| path.extension() != Some("lock"))
    else {
        return;
    };
    match snapshot.saved_file(entry) {
        Some(saved) => change.files.push((inside.into(), saved)),
        None => change.unsaved_files += 1,
    }
}

fn changed_refs(before: &Refs, after: &Refs) -> Vec<ChangedRef> {
    let mut changes = Vec::new();
    for name in BTreeSet::from_iter(before.named.keys().chain(after.named.keys())) {
        let [old, new] = [before, after].map(|refs| refs.named.get(name).cloned());
        if old != new {
            changes.push(ChangedRef::Named {
                name: name.clone(),
                old,
                new,
            });
        }
    }
    let [old_head, new_head] =
        [before, after].map(|refs| refs.branch.as_ref().or(refs.head.as_ref()));
    if let Some(old) = old_head.filter(|_| old_head != new_head) {
        changes.push(ChangedRef::HeadLeft { old: old.clone() });
    }
    let has = |refs: &Refs, commit: &str| refs.stashes.iter().any(|stash| stash.commit == commit);
    // The oldest comes first, so that pushing them again keeps their order.
    for stash in before
        .stashes
        .iter()
        .rev()
        .filter(|stash| !has(after, &stash.commit))
    {
        changes.push(ChangedRef::StashDropped {
            commit: stash.commit.clone(),
            message: stash.message.clone(),
        });
    }
    for stash in after
        .stashes
        .iter()
        .filter(|stash| !has(before, &stash.commit))
    {
        changes.push(ChangedRef::StashPushed {
            commit: stash.commit.clone(),
        });
    }
    changes
}
