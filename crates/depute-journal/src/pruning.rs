//! Removes old records.

use std::{
    fs::{self, File},
    time::Duration,
};

use camino::Utf8Path;
use depute_types::{RunId, Transcript};

use crate::{Journal, JournalError, Record, error::at, journal::take};

/// Which runs to remove.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prune {
    /// Only those that haven't been written to for so long.
    pub age: Duration,
    /// Whether other projects' runs go too.
    pub all_projects: bool,
    /// Whether those go too that hold work which is not in the project.
    pub unapplied: bool,
}

/// What came of pruning.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// The runs that are gone.
    pub removed: Vec<RunId>,
    /// The bytes that they took.
    pub bytes: u64,
    /// How many were too recent, or still going.
    pub kept: usize,
    /// The runs that were old enough, but hold work which is not in the project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unapplied: Vec<RunId>,
}

impl Journal {
    /// Removes this project's runs that haven't been written to for `age`, unless they hold an unapplied change.
    pub fn prune(&self, age: Duration) -> Result<Pruned, JournalError> {
        self.prune_with(
            Prune {
                age,
                ..Prune::default()
            },
            |_, _| true,
        )
    }

    /// The same, or more. `has_work_in_copy` is asked about each agent that was stopped in a private copy, and is
    /// given the project and the agent.
    pub fn prune_with(
        &self,
        how: Prune,
        has_work_in_copy: impl Fn(&Utf8Path, &RunId) -> bool,
    ) -> Result<Pruned, JournalError> {
        let is_old = |file: &File| {
            let written = file.metadata().and_then(|metadata| metadata.modified());
            written.is_ok_and(|at| at.elapsed().unwrap_or_default() >= how.age)
        };
        let holds_work = |record: Record| {
            let is_in_copy = |agent: &Transcript| {
                agent.is_in_copy && has_work_in_copy(&record.project, &agent.own.id)
            };
            let has_put_back = record
                .kept
                .values()
                .any(|it| it.is_put_back && !it.waiting.files.is_empty());
            has_put_back
                || record
                    .root
                    .agents()
                    .any(|agent| holds_kept_work(agent) || is_in_copy(agent))
        };
        let mut pruned = Pruned::default();
        for id in if how.all_projects {
            self.versions().into_keys().collect()
        } else {
            self.ids()
        } {
            let folder = self.folder_of(&id);
            let Some(_taken) = take(&folder).ok().filter(is_old) else {
                pruned.kept += 1;
                continue;
            };
            let is_spared = !how.unapplied
                && match self.outline(&folder) {
                    Ok(record) => holds_work(record),
                    // It ended before its first step.
                    Err(JournalError::Unknown(_)) => false,
                    Err(_) => true,
                };
            if is_spared {
                pruned.unapplied.push(id);
                continue;
            }
            let files = folder.read_dir().map_err(at(&folder))?.flatten();
            pruned.bytes += files
                .filter_map(|file| Some(file.metadata().ok()?.len()))
                .sum::<u64>();
            fs::remove_dir_all(&folder).map_err(at(&folder))?;
            pruned.removed.push(id);
        }
        Ok(pruned)
    }
}

/// The work of a commit that was checked out is among the edits, so only other commits count by themselves.
fn holds_kept_work(agent: &Transcript) -> bool {
    let Some(isolation) = &agent.own.isolation else {
        return false;
    };
    isolation.is_waiting() || isolation.commits.iter().any(|it| !it.is_checked_out)
}
