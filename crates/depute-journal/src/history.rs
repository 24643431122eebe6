//! Restores the repositories, branches, tags and stashes that commands destroyed.
//!
//! If a repository has any commit, an undo only ever adds to it. What the run added therefore stays,
//! and is reported.

mod files;
mod refs;

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::GitFolder;
use depute_sandbox::{Sandbox, real_path};

use crate::{
    Record, error::RestoreError, format::StoredRepository, repository_event::RepositoryEvent,
};

/// What an undo did about the repositories or, in a dry run, would do.
#[derive(Default)]
pub(crate) struct HistoryReport {
    /// What was restored, each in a few words.
    pub(crate) recovered: Vec<String>,
    /// The git folders that had lost something.
    pub(crate) damaged: BTreeSet<Utf8PathBuf>,
    /// The git folders that still lack something, each with an explanation.
    pub(crate) failures: Vec<(Utf8PathBuf, String)>,
    /// A sentence on each thing that the run added, and that stays.
    pub(crate) additions: Vec<String>,
}

/// Restores what commands destroyed in the events that `counts` accepts.
pub(crate) fn undo(
    record: &Record,
    project: &Sandbox,
    counts: impl Fn(&RepositoryEvent) -> bool,
    dry_run: bool,
) -> HistoryReport {
    let mut changes_by_folder = BTreeMap::<&Utf8Path, Vec<&StoredRepository>>::new();
    for event in &record.repositories {
        let folder = &event.change.folder;
        // An undo in a copy of the project must not touch a git folder outside the original.
        let belongs_here = folder.is_relative() || record.places[event.place] == record.project;
        if counts(event) && belongs_here && !event.is_undone {
            changes_by_folder
                .entry(folder)
                .or_default()
                .push(&event.change);
        }
    }
    let mut report = HistoryReport::default();
    for (folder, changes) in changes_by_folder {
        let mut undo = RepositoryUndo {
            record,
            project,
            folder,
            git: record.git().folder(project.base().join(folder)),
            changes: &changes,
            dry_run,
            report: &mut report,
        };
        if let Err(error) = undo.run() {
            undo.report_failure(format!("its history could not be brought back: {error}"));
        }
    }
    report
}

/// The undo of one repository's changes.
struct RepositoryUndo<'a> {
    record: &'a Record,
    project: &'a Sandbox,
    /// The git folder: relative to the project, or absolute if it lies outside.
    folder: &'a Utf8Path,
    git: GitFolder,
    /// What commands did to it, in order.
    changes: &'a [&'a StoredRepository],
    dry_run: bool,
    report: &'a mut HistoryReport,
}

impl RepositoryUndo<'_> {
    fn run(&mut self) -> Result<(), RestoreError> {
        if self.changes.first().is_some_and(|first| first.is_new) {
            if self.git.exists() {
                self.report_addition(format!("The new repository `{}` stays.", self.folder));
            }
            return Ok(());
        }
        // A command may have pointed the folder at a repository that is no part of the project.
        let path = self.git.path();
        if real_path(path) != path || path.join("commondir").exists() {
            return Err(RestoreError::GitFolderRedirected);
        }
        let damage = self.restore_files()?;
        // A dry run can't ask git about a repository that would first have to be repaired.
        if (damage.was_unusable && self.dry_run) || !self.git.exists() {
            return Ok(());
        }
        self.restore_refs(damage.had_lost_objects)?;

        let destructions = self.changes.iter().filter(|change| change.is_destroyed);
        let unsaved: usize = destructions.map(|change| change.unsaved_files).sum();
        if unsaved > 0 {
            self.report_failure(format!(
                "{unsaved} of its files were beyond the limits, and were not kept"
            ));
        }
        Ok(())
    }

    fn report_recovery(&mut self, what: String) {
        self.report.damaged.insert(self.folder.into());
        self.report.recovered.push(what);
    }

    fn report_failure(&mut self, reason: String) {
        self.report.damaged.insert(self.folder.into());
        self.report.failures.push((self.folder.into(), reason));
    }

    fn report_addition(&mut self, sentence: String) {
        self.report.additions.push(sentence);
    }

    /// Returns " of `FOLDER`" for messages, or nothing for the project's own repository.
    fn of_repository(&self) -> String {
        if self.folder == ".git" {
            String::new()
        } else {
            format!(" of `{}`", self.folder)
        }
    }
}
