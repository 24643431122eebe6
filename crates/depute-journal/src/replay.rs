//! Replays a record's lines into transcripts.
//!
//! The methods that apply a line return `None` if it can't follow the lines before it, as when it names an agent
//! that never started. The record is then damaged.

mod files;
mod output;
mod resume;
mod stack;

use std::{
    collections::{BTreeMap, HashSet},
    mem,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Brief, CallState, News, Report, RunId, SpawnedBy, Status, Transcript};

use crate::{
    JournalError,
    agent::{Agent, OpenCommand},
    changes::Changes,
    folders::Folders,
    format::{self, Entry, Line},
    format_one::FormatOne,
    lines::Lines,
    losses::RecordedLoss,
    past_undo::{PastUndo, UndoneTurns},
    repository_event::RepositoryEvent,
    spawn_numbers::SpawnNumbers,
};

/// Whose messages to hold in memory.
pub(crate) enum Keep {
    All,
    /// A child's messages are dropped when it completes, unless it is in this set.
    Only(HashSet<RunId>),
    /// Those of this child and its descendants are kept.
    Beneath(RunId),
}

impl Keep {
    fn includes(&self, child: &RunId) -> bool {
        match self {
            Self::All => true,
            Self::Only(children) => children.contains(child),
            Self::Beneath(ancestor) => child.is_within(ancestor),
        }
    }
}

/// The state of a run after the lines that have been applied so far.
pub(crate) struct Replay {
    pub(crate) root: RunId,
    /// The project folders that the run has used, in order.
    pub(crate) places: Vec<Utf8PathBuf>,
    /// The offset at which the last complete line ended when the record was read.
    pub(crate) length: u64,
    /// The run's folder.
    folder: Utf8PathBuf,
    format: u64,
    /// The status to give an agent that hasn't finished.
    unfinished: Status,
    keep: Keep,
    agents: BTreeMap<RunId, Agent>,
    files: BTreeMap<Utf8PathBuf, Changes>,
    folders: Folders,
    losses: Vec<RecordedLoss>,
    repositories: Vec<RepositoryEvent>,
    undos: Vec<PastUndo>,
    undone_turns: Vec<UndoneTurns>,
    /// Whether the previous line announced an undo, which is then the last of `undos`.
    is_undoing: bool,
    /// The files that an undo had to leave, each with the reason.
    not_undone: BTreeMap<Utf8PathBuf, String>,
    had_commands: bool,
    /// The number of [`Entry::Commanded`] lines.
    command_count: usize,
    /// How many prompts the root agent has had after its first.
    turn: usize,
    format_one: FormatOne,
    spawn_numbers: SpawnNumbers,
}

impl Replay {
    /// Replays the record in a run's `folder`. An agent that hasn't finished gets the status `unfinished`.
    pub(crate) fn read(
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
            undone_turns: Vec::new(),
            is_undoing: false,
            not_undone: BTreeMap::new(),
            had_commands: false,
            command_count: 0,
            turn: 0,
            format_one: FormatOne::default(),
            spawn_numbers: SpawnNumbers::default(),
        };
        while let Some(line) = lines.next()? {
            replay.apply(line).ok_or_else(|| lines.damaged())?;
            lines.expect_format(replay.format)?;
        }
        if !replay.agents.contains_key(&replay.root) {
            return Err(JournalError::Unknown(replay.root.to_string()));
        }
        replay.length = lines.length;
        Ok(replay)
    }

    /// Replays a run that isn't running, without the messages of its completed children.
    pub(crate) fn read_trimmed(folder: &Utf8Path) -> Result<Self, JournalError> {
        Self::read(folder, Status::Interrupted, Keep::Only(HashSet::new()))
    }

    /// Replays a run that isn't running, with the messages of every agent that can be resumed.
    pub(crate) fn read_for_resume(folder: &Utf8Path) -> Result<Self, JournalError> {
        let replay = Self::read_trimmed(folder)?;
        // A child that completed, and was then interrupted in a follow-up, needs the messages that were dropped.
        let mut needed = HashSet::new();
        for (id, agent) in &replay.agents {
            if agent.is_trimmed && agent.transcript.own.status != Status::Completed {
                needed.insert(id.clone());
            }
        }
        if needed.is_empty() {
            return Ok(replay);
        }
        Self::read(folder, Status::Interrupted, Keep::Only(needed))
    }

    /// Applies the record's next line, or returns `None` if it can't follow those before it.
    pub(crate) fn apply(&mut self, line: Line) -> Option<()> {
        let Line {
            run: id,
            at,
            mut entry,
        } = line;
        let at = format::time(at);

        // Fill in what older formats didn't record.
        self.spawn_numbers.complete(&self.root, &id, &mut entry);
        if self.format == 1 {
            self.format_one.infer(&id, &entry, &mut self.agents);
        }

        let follows_announcement = mem::take(&mut self.is_undoing);
        match entry {
            Entry::Upgraded { format } => self.format = format,
            Entry::Started(start) => self.start_agent(&id, Brief::from(*start), at)?,
            Entry::Moved { project } => self.move_to(project),
            Entry::Writing(change) => self.begin_write(&id, change)?,
            Entry::CommandBegan { snapshot } => {
                // Hooks and skills run commands without a tool call, so no `Calling` line sets this.
                self.had_commands = true;
                self.begin_command(&id, snapshot)?
            }
            Entry::Commanded(command) => self.add_command_changes(&id, command)?,
            Entry::CommandEnded => self.agents.get_mut(&id)?.command = None,
            Entry::BackgroundCommandBegan { snapshot } => {
                self.begin_background_command(&id, snapshot)?
            }
            Entry::BackgroundCommandEnded => {
                self.agents.get_mut(&id)?.background_commands.pop();
            }
            Entry::AddedFolderWatched { snapshot } => {
                let command = OpenCommand {
                    snapshot,
                    turn: self.turn,
                };
                self.agents.get_mut(&id)?.watched_folders.push(command);
            }
            Entry::AddedFolderRecorded => {
                self.agents.get_mut(&id)?.watched_folders.pop();
            }
            Entry::Merging { files, pid } => self.begin_merge(&id, files, pid)?,
            Entry::Settled {
                state,
                conflicts,
                reason,
            } => {
                let mut outcome = self.settle_change(&id, state)?;
                outcome.conflicts = conflicts;
                outcome.reason = reason;
                self.report_outcome(&id, outcome)?;
            }
            Entry::Undoing(undo) => self.begin_undo(undo),
            Entry::Undone(undo) => {
                if follows_announcement {
                    // What the undo did replaces what it had planned.
                    self.undos.pop();
                }
                self.undo(undo)?;
            }
            Entry::Redone { paths, undo, left } => self.redo(&paths, undo, &left)?,
            Entry::Reverted { paths } => self.note_reverted(&paths)?,
            Entry::Resumed { .. }
            | Entry::Restricted { .. }
            | Entry::Switched { .. }
            | Entry::Told { .. }
            | Entry::Mailed { .. }
            | Entry::Rephrased { .. }
            | Entry::Awaiting { .. }
            | Entry::Notified { .. }
            | Entry::Verified(_)
            | Entry::Replied { .. }
            | Entry::Bounded(_)
            | Entry::Summarised { .. }
            | Entry::Used { .. }
            | Entry::Calling { .. }
            | Entry::Called { .. }
            | Entry::Reopened { .. }
            | Entry::Delegated { .. }
            | Entry::Saw { .. }
            | Entry::Warned { .. }
            | Entry::PutBack { .. }
            | Entry::Copied
            | Entry::Kept(_)
            | Entry::Imported
            | Entry::Waiting { .. }
            | Entry::Working
            | Entry::Phase { .. }
            | Entry::Rerun { .. }
            | Entry::ScriptCalling { .. }
            | Entry::ScriptCalled { .. }
            | Entry::Finished { .. }
            | Entry::Delivered => self.apply_to_agent(&id, entry, at)?,
        }
        Some(())
    }

    fn start_agent(&mut self, id: &RunId, brief: Brief, at: SystemTime) -> Option<()> {
        let model = brief.models.first()?.clone();
        let spawned_by = brief.spawned_by.clone();
        let mut report = Report::new(id.clone(), &brief.agent, model, self.unfinished);
        report.label.clone_from(&brief.label);
        let mut transcript = Transcript::new(report, brief, at);
        transcript.delivered = false;
        self.agents.insert(id.clone(), Agent::new(transcript));
        let Some(SpawnedBy { parent, call }) = spawned_by else {
            return Some(());
        };
        if let Some(call) = call {
            return self.link_to_call(id, call);
        }
        if let Some(parent) = self.agents.get_mut(&parent) {
            parent.transcript.child_of_person = Some(id.clone());
        }
        Some(())
    }

    fn move_to(&mut self, project: Utf8PathBuf) {
        for agent in self.agents.values_mut() {
            agent.transcript.news.push(News::Moved(project.clone()));
        }
        self.places.push(project);
    }

    /// Applies an entry that belongs in one agent's transcript.
    fn apply_to_agent(&mut self, id: &RunId, entry: Entry, at: SystemTime) -> Option<()> {
        self.observe_agent_entry(id, &entry, at)?;
        let agent = self.agents.get_mut(id)?;
        agent.note_time(&entry, at);
        agent.apply(entry, self.unfinished)?;

        let is_completed_child =
            *id != self.root && agent.transcript.own.status == Status::Completed;
        if is_completed_child && !self.keep.includes(id) {
            agent.trim();
        }
        Some(())
    }

    /// Notes what an agent's entry means for the rest of the run, before the agent applies it.
    fn observe_agent_entry(&mut self, id: &RunId, entry: &Entry, at: SystemTime) -> Option<()> {
        match entry {
            Entry::Replied { .. } => self.abandon_command(id)?,
            Entry::Resumed { prompt, call, .. } => {
                self.abandon_command(id)?;
                if let Some(call) = call {
                    self.link_to_call(id, *call)?;
                }
                // The result that an interrupted call gets after a resume doesn't say whether its write happened.
                self.agents.get_mut(id)?.writing = None;
                if prompt.is_some() && *id == self.root {
                    self.turn += 1;
                }
            }
            Entry::Rerun {
                call: Some(call), ..
            } => self.link_to_call(id, *call)?,
            Entry::Awaiting { id: awaited } => {
                if let Some(child) = self.agents.get_mut(awaited) {
                    child.transcript.own.background = true;
                }
            }
            // A verification runs its command without a tool call, so no `Calling` line sets this.
            Entry::Verified(_) => self.had_commands = true,
            Entry::Calling { index } => {
                let agent = self.agents.get_mut(id)?;
                agent.transcript.calling_since = at;
                if agent.is_command(*index) {
                    self.had_commands = true;
                }
            }
            Entry::Called {
                index, is_error, ..
            } => {
                let agent = self.agents.get_mut(id)?;
                let was_running =
                    agent.transcript.open_calls.get(*index) == Some(&CallState::InFlight);
                if was_running && let Some(write) = agent.writing.take() {
                    self.end_write(&write, !is_error)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Notes that the call at this position in its parent's last reply has started `child`, or followed up on it.
    fn link_to_call(&mut self, child: &RunId, call: usize) -> Option<()> {
        let brief = &self.agents.get(child)?.transcript.brief;
        let parent_id = brief.spawned_by.as_ref()?.parent.clone();
        let parent = &mut self.agents.get_mut(&parent_id)?.transcript;
        parent.children_by_call.insert(call, child.clone());
        parent.spawn_count += 1;
        Some(())
    }
}
