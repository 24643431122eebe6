//! Puts back what a command did to control files, where the process that guarded it was killed.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use camino::Utf8Path;
use depute_sandbox::{Inbox, ScratchFolder};
use depute_types::{Recorder, RunId, Step, ToolContext};

use super::{
    baseline::Baseline,
    file_times::change_time,
    handover::Handover,
    history::History,
    planted::Planted,
    review::{Remedy, Review},
    survey::{FilesByPlace, Survey},
    tree::Detail,
    versions::Expected,
    warnings::{warn_of_changes, warn_of_fault},
};
use crate::workspace::Workspace;

const WHEN: &str = "since a command began that Depute did not see end";
/// A command may write for a moment after the last heartbeat, and no person edits a file that soon.
const GRACE: Duration = Duration::from_secs(1);

impl Workspace {
    /// Puts back the control files that this project's commands had changed when their process was
    /// killed, and gives the warnings for the user. `record_of` opens an agent's record, which
    /// keeps the changes.
    ///
    /// A file that changed after the kill may be the user's work, so it stays and is named. Git's
    /// settings that could run a program are put back even then.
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
            let project = self.sandbox.base();
            let is_of_added_folder = handover.added_to.as_deref() == Some(project)
                || self.added_holding(&handover.project).is_some();
            let added = is_of_added_folder.then(|| self.workspace_of_added(&handover.project).ok());
            let added = added.flatten();
            if handover.project != project && added.is_none() {
                if handover.project.exists() {
                    folder.keep();
                }
                continue;
            }
            let mut caller = ToolContext::new(handover.agent.clone(), "");
            // A record keeps only the changes that `apply` can merge into its project.
            if handover.added_to.is_none() && added.is_none() {
                caller.recorder = record_of(&handover.agent);
            }
            let owner = added.as_ref().unwrap_or(self);
            if let Err(error) = owner.finish_review(folder, handover, last_alive + GRACE, &caller) {
                caller.warn(format!(
                    "control files may have changed {WHEN}, and can't be checked: {error}"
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
        let project = self.sandbox.base();
        let mut baseline = Baseline::open(folder, Planted::load(self.guarded.planted.as_deref()))?;
        baseline.places = handover.places;
        baseline.first_command = handover.first;
        baseline.latest_command = handover.began;
        baseline.inbox = handover.inbox.as_deref().and_then(Inbox::claim);
        baseline.history = History::up_to(handover.tips, &self.git(), project);

        let was_closed = |path: &Path| {
            handover.protects && handover.closed.iter().any(|place| path.starts_with(place))
        };
        let changed_at = |path: &Path| change_since(path, handover.began, project);
        let review = Review {
            workspace: self,
            could_write: &|path| !was_closed(path) && changed_at(path).is_some(),
            remedy: &|path| match changed_at(path) {
                _ if !handover.protects => Remedy::Warn,
                Some(time) if time <= killed_at => Remedy::PutBack,
                _ => Remedy::PutBackPrograms,
            },
        };
        let findings = review.findings(&mut baseline, self.nested_places_on_disk(), &every_file);
        self.act_on(findings, &mut baseline, WHEN, caller);
        Ok(())
    }

    /// Tells the user which control files have changed since a command began that nobody saw end.
    pub(crate) fn warn_of_changes_since(&self, started: SystemTime, context: &ToolContext) {
        // With a stored baseline, `put_back_after_kill` has told them more exactly.
        if self.guarded.baselines.is_some() {
            return;
        }
        let survey = self.survey(&self.places_for_commands(Vec::new()), Detail::Stamps);
        warn_of_fault(&survey, WHEN, context);
        warn_of_changes(survey.changed_since(started), WHEN, context);
    }
}

/// Each file that is or was among the control files. All have to be compared, since their stamps
/// died with the process.
fn every_file(baseline: &Baseline, now: &Survey) -> FilesByPlace {
    let mut places = now.files();
    // Of a file that has no saved version, only its own time can tell.
    let may_differ = |path: &PathBuf| {
        change_time(path).is_some_and(|time| time >= baseline.latest_command)
            || baseline.versions.expected(path) != Expected::Unsaved
    };
    for files in places.values_mut() {
        files.retain(may_differ);
    }
    for path in baseline.versions.paths() {
        if path.symlink_metadata().is_err() {
            places.entry(path.clone()).or_default().insert(path.clone());
        }
    }
    places
}

/// When the entry at `path` came to be as it is, if that was from `began` on. A file that was
/// removed, or that came with a renamed folder, has no such time of its own, so the nearest folder
/// that has one tells.
fn change_since(path: &Path, began: SystemTime, project: &Utf8Path) -> Option<SystemTime> {
    let exists = path.symlink_metadata().is_ok();
    path.ancestors()
        // The project itself was not renamed, so its time says nothing of a file that exists.
        .take_while(|folder| !exists || !project.starts_with(folder))
        .filter_map(change_time)
        .find(|time| *time >= began)
}
