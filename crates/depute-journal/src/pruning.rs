//! Removes old records.

use std::{
    fs::{self, File},
    io,
    time::Duration,
};

use camino::Utf8Path;
use depute_types::{RunId, Transcript};
use serde::Serialize;

use crate::{Journal, JournalError, Record, error::at, journal::take};

/// Which runs to remove.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Prune {
    /// Remove only the runs whose records haven't been written to for this long.
    pub age: Duration,
    /// Whether to remove other projects' runs too.
    pub all_projects: bool,
    /// Whether to remove even the runs that hold work which is not in the project.
    pub unapplied: bool,
}

/// The result of pruning.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Pruned {
    /// The runs that were removed.
    pub removed: Vec<RunId>,
    /// The bytes that they took.
    pub bytes: u64,
    /// How many runs were too recent, or still running.
    pub kept: usize,
    /// The runs that were old enough, but hold work which is not in the project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unapplied: Vec<RunId>,
}

impl Journal {
    /// Removes the runs that `options` select.
    ///
    /// For each agent that was stopped in a private copy, `has_work_in_copy` gets the project and the
    /// agent, and says whether that copy has work in it.
    pub fn prune(
        &self,
        options: Prune,
        has_work_in_copy: impl Fn(&Utf8Path, &RunId) -> bool,
    ) -> Result<Pruned, JournalError> {
        let ids = if options.all_projects {
            self.versions().into_keys().collect()
        } else {
            self.ids()
        };
        let may_hold_work = |folder: &Utf8Path| match self.outline(folder) {
            Ok(record) => has_unapplied_work(&record, &has_work_in_copy),
            // The run ended before its first step.
            Err(JournalError::Unknown(_)) => false,
            Err(_) => true,
        };

        let mut pruned = Pruned::default();
        for id in ids {
            let folder = self.folder_of(&id);
            // The lock is held until the run is removed, so that nobody resumes it meanwhile.
            let locked_record = take(&folder);
            if !locked_record
                .as_ref()
                .is_ok_and(|file| is_older_than(file, options.age))
            {
                pruned.kept += 1;
            } else if !options.unapplied && may_hold_work(&folder) {
                pruned.unapplied.push(id);
            } else {
                pruned.bytes += size_of_files(&folder).map_err(at(&folder))?;
                fs::remove_dir_all(&folder).map_err(at(&folder))?;
                pruned.removed.push(id);
            }
        }
        Ok(pruned)
    }
}

fn is_older_than(file: &File, age: Duration) -> bool {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age)
}

fn size_of_files(folder: &Utf8Path) -> io::Result<u64> {
    let files = folder.read_dir()?.flatten();
    Ok(files
        .filter_map(|file| file.metadata().ok())
        .map(|metadata| metadata.len())
        .sum())
}

fn has_unapplied_work(
    record: &Record,
    has_work_in_copy: impl Fn(&Utf8Path, &RunId) -> bool,
) -> bool {
    let has_put_back_files = record
        .kept
        .values()
        .any(|kept| kept.is_put_back && !kept.waiting.files.is_empty());
    let agent_has_work = |agent: &Transcript| {
        has_kept_work(agent)
            || (agent.is_in_copy && has_work_in_copy(&record.project, &agent.own.id))
    };
    has_put_back_files || record.root.agents().any(agent_has_work)
}

fn has_kept_work(agent: &Transcript) -> bool {
    let Some(isolation) = &agent.own.isolation else {
        return false;
    };
    // The work of a commit that was checked out is among the edits, so only other commits count here.
    isolation.is_waiting() || isolation.commits.iter().any(|tip| !tip.is_checked_out)
}
