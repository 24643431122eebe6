//! Judges the changes in one repository's working tree by what git has of them.
//!
//! Git commands that mean little in a copy, such as a checkout, a stash or a clean, change its files a great deal.
//! Merging that would take the user's work away.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Refs};
use depute_types::{Content, Surprise};

use crate::{
    Error, WorkingCopy,
    edits::Change,
    git_folders::Repository,
    versions::{FileVersion, Index},
    written::Written,
};

/// An agent makes fewer commits than this.
const MAX_OWN_COMMITS: usize = 1000;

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
pub(crate) struct Objects {
    pub(crate) old: Vec<String>,
    pub(crate) new: Vec<String>,
}

/// Whether a version with these `objects` is the `committed` one. No file is the same as none committed.
pub(crate) fn is_version(objects: &[String], committed: Option<&String>) -> bool {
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
        let base = base.map_or("no commit of the project's".into(), |commit| {
            format!("the commit {commit:.12}")
        });
        let reason = format!("it was made on top of {base}, and the project is on another");
        Ok(Some(Surprise {
            reason,
            paths: Vec::new(),
            is_whole: true,
        }))
    }

    /// Drops what only came of checking `base` out. An edit of a file that differs there counts from that version.
    fn keep_own_edits(&self, changes: &mut Vec<Change>, base: Option<&str>) -> Result<(), Error> {
        let (at_start, at_base) = (
            self.files_of(self.repository.refs.head.as_deref())?,
            self.files_of(base)?,
        );
        let objects = self.objects(
            &Vec::from_iter(&*changes),
            &Index::default(),
            &self.last_index(),
        )?;
        let mut own = Vec::new();
        for (mut change, Objects { new, .. }) in changes.drain(..).zip(objects) {
            let name = self.name(&change.edit.path);
            let committed = at_base.get(&name);
            if is_version(&new, committed) && !self.written.explains(&change.edit) {
                continue;
            }
            if committed != at_start.get(&name) {
                let mode = change
                    .edit
                    .old
                    .as_ref()
                    .or(change.edit.new.as_ref())
                    .map_or(0o644, |it| it.mode);
                let bytes = committed
                    .map(|object| self.original.read_blob(object))
                    .transpose()?;
                change.edit.old = bytes.map(|bytes| Content::from((bytes, mode)));
            }
            own.push(change);
        }
        *changes = own;
        Ok(())
    }

    pub(crate) fn objects(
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
            old: change
                .edit
                .old
                .as_ref()
                .and_then(|_| olds.next())
                .unwrap_or_default(),
            new: change
                .edit
                .new
                .as_ref()
                .and_then(|_| news.next())
                .unwrap_or_default(),
        };
        Ok(changes.iter().map(objects).collect())
    }

    pub(crate) fn last_index(&self) -> Index {
        self.left
            .map(|(git, _)| Index::read(git, &git.path().join("index")))
            .unwrap_or_default()
    }

    pub(crate) fn files_of(&self, commit: Option<&str>) -> Result<BTreeMap<String, String>, Error> {
        Ok(commit
            .map(|commit| self.original.files_of(commit))
            .transpose()?
            .unwrap_or_default())
    }

    pub(crate) fn name(&self, path: &Utf8Path) -> String {
        self.repository
            .name_of(path, &self.copy.manifest.prefix)
            .map(Utf8PathBuf::into_string)
            .unwrap_or_default()
    }
}
