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
    for RepositoryEvent { change, turn, place } in &record.repositories {
        // A git folder outside the project is no business of a copy of that project.
        let is_here = change.folder.is_relative() || record.places[*place] == record.project;
        if *turn >= from_turn && is_here {
            by_folder.entry(&change.folder).or_default().push(change);
        }
    }
    let mut history = History::default();
    for (folder, changes) in by_folder {
        let git = record.git().folder(project.base().join(folder));
        let mut repository =
            Repository { record, project, folder, git, changes, writes, history: &mut history };
        if let Err(fault) = repository.undo() {
            repository.fail(format!("its history could not be brought back: {fault}"));
        }
    }
    history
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
                self.history.stays.push(format!("The new repository `{}` stays.", self.folder));
            }
            return Ok(());
        }
        // A command may have pointed it at a repository that is no part of the project.
        if real_path(path) != path || path.join("commondir").exists() {
            return Err("it now leads to another folder".into());
        }
        let refs_at_first = exists.then(|| self.git.refs());
        let is_blank =
            refs_at_first.as_ref().is_none_or(|refs| refs.as_ref().is_ok_and(|it| *it == Refs::default()));
        match self.changes.iter().copied().find(|change| change.is_destroyed) {
            // A repository without commits has nothing to lose. What is left of a damaged one is still right.
            Some(destroyed) if is_blank => {
                let was_missing = self.restore_whole(destroyed, exists)?;
                if was_missing && !self.writes {
                    return Ok(());
                }
            }
            Some(destroyed) => self.restore_settings_aside(destroyed)?,
            None if !exists => return Ok(()),
            None => {}
        }
        let had_lost_objects = self.restore_objects()?;
        if had_lost_objects && refs_at_first.is_some_and(|refs| refs.is_err()) {
            self.recovered(format!("the commits of `{}`", self.folder));
            if !self.writes {
                return Ok(());
            }
        }
        let refs = self.git.refs()?;
        self.undo_named_refs(&refs, had_lost_objects);
        self.undo_stashes(&refs);
        self.name_head(&refs);
        let unsaved: usize =
            self.changes.iter().filter(|it| it.is_destroyed).map(|it| it.unsaved_files).sum();
        if unsaved > 0 {
            self.fail(format!("{unsaved} of its files were beyond the limits, and were not kept"));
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

    /// Says whether it wrote anything, or would. Only if it `overwrites` is a file that is there replaced.
    fn restore_file(
        &self,
        path: &Utf8Path,
        (digest, mode): &(String, u32),
        overwrites: bool,
    ) -> Result<bool, Fault> {
        let place = self.git.path().join(path);
        let is_needed = match place.symlink_metadata() {
            Ok(_) if overwrites => self.state_of(path)?.is_none_or(|now| now != *digest),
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

    /// Says whether anything was missing.
    fn restore_whole(&mut self, destroyed: &StoredRepository, overwrites: bool) -> Result<bool, Fault> {
        let mut has_restored = false;
        for (path, version) in &destroyed.files {
            has_restored |= self.restore_file(path, version, overwrites)?;
        }
        for needed in NEEDED_FOLDERS.iter().filter(|it| self.writes && !self.git.path().join(it).exists()) {
            let (sandbox, inside) = self.locate(needed.as_ref())?;
            sandbox.entry(&inside)?.set_folder(0o755)?;
        }
        if has_restored {
            self.recovered(format!("the repository `{}`", self.folder));
        }
        Ok(has_restored)
    }

    /// Another repository has taken its place, so its settings, such as its remotes, go beside that one's.
    fn restore_settings_aside(&mut self, destroyed: &StoredRepository) -> Result<(), Fault> {
        let Some((path, version)) = destroyed.files.iter().find(|(path, _)| path == "config") else {
            return Ok(());
        };
        let aside = Utf8PathBuf::from(format!("config.before-{}", self.record.root.own.id));
        if self.state_of(path)?.as_ref() != Some(&version.0) && self.restore_file(&aside, version, false)? {
            self.recovered(format!("the repository's old settings, as `{}`", self.folder.join(aside)));
        }
        Ok(())
    }

    /// Says whether commands had removed any.
    fn restore_objects(&self) -> Result<bool, Fault> {
        let files = self.changes.iter().flat_map(|change| &change.files);
        let is_object = |path: &Utf8Path| {
            (path.starts_with("objects") && !path.starts_with("objects/info"))
                || path.starts_with("lfs/objects")
        };
        let mut objects = Vec::from_iter(files.filter(|(path, _)| is_object(path)));
        // Git opens a pack as soon as it sees its index.
        objects.sort_by_key(|(path, _)| path.extension() == Some("idx"));
        for (path, version) in &objects {
            self.restore_file(path, version, false)?;
        }
        Ok(!objects.is_empty())
    }

    fn ref_changes(&self) -> Vec<ChangedRef> {
        self.changes.iter().flat_map(|change| &change.refs).cloned().collect()
    }

    fn undo_named_refs(&mut self, now: &Refs, had_lost_objects: bool) {
        // Each ref's object before the run, and after it.
        let mut ways = BTreeMap::new();
        for change in self.ref_changes() {
            if let ChangedRef::Named { name, old, new } = change {
                ways.entry(name).or_insert((old, None)).1 = new;
            }
        }
        for (name, (before, after)) in ways {
            let what = self.described(&name);
            match (before, now.named.get(&name)) {
                (Some(before), None) if after.is_none() => self.create(&name, &before, what),
                (None, Some(tip)) if after.is_some() => {
                    self.history.stays.push(format!("The new {what} stays, at {}.", short(tip)));
                }
                (Some(before), Some(tip))
                    if before != *tip && after.as_ref().is_some_and(|it| *it != before) =>
                {
                    self.name_move(&what, &before, after.as_deref().unwrap_or(tip));
                    // Git's own log of the branch would keep the old commits, but that went with the objects.
                    let spare = format!("{name}-before-{}", self.record.root.own.id);
                    if had_lost_objects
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
            let created = self.check_complete(object).and_then(|()| Ok(self.git.create_ref(name, object)?));
            if let Err(fault) = created {
                return self
                    .fail(format!("the {what}, which was at {object}, could not be brought back: {fault}"));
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
        let mut sentence =
            format!("The {what} stays where it is; before the run it was at {}.", short(before));
        let commits = self.git.commits_between(before, after, MAX_COMMITS_NAMED + 1).unwrap_or_default();
        if !commits.is_empty() {
            let more = if commits.len() > MAX_COMMITS_NAMED { "; and more" } else { "" };
            let named = commits[..commits.len().min(MAX_COMMITS_NAMED)].join("; ");
            sentence.push_str(&format!(" New commits: {named}{more}"));
        }
        self.history.stays.push(sentence);
    }

    fn undo_stashes(&mut self, now: &Refs) {
        let exists = |commit: &str| now.stashes.iter().any(|stash| stash.commit == commit);
        let mut settled = BTreeSet::new();
        for change in self.ref_changes() {
            match change {
                ChangedRef::StashPushed { commit } if settled.insert(commit.clone()) && exists(&commit) => {
                    self.history.stays.push(format!(
                        "The new stash {}{} stays.",
                        short(&commit),
                        self.whose()
                    ));
                }
                ChangedRef::StashDropped { commit, message }
                    if settled.insert(commit.clone()) && !exists(&commit) =>
                {
                    self.push(Stash { commit, message });
                }
                _ => {}
            }
        }
    }

    fn push(&mut self, stash: Stash) {
        let what = format!("the stash `{}`{}", stash.message, self.whose());
        if self.writes {
            let pushed = self.check_complete(&stash.commit).and_then(|()| Ok(self.git.push_stash(&stash)?));
            if let Err(fault) = pushed {
                return self
                    .fail(format!("{what}, which was {}, could not be brought back: {fault}", stash.commit));
            }
        }
        self.recovered(what);
    }

    fn name_head(&mut self, now: &Refs) {
        let left = self.ref_changes().into_iter().find_map(|change| match change {
            ChangedRef::HeadLeft { old } => Some(old),
            _ => None,
        });
        let Some((before, place)) = left.zip(now.branch.as_ref().or(now.head.as_ref())) else { return };
        if before != *place {
            let [before, place] =
                [&before, place].map(|it| it.strip_prefix("refs/heads/").unwrap_or_else(|| short(it)));
            let whose = self.whose();
            self.history
                .stays
                .push(format!("`HEAD`{whose} stays on `{place}`; before the run it was on `{before}`."));
        }
    }

    /// A ref for people, by its full name.
    fn described(&self, name: &str) -> String {
        let kinds = [("refs/heads/", "branch"), ("refs/tags/", "tag")];
        let known = kinds.into_iter().find_map(|(prefix, kind)| Some((kind, name.strip_prefix(prefix)?)));
        let (kind, name) = known.unwrap_or(("ref", name));
        format!("{kind} `{name}`{}", self.whose())
    }

    /// Names the repository, unless it is the usual one.
    fn whose(&self) -> String {
        if self.folder == ".git" { String::new() } else { format!(" of `{}`", self.folder) }
    }
}

fn short(object: &str) -> &str {
    object.get(..12).unwrap_or(object)
}
