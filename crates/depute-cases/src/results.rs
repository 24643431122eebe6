//! The results of checks, cases and suites.

use std::fmt;

use depute_types::{RunId, Usage};
use serde::Serialize;

/// A model that passes this many runs of as many fails fewer than one in ten, at 95% confidence.
const ENOUGH_RUNS: u32 = 30;

/// What came of a suite. Its JSON is what `depute test --json` prints.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Results {
    /// Whether every case passed.
    pub passed: bool,
    /// The cases in the order of their names. Each appears once for each model.
    pub cases: Vec<CaseResult>,
}

/// What came of one case on one model.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// Its path among the cases, less `.md`.
    pub name: String,
    /// The model that it ran or was recorded on, if it has either.
    pub model: Option<String>,
    /// It passed only if every trial did.
    pub status: CaseStatus,
    /// How many times it ran.
    pub trials: u32,
    /// How many of those passed.
    pub passes: u32,
    /// The checks of its first failed trial, or of its first trial if none failed.
    pub checks: Vec<CheckResult>,
    /// What its trials and their judges spent.
    pub usage: Usage,
    /// The judges' part of the cost, in dollars.
    #[serde(skip)]
    pub(crate) judge_cost: f64,
    /// The time of all its trials.
    pub seconds: f64,
    /// The recorded run of the trial that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    /// Whether a new recording was saved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub recorded: bool,
}

/// How a case ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CaseStatus {
    /// It completed, and every check held.
    Passed,
    /// It didn't complete, or a check didn't hold.
    Failed,
    /// Something that its recording depends on has changed.
    Stale,
    /// It has no recording.
    Unrecorded,
}

impl fmt::Display for CaseStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One check of one trial.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CheckResult {
    /// The check as it was written; or `completed` or `recording`, if the fault lies there.
    pub check: String,
    /// Whether it held.
    pub passed: bool,
    /// What was found.
    pub detail: String,
}

/// Whether a check holds, and what was found.
pub(crate) struct Finding {
    pub(crate) passed: bool,
    pub(crate) detail: String,
}

impl Finding {
    pub(crate) fn new(passed: bool, detail: impl Into<String>) -> Self {
        Self {
            passed,
            detail: detail.into(),
        }
    }

    pub(crate) fn failed(detail: impl Into<String>) -> Self {
        Self::new(false, detail)
    }
}

/// The totals of one model's cases.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelResult {
    /// The model.
    pub model: String,
    /// How many trials it had.
    pub trials: u32,
    /// How many of its trials passed.
    pub passes: u32,
    /// Its cost in dollars, without the judges, if its price is known.
    pub cost: Option<f64>,
    /// The time of all its trials.
    pub seconds: f64,
}

impl CaseResult {
    /// A result without any trial.
    pub(crate) fn new(name: &str, status: CaseStatus) -> Self {
        Self {
            name: name.into(),
            model: None,
            status,
            trials: 0,
            passes: 0,
            checks: Vec::new(),
            usage: Usage::default(),
            judge_cost: 0.0,
            seconds: 0.0,
            run: None,
            recorded: false,
        }
    }

    pub(crate) fn push_check(&mut self, check: &str, finding: Finding) {
        self.checks.push(CheckResult {
            check: check.into(),
            passed: finding.passed,
            detail: finding.detail,
        });
    }

    /// Adds the result of a further trial.
    pub(crate) fn add(&mut self, trial: Self) {
        self.trials += trial.trials;
        self.passes += trial.passes;
        self.seconds += trial.seconds;
        self.judge_cost += trial.judge_cost;
        self.usage += trial.usage;
        if self.status == CaseStatus::Passed && trial.status != CaseStatus::Passed {
            self.status = trial.status;
            self.checks = trial.checks;
            self.run = trial.run;
        }
    }

    /// The checks that didn't hold.
    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks.iter().filter(|check| !check.passed)
    }
}

impl Results {
    /// The totals of each model, in the order in which it first appears.
    pub fn models(&self) -> Vec<ModelResult> {
        let mut models: Vec<ModelResult> = Vec::new();
        for case in &self.cases {
            let Some(model) = &case.model else {
                continue;
            };
            if let Some(totals) = models.iter_mut().find(|totals| totals.model == *model) {
                totals.add(case);
            } else {
                let mut totals = ModelResult {
                    model: model.clone(),
                    trials: 0,
                    passes: 0,
                    cost: Some(0.0),
                    seconds: 0.0,
                };
                totals.add(case);
                models.push(totals);
            }
        }
        models
    }

    /// Which model to choose, and how far the trials bear that out.
    pub fn advice(&self) -> String {
        let models = self.models();
        let flawless: Vec<_> = models
            .iter()
            .filter(|totals| totals.passes == totals.trials)
            .collect();
        let mut sentences = Vec::new();
        if flawless.is_empty() {
            sentences.push("No model passed everything.".to_owned());
        }
        let priced = flawless
            .iter()
            .filter_map(|totals| Some((totals.cost?, &totals.model)));
        if let Some((_, cheapest)) = priced.min_by(|(a, _), (b, _)| a.total_cmp(b)) {
            sentences.push(format!(
                "The cheapest that passed everything is {cheapest}."
            ));
        }
        let unpriced: Vec<&str> = flawless
            .iter()
            .filter(|totals| totals.cost.is_none())
            .map(|totals| totals.model.as_str())
            .collect();
        if !unpriced.is_empty() {
            let names = unpriced.join(", ");
            sentences.push(format!(
                "{names} passed everything, at a price that isn't known."
            ));
        }
        let runs = models.iter().map(|totals| totals.trials).min().unwrap_or(0);
        if runs < ENOUGH_RUNS {
            sentences.push(format!(
                "These trials are too few to tell: each model had {runs}, and it takes \
                 {ENOUGH_RUNS} without a failure to show that fewer than one in ten fail. Raise \
                 --trials."
            ));
        }
        sentences.join("\n")
    }
}

impl ModelResult {
    fn add(&mut self, case: &CaseResult) {
        self.trials += case.trials;
        self.passes += case.passes;
        self.seconds += case.seconds;
        self.cost = self
            .cost
            .zip(case.usage.cost_usd)
            .map(|(total, cost)| total + cost - case.judge_cost);
    }
}
