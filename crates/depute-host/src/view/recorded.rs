//! Reads a run's view, and its diffs, from its record.

use std::{mem, time::SystemTime};

use depute_journal::{FileDiff, Journal, JournalError, Record, Undo, Undone};
use depute_sandbox::Sandbox;
use depute_types::{Report, RunId, RunKind, Status, Transcript};

use super::{AgentKind, AgentView, Detail, RunView, transcript};
use crate::{Project, RunError, address::find_agent};

/// A file that has grown beyond this is shown as the run left it.
const MAX_DIFF_BYTES: u64 = 64 << 20;

/// A run as its record was at one moment: its view, and the diffs that are too large to keep in one.
///
/// It holds no lock, so the run may still be running, here or in another process. Secrets are masked in every diff.
pub struct RecordedRun {
    pub(crate) view: RunView,
    /// The position in the view of the agent that was asked for.
    selected: usize,
    record: Record,
    project: Project,
}

impl Project {
    /// Reads a run from its record. `id` is a run's, an agent's such as `RUN.2`, or `last`.
    pub fn read_run(&self, id: &str, detail: Detail) -> Result<RecordedRun, RunError> {
        RecordedRun::read(self, &self.journal(), id, detail)
    }
}

impl RecordedRun {
    pub(crate) fn read(
        project: &Project,
        journal: &Journal,
        address: &str,
        detail: Detail,
    ) -> Result<Self, RunError> {
        let (run, child) = RunId::split(address);
        let record = journal.read(run)?;
        let view = RunView::of_record(&record, detail);
        let selected = match child {
            // An outline lacks a batch's rows, for which the batch then stands.
            Some(number) => view
                .position(&find_agent(&record.root, number)?)
                .unwrap_or(0),
            None => 0,
        };
        Ok(Self {
            view,
            selected,
            record,
            project: project.clone(),
        })
    }

    /// The view of the whole run.
    pub fn view(&self) -> &RunView {
        &self.view
    }

    /// The run's first agent.
    pub fn root(&self) -> &AgentView {
        &self.view.agents[0]
    }

    /// The agent whose id the run was read by.
    pub fn agent(&self) -> &AgentView {
        &self.view.agents[self.selected]
    }

    /// A number that grows with everything that is added to the record, an undo too.
    pub fn version(&self) -> u64 {
        self.record.version()
    }

    /// Whether the run changed any file, folder or repository, even one that no diff shows.
    pub fn has_changes(&self) -> bool {
        self.record.has_changes()
    }

    /// What has been undone of the run and not redone, with the files that an undo had to leave.
    pub fn undone(&self) -> Option<Undone> {
        self.record.undone()
    }

    /// Whether there is an undo to take back.
    pub fn can_redo(&self) -> bool {
        self.record.can_redo()
    }

    /// What an undo would do now. It changes nothing, and doesn't lock the record.
    pub fn preview_undo(&self, options: Undo) -> Result<Undone, RunError> {
        Ok(self.record.foresee_undo(options)?)
    }

    /// The diff of each file that the run changed in the project.
    pub fn diffs(&self) -> Result<Vec<FileDiff>, RunError> {
        Ok(self.masked(self.record.diffs()?))
    }

    /// Whether this agent changed any file itself, and not only through its children.
    pub fn is_author(&self, agent: &AgentView) -> bool {
        if agent.children.is_empty() {
            return !agent.changed_files.is_empty();
        }
        self.record
            .root
            .find(&agent.id)
            .is_some_and(|agent| !agent.own.changed_files.is_empty())
    }

    /// The diff of each file that this agent changed itself.
    pub fn diffs_by(&self, agent: &AgentView) -> Result<Vec<FileDiff>, RunError> {
        match self.record.root.find(&agent.id) {
            Some(agent) => Ok(self.masked(self.record.diffs_of(agent)?)),
            None => Ok(Vec::new()),
        }
    }

    /// The diff of each file that changed while several commands ran, and so is the run's and no one agent's.
    pub fn shared_diffs(&self) -> Result<Vec<FileDiff>, RunError> {
        Ok(self.masked(self.record.shared_diffs()?))
    }

    /// The diffs that applying this agent's work would make: its change in a private copy, or one that was put back.
    pub fn kept_diffs(&self, agent: &AgentView) -> Result<Vec<FileDiff>, RunError> {
        let edits = self.record.kept(&agent.id)?;
        Ok(self.masked(edits.iter().map(FileDiff::from).collect()))
    }

    /// The diff of each of the run's files from before the run to now, so that what was undone since is left out.
    pub(crate) fn current_diffs(&self) -> Result<Vec<FileDiff>, RunError> {
        let files = Sandbox::new(&self.record.project).map_err(JournalError::from)?;
        let mut diffs = Vec::new();
        for edit in self.record.edits() {
            let mut edit = edit?;
            let entry = files.entry(&edit.path);
            if let Ok(content) = entry.and_then(|entry| entry.content(MAX_DIFF_BYTES)) {
                edit.new = content.map(Into::into);
            }
            if edit.old != edit.new {
                diffs.push(FileDiff::from(&edit));
            }
        }
        Ok(self.masked(diffs))
    }

    fn masked(&self, diffs: Vec<FileDiff>) -> Vec<FileDiff> {
        if self.record.project == self.project.root() {
            self.project.masked(diffs)
        } else {
            self.project.host().masked(&self.record.project, diffs)
        }
    }
}

impl RunView {
    pub(crate) fn of_record(record: &Record, detail: Detail) -> Self {
        let mut view = Self {
            project: record.project.clone(),
            ..Self::default()
        };
        view.add_recorded(&record.root, record.root.report(), None, detail);
        view.agents
            .sort_by(|one, other| one.id.cmp_in_tree(&other.id));
        view
    }

    /// Adds an agent and all agents below it. `report` is the agent's own, with its children's.
    fn add_recorded(
        &mut self,
        recorded: &Transcript,
        mut report: Report,
        parent: Option<&RunId>,
        detail: Detail,
    ) {
        let periods = recorded.periods.all();
        let started = periods
            .first()
            .map_or(SystemTime::UNIX_EPOCH, |first| first.start);
        let mut agent = AgentView::new(report.id.clone(), parent.cloned(), &report.agent, started);
        agent.update_from(&report);
        agent.kind = kind_of(recorded);
        agent.last_active = periods.last().map_or(started, |last| last.end);
        if detail >= Detail::Answers {
            agent.task.clone_from(&recorded.brief.task);
            agent.periods.clone_from(&recorded.periods);
            if agent.status == Status::Running {
                agent.periods.extend(SystemTime::now());
            }
            agent.phases.clone_from(&recorded.phases);
            agent.unread.clone_from(&recorded.pending_messages);
            agent.answer = mem::take(&mut report.answer);
            agent.output = report.output.take().map(Box::new);
        }
        if detail >= Detail::Transcripts {
            agent.transcript = transcript::items_of(recorded);
        }
        let omits_ended = agent.kind == AgentKind::Batch && detail == Detail::Outline;
        for (child, report) in recorded.children.iter().zip(report.children) {
            if !omits_ended || report.status == Status::Running {
                agent.children.push(report.id.clone());
                self.add_recorded(child, report, Some(&agent.id), detail);
            }
        }
        self.agents.push(agent);
    }
}

fn kind_of(agent: &Transcript) -> AgentKind {
    match agent.brief.kind {
        RunKind::SubAgent | RunKind::Delegating { .. } => AgentKind::SubAgent,
        RunKind::Main { .. } => AgentKind::Main,
        RunKind::Batch => AgentKind::Batch,
        RunKind::Workflow(_) => AgentKind::Workflow,
    }
}
