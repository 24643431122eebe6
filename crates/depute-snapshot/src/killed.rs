//! Finds what commands had changed when the process that watched them was killed.

use std::{io, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{Sandbox, ScratchFolder};
use depute_types::{CommandChanges, RunId};

use crate::{
    changes::Look,
    entry::Difference,
    lifeline::LastSigns,
    repositories::Repositories,
    scanner::Scanner,
    snapshot::Snapshot,
    tracker::{Area, Handover, OUTER_GIT_FOLDER, TREE},
};

/// The snapshots of a [`Watch`](crate::Watch) whose process died during a command. They stay until each run that had
/// a command is [released](Self::release).
pub struct KilledWatch {
    /// It is `None` only while this is dropped.
    scratch: Option<ScratchFolder>,
    folder: Utf8PathBuf,
    handover: Handover,
}

impl KilledWatch {
    /// Lists those in `parent`, each with its runs. It removes the snapshots of processes that died between commands.
    pub fn sweep(parent: &Utf8Path) -> Vec<(Utf8PathBuf, Vec<RunId>)> {
        let killed = ScratchFolder::abandoned(parent).filter_map(Self::open);
        killed
            .map(|it| {
                (
                    it.folder.clone(),
                    it.handover.runs.iter().cloned().collect(),
                )
            })
            .collect()
    }

    /// Takes over the one in `folder`, unless it is gone or its process lives.
    pub fn claim(folder: &Utf8Path) -> Option<Self> {
        // A sweep in another process holds it for a moment.
        for _ in 0..5 {
            match ScratchFolder::claim(folder) {
                Some(scratch) => return Self::open(scratch),
                None if folder.exists() => std::thread::sleep(Duration::from_millis(20)),
                None => break,
            }
        }
        None
    }

    fn open(scratch: ScratchFolder) -> Option<Self> {
        let handover = Handover::read(scratch.path()).ok()?;
        Some(Self {
            folder: scratch.path().into(),
            scratch: Some(scratch),
            handover,
        })
    }

    /// The project that it watched.
    pub fn project(&self) -> &Utf8Path {
        &self.handover.project
    }

    /// What changed until the process died. A file that changed after its last sign of life is among the losses.
    pub fn changes(&self, git: &Git) -> io::Result<CommandChanges> {
        let Handover {
            project,
            excluded,
            outer_git_folder,
            since,
            ..
        } = &self.handover;
        let signs = LastSigns::read(&self.folder)?;
        let tree = Sandbox::new(project).map_err(io::Error::other)?;
        let mut scanners = vec![(Scanner::new(&tree, git).without(excluded), TREE)];
        scanners.extend(
            outer_git_folder
                .iter()
                .map(|folder| (Scanner::of_git_folder(folder), OUTER_GIT_FOLDER)),
        );

        let mut changes = CommandChanges::default();
        for (scanner, name) in scanners {
            let folder = self.folder.join(name);
            let root = scanner.root().as_std_path().to_owned();
            let mut area = Area {
                snapshot: Snapshot::open(scanner, &folder)?,
                repositories: Repositories::open(git, &folder)?,
            };
            let is_commands = |it: &Difference| {
                signs.covers(&root.join(&it.path), it.new.as_ref().map(|new| &new.stat))
            };
            let (mut theirs, later): (Vec<_>, Vec<_>) = area
                .snapshot
                .differences()
                .into_iter()
                .partition(is_commands);
            area.snapshot
                .save(&mut theirs, |entry| !entry.role.is_gits());
            let [theirs, later] = [&theirs, &later].map(Vec::from_iter);
            area.describe(
                project,
                &Look {
                    differences: &theirs,
                    later: &later,
                    since: *since,
                },
                &mut changes,
            );
        }
        Ok(changes)
    }

    /// Says that this run needs it no more.
    pub fn release(mut self, run: &RunId) {
        self.handover.runs.remove(run);
        let _ = self.handover.write(&self.folder);
    }
}

impl Drop for KilledWatch {
    fn drop(&mut self) {
        if let Some(scratch) = self
            .scratch
            .take()
            .filter(|_| !self.handover.runs.is_empty())
        {
            scratch.keep();
        }
    }
}
