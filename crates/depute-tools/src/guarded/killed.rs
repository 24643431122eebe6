//! Puts back what a command did to control files, where the process that guarded it was killed.

use std::{
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8Path;
use depute_sandbox::{Inbox, ScratchFolder};
use depute_types::{Recorder, RunId, Step, ToolContext};

use super::{
    baseline::Baseline,
    handover::Handover,
    history::History,
    put_back::put_back,
    review::{Findings, Review},
    survey::{Changed, Survey},
    warnings::{SINCE_A_KILL, warn_of_changes, warn_of_fault},
};
use crate::workspace::Workspace;

/// A command may write for a moment after the last heartbeat, and no person edits a file that soon.
const GRACE: Duration = Duration::from_secs(1);

impl Workspace {
    /// Puts back the control files that this project's commands had changed when their process was killed, and gives
    /// the warnings for the user. `record_of` opens an agent's record, which keeps the changes.
    ///
    /// A file that changed after the kill may be the user's work, so it stays and is named.
    pub fn put_back_after_kill(
        &self,
        record_of: impl Fn(&RunId) -> Option<Arc<dyn Recorder>>,
    ) -> Vec<String> {
        let Some(parent) = &self.guarded.baselines else {
            return Vec::new();
        };
        let mut warnings = Vec::new();
        for folder in ScratchFolder::abandoned(parent) {
            // Without a handover, its process died between commands. Dropping the folder removes it.
            let Ok((handover, last_alive)) = Handover::read(folder.path()) else {
                continue;
            };
            if handover.project != self.sandbox.base() {
                if handover.project.exists() {
                    folder.keep();
                }
                continue;
            }
            let mut caller = ToolContext::new(handover.agent.clone(), "");
            caller.recorder = record_of(&handover.agent);
            if let Err(error) = self.finish_review(folder, handover, last_alive + GRACE, &caller) {
                caller.warn(format!(
                    "control files may have changed {SINCE_A_KILL}, and can't be checked: {error}"
                ));
            }
            for warning in caller.take_warnings() {
                // The user is told either way.
                let _ = caller.record(Step::Warned(&warning));
                warnings.push(warning);
            }
        }
        warnings
    }

    fn finish_review(
        &self,
        folder: ScratchFolder,
        handover: Handover,
        killed_at: SystemTime,
        caller: &ToolContext,
    ) -> io::Result<()> {
        let Handover {
            project,
            protects,
            places,
            closed,
            tips,
            inbox,
            first,
            began,
            ..
        } = handover;
        let mut baseline = Baseline::open(folder)?;
        baseline.places = places;
        baseline.first = first;
        baseline.latest = began;
        baseline.inbox = inbox.as_deref().and_then(Inbox::claim);
        baseline.history = History::up_to(tips, &self.git(), &project);
        baseline.planted.reload(self.guarded.planted.as_deref());

        let is_open =
            |path: &Path| !protects || !closed.iter().any(|place| path.starts_with(place));
        let changed_at = |path: &Path| first_change_since(path, began, &project);
        let review = Review {
            workspace: self,
            could_write: &|path| is_open(path) && changed_at(path).is_some(),
            may_put_back: &|path| {
                protects && changed_at(path).is_some_and(|time| time <= killed_at)
            },
        };
        let new_places = self.nested_places_on_disk();
        let Findings {
            breaches,
            stays,
            survey,
            turn,
        } = review.findings(&mut baseline, new_places, &every_file);
        drop(turn);
        put_back(self, &mut baseline, breaches, caller);
        baseline.note_commits();
        warn_of_fault(&survey, SINCE_A_KILL, caller);
        warn_of_changes(stays, SINCE_A_KILL, caller);
        Ok(())
    }
}

/// The stamps of the files died with their process, so each file that is or was there has to be compared.
fn every_file(baseline: &Baseline, now: &Survey) -> Changed {
    let mut places = Survey::default().changed(now);
    // Of a file that has no saved version, only its own time can tell.
    let may_differ = |path: &PathBuf| {
        change_time(path).is_some_and(|time| time >= baseline.latest)
            || baseline.versions.expected(path).is_some()
    };
    for files in places.values_mut() {
        files.retain(may_differ);
    }
    for path in baseline
        .versions
        .paths()
        .filter(|path| path.symlink_metadata().is_err())
    {
        places.entry(path.clone()).or_default().insert(path.clone());
    }
    places
}

fn change_time(path: &Path) -> Option<SystemTime> {
    let metadata = path.symlink_metadata().ok()?;
    let seconds = metadata.ctime().try_into().ok()?;
    Some(UNIX_EPOCH + Duration::new(seconds, metadata.ctime_nsec().try_into().ok()?))
}

/// When the entry at `path` came to be as it is, if that was after `began`. A file that was removed, or that came with
/// a renamed folder, has no such time of its own, so the nearest folder that has one tells.
fn first_change_since(path: &Path, began: SystemTime, project: &Utf8Path) -> Option<SystemTime> {
    // The project itself was not renamed, so its time says nothing of a file that exists.
    let exists = path.symlink_metadata().is_ok();
    let witnesses = path
        .ancestors()
        .take_while(|folder| !exists || !project.starts_with(folder));
    witnesses
        .filter_map(change_time)
        .find(|time| *time >= began)
}
