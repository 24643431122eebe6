//! What the runtime and a JavaScript engine say to each other about a workflow's script.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::BoxFuture;

/// Reads and runs workflows' scripts.
pub trait ScriptEngine: Send + Sync {
    /// Reads what a script says of itself, and looks no further. It runs nothing.
    fn read_meta(&self, script: &str) -> Result<ScriptMeta, ScriptError>;

    /// The same, but it also checks the rest of the script, as far as that can be done without running it.
    fn check(&self, script: &str) -> Result<ScriptMeta, ScriptError>;

    /// Makes ready to run a script. `args` is JSON.
    fn start(&self, script: &str, args: Option<&str>) -> Result<Box<dyn ScriptRun>, ScriptError>;
}

/// A script that is running. Dropping it stops the script, even in the middle of a step.
pub trait ScriptRun: Send {
    /// Runs the script until it has to wait, or ends. Only the first step's input has no reply.
    fn step(&mut self, input: ScriptInput) -> BoxFuture<'_, ScriptStep>;
}

/// What a script says of itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScriptMeta {
    /// The workflow's name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// When to use it.
    pub when_to_use: Option<String>,
}

/// What is wrong with a script, or what it has thrown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScriptError {
    /// The cause.
    pub message: String,
    /// The script's line, from 1.
    pub line: Option<usize>,
}

impl ScriptError {
    /// An error that is about no one line.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            line: None,
        }
    }

    /// This error, at a line.
    #[must_use]
    pub fn at(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for ScriptError {}

/// What a script is given for one step.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ScriptInput {
    /// The reply to one of its calls.
    pub reply: Option<ScriptReply>,
    /// What its `budget` says from now on.
    pub tokens: ScriptTokens,
}

/// The end of one of a script's calls.
#[derive(Debug, Clone, Serialize)]
pub struct ScriptReply {
    /// The number that the script gave the call.
    pub call: u64,
    /// The value that the call gives, or the message that it throws.
    pub result: Result<Value, String>,
}

/// The figures of a script's `budget`.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct ScriptTokens {
    /// The run's limit on tokens.
    pub total: Option<u64>,
    /// The output tokens of the script's agents.
    pub spent: u64,
    /// What is left of the limit.
    pub remaining: Option<u64>,
}

/// What a script did in one step.
#[derive(Debug, Clone, Default)]
pub struct ScriptStep {
    /// What it asked for, in order.
    pub requests: Vec<ScriptRequest>,
    /// The throws that `parallel` and `pipeline` turned into `null`.
    pub swallowed: Vec<ScriptError>,
    /// What it returned or threw, if it has ended.
    pub ending: Option<Result<Value, ScriptError>>,
}

impl ScriptStep {
    /// A step that ends the script with this error.
    pub fn failed(error: ScriptError) -> Self {
        Self {
            ending: Some(Err(error)),
            ..Self::default()
        }
    }
}

/// One use of a script's globals. One that has a `call` waits for a [reply](ScriptReply) with that number.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's sentence covers its fields")]
pub enum ScriptRequest {
    /// `agent(prompt, options)`.
    Agent {
        call: u64,
        prompt: String,
        options: Value,
    },
    /// `bash(command, options)`.
    Command {
        call: u64,
        command: String,
        options: Value,
    },
    /// `workflow(name, args)`, whose `args` are JSON. With `is_path`, the name is a `scriptPath`.
    Workflow {
        call: u64,
        name: String,
        is_path: bool,
        args: Option<String>,
    },
    /// `setTimeout`, for so many `milliseconds`.
    Timer { call: u64, milliseconds: u64 },
    /// `clearTimeout`, for the timer with this `call`. It gets no reply.
    ClearTimer { call: u64 },
    /// `phase(title)`.
    Phase { title: String },
    /// `log(text)`, or the same through `console`.
    Log { text: String },
}
