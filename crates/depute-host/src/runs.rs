//! The recorded runs.

use std::time::Duration;

use camino::Utf8Path;
use depute_journal::{Journal, JournalError, Pruned};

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

    /// [Prunes](Journal::prune) its runs, and removes their long answers too.
    pub fn prune_runs(&self, age: Duration) -> Result<Pruned, JournalError> {
        let pruned = self.journal().prune(age)?;
        for id in &pruned.removed {
            // Most runs have none.
            let _ = std::fs::remove_dir_all(self.host().environment.answers().join(id.as_str()));
        }
        Ok(pruned)
    }
}
