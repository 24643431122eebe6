//! What is recorded of a run, and what comes back to resume it.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Message, ModelRef, Report, RunId, ThinkingLevel, ToolResult, Usage};

/// Where runs are recorded.
pub trait RecorderSource: Send + Sync {
    /// Starts the record of a new run and its children.
    fn begin(&self, run: &RunId) -> io::Result<Arc<dyn Recorder>>;
}

/// Records one tree of agents. Each call comes before what it describes takes effect, and its failure
/// stops that.
pub trait Recorder: Send + Sync {
    /// Records one agent's step. It may block briefly; a [`Step::Writing`] comes on a thread that may wait
    /// for the disk.
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()>;
}

/// One thing that an agent did, or is about to do.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Step<'a> {
    /// It begins. Its task is its first message.
    Started(&'a Brief),
    /// It goes on after a stop, perhaps with a further prompt, which is then its next message.
    Resumed(Option<&'a str>),
    /// It is told this.
    Told(&'a str),
    /// It replied.
    Replied(&'a crate::AssistantMessage),
    /// A request to this model used this much.
    Used(&'a ModelRef, Usage),
    /// The call at this position in its last reply starts, and isn't safe to repeat.
    Calling(usize),
    /// The call at this position ended.
    Called(usize, &'a ToolResult),
    /// It knows the content of this file, which has this digest.
    Saw(&'a Utf8Path, &'a str),
    /// It changes a file.
    Writing(FileChange<'a>),
    /// Its history gives way to this one message.
    Summarised(&'a str),
    /// It ended.
    Finished(&'a Report),
}

/// A file that is about to be replaced.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct FileChange<'a> {
    /// The file, relative to the project.
    pub path: &'a Utf8Path,
    /// Its bytes and mode, unless it is new.
    pub old: Option<(&'a [u8], u32)>,
    /// Its new bytes.
    pub new: &'a [u8],
}

impl<'a> FileChange<'a> {
    /// A change of the file at `path`.
    pub fn new(path: &'a Utf8Path, old: Option<(&'a [u8], u32)>, new: &'a [u8]) -> Self {
        Self { path, old, new }
    }
}

/// What an agent started with. It holds restrictions, and never an approval.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Brief {
    /// Its name.
    pub agent: String,
    /// Its task, followed by any prompts that it was resumed with.
    pub task: String,
    /// Its model, then any that follow if that is retired.
    pub models: Vec<ModelRef>,
    /// Its thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// Its system prompt.
    pub system_prompt: String,
    /// Its tools.
    pub tools: Vec<String>,
    /// Those for which its file says to ask.
    pub ask: Vec<String>,
    /// The only folders that it may write.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
    /// Whether the run was read-only.
    pub read_only: bool,
    /// Its file's limit on turns.
    pub max_turns: Option<u32>,
    /// Its file's limit on time.
    pub timeout: Option<Duration>,
    /// The names and descriptions of the agents that it may spawn. Only the main agent has any.
    pub roster: Option<Vec<(String, String)>>,
    /// The JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// It is no agent but a batch: its task is the rows, and each child's number is its row's line.
    pub is_batch: bool,
}

impl Brief {
    /// A sub-agent without tools or instructions.
    pub fn new(agent: impl Into<String>, task: impl Into<String>, model: ModelRef) -> Self {
        Self {
            agent: agent.into(),
            task: task.into(),
            models: vec![model],
            thinking_level: None,
            system_prompt: String::new(),
            tools: Vec::new(),
            ask: Vec::new(),
            write_paths: None,
            read_only: false,
            max_turns: None,
            timeout: None,
            roster: None,
            output_schema: None,
            is_batch: false,
        }
    }
}

/// How far a call got.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallState {
    /// It has had no effect.
    #[default]
    Pending,
    /// It started, and its end isn't known.
    InFlight,
    /// It ended.
    Done(ToolResult),
}

/// One agent's record.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// What it started with.
    pub brief: Brief,
    /// Every message, even those that were summarised since.
    pub messages: Vec<Arc<Message>>,
    /// Where in `messages` its present history starts.
    pub history_start: usize,
    /// The calls of its last reply, while some have no result.
    pub open_calls: Vec<CallState>,
    /// The prompts that it was resumed with, and was stopped again before it heard.
    pub untold: Vec<String>,
    /// Its replies since it last ended for good.
    pub turns: u32,
    /// The digest of each file whose content it knows.
    pub seen: BTreeMap<Utf8PathBuf, String>,
    /// Its own part of its report, without its children.
    pub own: Report,
    /// Its children.
    pub children: Vec<Transcript>,
    /// When it started, and when it last did anything.
    pub span: (SystemTime, SystemTime),
}

impl Transcript {
    /// An agent that has only just started.
    pub fn new(own: Report, brief: Brief, at: SystemTime) -> Self {
        Self {
            messages: vec![Arc::new(Message::User(brief.task.clone()))],
            brief,
            history_start: 0,
            open_calls: Vec::new(),
            untold: Vec::new(),
            turns: 0,
            seen: BTreeMap::new(),
            own,
            children: Vec::new(),
            span: (at, at),
        }
    }

    /// Its report, with its children's.
    pub fn report(&self) -> Report {
        let mut report = self.own.clone();
        self.children.iter().for_each(|child| report.adopt(child.report()));
        report
    }

    /// All that was said, each text with its role: `user`, `agent`, `call`, `result` or `error`.
    pub fn entries(&self) -> Vec<(&'static str, String)> {
        let result =
            |result: &ToolResult| (if result.is_error { "error" } else { "result" }, result.text.clone());
        let mut entries = Vec::new();
        for message in &self.messages {
            match &**message {
                Message::User(text) => entries.push(("user", text.clone())),
                Message::Assistant(reply) => {
                    entries.extend((!reply.text.is_empty()).then(|| ("agent", reply.text.clone())));
                    entries.extend(
                        reply.calls.iter().map(|call| ("call", format!("{} {}", call.name, call.arguments))),
                    );
                }
                Message::Results(results) => entries.extend(results.iter().map(result)),
            }
        }
        entries.extend(
            self.open_calls
                .iter()
                .filter_map(|call| if let CallState::Done(done) = call { Some(result(done)) } else { None }),
        );
        entries
    }
}
