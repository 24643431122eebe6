//! Replays a record's lines into transcripts.

mod going_on;
mod stack;

use std::collections::{BTreeMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::{Brief, CallState, Loss, LossCause, News, Report, RunId, Status, Transcript};

use crate::{
    JournalError, Record,
    agent::Agent,
    changes::{Attempt, Cause, Changes, Standing},
    disk,
    folders::Folders,
    format::{self, Entry, Line, StoredCommand, StoredEdit},
    format_one::FormatOne,
    history::RepositoryEvent,
    journal::Variables,
    killed::OpenCommands,
    lines::Lines,
    losses::RecordedLoss,
    redo::PastUndo,
    spawn_numbers::SpawnNumbers,
};

/// Whose messages to hold in memory.
pub(crate) enum Keep {
    All,
    /// Of the children that have completed, only these.
    Of(HashSet<RunId>),
}

pub(crate) struct Replay {
    pub(crate) root: RunId,
    /// The folders in which it ran, in order.
    pub(crate) places: Vec<Utf8PathBuf>,
    /// Where the last whole line ends.
    pub(crate) length: u64,
    folder: Utf8PathBuf,
    format: u64,
    /// The status of an agent without an ending.
    unfinished: Status,
    keep: Keep,
    agents: BTreeMap<RunId, Agent>,
    files: BTreeMap<Utf8PathBuf, Changes>,
    folders: Folders,
    losses: Vec<RecordedLoss>,
    repositories: Vec<RepositoryEvent>,
    undos: Vec<PastUndo>,
    /// Whether the last of those was only announced, by the line just before.
    is_undoing: bool,
    not_undone: BTreeMap<Utf8PathBuf, String>,
    had_commands: bool,
    /// How many entries of commands there have been.
    commands: usize,
    turn: usize,
    format_one: FormatOne,
    spawn_numbers: SpawnNumbers,
}

impl Replay {
    /// With the messages of each agent that a resume may go on with.
    pub(crate) fn to_go_on(folder: &Utf8Path) -> Result<Self, JournalError> {
        let replay = Self::of(folder, Status::Interrupted, Keep::Of(HashSet::new()))?;
        let followed_up = replay
            .agents
            .iter()
            .filter(|(_, it)| it.is_trimmed && it.transcript.own.status != Status::Completed);
        let wanted = HashSet::from_iter(followed_up.map(|(id, _)| id.clone()));
        if wanted.is_empty() {
            Ok(replay)
        } else {
            Self::of(folder, Status::Interrupted, Keep::Of(wanted))
        }
    }

    pub(crate) fn of(
        folder: &Utf8Path,
        unfinished: Status,
        keep: Keep,
    ) -> Result<Self, JournalError> {
        let (header, mut lines) = Lines::open(folder)?;
        let mut replay = Self {
            root: RunId::new(folder.file_name().unwrap_or_default()),
            places: vec![header.project],
            length: 0,
            folder: folder.into(),
            format: header.format,
            unfinished,
            keep,
            agents: BTreeMap::new(),
            files: BTreeMap::new(),
            folders: Folders::default(),
            losses: Vec::new(),
            repositories: Vec::new(),
            undos: Vec::new(),
            is_undoing: false,
            not_undone: BTreeMap::new(),
            had_commands: false,
            commands: 0,
            turn: 0,
            format_one: FormatOne::default(),
            spawn_numbers: SpawnNumbers::default(),
        };
        while let Some(line) = lines.next()? {
            replay.apply(line).ok_or_else(|| lines.damaged())?;
            lines.expect_format(replay.format)?;
        }
        match replay.agents.contains_key(&replay.root) {
            true => Ok(Self {
                length: lines.length,
                ..replay
            }),
            false => Err(JournalError::Unknown(replay.root.to_string())),
        }
    }

    /// `None` if the line can't follow those before it.
    pub(crate) fn apply(&mut self, Line { run, at, mut entry }: Line) -> Option<()> {
        self.spawn_numbers.complete(&self.root, &run, &mut entry);
        if self.format == 1 {
            self.format_one.infer(&run, &entry, &mut self.agents);
        }
        if std::mem::take(&mut self.is_undoing) && matches!(entry, Entry::Undone(_)) {
            self.undos.pop();
        }
        match entry {
            Entry::Upgraded { format } => self.format = format,
            Entry::Started(start) => {
                let brief = Brief::from(*start);
                let own = Report::new(
                    run.clone(),
                    &brief.agent,
                    brief.models.first()?.clone(),
                    self.unfinished,
                );
                let mut transcript = Transcript::new(own, brief, format::time(at));
                transcript.delivered = false;
                let call = transcript
                    .brief
                    .spawned_by
                    .as_ref()
                    .and_then(|link| link.call);
                self.agents.insert(run.clone(), Agent::new(transcript));
                if let Some(call) = call {
                    self.link_to_call(&run, call)?;
                }
            }
            Entry::Writing(change) => {
                let path = change.path.clone();
                let attempt = self.add(
                    &path,
                    Attempt::of_file_tool(change, run.clone(), self.places.len() - 1),
                );
                self.agents.get_mut(&run)?.writing = Some((path, attempt));
            }
            Entry::CommandBegan { snapshot } => {
                self.abandon_command(&run)?;
                self.agents.get_mut(&run)?.command = Some((snapshot, self.turn));
            }
            Entry::Commanded(command) => self.add_command(command, &run)?,
            Entry::CommandEnded => self.agents.get_mut(&run)?.command = None,
            Entry::Merging { files, pid } => {
                self.end_merge(&run, false)?;
                self.agents.get_mut(&run)?.merging = self.add_all(files, &Cause::Merge(pid), &run);
            }
            Entry::Moved { project } => {
                self.agents
                    .values_mut()
                    .for_each(|agent| agent.transcript.news.push(News::Moved(project.clone())));
                self.places.push(project);
            }
            Entry::Undoing(undo) => self.begin_undo(undo),
            Entry::Undone(undo) => self.undo(undo)?,
            Entry::Redone { paths, undo, left } => self.redo(&paths, undo, &left)?,
            Entry::Settled {
                state,
                conflicts,
                reason,
            } => {
                let outcome = self.settle_change(&run, state)?;
                let Agent {
                    transcript, kept, ..
                } = self.agents.get_mut(&run)?;
                if kept.is_put_back {
                    return Some(());
                }
                let outcome = transcript.own.isolation.insert(outcome);
                (outcome.conflicts, outcome.reason) = (conflicts, reason);
                transcript.is_in_copy = false;
                transcript.span.1 = format::time(at);
            }
            Entry::Reverted { paths } => self.revert(&paths)?,
            entry => {
                if matches!(entry, Entry::Replied { .. } | Entry::Resumed { .. }) {
                    self.abandon_command(&run)?;
                }
                if let Entry::Resumed {
                    call: Some(call), ..
                } = entry
                {
                    self.link_to_call(&run, call)?;
                }
                let agent = self.agents.get_mut(&run)?;
                match &entry {
                    // The result that a call in flight gets after a resume says nothing of its change.
                    Entry::Resumed { prompt, .. } => {
                        agent.writing = None;
                        self.turn += usize::from(prompt.is_some() && run == self.root);
                    }
                    Entry::Calling { index } => {
                        agent.transcript.calling_since = format::time(at);
                        self.had_commands |= agent.is_command(*index);
                    }
                    Entry::Called {
                        index, is_error, ..
                    } if agent.transcript.open_calls.get(*index) == Some(&CallState::InFlight) => {
                        if let Some((path, attempt)) = agent.writing.take() {
                            self.files.get_mut(&path)?.attempts[attempt].succeeded =
                                Some(!is_error);
                        }
                    }
                    _ => {}
                }
                agent.apply(entry, self.unfinished)?;
                let Agent {
                    transcript,
                    is_trimmed,
                    ..
                } = agent;
                transcript.span.1 = format::time(at);
                let is_wanted = |wanted: &HashSet<RunId>| run == self.root || wanted.contains(&run);
                if transcript.own.status == Status::Completed
                    && matches!(&self.keep, Keep::Of(wanted) if !is_wanted(wanted))
                {
                    (
                        transcript.messages,
                        transcript.history_start,
                        transcript.brief.system_prompt,
                    ) = Default::default();
                    *is_trimmed = true;
                }
            }
        }
        Some(())
    }

    /// Notes that the call at this position in its parent's last reply has started `child`, or followed up on it.
    fn link_to_call(&mut self, child: &RunId, call: usize) -> Option<()> {
        let link = self
            .agents
            .get(child)?
            .transcript
            .brief
            .spawned_by
            .as_ref()?;
        let parent_id = link.parent.clone();
        let parent = &mut self.agents.get_mut(&parent_id)?.transcript;
        parent.children_by_call.insert(call, child.clone());
        parent.spawn_count += 1;
        Some(())
    }

    /// Gives its place among the file's attempts.
    fn add(&mut self, path: &Utf8Path, attempt: Attempt) -> usize {
        self.not_undone.remove(path);
        let attempt = Attempt {
            turn: self.turn,
            ..attempt
        };
        self.folders.add_those_of(path, &attempt);
        let file = self.files.entry(path.into()).or_default();
        file.standing = Standing::Written;
        file.attempts.push(attempt);
        file.attempts.len() - 1
    }

    fn add_command(&mut self, command: StoredCommand, by: &RunId) -> Option<()> {
        let StoredCommand {
            files,
            folders,
            losses,
            repositories,
            lost,
        } = command;
        let (turn, place) = (self.turn, self.places.len() - 1);
        self.commands += 1;
        self.add_all(files, &Cause::Command(self.commands), by);
        for folder in folders {
            self.folders.add_commands(folder, turn);
        }
        self.repositories
            .extend(repositories.into_iter().map(|change| RepositoryEvent {
                change,
                turn,
                place,
                is_undone: false,
            }));
        let lost = lost.into_iter().map(|path| Loss {
            path,
            cause: LossCause::Destroyed,
            is_unlisted: false,
        });
        for Loss {
            path,
            cause,
            is_unlisted,
        } in losses.into_iter().chain(lost)
        {
            if !is_unlisted {
                self.agents
                    .get_mut(by)?
                    .transcript
                    .own
                    .changed_files
                    .insert(path.clone());
            }
            let attempts_before = self.files.get(&path).map_or(0, |file| file.attempts.len());
            self.losses.push(RecordedLoss {
                path,
                cause,
                turn,
                attempts_before,
            });
        }
        Some(())
    }

    /// An agent that goes on has no command running. If the record has no end for its last one, that is a gap.
    fn abandon_command(&mut self, agent: &RunId) -> Option<()> {
        let open = self.agents.get_mut(agent)?.command.take();
        self.losses
            .extend(open.map(|(_, turn)| RecordedLoss::gap(turn)));
        Some(())
    }

    pub(crate) fn open_commands(&self) -> OpenCommands {
        let mut commands = OpenCommands::new();
        for (id, agent) in &self.agents {
            if let Some((snapshot, _)) = &agent.command {
                commands
                    .entry(snapshot.clone())
                    .or_default()
                    .push(id.clone());
            }
        }
        commands
    }

    /// Whether it ends during a command whose snapshot is still there.
    pub(crate) fn was_killed(&self) -> bool {
        self.open_commands()
            .keys()
            .any(|snapshot| snapshot.exists())
    }

    fn add_all(
        &mut self,
        edits: Vec<StoredEdit>,
        cause: &Cause,
        by: &RunId,
    ) -> Vec<(Utf8PathBuf, usize)> {
        let place = self.places.len() - 1;
        let add = |edit: StoredEdit| {
            let path = edit.path.clone();
            let attempt = self.add(
                &path,
                Attempt::stored(edit, cause.clone(), by.clone(), place),
            );
            (path, attempt)
        };
        edits.into_iter().map(add).collect()
    }

    fn end_merge(&mut self, agent: &RunId, succeeded: bool) -> Option<()> {
        for (path, attempt) in std::mem::take(&mut self.agents.get_mut(agent)?.merging) {
            self.files.get_mut(&path)?.attempts[attempt].succeeded = Some(succeeded);
        }
        Some(())
    }

    /// Each agent has news of its own files, and the first agent of all.
    fn revert(&mut self, paths: &[Utf8PathBuf]) -> Option<()> {
        let mut news = BTreeMap::<RunId, Vec<Utf8PathBuf>>::new();
        for path in paths {
            let file = self.files.get_mut(path)?;
            file.standing = Standing::KnownReverted;
            // A build's output would crowd out the files that matter.
            if file.attempts.iter().all(|attempt| attempt.is_ignored) {
                continue;
            }
            for agent in HashSet::<&RunId>::from_iter(
                file.attempts.iter().map(|it| &it.by).chain([&self.root]),
            ) {
                news.entry(agent.clone()).or_default().push(path.clone());
            }
        }
        for (agent, paths) in news {
            self.agents
                .get_mut(&agent)?
                .transcript
                .news
                .push(News::Reverted(paths));
        }
        Some(())
    }

    /// Works out which changes happened, by the files as they are in `project`.
    pub(crate) fn settle(&mut self, project: Option<&Sandbox>) {
        for (path, changes) in &mut self.files {
            changes.settle(|| disk::state(project?, path).ok());
        }
    }

    fn credit_files(&mut self) {
        for (path, changes) in &self.files {
            for attempt in changes.made().filter(|attempt| !attempt.is_ignored) {
                if let Some(agent) = self.agents.get_mut(&attempt.by) {
                    agent.transcript.own.changed_files.insert(path.clone());
                }
            }
        }
    }

    /// A copy of one agent's record, with its children and its kept change.
    pub(crate) fn transcript(&mut self, id: &RunId) -> Result<Transcript, JournalError> {
        self.credit_files();
        let agent = self
            .agents
            .get(id)
            .ok_or_else(|| JournalError::Unknown(id.to_string()))?;
        let mut transcript = agent.transcript.clone();
        agent.kept.load_into(&mut transcript, &self.folder)?;
        let children = self
            .agents
            .iter()
            .filter(|(other, _)| *id == self.root && *other != id);
        transcript.children = children
            .map(|(_, child)| child.transcript.clone())
            .collect();
        transcript
            .children
            .sort_by_cached_key(|child| child.own.id.lineage());
        Ok(transcript)
    }

    pub(crate) fn into_record(
        mut self,
        project: Utf8PathBuf,
        variables: Variables,
    ) -> Result<Record, JournalError> {
        self.credit_files();
        let open_commands = self
            .agents
            .values()
            .filter_map(|agent| agent.command.as_ref());
        if self.unfinished != Status::Running {
            self.losses
                .extend(open_commands.map(|(_, turn)| RecordedLoss::gap(*turn)));
        }
        let isolated = self.agents.iter_mut().filter(|(_, it)| {
            it.kept.is_put_back || it.transcript.is_in_copy || it.transcript.own.isolation.is_some()
        });
        let kept = isolated
            .map(|(id, agent)| (id.clone(), std::mem::take(&mut agent.kept)))
            .collect();
        let root = self
            .agents
            .remove(&self.root)
            .ok_or_else(|| JournalError::Unknown(self.root.to_string()))?;
        let mut root = root.transcript;
        root.children = self
            .agents
            .into_values()
            .map(|child| child.transcript)
            .collect();
        root.children
            .sort_by_cached_key(|child| child.own.id.lineage());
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
}
