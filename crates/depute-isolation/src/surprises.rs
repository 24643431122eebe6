//! Judges the changes in one repository's working tree by what git has of them.
//!
//! Git commands that mean little in a copy, such as a checkout, a stash or a clean, change its files a great deal.
//! Merging that would take the user's work away.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Refs};
use depute_types::{Content, Surprise, text};

use crate::{
    Error, WorkingCopy,
    edits::Change,
    git_folders::Repository,
    lines,
    renames::Destinations,
    versions::{FileVersion, Index, with_bare_line_ends},
    written::Written,
};

/// An agent makes fewer commits than this.
const MAX_OWN_COMMITS: usize = 1000;
/// Each takes a search through history.
const MAX_FILES_SEARCHED: usize = 50;

/// One repository, in the project and as the agent left it.
pub(crate) struct Examiner<'a> {
    pub(crate) copy: &'a WorkingCopy,
    pub(crate) repository: &'a Repository,
    pub(crate) original: GitFolder,
    /// `None` if the agent has ruined it.
    pub(crate) left: Option<&'a (GitFolder, Refs)>,
    pub(crate) written: &'a Written,
}

/// The objects that a change's two versions may be.
struct Objects {
    old: Vec<String>,
    new: Vec<String>,
}

/// Whether a version with these `objects` is the `committed` one. No file is the same as none committed.
fn is_version(objects: &[String], committed: Option<&String>) -> bool {
    committed.map_or(objects.is_empty(), |object| objects.contains(object))
}

impl Examiner<'_> {
    /// If the agent ended on a commit of the project's other than its first, or on its own on top of such a one, says so.
    /// Where it went to another branch for that, only its own edits stay among the `changes`.
    pub(crate) fn other_base(&self, changes: &mut Vec<Change>) -> Result<Option<Surprise>, Error> {
        let start = &self.repository.refs;
        let Some((git, refs)) = self.left.filter(|(_, refs)| refs.head != start.head) else {
            return Ok(None);
        };
        let line = refs
            .head
            .as_ref()
            .and_then(|head| git.first_parents(head, MAX_OWN_COMMITS).ok())
            .unwrap_or_default();
        let known = self.original.existing(line.iter().map(String::as_str))?;
        let base = line.into_iter().find(|commit| known.contains(commit));
        if base == start.head {
            return Ok(None);
        }
        if refs.branch.is_none() || refs.branch != start.branch {
            self.keep_own_edits(changes, base.as_deref())?;
        }
        let base =
            base.map_or("no commit of the project's".into(), |commit| format!("the commit {commit:.12}"));
        let reason = format!("it was made on top of {base}, and the project is on another");
        Ok(Some(Surprise { reason, paths: Vec::new() }))
    }

    /// Drops what only came of checking `base` out. An edit of a file that differs there counts from that version.
    fn keep_own_edits(&self, changes: &mut Vec<Change>, base: Option<&str>) -> Result<(), Error> {
        let (at_start, at_base) =
            (self.files_of(self.repository.refs.head.as_deref())?, self.files_of(base)?);
        let objects = self.objects(&Vec::from_iter(&*changes), &Index::default(), &self.last_index())?;
        let mut own = Vec::new();
        for (mut change, Objects { new, .. }) in changes.drain(..).zip(objects) {
            let name = self.name(&change.edit.path);
            let committed = at_base.get(&name);
            if is_version(&new, committed) && !self.written.explains(&change.edit) {
                continue;
            }
            if committed != at_start.get(&name) {
                let mode = change.edit.old.as_ref().or(change.edit.new.as_ref()).map_or(0o644, |it| it.mode);
                let bytes = committed.map(|object| self.original.read_blob(object)).transpose()?;
                change.edit.old = bytes.map(|bytes| Content::from((bytes, mode)));
            }
            own.push(change);
        }
        *changes = own;
        Ok(())
    }

    /// What commands did to work that git has no copy of. `all` are the changes of the whole project.
    pub(crate) fn lost_work(&self, changes: &[&Change], all: &[Change]) -> Result<Vec<Surprise>, Error> {
        let own_files = &self.copy.manifest.own_files;
        let is_suspect =
            |it: &&Change| !self.written.explains(&it.edit) && !own_files.contains(&it.edit.path);
        let mut suspects = Vec::from_iter(changes.iter().copied().filter(is_suspect));
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let committed = self.files_of(self.repository.refs.head.as_deref())?;
        let is_committed = |change: &Change| committed.contains_key(&self.name(&change.edit.path));
        suspects.retain(|change| change.edit.old.is_some() || is_committed(change));
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let (removals, others): (Vec<_>, Vec<_>) = suspects.into_iter().partition(|it| it.edit.new.is_none());
        let (tracked, mut untracked): (Vec<_>, Vec<_>) =
            removals.into_iter().partition(|it| is_committed(it));
        if !untracked.is_empty() {
            let destinations = Destinations::new(all, self.written);
            untracked.retain(|removal| !destinations.has(removal));
        }
        let last_index = self.last_index();
        let is_hidden =
            |it: &&Change| last_index.entry(&self.name(&it.edit.path)).is_some_and(|entry| entry.is_absent);
        let findings = [
            ("a command removed", untracked, "which git doesn't have"),
            (
                "a command took your uncommitted changes out of",
                self.put_back(&others, &committed, &last_index)?,
                "as a reset does",
            ),
            (
                "a sparse checkout removed",
                tracked.into_iter().filter(is_hidden).collect(),
                "which git would show as deleted",
            ),
        ];
        let surprise = |(action, changes, remark): (&str, Vec<&Change>, &str)| {
            let paths = Vec::from_iter(changes.iter().map(|change| change.edit.path.clone()));
            let reason = format!("{action} {}, {remark}", text::cut(&text::quoted(&paths), 500));
            (!paths.is_empty()).then_some(Surprise { reason, paths })
        };
        Ok(findings.into_iter().filter_map(surprise).collect())
    }

    /// Those of these changes that put a file with uncommitted changes back to a version that git has.
    fn put_back<'c>(
        &self,
        changes: &[&'c Change],
        committed: &BTreeMap<String, String>,
        last_index: &Index,
    ) -> Result<Vec<&'c Change>, Error> {
        let first_index = Index::read(&self.original, &self.repository.first_index(self.copy));
        let mut searches = 0..MAX_FILES_SEARCHED;
        let mut found = Vec::new();
        for (change, Objects { old, new }) in
            changes.iter().zip(self.objects(changes, &first_index, last_index)?)
        {
            let name = self.name(&change.edit.path);
            let at_head = committed.get(&name);
            let is_same_content = old.iter().any(|object| new.contains(object));
            if is_same_content || is_version(&old, at_head) {
                continue;
            }
            let staged = first_index.entry(&name).map(|entry| &entry.object);
            let known: BTreeSet<String> = self.original.existing(new.iter().map(String::as_str))?;
            let was_committed =
                |object: &String| self.original.has_committed(name.as_ref(), object).unwrap_or(false);
            if at_head.into_iter().chain(staged).any(|object| new.contains(object))
                || (!known.is_empty() && searches.next().is_some() && known.iter().any(was_committed))
                || at_head.is_some_and(|object| self.has_lost_every_hunk(change, object))
            {
                found.push(*change);
            }
        }
        Ok(found)
    }

    /// Whether the file was put back to this committed object, and then edited elsewhere.
    fn has_lost_every_hunk(&self, change: &Change, object: &str) -> bool {
        let (Some(old), Some(new)) = (&change.edit.old, &change.edit.new) else { return false };
        let Ok(blob) = self.original.read_blob(object) else { return false };
        let committed = Content::from((blob, old.mode));
        if [old, new, &committed].iter().any(|it| !it.is_text() || it.bytes.len() > lines::MAX_TEXT_BYTES) {
            return false;
        }
        let [old, new, committed] =
            [old, new, &committed].map(|it| with_bare_line_ends(it).unwrap_or(it.bytes.clone()));
        // Taking the user's changes out of the new version then changes nothing.
        old != committed && lines::merge([&old, &committed, &new], "").is_ok_and(|merged| merged == new)
    }

    fn objects(
        &self,
        changes: &[&Change],
        first_index: &Index,
        last_index: &Index,
    ) -> Result<Vec<Objects>, Error> {
        let names = Vec::from_iter(changes.iter().map(|change| self.name(&change.edit.path)));
        let (mut olds, mut news) = (Vec::new(), Vec::new());
        for (change, name) in changes.iter().zip(&names) {
            olds.extend(change.edit.old.as_ref().map(|content| FileVersion {
                name,
                content,
                stat: change.old_stat,
            }));
            news.extend(change.edit.new.as_ref().map(|content| FileVersion {
                name,
                content,
                stat: change.new_stat,
            }));
        }
        let mut olds = first_index.objects(&self.original, &olds)?.into_iter();
        let mut news = last_index.objects(&self.original, &news)?.into_iter();
        let objects = |change: &&Change| Objects {
            old: change.edit.old.as_ref().and_then(|_| olds.next()).unwrap_or_default(),
            new: change.edit.new.as_ref().and_then(|_| news.next()).unwrap_or_default(),
        };
        Ok(changes.iter().map(objects).collect())
    }

    fn last_index(&self) -> Index {
        self.left.map(|(git, _)| Index::read(git, &git.path().join("index"))).unwrap_or_default()
    }

    fn files_of(&self, commit: Option<&str>) -> Result<BTreeMap<String, String>, Error> {
        Ok(commit.map(|commit| self.original.files_of(commit)).transpose()?.unwrap_or_default())
    }

    fn name(&self, path: &Utf8Path) -> String {
        self.repository
            .name_of(path, &self.copy.manifest.prefix)
            .map(Utf8PathBuf::into_string)
            .unwrap_or_default()
    }
}
