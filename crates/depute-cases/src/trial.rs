//! One trial of one case: a replay, or a live run that may be recorded.

mod checks;
mod live_checks;
mod running;
mod saving;

use std::{sync::Arc, time::Instant};

use depute_host::Project;
use depute_runtime::{StartError, blocking};
use depute_text::one_line;
use depute_types::Report;

use self::running::{CaseCopy, remove_record};
pub(crate) use self::running::{Trial, host_for};
use crate::{
    CaseError, CaseResult, CaseStatus, Mode, check::CheckKind, inputs, recording::Recording,
    results::Finding, seen,
};

impl Trial {
    pub(crate) async fn run(self) -> Result<CaseResult, CaseError> {
        let started = Instant::now();
        let mut result = match self.replay_or_run_live().await {
            Ok(result) => result,
            Err(CaseError::Start(error)) if stops_every_case(&error) => return Err(error.into()),
            Err(CaseError::Start(error)) => {
                self.failure("completed", format!("it could not start: {error}"))
            }
            Err(error) => self.failure("case", error.to_string()),
        };
        if self.options.mode == Mode::Live
            && let Some(model) = &self.model
        {
            result.model = Some(model.to_string());
        }
        result.seconds = started.elapsed().as_secs_f64();
        Ok(result)
    }

    fn failure(&self, check: &str, detail: String) -> CaseResult {
        let mut result = CaseResult::new(&self.case.name, CaseStatus::Failed);
        result.trials = 1;
        result.push_check(check, Finding::failed(detail));
        result
    }

    /// The result of a case whose recording can't be used.
    fn needs_recording(
        &self,
        status: CaseStatus,
        model: Option<String>,
        reason: &str,
    ) -> CaseResult {
        let name = &self.case.name;
        let mut result = CaseResult::new(name, status);
        result.model = model;
        let separator = if reason.ends_with('\n') { "" } else { "; " };
        let detail = format!("{reason}{separator}run `depute test --record {name}`");
        result.push_check("recording", Finding::failed(detail));
        result
    }

    async fn replay_or_run_live(&self) -> Result<CaseResult, CaseError> {
        if let Some(fault) = &self.case.fault {
            return Ok(self.failure("case", fault.clone()));
        }
        if self.options.mode != Mode::Live {
            let result = self.replay().await?;
            let needs_recording =
                matches!(result.status, CaseStatus::Stale | CaseStatus::Unrecorded);
            if self.options.mode == Mode::Replay || !needs_recording {
                return Ok(result);
            }
        }
        self.run_live().await
    }

    async fn replay(&self) -> Result<CaseResult, CaseError> {
        let path = self.case.recording_path();
        let mut recording = match blocking(move || Recording::load(&path)).await {
            Ok(Some(recording)) => Arc::new(recording),
            Ok(None) => {
                return Ok(self.needs_recording(CaseStatus::Unrecorded, None, "there is none"));
            }
            Err(error) => {
                let reason = format!("the recording can't be read: {error}");
                return Ok(self.needs_recording(CaseStatus::Stale, None, &reason));
            }
        };
        let model = Some(recording.model.clone());
        let copy = self.open_copy().await?;
        let (trial, recorded, project) = (self.clone(), recording.clone(), copy.project.clone());
        let changes = blocking(move || trial.changes_since(&recorded, &project)).await;
        if !changes.is_empty() {
            let reason = format!("this has changed since: {}", changes.join(", "));
            return Ok(self.needs_recording(CaseStatus::Stale, model, &reason));
        }

        let ended = self.run_agent(&copy, Some(recording.clone())).await?;
        let fault = if recording.has_results() {
            let differences =
                seen::differences(&recording.results, &self.observations(&copy, &ended));
            match differences.into_iter().next() {
                // A new recording would be denied the call too.
                Some(difference) if difference.is_denial => Some(difference.message),
                Some(difference) if !self.options.cancel.is_cancelled() => {
                    remove_record(&copy.project, &ended.report).await?;
                    return Ok(self.needs_recording(CaseStatus::Stale, model, &difference.message));
                }
                _ => None,
            }
        } else {
            recording.newly_failing_call(&ended.record.root)
        };

        let mut result = self
            .evaluate(&copy.project, &ended, Arc::make_mut(&mut recording))
            .await?;
        if let Some(fault) = fault {
            result.push_check("recording", Finding::failed(fault));
        }
        conclude(result, copy, &ended.report).await
    }

    /// Names each input and each judged statement that is no longer as it was recorded.
    fn changes_since(&self, recording: &Recording, copy: &Project) -> Vec<String> {
        let mut changes = Vec::new();
        for (key, digest) in inputs::digests(recording.inputs.keys(), &self.case, copy) {
            if recording.inputs[&key] != digest {
                changes.push(key);
            }
        }
        for check in &self.case.checks {
            if let CheckKind::Judge(statement) = &check.kind
                && !recording.verdicts.contains_key(statement)
            {
                changes.push(format!("the statement of `{}`", one_line(&check.text, 80)));
            }
        }
        changes
    }

    async fn run_live(&self) -> Result<CaseResult, CaseError> {
        let copy = self.open_copy().await?;
        let ended = self.run_agent(&copy, None).await?;
        let mut recording = self.recording_of(&copy, &ended).await?;
        let mut result = self.evaluate(&copy.project, &ended, &mut recording).await?;
        result.usage += ended.report.usage;

        if self.options.mode == Mode::Record && result.failures().next().is_none() {
            let keys = inputs::keys_of_run(
                &self.case,
                &ended.record.root,
                copy.project.root(),
                &copy.project,
            );
            match self.save_live(recording, keys).await {
                Ok(()) => result.recorded = true,
                Err(error) => result.push_check("recording", Finding::failed(error.to_string())),
            }
        }
        conclude(result, copy, &ended.report).await
    }
}

/// Passes a result that has no failure. The record of a failed run is kept, for the user to look at.
async fn conclude(
    mut result: CaseResult,
    copy: CaseCopy,
    report: &Report,
) -> Result<CaseResult, CaseError> {
    if result.failures().next().is_some() {
        result.run = Some(report.id.clone());
    } else {
        result.status = CaseStatus::Passed;
        result.passes = 1;
        remove_record(&copy.project, report).await?;
    }
    blocking(move || drop(copy)).await;
    Ok(result)
}

/// Whether no other case could start either, as when there is no model or no key.
fn stops_every_case(error: &StartError) -> bool {
    matches!(
        error,
        StartError::NoModel | StartError::Model(_) | StartError::NoPrice(_) | StartError::Rules(_)
    )
}
