//! The test cases that the panel is running, or has run.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::SystemTime,
};

use camino::Utf8PathBuf;
use depute::{
    cases::{CaseResult, Fingerprint, Options, Suite},
    runtime::blocking,
    types::Cancel,
};
use parking_lot::Mutex;

use crate::signals::Signals;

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
    /// What each case depended on when it ran, by its name.
    pub(crate) fingerprints: BTreeMap<String, Fingerprint>,
    /// When the run ended.
    pub(crate) ended: Option<SystemTime>,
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
    signals: Signals,
}

impl Suites {
    pub(crate) fn new(signals: Signals) -> Self {
        Self {
            runs: Mutex::default(),
            signals,
        }
    }

    /// The latest run of a suite. If there was none, it is an ended run without results.
    pub(crate) fn latest(&self, key: &SuiteKey) -> SuiteRun {
        self.runs.lock().get(key).cloned().unwrap_or_default()
    }

    /// Runs a suite in the background, unless it is running already. It blocks.
    pub(crate) fn start(self: &Arc<Self>, key: SuiteKey, suite: Suite, options: Options) {
        let fingerprints = suite.fingerprints();
        let mut runs = self.runs.lock();
        if runs.get(&key).is_some_and(SuiteRun::is_running) {
            return;
        }
        let run = SuiteRun {
            cancel: Some(options.cancel.clone()),
            fingerprints,
            ..SuiteRun::default()
        };
        runs.insert(key.clone(), run);
        // A suite takes no thread while it waits for its model, so any number of them leaves the pages theirs.
        tokio::spawn(self.clone().run(key, suite, options));
    }

    async fn run(self: Arc<Self>, key: SuiteKey, suite: Suite, options: Options) {
        let on_result = |case: &CaseResult| self.update(&key, |run| run.results.push(case.clone()));
        let outcome = suite.run(options, on_result).await;
        // A new recording may depend on more than the last one did.
        let afterwards = blocking(move || suite.fingerprints()).await;
        self.update(&key, |run| {
            for (name, later) in afterwards {
                run.fingerprints
                    .entry(name)
                    .or_default()
                    .complete_from(later);
            }
            run.cancel = None;
            run.ended = Some(SystemTime::now());
            run.error = outcome.err().map(|error| error.to_string());
        });
    }

    /// Stops every run, and waits until all have ended.
    pub(crate) async fn end_all(&self) {
        for run in self.runs.lock().values() {
            run.cancel();
        }
        let all_ended = |(): &()| !self.runs.lock().values().any(SuiteRun::is_running);
        let _ = self.signals.runs().wait_for(all_ended).await;
    }

    fn update(&self, key: &SuiteKey, change: impl FnOnce(&mut SuiteRun)) {
        if let Some(run) = self.runs.lock().get_mut(key) {
            change(run);
        }
        self.signals.runs_changed();
    }
}
