//! The recorded runs.

use std::{io, time::Duration};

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
                if matches!(journal.read(run.as_str()), Err(JournalError::Unknown(_)))
                    && let Some(watch) = KilledWatch::claim(&folder)
                {
                    watch.release(&run);
                }
            }
        }
    }

    /// Whether the copy in which this agent was stopped holds any work. If that can't be told, it may.
    fn has_work_in_copy(&self, project: &Utf8Path, agent: &RunId) -> bool {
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
    /// Its recorded runs.
    pub fn journal(&self) -> Journal {
        self.host().journal(self.root())
    }

    /// [Prunes](Journal::prune) its runs, and removes their long answers and private copies too.
    pub fn prune_runs(&self, age: Duration) -> Result<Pruned, JournalError> {
        let mut how = Prune::default();
        how.age = age;
        self.prune_runs_with(how)
    }

    /// The same, or more.
    pub fn prune_runs_with(&self, how: Prune) -> Result<Pruned, JournalError> {
        let (host, journal) = (self.host(), self.journal());
        let pruned =
            journal.prune_with(how, |project, agent| host.has_work_in_copy(project, agent))?;
        let copies = host.environment.copies();
        let is_over =
            |agent: &RunId| !journal.has(&agent.lineage().map_or(agent.clone(), |(run, _)| run));
        Copies::prune(&copies, is_over)
            .map_err(|error| JournalError::Io(copies, io::Error::other(error)))?;
        for id in &pruned.removed {
            // Most runs have none.
            let _ = std::fs::remove_dir_all(host.environment.answers().join(id.as_str()));
        }
        host.sweep_snapshots();
        if let Ok(parent) = ScratchFolder::system_parent() {
            ScratchFolder::remove_abandoned(&parent);
        }
        Ok(pruned)
    }
}
