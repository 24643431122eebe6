//! Compares the changes in one working tree with what its repository has.
//!
//! A checkout, a stash or a clean means little in a copy, but changes many of its files. Merging
//! those changes would take the user's work away.

use std::{collections::BTreeMap, mem};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::GitFolder;
use depute_types::{Content, Edit, Surprise};

use crate::{
    Error, WorkingCopy,
    edits::Change,
    index::{FileVersion, Index, PossibleObjects},
    repository::{AgentRepository, Repository},
    write_log::WriteLog,
};

/// We assume that an agent makes fewer commits than this.
const MAX_AGENT_COMMITS: usize = 1000;
const DEFAULT_MODE: u32 = 0o644;

/// One repository in three states: at the start, in the project now, and as the agent left it.
pub(crate) struct Inspector<'a> {
    pub(crate) copy: &'a WorkingCopy,
    pub(crate) start: &'a Repository,
    /// The git folder in the project.
    pub(crate) original: GitFolder,
    /// The folder that holds the objects of `original`. It differs for a linked working tree.
    pub(crate) common_folder: Utf8PathBuf,
    /// `None` if the agent has removed or broken the repository in its copy.
    pub(crate) in_copy: Option<AgentRepository>,
    pub(crate) write_log: &'a WriteLog,
}

/// The objects that git may have for the two versions of a change.
#[derive(Default)]
pub(crate) struct ChangeObjects {
    pub(crate) old: PossibleObjects,
    pub(crate) new: PossibleObjects,
}

impl<'a> Inspector<'a> {
    /// Returns `None` if the project no longer has this repository.
    pub(crate) fn new(
        copy: &'a WorkingCopy,
        start: &'a Repository,
        write_log: &'a WriteLog,
    ) -> Option<Self> {
        let layout = start.original(&copy.project)?;
        Some(Self {
            copy,
            start,
            original: copy.git.folder(layout.own),
            common_folder: layout.common,
            in_copy: AgentRepository::open(copy.git_folder(start)),
            write_log,
        })
    }

    /// Returns a surprise if the agent's work is based on another commit than the one it started on.
    ///
    /// If the agent also left its branch, this reduces `changes` to the agent's own edits.
    pub(crate) fn check_base(&self, changes: &mut Vec<Change>) -> Result<Option<Surprise>, Error> {
        let start = &self.start.refs;
        let Some(end) = &self.in_copy else {
            return Ok(None);
        };
        if end.refs.head == start.head {
            return Ok(None);
        }
        let base = self.base_commit(end)?;
        if base == start.head {
            return Ok(None);
        }
        if end.refs.branch.is_none() || end.refs.branch != start.branch {
            self.keep_only_own_edits(changes, base.as_deref())?;
        }
        let base = match base {
            Some(commit) => format!("the commit {commit:.12}"),
            None => "no commit of the project's".into(),
        };
        Ok(Some(Surprise {
            reason: format!("it was made on top of {base}, and the project is on another"),
            paths: Vec::new(),
            is_whole: true,
        }))
    }

    /// Returns the latest commit in the history of the agent's `HEAD` that the project has too.
    fn base_commit(&self, end: &AgentRepository) -> Result<Option<String>, Error> {
        let history = match &end.refs.head {
            Some(head) => end
                .git
                .first_parents(head, MAX_AGENT_COMMITS)
                .unwrap_or_default(),
            None => Vec::new(),
        };
        let in_project = self.original.existing(history.iter().map(String::as_str))?;
        Ok(history
            .into_iter()
            .find(|commit| in_project.contains(commit)))
    }

    /// Drops the changes that only came from checking out `base`. If the agent edited a file that
    /// differs in `base`, the edit starts from that version.
    fn keep_only_own_edits(
        &self,
        changes: &mut Vec<Change>,
        base: Option<&str>,
    ) -> Result<(), Error> {
        let at_start = self.files_at_start()?;
        let at_base = self.files_at(base)?;
        let all: Vec<_> = changes.iter().collect();
        let objects = self.objects(&all, &Index::default(), &self.final_index())?;
        for (mut change, objects) in mem::take(changes).into_iter().zip(objects) {
            let name = self.git_name(&change.edit.path);
            let committed = at_base.get(&name);
            if objects.new.matches(committed) && !self.write_log.explains(&change.edit) {
                continue;
            }
            if committed != at_start.get(&name) {
                change.edit.old = committed
                    .map(|object| self.read_as_old_version(object, &change.edit))
                    .transpose()?;
            }
            changes.push(change);
        }
        Ok(())
    }

    fn read_as_old_version(&self, object: &str, edit: &Edit) -> Result<Content, Error> {
        let either_version = edit.old.as_ref().or(edit.new.as_ref());
        let mode = either_version.map_or(DEFAULT_MODE, |content| content.mode);
        Ok(Content::from((self.original.read_blob(object)?, mode)))
    }

    /// Returns the possible objects of each change, given the index for each side.
    pub(crate) fn objects(
        &self,
        changes: &[&Change],
        old_index: &Index,
        new_index: &Index,
    ) -> Result<Vec<ChangeObjects>, Error> {
        let names: Vec<_> = changes
            .iter()
            .map(|change| self.git_name(&change.edit.path))
            .collect();
        let mut old_versions = Vec::new();
        let mut new_versions = Vec::new();
        for (change, name) in changes.iter().zip(&names) {
            if let Some(content) = &change.edit.old {
                let stat = change.old_stat;
                old_versions.push(FileVersion {
                    name,
                    content,
                    stat,
                });
            }
            if let Some(content) = &change.edit.new {
                let stat = change.new_stat;
                new_versions.push(FileVersion {
                    name,
                    content,
                    stat,
                });
            }
        }
        let mut old_objects = old_index
            .possible_objects(&self.original, &old_versions)?
            .into_iter();
        let mut new_objects = new_index
            .possible_objects(&self.original, &new_versions)?
            .into_iter();

        let mut all = Vec::with_capacity(changes.len());
        for change in changes {
            let mut objects = ChangeObjects::default();
            if change.edit.old.is_some() {
                objects.old = old_objects.next().unwrap_or_default();
            }
            if change.edit.new.is_some() {
                objects.new = new_objects.next().unwrap_or_default();
            }
            all.push(objects);
        }
        Ok(all)
    }

    /// The index that the copy began with.
    pub(crate) fn initial_index(&self) -> Index {
        Index::read(&self.original, &self.copy.initial_index(self.start))
    }

    /// The index that the agent left.
    pub(crate) fn final_index(&self) -> Index {
        match &self.in_copy {
            Some(AgentRepository { git, .. }) => Index::read(git, &git.path().join("index")),
            None => Index::default(),
        }
    }

    /// The object of each file in the commit that the copy began on, by the file's name.
    pub(crate) fn files_at_start(&self) -> Result<BTreeMap<String, String>, Error> {
        self.files_at(self.start.refs.head.as_deref())
    }

    fn files_at(&self, commit: Option<&str>) -> Result<BTreeMap<String, String>, Error> {
        match commit {
            Some(commit) => Ok(self.original.files_of(commit)?),
            None => Ok(BTreeMap::new()),
        }
    }

    /// Converts a path in the project to the name that this repository has for it.
    pub(crate) fn git_name(&self, path: &Utf8Path) -> String {
        let name = self.start.git_name(path, &self.copy.manifest.prefix);
        name.unwrap_or_default().into_string()
    }
}
