//! Runs cases side by side.

use std::{collections::BTreeMap, sync::Arc};

use depute_host::Project;
use depute_runtime::{StartError, blocking};
use depute_types::Cancel;
use futures_util::{StreamExt, stream};

use crate::{
    CaseError, CaseResult, CaseStatus, Fingerprint, Mode, Options, Results,
    case::Case,
    discovery,
    template::Template,
    trial::{Trial, host_for},
};

/// Each running trial has a copy of the project on the disk.
const MAX_PARALLEL_TRIALS: u32 = 16;

/// Each trial so many times, until `cancel` fires. The type is opaque, so that a suite's future can go to another thread.
fn repeated(
    trials: Vec<Trial>,
    repeats: u32,
    cancel: Cancel,
) -> Box<dyn Iterator<Item = Trial> + Send> {
    let all = trials
        .into_iter()
        .flat_map(move |trial| std::iter::repeat_n(trial, repeats as usize));
    Box::new(all.take_while(move |_| !cancel.is_cancelled()))
}

/// Some cases of one project.
#[derive(Clone)]
pub struct Suite {
    project: Project,
    cases: Vec<Arc<Case>>,
}

impl Suite {
    /// Reads the cases that have these `names`, or lie in folders that do. Without names, it
    /// reads all. It may block.
    pub fn load(project: Project, names: &[String]) -> Result<Self, CaseError> {
        Ok(Self {
            cases: discovery::load_cases(&project, names)?
                .into_iter()
                .map(Arc::new)
                .collect(),
            project,
        })
    }

    /// Keeps only the cases of this agent, and those that are too broken to say whose they are.
    #[must_use]
    pub fn of_agent(mut self, name: &str) -> Self {
        self.cases
            .retain(|case| case.agent == name || case.fault.is_some());
        self
    }

    /// The name and the task of each case.
    pub fn tasks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.cases
            .iter()
            .map(|case| (case.name.as_str(), case.task.as_str()))
    }

    /// What each case's result depends on, as it is now, by the case's name. It may block.
    pub fn fingerprints(&self) -> BTreeMap<String, Fingerprint> {
        let cases = self.cases.iter();
        cases
            .map(|case| (case.name.clone(), Fingerprint::of(case, &self.project)))
            .collect()
    }

    /// Runs the cases under one budget, each in a scratch copy, and tells `on_case` of each result in order. Nobody is asked for an
    /// approval. Once the suite is cancelled, no further trial starts and the suite fails.
    pub async fn run(
        &self,
        options: Options,
        mut on_case: impl FnMut(&CaseResult),
    ) -> Result<Results, CaseError> {
        let suite = self.clone();
        let options = Arc::new(options);
        let repeats = match options.trials {
            Some(trials) if options.mode == Mode::Live => trials.get(),
            _ => 1,
        };
        let cancel = options.cancel.clone();
        let trials = blocking(move || suite.trials(&options)).await?;
        let at_once = self
            .project
            .host()
            .settings()
            .limits
            .max_parallel
            .clamp(1, MAX_PARALLEL_TRIALS) as usize;
        let mut results = stream::iter(repeated(trials, repeats, cancel.clone()))
            .map(Trial::run)
            .buffered(at_once)
            .chunks(repeats as usize);
        let mut cases = Vec::new();
        while let Some(repeated) = results.next().await {
            let mut repeated = repeated.into_iter();
            let Some(mut case) = repeated.next().transpose()? else {
                continue;
            };
            for trial in repeated {
                case.add(trial?);
            }
            on_case(&case);
            cases.push(case);
        }
        Ok(Results {
            passed: !cancel.is_cancelled()
                && cases.iter().all(|case| case.status == CaseStatus::Passed),
            cases,
        })
    }

    fn trials(&self, options: &Arc<Options>) -> Result<Vec<Trial>, CaseError> {
        if options.models.len() > 1 && options.mode != Mode::Live {
            return Err(CaseError::Request(
                "models can be compared only live; add --live".into(),
            ));
        }
        let shared_budget = self.project.session().build();
        let (policy, session_model) = self.project.host().model_policy();
        let resolve = |name: &String| {
            policy
                .model(Some(name), &[], session_model)
                .map(|choice| Some(choice.model.value))
                .map_err(StartError::from)
        };
        let mut models = options
            .models
            .iter()
            .map(resolve)
            .collect::<Result<Vec<_>, _>>()?;
        // A misspelt judge is reported before anything is spent.
        if let Some(name) = &options.judge_model {
            resolve(name)?;
        }
        if models.is_empty() {
            // Each agent runs on its own model.
            models.push(None);
        }
        let denied = shared_budget.denied_places();
        let mut templates = BTreeMap::new();
        let mut trials = Vec::new();
        for case in &self.cases {
            let template: &Arc<_> = templates
                .entry((&case.files, &case.change, case.staged))
                .or_insert_with(|| Arc::new(Template::new(&self.project, case, &denied)));
            let host = host_for(case, &self.project);
            trials.extend(models.iter().map(|model| Trial {
                host: host.clone(),
                case: case.clone(),
                template: template.clone(),
                model: model.clone(),
                options: options.clone(),
                shared_budget: shared_budget.clone(),
                approver: None,
            }));
        }
        Ok(trials)
    }
}
