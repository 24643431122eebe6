//! Turns a replay into a [`Record`], or into one agent's [`Transcript`].

use std::{collections::BTreeMap, iter::Peekable, mem, vec::IntoIter};

use camino::Utf8PathBuf;
use depute_types::{RunId, Status, Transcript};

use super::Replay;
use crate::{JournalError, Record, losses::RecordedLoss, variables::Variables};

impl Replay {
    /// Returns a copy of one agent's transcript, with its descendants and its kept change.
    pub(crate) fn transcript(&mut self, id: &RunId) -> Result<Transcript, JournalError> {
        self.list_changed_files();
        let mut transcripts = Vec::new();
        for (other, agent) in self.agents.iter().filter(|(other, _)| other.is_within(id)) {
            let mut transcript = agent.transcript.clone();
            // A whole run is recalled for each turn of a chat, which resumes none of its children.
            if other == id || *id != self.root {
                agent.kept.load_into(&mut transcript, &self.folder)?;
            }
            transcripts.push(transcript);
        }
        into_tree(transcripts, id)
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
            if self.unfinished != Status::Running {
                let in_project = agent.command.iter().chain(&agent.background_commands);
                for command in in_project.chain(&agent.watched_folders) {
                    self.losses.push(RecordedLoss::gap(command.turn));
                }
            }
            if agent.may_have_kept_change() {
                kept.insert(id.clone(), mem::take(&mut agent.kept));
            }
        }

        let transcripts = self.agents.into_values().map(|agent| agent.transcript);
        let root = into_tree(transcripts.collect(), &self.root)?;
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
            undone_turns: self.undone_turns,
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

/// Puts each transcript among the children of its parent's, in the order of their numbers, and returns that of `top`.
fn into_tree(mut transcripts: Vec<Transcript>, top: &RunId) -> Result<Transcript, JournalError> {
    transcripts.sort_by(|one, other| one.own.id.cmp_in_tree(&other.own.id));
    let mut transcripts = transcripts.into_iter().peekable();
    let Some(mut root) = transcripts.next_if(|first| first.own.id == *top) else {
        return Err(JournalError::Unknown(top.to_string()));
    };
    adopt_descendants(&mut root, &mut transcripts);
    Ok(root)
}

/// Takes the transcripts beneath `parent` from the start of `sorted`.
fn adopt_descendants(parent: &mut Transcript, sorted: &mut Peekable<IntoIter<Transcript>>) {
    while let Some(mut child) = sorted.next_if(|next| next.own.id.is_within(&parent.own.id)) {
        adopt_descendants(&mut child, sorted);
        parent.children.push(child);
    }
}
