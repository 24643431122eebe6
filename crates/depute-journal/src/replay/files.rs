//! Replays what file tools, commands and merges did to the project's files.

use std::{
    collections::{BTreeMap, HashSet},
    mem,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::{Loss, LossCause, News, RunId};

use super::Replay;
use crate::{
    agent::{OpenCommand, OpenWrite},
    changes::{Attempt, Cause, Standing},
    disk,
    format::{Change, StoredCommand, StoredEdit},
    killed::OpenCommands,
    losses::RecordedLoss,
    repository_event::RepositoryEvent,
};

impl Replay {
    /// The index in `places` of the project folder that the run now uses.
    fn current_place(&self) -> usize {
        self.places.len() - 1
    }

    /// Adds an attempt to a file's history, and returns its index there.
    fn add_attempt(&mut self, path: &Utf8Path, mut attempt: Attempt) -> usize {
        attempt.turn = self.turn;
        // A merge may add to a turn that has been undone.
        for past in &mut self.undone_turns {
            past.turns.end = past.turns.end.min(self.turn);
        }
        self.not_undone.remove(path);
        self.folders.add_created_for(path, &attempt);
        let file = self.files.entry(path.into()).or_default();
        file.standing = Standing::Written;
        file.attempts.push(attempt);
        file.attempts.len() - 1
    }

    /// Adds the attempt for one edit by a merge or a command.
    fn add_edit(&mut self, id: &RunId, edit: StoredEdit, cause: Cause) -> OpenWrite {
        let path = edit.path.clone();
        let attempt = Attempt::stored(edit, cause, id.clone(), self.current_place());
        let attempt = self.add_attempt(&path, attempt);
        OpenWrite { path, attempt }
    }

    /// Notes that one of an agent's file tools is about to write a file.
    pub(super) fn begin_write(&mut self, id: &RunId, change: Change) -> Option<()> {
        let path = change.path.clone();
        let attempt = Attempt::of_file_tool(change, id.clone(), self.current_place());
        let attempt = self.add_attempt(&path, attempt);
        self.agents.get_mut(id)?.writing = Some(OpenWrite { path, attempt });
        Some(())
    }

    pub(super) fn end_write(&mut self, write: &OpenWrite, succeeded: bool) -> Option<()> {
        let file = self.files.get_mut(&write.path)?;
        file.attempts[write.attempt].succeeded = Some(succeeded);
        Some(())
    }

    /// Notes that the process `pid` is about to merge an agent's change. An earlier merge that never ended has failed.
    pub(super) fn begin_merge(
        &mut self,
        id: &RunId,
        edits: Vec<StoredEdit>,
        pid: u32,
    ) -> Option<()> {
        self.end_merge(id, false)?;
        let mut writes = Vec::new();
        for edit in edits {
            writes.push(self.add_edit(id, edit, Cause::Merge(pid)));
        }
        self.agents.get_mut(id)?.merging = writes;
        Some(())
    }

    pub(super) fn end_merge(&mut self, id: &RunId, succeeded: bool) -> Option<()> {
        let writes = mem::take(&mut self.agents.get_mut(id)?.merging);
        for write in &writes {
            self.end_write(write, succeeded)?;
        }
        Some(())
    }

    pub(super) fn begin_command(&mut self, id: &RunId, snapshot: Utf8PathBuf) -> Option<()> {
        self.abandon_command(id)?;
        let turn = self.turn;
        self.agents.get_mut(id)?.command = Some(OpenCommand { snapshot, turn });
        Some(())
    }

    pub(super) fn begin_background_command(
        &mut self,
        id: &RunId,
        snapshot: Utf8PathBuf,
    ) -> Option<()> {
        let command = OpenCommand {
            snapshot,
            turn: self.turn,
        };
        self.agents.get_mut(id)?.background_commands.push(command);
        Some(())
    }

    /// Notes that an agent has no command running. If its last command never ended, the record has a gap there.
    pub(super) fn abandon_command(&mut self, id: &RunId) -> Option<()> {
        if let Some(command) = self.agents.get_mut(id)?.command.take() {
            self.losses.push(RecordedLoss::gap(command.turn));
        }
        Some(())
    }

    /// Adds all that changed while an agent's commands ran.
    pub(super) fn add_command_changes(&mut self, id: &RunId, command: StoredCommand) -> Option<()> {
        self.command_count += 1;
        for edit in command.files {
            let cause = Cause::Command {
                number: self.command_count,
                is_shared: command.is_shared,
                is_background: command.is_background,
            };
            self.add_edit(id, edit, cause);
        }
        for folder in command.folders {
            self.folders
                .add_commands(folder, self.turn, command.is_background);
        }
        for change in command.repositories {
            self.repositories.push(RepositoryEvent {
                change,
                turn: self.turn,
                place: self.current_place(),
                is_undone: false,
                is_background: command.is_background,
            });
        }
        for loss in command.losses {
            self.add_loss(id, loss)?;
        }
        for path in command.lost {
            let loss = Loss {
                path,
                cause: LossCause::Destroyed,
                is_unlisted: false,
            };
            self.add_loss(id, loss)?;
        }
        Some(())
    }

    fn add_loss(&mut self, id: &RunId, loss: Loss) -> Option<()> {
        if !loss.is_unlisted {
            let report = &mut self.agents.get_mut(id)?.transcript.own;
            report.changed_files.insert(loss.path.clone());
        }
        let attempts_before = self
            .files
            .get(&loss.path)
            .map_or(0, |file| file.attempts.len());
        self.losses.push(RecordedLoss {
            path: loss.path,
            cause: loss.cause,
            turn: self.turn,
            attempts_before,
        });
        Some(())
    }

    pub(crate) fn open_commands(&self) -> OpenCommands {
        let mut commands = OpenCommands::new();
        for (id, agent) in &self.agents {
            if let Some(command) = &agent.command {
                commands
                    .entry(command.snapshot.clone())
                    .or_default()
                    .foreground
                    .push(id.clone());
            }
            for command in &agent.background_commands {
                let owners = commands.entry(command.snapshot.clone()).or_default();
                owners.background.push(id.clone());
            }
            for command in &agent.watched_folders {
                let owners = commands.entry(command.snapshot.clone()).or_default();
                owners.is_added_folder = true;
                match agent.command {
                    Some(_) => owners.foreground.push(id.clone()),
                    None => owners.background.push(id.clone()),
                }
            }
        }
        commands
    }

    /// Whether the record ends during a command whose snapshot still exists.
    pub(crate) fn was_killed(&self) -> bool {
        self.open_commands()
            .keys()
            .any(|snapshot| snapshot.exists())
    }

    /// Notes that files were reverted. Each agent gets news of those that it changed, and the root agent of all.
    pub(super) fn note_reverted(&mut self, paths: &[Utf8PathBuf]) -> Option<()> {
        let mut news = BTreeMap::<RunId, Vec<Utf8PathBuf>>::new();
        for path in paths {
            let file = self.files.get_mut(path)?;
            file.standing = Standing::KnownReverted;
            // A build's output would crowd out the files that matter.
            if file.attempts.iter().all(|attempt| attempt.is_ignored) {
                continue;
            }
            let mut recipients: HashSet<_> =
                file.attempts.iter().map(|attempt| &attempt.by).collect();
            recipients.insert(&self.root);
            for id in recipients {
                news.entry(id.clone()).or_default().push(path.clone());
            }
        }
        for (id, paths) in news {
            let agent = self.agents.get_mut(&id)?;
            agent.transcript.news.push(News::Reverted(paths));
        }
        Some(())
    }

    /// Decides which of the recorded changes happened, by comparing them with the files in `project`.
    pub(crate) fn settle(&mut self, project: Option<&Sandbox>) {
        for (path, changes) in &mut self.files {
            changes.settle(|| disk::state(project?, path).ok());
        }
    }
}
