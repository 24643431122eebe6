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
    /// In the order of their names; with several models, each once for each.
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
    /// Those of its first trial that failed, or else of its first.
    pub checks: Vec<CheckResult>,
    /// What its trials and their judges spent.
    pub usage: Usage,
    /// What the judges cost of that, in dollars.
    #[serde(skip)]
    pub(crate) judging: f64,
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
    /// It didn't, or one didn't.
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
#[non_exhaustive]
pub struct CheckResult {
    /// As it was written; or `completed` or `recording`, if the fault lies there.
    pub check: String,
    /// Whether it held.
    pub passed: bool,
    /// What was found.
    pub detail: String,
}

/// The sums of one model's cases.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ModelResult {
    /// The model.
    pub model: String,
    /// All its trials.
    pub trials: u32,
    /// Those that passed.
    pub passes: u32,
    /// In dollars, and without the judges, if its price is known.
    pub cost: Option<f64>,
    /// The time of all its trials.
    pub seconds: f64,
}

impl CaseResult {
    /// One that hasn't run.
    pub(crate) fn new(name: &str, status: CaseStatus) -> Self {
        let (model, trials, passes, checks, usage, judging, seconds, run, recorded) =
            Default::default();
        Self {
            name: name.into(),
            model,
            status,
            trials,
            passes,
            checks,
            usage,
            judging,
            seconds,
            run,
            recorded,
        }
    }

    /// Counts a further trial in.
    pub(crate) fn add(&mut self, trial: Self) {
        (self.trials, self.passes) = (self.trials + trial.trials, self.passes + trial.passes);
        (self.seconds, self.judging) = (self.seconds + trial.seconds, self.judging + trial.judging);
        self.usage += trial.usage;
        if self.status == CaseStatus::Passed && trial.status != CaseStatus::Passed {
            (self.status, self.checks, self.run) = (trial.status, trial.checks, trial.run);
        }
    }

    /// The checks that didn't hold.
    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks.iter().filter(|check| !check.passed)
    }
}

impl Results {
    /// Each model, in the order in which it first appears.
    pub fn models(&self) -> Vec<ModelResult> {
        let mut models: Vec<ModelResult> = Vec::new();
        for (case, model) in self
            .cases
            .iter()
            .filter_map(|case| Some((case, case.model.clone()?)))
        {
            let index = models
                .iter()
                .position(|it| it.model == model)
                .unwrap_or(models.len());
            models.extend((index == models.len()).then_some(ModelResult {
                model,
                trials: 0,
                passes: 0,
                cost: Some(0.0),
                seconds: 0.0,
            }));
            let sum = &mut models[index];
            (sum.trials, sum.passes, sum.seconds) = (
                sum.trials + case.trials,
                sum.passes + case.passes,
                sum.seconds + case.seconds,
            );
            sum.cost = sum
                .cost
                .zip(case.usage.cost_usd)
                .map(|(sum, own)| sum + own - case.judging);
        }
        models
    }

    /// Which model to choose, and how far the trials bear that out.
    pub fn advice(&self) -> String {
        let flawless = Vec::from_iter(
            self.models()
                .into_iter()
                .filter(|it| it.passes == it.trials),
        );
        let cheapest = flawless
            .iter()
            .filter_map(|it| Some((it.cost?, it)))
            .min_by(|one, other| one.0.total_cmp(&other.0));
        let unpriced = Vec::from_iter(
            flawless
                .iter()
                .filter(|it| it.cost.is_none())
                .map(|it| it.model.as_str()),
        )
        .join(", ");
        let runs = self.models().iter().map(|it| it.trials).min().unwrap_or(0);
        let sentences = [
            flawless.is_empty().then(|| "No model passed everything.".into()),
            cheapest.map(|(_, it)| format!("The cheapest that passed everything is {}.", it.model)),
            (!unpriced.is_empty()).then(|| format!("{unpriced} passed everything, at a price that isn't known.")),
            (runs < ENOUGH_RUNS).then(|| {
                format!("These trials are too few to tell: each model had {runs}, and it takes {ENOUGH_RUNS} without a failure to show that fewer than one in ten fail. Raise --trials.")
            }),
        ];
        Vec::from_iter(sentences.into_iter().flatten()).join("\n")
    }
}
