//! Brings back the repositories, branches, tags and stashes that commands destroyed.
//!
//! It only ever adds to a repository that has any commit. So what the run added stays, and is named.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Refs, Stash};
use depute_sandbox::{Sandbox, real_path};
use depute_types::ChangedRef;

use crate::{Record, blobs, changes::Fault, disk, format::StoredRepository};

/// Git takes a folder without these for no repository, and they may well be empty.
const NEEDED_FOLDERS: [&str; 3] = ["objects", "refs/heads", "refs/tags"];
const MAX_COMMITS_NAMED: usize = 20;

/// What commands did to one repository, at one time.
#[derive(Debug, Clone)]
pub(crate) struct RepositoryEvent {
    pub(crate) change: StoredRepository,
    pub(crate) turn: usize,
    /// Which of the run's folders it was in.
    pub(crate) place: usize,
    /// Whether an undo has brought back what it destroyed. What is missing after that is a person's doing.
    pub(crate) is_undone: bool,
}

/// What came of undoing a run's changes to history, or what would.
#[derive(Default)]
pub(crate) struct History {
    /// What was brought back, each in a few words.
    pub(crate) recovered: Vec<String>,
    /// The git folders that had lost something.
    pub(crate) damaged: BTreeSet<Utf8PathBuf>,
    /// Those that still lack something, each with what.
    pub(crate) left: Vec<(Utf8PathBuf, String)>,
    /// A sentence on each thing that the run added.
    pub(crate) stays: Vec<String>,
}

/// Nothing is changed unless it `writes`.
pub(crate) fn undo(record: &Record, project: &Sandbox, from_turn: usize, writes: bool) -> History {
    let mut by_folder = BTreeMap::<&Utf8Path, Vec<&StoredRepository>>::new();
    for RepositoryEvent {
        change,
        turn,
        place,
        is_undone,
    } in &record.repositories
    {
        // A git folder outside the project is no business of a copy of that project.
        let is_here = change.folder.is_relative() || record.places[*place] == record.project;
        if *turn >= from_turn && is_here && !is_undone {
            by_folder.entry(&change.folder).or_default().push(change);
        }
    }
    let mut history = History::default();
    for (folder, changes) in by_folder {
        let git = record.git().folder(project.base().join(folder));
        let mut repository = Repository {
            record,
            project,
            folder,
            git,
            changes,
            writes,
            history: &mut history,
        };
        if let Err(fault) = repository.undo() {
            repository.fail(format!("its history could not be brought back: {fault}"));
        }
    }
    history
}

/// What becomes of a file that is in the place of one to be restored.
#[derive(Clone, Copy, PartialEq)]
enum Existing {
    Keep,
    Replace,
}

struct Repository<'a> {
    record: &'a Record,
    project: &'a Sandbox,
    /// Its git folder, as the record names it.
    folder: &'a Utf8Path,
    git: GitFolder,
    changes: Vec<&'a StoredRepository>,
    writes: bool,
    history: &'a mut History,
}

impl Repository<'_> {
    fn undo(&mut self) -> Result<(), Fault> {
        let path = self.git.path();
        let exists = self.git.exists();
        if self.changes.first().is_some_and(|first| first.is_new) {
            if exists {
                self.history
                    .stays
                    .push(format!("The new repository `{}` stays.", self.folder));
            }
            return Ok(());
        }
        // A command may have pointed it at a repository that is no part of the project.
        if real_path(path) != path || path.join("commondir").exists() {
            return Err("it now leads to another folder".into());
        }
        let (was_unusable, had_lost_objects) = self.restore_files(exists)?;
        // In a dry run, git can't be asked about a repository that would first have to be mended.
        if (was_unusable && !self.writes) || !self.git.exists() {
            return Ok(());
        }
        let refs = self.git.refs()?;
        self.undo_named_refs(&refs, had_lost_objects);
        self.undo_stashes(&refs);
        self.name_head(&refs);
        let unsaved: usize = self
            .changes
            .iter()
            .filter(|it| it.is_destroyed)
            .map(|it| it.unsaved_files)
            .sum();
        if unsaved > 0 {
            self.fail(format!(
                "{unsaved} of its files were beyond the limits, and were not kept"
            ));
        }
        Ok(())
    }

    fn recovered(&mut self, what: String) {
        self.history.damaged.insert(self.folder.into());
        self.history.recovered.push(what);
    }

    fn fail(&mut self, reason: String) {
        self.history.damaged.insert(self.folder.into());
        self.history.left.push((self.folder.into(), reason));
    }

    /// Says whether it wrote anything, or would.
    fn restore_file(
        &self,
        path: &Utf8Path,
        (digest, mode): &(String, u32),
        existing: Existing,
    ) -> Result<bool, Fault> {
        let place = self.git.path().join(path);
        let is_needed = match place.symlink_metadata() {
            Ok(_) if existing == Existing::Replace => {
                self.state_of(path)?.is_none_or(|now| now != *digest)
            }
            found => found.is_err(),
        };
        if is_needed && self.writes {
            let (sandbox, inside) = self.locate(path)?;
            disk::put(
                &sandbox.entry(&inside)?,
                &mut *blobs::open(&self.record.folder, digest)?,
                Some(*mode),
            )?;
        }
        Ok(is_needed)
    }

    fn state_of(&self, path: &Utf8Path) -> Result<Option<String>, Fault> {
        let (sandbox, inside) = self.locate(path)?;
        Ok(disk::state(&sandbox, &inside)?.map(|version| version.digest))
    }

    /// A sandbox that holds this file of the git folder, and its path there.
    fn locate(&self, path: &Utf8Path) -> Result<(Sandbox, Utf8PathBuf), Fault> {
        if self.folder.is_relative() {
            return Ok((self.project.clone(), self.folder.join(path)));
        }
        std::fs::create_dir_all(self.folder)?;
        Ok((Sandbox::new(self.folder)?, path.into()))
    }

    /// Puts back what the git folder lacks. Says whether git couldn't use that, and whether objects were gone.
    fn restore_files(&mut self, exists: bool) -> Result<(bool, bool), Fault> {
        let destroyed = self
            .changes
            .iter()
            .copied()
            .find(|change| change.is_destroyed);
        if !exists && destroyed.is_none() {
            return Ok((true, false));
        }
        let is_empty = exists && self.git.refs().is_ok_and(|refs| refs == Refs::default());
        let mut was_unusable = false;
        match destroyed {
            // What is left of a repository that was partly removed is still right.
            Some(destroyed) if !exists => {
                was_unusable = self.restore_whole(destroyed, Existing::Keep)?
            }
            // One without commits has nothing to lose.
            Some(destroyed) if is_empty => {
                was_unusable = self.restore_whole(destroyed, Existing::Replace)?
            }
            Some(destroyed) => self.restore_settings_aside(destroyed)?,
            None => {}
        }
        if was_unusable {
            self.recovered(format!("the repository `{}`", self.folder));
            return Ok((true, self.restore_objects(true)?));
        }
        let is_broken = self.git.refs().is_err()
            || (self.old_files().into_keys().any(is_object) && !self.git.is_whole());
        let is_spoilt = self.has_spoilt_object()?;
        let had_lost_objects = self.restore_objects(is_broken || self.lacks_a_tip())?;
        if (is_spoilt || (had_lost_objects && is_broken)) | self.mend(is_spoilt)? {
            self.recovered(format!("the damaged parts of `{}`", self.folder));
            was_unusable = true;
        }
        self.restore_working_trees()?;
        Ok((was_unusable, had_lost_objects))
    }

    /// Says whether anything was missing.
    fn restore_whole(
        &self,
        destroyed: &StoredRepository,
        existing: Existing,
    ) -> Result<bool, Fault> {
        let mut has_restored = false;
        for (path, version) in &destroyed.files {
            has_restored |= self.restore_file(path, version, existing)?;
        }
        for needed in NEEDED_FOLDERS
            .iter()
            .filter(|it| self.writes && !self.git.path().join(it).exists())
        {
            let (sandbox, inside) = self.locate(needed.as_ref())?;
            sandbox.entry(&inside)?.set_folder(0o755)?;
        }
        Ok(has_restored)
    }

    /// The version that each file of the git folder had before commands first changed it.
    fn old_files(&self) -> BTreeMap<&Utf8Path, &(String, u32)> {
        let files = self.changes.iter().rev().flat_map(|change| &change.files);
        files
            .map(|(path, version)| (path.as_path(), version))
            .collect()
    }

    /// Whether an object is there with other bytes than it had.
    fn has_spoilt_object(&self) -> Result<bool, Fault> {
        // An object that git has removed and written again may differ too, but then no other file was recorded with it.
        let spoilers = self
            .changes
            .iter()
            .filter(|change| change.files.iter().any(|(path, _)| !is_object(path)));
        for (path, (digest, _)) in spoilers
            .flat_map(|change| &change.files)
            .filter(|(path, _)| is_object(path))
        {
            if self.state_of(path)?.is_some_and(|now| now != *digest) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Puts back the files without which git can't read its refs or its index. Whatever has spoilt an object has
    /// probably spoilt the index too, which git doesn't check. Says whether it put any back.
    fn mend(&self, is_spoilt: bool) -> Result<bool, Fault> {
        let old_files = self.old_files();
        let mut has_mended = false;
        for name in ["packed-refs", "config", "HEAD", "index"] {
            let Some(version) = old_files.get(Utf8Path::new(name)) else {
                continue;
            };
            let is_unusable = match name {
                "index" => is_spoilt || self.git.tracked_paths().is_err(),
                "HEAD" => !self.git.refs().is_ok_and(|refs| refs.head.is_some()),
                _ => self.git.refs().is_err(),
            };
            if is_unusable {
                has_mended |= self.restore_file(name.as_ref(), version, Existing::Replace)?;
            }
        }
        Ok(has_mended)
    }

    /// Has git know its other working trees again, and where this one is if it is a submodule's.
    fn restore_working_trees(&mut self) -> Result<(), Fault> {
        let mut names = BTreeSet::new();
        for (path, version) in self
            .old_files()
            .into_iter()
            .filter(|(path, _)| path.starts_with("worktrees"))
        {
            if self.restore_file(path, version, Existing::Keep)? {
                names.extend(path.iter().nth(1).map(str::to_owned));
            }
        }
        let is_submodule = self.folder.iter().any(|name| name == "modules");
        if let Some(version) = self
            .old_files()
            .get(Utf8Path::new("config"))
            .filter(|_| is_submodule && self.writes)
        {
            let aside = self.aside_name();
            let is_new = self.restore_file(aside.as_ref(), version, Existing::Keep)?;
            if let Some(place) = self.git.setting_in(&aside, "core.worktree") {
                self.git
                    .configure("config", &["--replace-all", "--", "core.worktree", &place])?;
            }
            if is_new {
                std::fs::remove_file(self.git.path().join(aside))?;
            }
        }
        for name in names {
            self.recovered(format!("the working tree `{name}`{}", self.whose()));
        }
        Ok(())
    }

    fn aside_name(&self) -> String {
        format!("config.before-{}", self.record.root.own.id)
    }

    /// Another repository has taken its place, so its settings, such as its remotes, go beside that one's.
    fn restore_settings_aside(&mut self, destroyed: &StoredRepository) -> Result<(), Fault> {
        let Some((path, version)) = destroyed.files.iter().find(|(path, _)| path == "config")
        else {
            return Ok(());
        };
        let aside = Utf8PathBuf::from(self.aside_name());
        if self.state_of(path)?.as_ref() != Some(&version.0)
            && self.restore_file(&aside, version, Existing::Keep)?
        {
            self.recovered(format!(
                "the repository's old settings, as `{}`",
                self.folder.join(aside)
            ));
        }
        Ok(())
    }

    /// Whether the repository lacks something that a ref led to before the run.
    fn lacks_a_tip(&self) -> bool {
        self.ref_changes().iter().any(|change| match change {
            ChangedRef::Named {
                old: Some(commit), ..
            }
            | ChangedRef::StashDropped { commit, .. } => !self.git.is_complete(commit),
            _ => false,
        })
    }

    /// Puts back the objects that were spoilt, and those of git-lfs. Git's own that were removed are mostly in a new pack,
    /// so they come back only if they `are_needed`. Says whether any came back.
    fn restore_objects(&self, are_needed: bool) -> Result<bool, Fault> {
        let is_wanted = |path: &Utf8Path| {
            are_needed || path.starts_with("lfs") || self.git.path().join(path).exists()
        };
        let mut objects = Vec::from_iter(
            self.old_files()
                .into_iter()
                .filter(|(path, _)| is_object(path) && is_wanted(path)),
        );
        // Git opens a pack as soon as it sees its index.
        objects.sort_by_key(|(path, _)| path.extension() == Some("idx"));
        let mut has_restored = false;
        for (path, version) in objects {
            // An object's name says what it must hold.
            has_restored |= self.restore_file(path, version, Existing::Replace)?;
        }
        Ok(has_restored)
    }

    fn ref_changes(&self) -> Vec<ChangedRef> {
        self.changes
            .iter()
            .flat_map(|change| &change.refs)
            .cloned()
            .collect()
    }

    fn undo_named_refs(&mut self, now: &Refs, had_lost_objects: bool) {
        // Each ref's object before the run, and after it.
        let mut ways = BTreeMap::new();
        let mut deleted = BTreeSet::new();
        for change in self.ref_changes() {
            if let ChangedRef::Named { name, old, new } = change {
                deleted.extend(new.is_none().then(|| name.clone()));
                ways.entry(name).or_insert((old, None)).1 = new;
            }
        }
        for (name, (before, after)) in ways {
            let what = self.described(&name);
            match (before, now.named.get(&name)) {
                (Some(before), None) if after.is_none() => self.create(&name, &before, what),
                (None, Some(tip)) if after.is_some() => {
                    self.history
                        .stays
                        .push(format!("The new {what} stays, at {}.", short(tip)));
                }
                (Some(before), Some(tip))
                    if before != *tip && after.as_ref().is_some_and(|it| *it != before) =>
                {
                    self.name_move(&what, &before, after.as_deref().unwrap_or(tip));
                    // Git's own log of the branch would keep the old commits, but that went with it or with the objects.
                    let spare = format!("{name}-before-{}", self.record.root.own.id);
                    if (had_lost_objects || deleted.contains(&name))
                        && !self.git.is_ancestor(&before, tip)
                        && !now.named.contains_key(&spare)
                    {
                        self.create(&spare, &before, self.described(&spare));
                    }
                }
                _ => {}
            }
        }
    }

    fn create(&mut self, name: &str, object: &str, what: String) {
        if self.writes {
            let created = self
                .check_complete(object)
                .and_then(|()| Ok(self.git.create_ref(name, object)?));
            if let Err(fault) = created {
                return self.fail(format!(
                    "the {what}, which was at {object}, could not be brought back: {fault}"
                ));
            }
        }
        self.recovered(format!("the {what}, at {}", short(object)));
    }

    fn check_complete(&self, object: &str) -> Result<(), Fault> {
        if self.git.is_complete(object) {
            Ok(())
        } else {
            Err("some of its commits or files are gone".into())
        }
    }

    fn name_move(&mut self, what: &str, before: &str, after: &str) {
        let mut sentence = format!(
            "The {what} stays where it is; before the run it was at {}.",
            short(before)
        );
        let commits = self
            .git
            .commits_between(before, after, MAX_COMMITS_NAMED + 1)
            .unwrap_or_default();
        if !commits.is_empty() {
            let more = if commits.len() > MAX_COMMITS_NAMED {
                "; and more"
            } else {
                ""
            };
            let named = commits[..commits.len().min(MAX_COMMITS_NAMED)].join("; ");
            sentence.push_str(&format!(" New commits: {named}{more}"));
        }
        self.history.stays.push(sentence);
    }

    fn undo_stashes(&mut self, now: &Refs) {
        let exists = |commit: &str| now.stashes.iter().any(|stash| stash.commit == commit);
        let mut made = BTreeSet::new();
        for change in self.ref_changes() {
            if let ChangedRef::StashPushed { commit } = change {
                made.insert(commit);
            }
        }
        for commit in made.iter().filter(|commit| exists(commit)) {
            self.history.stays.push(format!(
                "The new stash {}{} stays.",
                short(commit),
                self.whose()
            ));
        }
        // Stashes are dropped from the top, so the last that was dropped goes back first.
        for change in self
            .changes
            .clone()
            .into_iter()
            .rev()
            .flat_map(|change| &change.refs)
        {
            if let ChangedRef::StashDropped { commit, message } = change
                && !exists(commit)
                && made.insert(commit.clone())
            {
                self.push(Stash {
                    commit: commit.clone(),
                    message: message.clone(),
                });
            }
        }
    }

    fn push(&mut self, stash: Stash) {
        let what = format!("the stash `{}`{}", stash.message, self.whose());
        if self.writes {
            let pushed = self
                .check_complete(&stash.commit)
                .and_then(|()| Ok(self.git.push_stash(&stash)?));
            if let Err(fault) = pushed {
                return self.fail(format!(
                    "{what}, which was {}, could not be brought back: {fault}",
                    stash.commit
                ));
            }
        }
        self.recovered(what);
    }

    fn name_head(&mut self, now: &Refs) {
        let left = self
            .ref_changes()
            .into_iter()
            .find_map(|change| match change {
                ChangedRef::HeadLeft { old } => Some(old),
                _ => None,
            });
        let Some((before, place)) = left.zip(now.branch.as_ref().or(now.head.as_ref())) else {
            return;
        };
        if before != *place {
            let [before, place] = [&before, place]
                .map(|it| it.strip_prefix("refs/heads/").unwrap_or_else(|| short(it)));
            let whose = self.whose();
            self.history.stays.push(format!(
                "`HEAD`{whose} stays on `{place}`; before the run it was on `{before}`."
            ));
        }
    }

    /// A ref for people, by its full name.
    fn described(&self, name: &str) -> String {
        let kinds = [("refs/heads/", "branch"), ("refs/tags/", "tag")];
        let known = kinds
            .into_iter()
            .find_map(|(prefix, kind)| Some((kind, name.strip_prefix(prefix)?)));
        let (kind, name) = known.unwrap_or(("ref", name));
        format!("{kind} `{name}`{}", self.whose())
    }

    /// Names the repository, unless it is the usual one.
    fn whose(&self) -> String {
        if self.folder == ".git" {
            String::new()
        } else {
            format!(" of `{}`", self.folder)
        }
    }
}

fn is_object(path: &Utf8Path) -> bool {
    (path.starts_with("objects") && !path.starts_with("objects/info"))
        || path.starts_with("lfs/objects")
}

fn short(object: &str) -> &str {
    object.get(..12).unwrap_or(object)
}
