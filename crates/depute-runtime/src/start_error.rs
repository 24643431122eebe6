use std::{fmt, io};

use camino::{Utf8Path, Utf8PathBuf};
use depute_catalog::UnknownProvider;
use depute_policy::ModelChoiceError;
use depute_registry::LookupError;
use depute_text::{cut, quoted};
use depute_types::{IsolatorError, ModelError, ModelRef, RunId, ScriptError};

/// A batch's error lists at most this many of its faulty lines.
const MAX_FAULTS_SHOWN: usize = 20;

/// Why a run could not start. Nothing was sent to a model.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The name gives no agent.
    #[error(transparent)]
    Agent(#[from] LookupError),
    /// The agent's tool list names only tools that aren't here.
    #[error("the agent `{0}` has no tool to work with: {1}")]
    NoTools(String, String),
    /// The agent is for people to spawn, and a model asked.
    #[error("the agent `{0}` is not offered to models; only a person can start it")]
    NotOffered(String),
    /// The instructions file is refused, or can't be read.
    #[error("the instructions file can't be used: {0}")]
    Instructions(String),
    /// Some rules can't be read, and nothing runs without them.
    #[error("{0}")]
    Rules(String),
    /// Nothing names a model.
    #[error(
        "no model is set up. Do one of these:\n  \
         - set a provider's key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY\n  \
         - name a model in DEPUTE_MODEL, or as `model` in the settings"
    )]
    NoModel,
    /// The model that was asked for matches nothing.
    #[error(transparent)]
    ModelChoice(#[from] ModelChoiceError),
    /// The model's provider isn't known.
    #[error(transparent)]
    Provider(#[from] UnknownProvider),
    /// The model can't be called, as without a key.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// There is a cost limit, and the model's price isn't known.
    #[error("a cost limit can't bind `{0}`, whose price isn't known; set the provider's `price`")]
    NoPrice(ModelRef),
    /// The run's record can't be started.
    #[error(transparent)]
    Record(io::Error),
    /// The output schema is itself invalid, or refers to another document.
    #[error("the output schema can't be used: {0}")]
    Schema(String),
    /// A batch has lines that can't be planned.
    #[error("the batch can't start, and nothing was spent:{}", FaultList(.0))]
    Batch(Vec<RowFault>),
    /// A batch has nothing but blank lines.
    #[error("the batch can't start, and nothing was spent: it has no rows")]
    EmptyBatch,
    /// The run with this id is a batch, and was taken for a single run.
    #[error("`{0}` is a batch")]
    IsABatch(RunId),
    /// The run with this id was taken for a batch.
    #[error("`{0}` is not a batch")]
    NotABatch(RunId),
    /// A workflow's script can't be found, read or run.
    #[error(transparent)]
    Workflow(#[from] WorkflowError),
    /// The workflow with this id was given a prompt.
    #[error(
        "`{0}` is a workflow, which takes no prompt; edit its script, and resume it without one"
    )]
    IsAWorkflow(RunId),
    /// The agent with this id was taken for a workflow.
    #[error("`{0}` is not a workflow")]
    NotAWorkflow(RunId),
    /// There is nothing to do.
    #[error("the task is empty; say what the agent should do")]
    EmptyTask,
    /// A skill that was chosen isn't there, or can't be read.
    #[error("{0}")]
    Skill(String),
    /// The run or child with this id has no change to apply, for this reason.
    #[error("`{0}` has no kept change: {1}")]
    NothingKept(RunId, NothingKept),
    /// The commits of the run or agent with this id can't be brought into the project, for this reason.
    #[error("the commits of `{0}` can't be brought in: {1}")]
    Import(RunId, ImportError),
    /// The sub-agent with this id can't be given a further task, for this reason.
    #[error("`{0}` can't be followed up: {1}")]
    FollowUp(RunId, FollowUpError),
    /// That is something for the main agent, and this conversation is with a sub-agent.
    #[error("only a conversation with the main agent can spawn others")]
    NotMain,
}

/// Why a workflow's script can't be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkflowError {
    /// The session has no engine for scripts.
    #[error("this program can't run workflows; build it with the feature `workflow`")]
    NoEngine,
    /// No file has the name.
    #[error("the workflow `{name}` was not found; {hint}")]
    Unknown {
        /// The name asked for.
        name: String,
        /// What may have been meant.
        hint: String,
    },
    /// This file can't be read, for this reason.
    #[error("the workflow {0} can't be read: {1}")]
    Unreadable(Utf8PathBuf, String),
    /// The script has an error.
    #[error("the workflow can't be run: {}", describe_script_error(path.as_deref(), error))]
    Broken {
        /// The script's file.
        path: Option<Utf8PathBuf>,
        /// What is wrong.
        error: ScriptError,
    },
}

/// A script's error, with its file and its line as far as they are known.
pub(crate) fn describe_script_error(path: Option<&Utf8Path>, error: &ScriptError) -> String {
    let message = cut(&error.message, 2000);
    match (path, error.line) {
        (Some(path), Some(line)) => format!("{path}:{line}: {message}"),
        (Some(path), None) => format!("{path}: {message}"),
        (None, Some(line)) => format!("line {line}: {message}"),
        (None, None) => message.into_owned(),
    }
}

/// One line of a batch that can't be planned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RowFault {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

struct FaultList<'a>(&'a [RowFault]);

impl fmt::Display for FaultList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in self.0.iter().take(MAX_FAULTS_SHOWN) {
            write!(f, "\n  line {}: {}", fault.line, fault.message)?;
        }
        if self.0.len() > MAX_FAULTS_SHOWN {
            write!(f, "\n  and {} more", self.0.len() - MAX_FAULTS_SHOWN)?;
        }
        Ok(())
    }
}

/// Why a sub-agent can't be given a further task.
#[derive(Debug, thiserror::Error)]
pub enum FollowUpError {
    /// This session started no recorded sub-agent of that id.
    #[error("no sub-agent that was recorded here has that id")]
    NotOfThisSession,
    /// A model named an id that is none of its children's.
    #[error("no sub-agent of this run has that id; leave `resume` out to start a new one")]
    NotOfThisAgent,
    /// The run with this id has no such child.
    #[error("the run {0} has no such child")]
    NotOfThisRun(RunId),
    /// The sub-agent ran in the background, and its parent has yet to read how it ended.
    #[error(
        "it has just ended, so it didn't get this. Read its result, which follows, and ask again if you need to"
    )]
    ResultUnread,
    /// A model gave a workflow's id to `spawn_agent`.
    #[error("it is a workflow; give its id to run_workflow, as `resume`")]
    IsAWorkflow,
    /// The sub-agent's history is gone, since the session has no journal.
    #[error("this run isn't recorded")]
    NotRecorded,
    /// The conversation has given its record away, as for an undo.
    #[error("its record isn't open")]
    RecordNotOpen,
    /// The follow-up was to be planned, and not started.
    #[error("a follow-up has no plan; start it with `Session::begin`")]
    HasNoPlan,
    /// The record can't be read.
    #[error(transparent)]
    Record(io::Error),
}

/// Why a run has no change to apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NothingKept {
    /// The child that was named doesn't exist.
    #[error("the run has no such child")]
    NoSuchChild,
    /// The agent's work is still in its private copy.
    #[error("it was stopped in its copy")]
    StillInCopy,
    /// The change is in the project.
    #[error("it is applied already")]
    AlreadyApplied,
    /// The agent made commits, and left its files as they were.
    #[error("it left only commits")]
    OnlyCommits,
    /// No change was ever kept.
    #[error("nothing was changed in a private copy, or put back")]
    NoChange,
}

/// Why an agent's commits can't be brought into the project.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// The agent's work is still in its private copy.
    #[error("{}", NothingKept::StillInCopy)]
    StillInCopy,
    /// The agent made no commits, or the project has them.
    #[error("it has none that the project lacks")]
    NoCommits,
    /// Each of these agents of the run has commits.
    #[error("{} each made some; name one of them", quoted(.0.iter().map(RunId::as_str)))]
    Ambiguous(Vec<RunId>),
    /// The session has nothing that makes private copies.
    #[error("this session has no project")]
    NoProject,
    /// The repository didn't take them.
    #[error("{0}")]
    Failed(IsolatorError),
}
