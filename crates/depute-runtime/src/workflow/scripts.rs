//! The scripts of one workflow that are running: its own, and those that it has started with `workflow`.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use depute_types::{Script, ScriptEngine, ScriptError, ScriptInput, ScriptRun, ScriptStep};

use crate::start_error::describe_script_error;

/// How long a script may compute between two waits.
const MAX_STEP_TIME: Duration = Duration::from_secs(10);
/// Each has a heap of its own, so further ones wait.
const MAX_NESTED_AT_ONCE: usize = 16;

/// The number of the workflow's own script.
pub(super) const TOP: usize = 0;

/// One call of one script.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) script: usize,
    pub(super) call: u64,
}

pub(super) struct Scripts {
    engine: Arc<dyn ScriptEngine>,
    running: HashMap<usize, Running>,
    queued: VecDeque<(Script, Option<Address>)>,
    started: usize,
}

struct Running {
    script: Script,
    /// It is made for the first step.
    run: Option<Box<dyn ScriptRun>>,
    /// The call that waits for its result.
    caller: Option<Address>,
}

impl Scripts {
    pub(super) fn new(engine: Arc<dyn ScriptEngine>, top: Script) -> Self {
        Self {
            engine,
            running: HashMap::new(),
            queued: VecDeque::from([(top, None)]),
            started: TOP,
        }
    }

    pub(super) fn add(&mut self, script: Script, caller: Address) {
        self.queued.push_back((script, Some(caller)));
    }

    /// The number of a script that can take its first step now.
    pub(super) fn next_to_start(&mut self) -> Option<usize> {
        if self.running.len() > MAX_NESTED_AT_ONCE {
            return None;
        }
        let (script, caller) = self.queued.pop_front()?;
        let number = self.started;
        self.started += 1;
        self.running.insert(
            number,
            Running {
                script,
                run: None,
                caller,
            },
        );
        Some(number)
    }

    /// Has a script take one step. One that has ended does nothing.
    pub(super) async fn step(&mut self, number: usize, input: ScriptInput) -> ScriptStep {
        let Some(Running { script, run, .. }) = self.running.get_mut(&number) else {
            return ScriptStep::default();
        };
        let run = match run {
            Some(run) => run,
            None => match self.engine.start(&script.text, script.args.as_deref()) {
                Ok(started) => run.insert(started),
                Err(error) => return ScriptStep::failed(error),
            },
        };
        let step = tokio::time::timeout(MAX_STEP_TIME, run.step(input)).await;
        step.unwrap_or_else(|_| {
            ScriptStep::failed(ScriptError::new(format!(
                "the script computed for {} s without a pause; look for a loop that never ends",
                MAX_STEP_TIME.as_secs()
            )))
        })
    }

    /// An error of a running script, with its file and its line.
    pub(super) fn describe(&self, number: usize, error: &ScriptError) -> String {
        let path = self
            .running
            .get(&number)
            .and_then(|running| running.script.path.as_deref());
        describe_script_error(path, error)
    }

    /// Ends a script, and gives the call that waits for it.
    pub(super) fn end(&mut self, number: usize) -> Option<Address> {
        self.running.remove(&number)?.caller
    }
}
