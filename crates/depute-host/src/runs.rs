//! The recorded runs.

use std::{io, time::Duration};

use camino::Utf8Path;
use depute_isolation::Copies;
use depute_journal::{Journal, JournalError, Pruned};
use depute_types::RunId;

use crate::{Host, Project};

impl Host {
    /// The recorded runs, as seen from the project at this real path.
    pub fn journal(&self, project: &Utf8Path) -> Journal {
        Journal::new(self.environment.state().join("runs"), project)
    }
}

impl Project {
    /// Its recorded runs.
    pub fn journal(&self) -> Journal {
        self.host().journal(self.root())
    }

    /// [Prunes](Journal::prune) its runs, and removes their long answers and private copies too.
    pub fn prune_runs(&self, age: Duration) -> Result<Pruned, JournalError> {
        let (journal, copies) = (self.journal(), self.host().environment.copies());
        let pruned = journal.prune(age)?;
        let is_over = |agent: &RunId| !journal.has(&agent.lineage().map_or(agent.clone(), |(run, _)| run));
        Copies::prune(&copies, is_over).map_err(|error| JournalError::Io(copies, io::Error::other(error)))?;
        for id in &pruned.removed {
            // Most runs have none.
            let _ = std::fs::remove_dir_all(self.host().environment.answers().join(id.as_str()));
        }
        Ok(pruned)
    }
}
