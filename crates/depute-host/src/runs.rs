//! Where runs are recorded, and clearing away what they leave.

use std::io;

use camino::Utf8Path;
use depute_isolation::Copies;
use depute_journal::{Journal, JournalError, Prune, Pruned};
use depute_sandbox::{Sandbox, ScratchFolder};
use depute_snapshot::KilledWatch;
use depute_types::{KeptChange, RunId};

use crate::{Host, Project};

impl Host {
    /// The recorded runs, as seen from the project at this real path.
    pub fn journal(&self, project: &Utf8Path) -> Journal {
        Journal::new(self.environment.state().join("runs"), project)
            .environment(self.environment.variables.clone())
            .own_writes(self.environment.own_writes())
    }

    /// Removes the snapshots of processes that were killed, once each run's record has what it needs from them.
    pub(crate) fn sweep_snapshots(&self) {
        for (folder, runs) in KilledWatch::sweep(&self.environment.snapshots()) {
            let journal = self.journal(self.environment.home());
            for run in runs {
                // Reading a record completes it. One that can't be read now may need the snapshot later.
                let is_gone = matches!(journal.read(run.as_str()), Err(JournalError::Unknown(_)));
                if is_gone && let Some(watch) = KilledWatch::claim(&folder) {
                    watch.release(&run);
                }
            }
        }
    }

    /// Whether the private copy in which this agent was stopped may hold any work.
    fn may_have_work_in_copy(&self, project: &Utf8Path, agent: &RunId) -> bool {
        let Ok(project) = Sandbox::new(project) else {
            return self.environment.copies().join(agent.as_str()).exists();
        };
        let copies = Copies::new(
            project,
            self.environment.copies(),
            self.environment.variables.clone(),
        );
        match copies.reopen(agent) {
            Ok(None) => false,
            Ok(Some(copy)) => !copy
                .harvest()
                .is_ok_and(|(kept, _)| kept == KeptChange::default()),
            Err(_) => true,
        }
    }
}

impl Project {
    /// The project's recorded runs.
    pub fn journal(&self) -> Journal {
        self.host().journal(self.root())
    }

    /// Removes old records, with their runs' long answers and private copies.
    pub fn prune_runs(&self, options: Prune) -> Result<Pruned, JournalError> {
        let host = self.host();
        let journal = self.journal();
        let pruned = journal.prune(options, |project, agent| {
            host.may_have_work_in_copy(project, agent)
        })?;
        let copies = host.environment.copies();
        let has_no_record = |agent: &RunId| !journal.has(&agent.root());
        Copies::prune(&copies, has_no_record)
            .map_err(|error| JournalError::Io(copies, io::Error::other(error)))?;
        for id in &pruned.removed {
            // Only a run that was killed has left its address.
            let _ = std::fs::remove_file(self.address_file(id));
            // Most runs have no long answers.
            let _ = std::fs::remove_dir_all(host.environment.answers().join(id.as_str()));
        }
        host.sweep_snapshots();
        if let Ok(parent) = ScratchFolder::system_parent() {
            ScratchFolder::remove_abandoned(&parent);
        }
        Ok(pruned)
    }
}
