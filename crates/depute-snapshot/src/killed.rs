//! Finds what commands had changed when the process that watched them was killed.

use std::{io, thread, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{Sandbox, ScratchFolder};
use depute_types::{CommandChanges, RunId};

use crate::{
    activity::PastActivity,
    changes::Findings,
    entry::Difference,
    recovery::RecoveryInfo,
    scanner::Scanner,
    tracked_tree::{OUTER_GIT_SNAPSHOT, PROJECT_SNAPSHOT, TrackedTree},
};

const CLAIM_ATTEMPTS: usize = 5;
const CLAIM_INTERVAL: Duration = Duration::from_millis(20);

/// The snapshots of a [`Watch`](crate::Watch) whose process died during a command.
///
/// They stay on the disk until every run that had a command is [released](Self::release).
pub struct KilledWatch {
    /// `None` only during `drop`.
    scratch: Option<ScratchFolder>,
    folder: Utf8PathBuf,
    info: RecoveryInfo,
}

impl KilledWatch {
    /// Lists the folders of the killed watches in `parent`, each with the runs that had a command.
    ///
    /// It also removes the snapshots of processes that died between commands, which nobody needs.
    pub fn sweep(parent: &Utf8Path) -> Vec<(Utf8PathBuf, Vec<RunId>)> {
        let mut killed = Vec::new();
        for watch in ScratchFolder::abandoned(parent).filter_map(Self::open) {
            let runs = watch.info.runs.iter().cloned().collect();
            killed.push((watch.folder.clone(), runs));
        }
        killed
    }

    /// Takes over the watch in `folder`, unless it is gone or its process is alive.
    pub fn claim(folder: &Utf8Path) -> Option<Self> {
        // A sweep in another process may hold the folder for a moment.
        for _ in 0..CLAIM_ATTEMPTS {
            match ScratchFolder::claim(folder) {
                Some(scratch) => return Self::open(scratch),
                None if folder.exists() => thread::sleep(CLAIM_INTERVAL),
                None => break,
            }
        }
        None
    }

    fn open(scratch: ScratchFolder) -> Option<Self> {
        let info = RecoveryInfo::read(scratch.path()).ok()?;
        Some(Self {
            folder: scratch.path().into(),
            scratch: Some(scratch),
            info,
        })
    }

    /// The project that was watched.
    pub fn project(&self) -> &Utf8Path {
        &self.info.project
    }

    /// Returns what changed until the process died. A file that changed later is among the losses.
    pub fn changes(&self, git: &Git) -> io::Result<CommandChanges> {
        let activity = PastActivity::read(&self.folder)?;
        let project = Sandbox::new(self.project()).map_err(io::Error::other)?;
        let mut changes = CommandChanges::default();

        let scanner = Scanner::new(&project, git).without(&self.info.excluded);
        let tree = TrackedTree::open(scanner, &self.folder.join(PROJECT_SNAPSHOT), git)?;
        self.add_changes(tree, &activity, &mut changes);

        if let Some(git_folder) = &self.info.outer_git_folder {
            let scanner = Scanner::of_git_folder(git_folder);
            let tree = TrackedTree::open(scanner, &self.folder.join(OUTER_GIT_SNAPSHOT), git)?;
            self.add_changes(tree, &activity, &mut changes);
        }
        Ok(changes)
    }

    fn add_changes(
        &self,
        mut tree: TrackedTree,
        activity: &PastActivity,
        changes: &mut CommandChanges,
    ) {
        let differences = tree.snapshot.differences();
        let root = tree.snapshot.root().as_std_path();
        let is_by_command = |difference: &Difference| {
            let current = difference.new.as_ref().map(|entry| &entry.stat);
            activity.covers(&root.join(&difference.path), current)
        };
        let (mut by_commands, after_kill): (Vec<_>, Vec<_>) =
            differences.into_iter().partition(is_by_command);
        tree.snapshot
            .save(&mut by_commands, |entry| !entry.role.is_in_git_folder());

        let findings = Findings {
            by_commands: &by_commands.iter().collect::<Vec<_>>(),
            after_kill: &after_kill.iter().collect::<Vec<_>>(),
            since: self.info.since,
        };
        tree.describe(self.project(), findings, changes);
    }

    /// Notes that `run` no longer needs the snapshots.
    pub fn release(mut self, run: &RunId) {
        self.info.runs.remove(run);
        let _ = self.info.write(&self.folder);
    }
}

impl Drop for KilledWatch {
    fn drop(&mut self) {
        if let Some(scratch) = self.scratch.take()
            && !self.info.runs.is_empty()
        {
            scratch.keep();
        }
    }
}
