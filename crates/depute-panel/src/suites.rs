//! The test cases that the panel is running, or has run.

use std::{collections::HashMap, sync::Arc};

use camino::Utf8PathBuf;
use depute::{
    cases::{CaseResult, Options, Suite},
    types::Cancel,
};
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::watch};

/// Names the test cases of one agent in one project.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct SuiteKey {
    pub(crate) project: Utf8PathBuf,
    pub(crate) agent: String,
}

/// One run of an agent's test cases.
#[derive(Clone, Default)]
pub(crate) struct SuiteRun {
    /// The cases that have finished so far.
    pub(crate) results: Vec<CaseResult>,
    /// Why the run stopped before its last case.
    pub(crate) error: Option<String>,
    /// Stops the run. It is `None` once the run has ended.
    cancel: Option<Cancel>,
}

impl SuiteRun {
    pub(crate) fn is_running(&self) -> bool {
        self.cancel.is_some()
    }

    /// Stops the run, if it is still going.
    pub(crate) fn cancel(&self) {
        if let Some(cancel) = &self.cancel {
            cancel.cancel();
        }
    }
}

/// The latest run of each agent's test cases.
pub(crate) struct Suites {
    runs: Mutex<HashMap<SuiteKey, SuiteRun>>,
    /// Signalled whenever a run has a new result, or ends.
    changed: watch::Sender<()>,
}

impl Suites {
    pub(crate) fn new(changed: watch::Sender<()>) -> Self {
        Self {
            runs: Mutex::default(),
            changed,
        }
    }

    /// The latest run of a suite. If there was none, it is an ended run without results.
    pub(crate) fn latest(&self, key: &SuiteKey) -> SuiteRun {
        self.runs.lock().get(key).cloned().unwrap_or_default()
    }

    /// Runs a suite in the background, unless it is running already.
    pub(crate) fn start(self: &Arc<Self>, key: SuiteKey, suite: Suite, options: Options) {
        let mut runs = self.runs.lock();
        if runs.get(&key).is_some_and(SuiteRun::is_running) {
            return;
        }
        let run = SuiteRun {
            cancel: Some(options.cancel.clone()),
            ..SuiteRun::default()
        };
        runs.insert(key.clone(), run);

        let suites = self.clone();
        let runtime = Handle::current();
        tokio::task::spawn_blocking(move || {
            let on_result =
                |case: &CaseResult| suites.update(&key, |run| run.results.push(case.clone()));
            let outcome = runtime.block_on(suite.run(options, on_result));
            suites.update(&key, |run| {
                run.cancel = None;
                run.error = outcome.err().map(|error| error.to_string());
            });
        });
    }

    /// Stops every run, and waits until all have ended.
    pub(crate) async fn end_all(&self) {
        for run in self.runs.lock().values() {
            run.cancel();
        }
        let all_ended = |(): &()| !self.runs.lock().values().any(SuiteRun::is_running);
        let _ = self.changed.subscribe().wait_for(all_ended).await;
    }

    fn update(&self, key: &SuiteKey, change: impl FnOnce(&mut SuiteRun)) {
        if let Some(run) = self.runs.lock().get_mut(key) {
            change(run);
        }
        self.changed.send_replace(());
    }
}
