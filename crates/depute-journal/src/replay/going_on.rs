//! What a run that is taken over must first mend and record.

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;

use super::Replay;
use crate::{
    changes::{Changes, Standing},
    disk::{self, Disk},
    folders::Folders,
    format::{Entry, FORMAT, Line},
    moving::{Move, Mover},
};

impl Replay {
    /// Takes back what there is of each merge whose process died, so that it can be made anew. Gives the lines that say so.
    pub(crate) fn take_back_merges(&mut self, project: &Sandbox) -> Vec<Line> {
        let mut lines = Vec::new();
        for (id, agent) in self
            .agents
            .iter()
            .filter(|(_, agent)| !agent.merging.is_empty())
        {
            let disk = Disk::new(project, agent.merging.iter().map(|(path, _)| path));
            let mut mover = Mover::new(&disk, &self.folder, false);
            let mut folders = Folders::default();
            for (path, index) in &agent.merging {
                let Some(changes) = self.files.get(path) else {
                    continue;
                };
                let attempt = &changes.attempts[*index];
                folders.add_those_of(path, attempt);
                if disk.state(path).is_ok_and(|now| now == attempt.new) {
                    mover.plan(Move {
                        path,
                        changes,
                        from: attempt.new.clone(),
                        to: attempt.old.clone(),
                    });
                }
            }
            mover.finish(&folders.way_back(project, |_| true));
            lines.push(Line::new(
                id,
                Entry::Merging {
                    files: Vec::new(),
                    pid: std::process::id(),
                },
            ));
        }
        lines.iter().for_each(|line| _ = self.apply(line.clone()));
        lines
    }

    /// What must come before any further line.
    pub(crate) fn upgrade(&self) -> Option<Entry> {
        (self.format < FORMAT).then_some(Entry::Upgraded { format: FORMAT })
    }

    /// What must be recorded before the run goes on in `project`.
    pub(crate) fn catching_up(&self, project: &Utf8Path, files: &Sandbox) -> Vec<Entry> {
        let went_back = |(path, changes): &(&Utf8PathBuf, &Changes)| {
            let now = || disk::state(files, path);
            match changes.standing {
                // The undo may have been in a copy.
                Standing::Undone => !now().is_ok_and(|now| changes.is_as_left(&now)),
                // By hand, or by an undo that left no line. A run's own commands could have done that too.
                Standing::Written => {
                    !self.had_commands && now().is_ok_and(|now| changes.went_back_to(&now))
                }
                Standing::KnownReverted => false,
            }
        };
        let paths = Vec::from_iter(
            self.files
                .iter()
                .filter(went_back)
                .map(|(path, _)| path.clone()),
        );
        let entries = [
            self.upgrade(),
            (self.places.last().is_some_and(|last| last != project)).then(|| Entry::Moved {
                project: project.into(),
            }),
            (!paths.is_empty()).then_some(Entry::Reverted { paths }),
        ];
        entries.into_iter().flatten().collect()
    }
}
