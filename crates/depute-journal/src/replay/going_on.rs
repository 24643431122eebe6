//! What a run that is taken over must first mend and record.

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;

use super::Replay;
use crate::{
    changes::{self, Changes, Standing},
    format::{Entry, FORMAT, Line},
    moving::move_files,
};

impl Replay {
    /// Takes back what there is of each merge whose process died, so that it can be made anew. Gives the lines that say so.
    pub(crate) fn take_back_merges(&mut self, project: &Sandbox) -> Vec<Line> {
        let mut lines = Vec::new();
        for (id, agent) in self.agents.iter().filter(|(_, agent)| !agent.merging.is_empty()) {
            let files = agent.merging.iter().filter_map(|(path, _)| self.files.get_key_value(path));
            move_files(files, (project, &self.folder), false, |changes, now| {
                let attempt = changes.attempts.iter().rfind(|it| it.by == *id).filter(|it| it.new == *now);
                (attempt.map_or(now, |it| &it.old).clone(), None)
            });
            lines.push(Line::new(id, Entry::Merging { files: Vec::new(), pid: std::process::id() }));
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
            let now = || changes::state(files, path);
            match changes.standing {
                // The undo may have been in a copy.
                Standing::Undone => !now().is_ok_and(|now| changes.is_as_left(&now)),
                // By hand, or by an undo that left no line. A run's own commands could have done that too.
                Standing::Written => !self.had_commands && now().is_ok_and(|now| changes.went_back_to(&now)),
                Standing::KnownReverted => false,
            }
        };
        let paths = Vec::from_iter(self.files.iter().filter(went_back).map(|(path, _)| path.clone()));
        let entries = [
            self.upgrade(),
            (self.places.last().is_some_and(|last| last != project))
                .then(|| Entry::Moved { project: project.into() }),
            (!paths.is_empty()).then_some(Entry::Reverted { paths }),
        ];
        entries.into_iter().flatten().collect()
    }
}
