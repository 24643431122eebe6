//! Turns a replay into a [`Record`], or into one agent's [`Transcript`].

use std::{collections::BTreeMap, mem};

use camino::Utf8PathBuf;
use depute_types::{RunId, Status, Transcript};

use super::Replay;
use crate::{JournalError, Record, losses::RecordedLoss, variables::Variables};

impl Replay {
    /// Returns a copy of one agent's transcript, with its children and its kept change.
    pub(crate) fn transcript(&mut self, id: &RunId) -> Result<Transcript, JournalError> {
        self.list_changed_files();
        let Some(agent) = self.agents.get(id) else {
            return Err(JournalError::Unknown(id.to_string()));
        };
        let mut transcript = agent.transcript.clone();
        agent.kept.load_into(&mut transcript, &self.folder)?;
        if *id == self.root {
            let children = self.agents.iter().filter(|(other, _)| *other != id);
            transcript.children =
                in_start_order(children.map(|(_, child)| child.transcript.clone()));
        }
        Ok(transcript)
    }

    pub(crate) fn into_record(
        mut self,
        project: Utf8PathBuf,
        variables: Variables,
    ) -> Result<Record, JournalError> {
        self.list_changed_files();
        let mut kept = BTreeMap::new();
        for (id, agent) in &mut self.agents {
            // Once the run has stopped, nothing will record what an open command changed.
            if self.unfinished != Status::Running
                && let Some(command) = &agent.command
            {
                self.losses.push(RecordedLoss::gap(command.turn));
            }
            if agent.may_have_kept_change() {
                kept.insert(id.clone(), mem::take(&mut agent.kept));
            }
        }

        let Some(root) = self.agents.remove(&self.root) else {
            return Err(JournalError::Unknown(self.root.to_string()));
        };
        let mut root = root.transcript;
        root.children = in_start_order(self.agents.into_values().map(|child| child.transcript));
        Ok(Record {
            project,
            root,
            folder: self.folder,
            places: self.places,
            had_commands: self.had_commands,
            turn: self.turn,
            files: self.files,
            not_undone: self.not_undone,
            length: self.length,
            kept,
            folders: self.folders,
            losses: self.losses,
            repositories: self.repositories,
            undos: self.undos,
            variables,
        })
    }

    /// Adds each changed file to the report of every agent that changed it.
    fn list_changed_files(&mut self) {
        for (path, changes) in &self.files {
            for attempt in changes.made().filter(|attempt| !attempt.is_ignored) {
                if let Some(agent) = self.agents.get_mut(&attempt.by) {
                    agent.transcript.own.changed_files.insert(path.clone());
                }
            }
        }
    }
}

/// Sorts children by the numbers in their ids. As text, 10 would come before 2.
fn in_start_order(children: impl Iterator<Item = Transcript>) -> Vec<Transcript> {
    let mut children: Vec<_> = children.collect();
    children.sort_by_cached_key(|child| child.own.id.lineage());
    children
}
