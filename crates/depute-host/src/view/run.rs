//! The view of a run, and of each of its agents.

use std::{collections::BTreeSet, sync::Arc, time::SystemTime};

use camino::Utf8PathBuf;
use depute_types::{
    CallCounts, Isolation, ModelRef, Periods, Report, RunId, Status, Usage, Verification,
};

use super::{QuestionView, TranscriptItem, TurnView};

/// The state of one run. It is the same for a live run and for one that is read from its record.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct RunView {
    /// The project that the run works in.
    pub project: Utf8PathBuf,
    /// The run's first agent, and then all others, each before its children. It is empty until the run starts.
    pub agents: Vec<AgentView>,
    /// What the agents are doing, while a turn is under way in this process.
    pub turn: Option<TurnView>,
    /// The question that waits for an answer, if there is one.
    pub question: Option<Arc<QuestionView>>,
}

/// How much text a [`RunView`] holds. Each level adds to the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// No tasks, answers or transcripts, and of a batch's rows only those that are running. This is what a handle
    /// keeps in memory, however large the run.
    Outline,
    /// Every agent, with its task and its answer.
    Answers,
    /// Every agent's transcript too.
    Transcripts,
}

/// What an agent is to its run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AgentKind {
    /// The main agent, which has the session model and spawns others.
    Main,
    /// An agent that a file defines, or a built-in one.
    SubAgent,
    /// A batch, whose children are its rows.
    Batch,
    /// A workflow, whose script starts its children.
    Workflow,
}

/// One agent of a run. As in a [`Report`], its usage, warnings and changed files include its children's.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AgentView {
    /// The agent's id.
    pub id: RunId,
    /// The agent that spawned it.
    pub parent: Option<RunId>,
    /// The agents that it spawned, in order.
    pub children: Vec<RunId>,
    /// The agent's name.
    pub name: String,
    /// The name that a script or a batch gave its work.
    pub label: Option<String>,
    /// What the agent is to its run.
    pub kind: AgentKind,
    /// How the agent ended, or [`Status::Running`].
    pub status: Status,
    /// Why the agent did not complete.
    pub error: Option<String>,
    /// The model that it used last. An agent that is still queued has none.
    pub model: Option<ModelRef>,
    /// The tokens used and their cost, over all turns.
    pub usage: Usage,
    /// When the agent was spawned.
    pub started: SystemTime,
    /// When the agent last did anything.
    pub last_active: SystemTime,
    /// What the user should know, each once.
    pub warnings: Vec<String>,
    /// The files changed in the project, as of the agent's last ending.
    pub changed_files: BTreeSet<Utf8PathBuf>,
    /// What came of the agent's work in a private copy, with the changes and commits that are kept.
    pub isolation: Option<Box<Isolation>>,
    /// How the agent's own calls went, as of its last ending.
    pub activity: CallCounts,
    /// What came of the command that checked the agent's answer.
    pub verification: Option<Box<Verification>>,
    /// Whether the agent's parent carried on while it worked.
    pub background: bool,
    /// The agent's task and any later prompts. It is empty in an [outline](Detail::Outline).
    pub task: String,
    /// When the agent worked, and when it waited. An [outline](Detail::Outline) has none.
    pub periods: Periods,
    /// The titles of the phases that a workflow has entered. An [outline](Detail::Outline) has none.
    pub phases: Vec<String>,
    /// The messages that were sent to the agent at work, and that it has yet to read. An [outline](Detail::Outline) has none.
    pub unread: Vec<String>,
    /// The agent's answer. It is empty in an [outline](Detail::Outline).
    pub answer: String,
    /// The answer as JSON, if it was held to a schema. An [outline](Detail::Outline) has none.
    pub output: Option<Box<serde_json::Value>>,
    /// All that was said. It is empty below [`Detail::Transcripts`].
    pub transcript: Vec<TranscriptItem>,
}

impl AgentKind {
    /// Whether a model does its work. A batch and a workflow only start others, and take no prompt.
    pub fn has_model(self) -> bool {
        matches!(self, Self::Main | Self::SubAgent)
    }
}

impl RunView {
    /// The run's first agent, once the run has started.
    pub fn root(&self) -> Option<&AgentView> {
        self.agents.first()
    }

    /// The agent that has this id.
    pub fn agent(&self, id: &RunId) -> Option<&AgentView> {
        let index = self.position(id).ok()?;
        self.agents.get(index)
    }

    /// The agents that `agent` spawned, in order.
    pub fn children<'a>(&'a self, agent: &'a AgentView) -> impl Iterator<Item = &'a AgentView> {
        agent.children.iter().filter_map(|id| self.agent(id))
    }

    /// `agent` and all agents below it, each before its children.
    pub fn subtree<'a>(&'a self, agent: &'a AgentView) -> Vec<&'a AgentView> {
        let mut agents = vec![agent];
        for child in self.children(agent) {
            agents.extend(self.subtree(child));
        }
        agents
    }

    /// An agent's report, whose JSON is what `--json` prints. An agent that is still queued has none.
    pub fn report(&self, agent: &AgentView) -> Option<Report> {
        let model = agent.model.clone()?;
        let mut report = Report::new(agent.id.clone(), &agent.name, model, agent.status);
        report.label.clone_from(&agent.label);
        report.answer.clone_from(&agent.answer);
        report.output = agent.output.as_deref().cloned();
        report.error.clone_from(&agent.error);
        report.usage = agent.usage;
        report.warnings.clone_from(&agent.warnings);
        report.changed_files.clone_from(&agent.changed_files);
        report.isolation = agent.isolation.as_deref().cloned();
        report.activity.clone_from(&agent.activity);
        report.verification = agent.verification.as_deref().cloned();
        report.background = agent.background;
        report.children = self
            .children(agent)
            .filter_map(|child| self.report(child))
            .collect();
        Some(report)
    }

    /// Where an agent is in `agents`, or where it belongs.
    pub(super) fn position(&self, id: &RunId) -> Result<usize, usize> {
        self.agents
            .binary_search_by(|agent| agent.id.cmp_in_tree(id))
    }
}

impl AgentView {
    /// A sub-agent that has only just been spawned.
    pub(super) fn new(id: RunId, parent: Option<RunId>, name: &str, started: SystemTime) -> Self {
        Self {
            id,
            parent,
            children: Vec::new(),
            name: name.into(),
            label: None,
            kind: AgentKind::SubAgent,
            status: Status::Running,
            error: None,
            model: None,
            usage: Usage::default(),
            started,
            last_active: started,
            warnings: Vec::new(),
            changed_files: BTreeSet::new(),
            isolation: None,
            activity: CallCounts::default(),
            verification: None,
            background: false,
            task: String::new(),
            periods: Periods::default(),
            phases: Vec::new(),
            unread: Vec::new(),
            answer: String::new(),
            output: None,
            transcript: Vec::new(),
        }
    }

    /// Takes the parts of a report that an outline has.
    pub(super) fn update_from(&mut self, report: &Report) {
        self.name.clone_from(&report.agent);
        self.label.clone_from(&report.label);
        self.status = report.status;
        self.error.clone_from(&report.error);
        self.model = Some(report.model.clone());
        self.usage = report.usage;
        self.activity.clone_from(&report.activity);
        self.verification = report.verification.clone().map(Box::new);
        self.background = report.background;
        self.warnings.clone_from(&report.warnings);
        self.changed_files.clone_from(&report.changed_files);
        self.isolation = report.isolation.clone().map(|mut isolation| {
            // These are for the parent's model, and are not recorded.
            isolation.hunks.clear();
            Box::new(isolation)
        });
    }
}
