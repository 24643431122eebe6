//! Saves a recording, once a replay has shown that it holds.

use std::{collections::BTreeSet, sync::Arc};

use camino::Utf8PathBuf;
use depute_runtime::blocking;
use depute_text::quoted;

use super::running::{CaseCopy, Ended, Trial, placeholders, remove_record};
use crate::{
    CaseError,
    error::io_error_at,
    inputs,
    observation::Observations,
    recording::Recording,
    seen::{self, Difference},
    transcript,
};

/// What came of replaying a recording that isn't saved yet.
struct Rehearsal {
    observations: Observations,
    error: Option<String>,
    changed_files: BTreeSet<Utf8PathBuf>,
}

impl Trial {
    /// The recording of a live run, without its inputs and verdicts.
    pub(super) async fn recording_of(
        &self,
        copy: &CaseCopy,
        ended: &Ended,
    ) -> Result<Recording, CaseError> {
        let project = &copy.project;
        let (journal, id) = (project.journal(), ended.report.id.clone());
        let timeline = blocking(move || journal.timeline(&id)).await?;
        let placeholders = placeholders(project, &ended.report);
        let mut recording =
            Recording::from_transcript(&ended.record.root, &timeline, &placeholders, project);
        let scrub = |text: &str| placeholders.insert(text, project);
        recording.results = seen::record(&self.observations(copy, ended), &scrub);
        Ok(recording)
    }

    /// Saves the recording of a live run. That ran in a copy too, so any text that differs in the replay is marked as varying.
    pub(super) async fn save_live(
        &self,
        mut recording: Recording,
        input_keys: BTreeSet<String>,
    ) -> Result<(), CaseError> {
        let rehearsal = self.rehearse(&mut recording, input_keys).await?;
        let differences = seen::differences(&recording.results, &rehearsal.observations);
        accept(&mut recording, &differences, |_| true, rehearsal.error)?;
        self.save(recording).await
    }

    /// Saves the recording of a run in the project itself. A second replay tells what varies by itself from what the case's
    /// copy lacks.
    pub(crate) async fn save_if_it_replays(
        &self,
        mut recording: Recording,
        input_keys: BTreeSet<String>,
        changed_files: BTreeSet<Utf8PathBuf>,
    ) -> Result<(), CaseError> {
        let first = self.rehearse(&mut recording, input_keys.clone()).await?;
        let differences = seen::differences(&recording.results, &first.observations);
        let mut varying = Vec::new();
        if !differences.is_empty() && differences.iter().all(|difference| difference.is_in_text) {
            let second = self.rehearse(&mut recording, input_keys).await?;
            let first_results = seen::record(&first.observations, &str::to_owned);
            varying = seen::differences(&first_results, &second.observations);
        }
        let varies = |difference: &Difference| {
            varying
                .iter()
                .any(|other| other.is_at_same_place(difference))
        };
        accept(&mut recording, &differences, varies, first.error)?;
        if first.changed_files != changed_files {
            let files = quoted(first.changed_files.symmetric_difference(&changed_files));
            return Err(does_not_replay(&format!(
                "it differs on whether it changes {files}"
            )));
        }
        self.save(recording).await
    }

    /// Gives the recording its inputs, and replays it in a new copy.
    async fn rehearse(
        &self,
        recording: &mut Recording,
        input_keys: BTreeSet<String>,
    ) -> Result<Rehearsal, CaseError> {
        let copy = self.open_copy().await?;
        let (case, project) = (self.case.clone(), copy.project.clone());
        recording.inputs = blocking(move || inputs::digests(&input_keys, &case, &project)).await;

        let ended = self
            .run_agent(&copy, Some(Arc::new(recording.clone())))
            .await?;
        remove_record(&copy.project, &ended.report).await?;
        let rehearsal = Rehearsal {
            observations: self.observations(&copy, &ended),
            changed_files: transcript::changed_files(&ended.record.root),
            error: ended.report.error,
        };
        blocking(move || drop(copy)).await;
        Ok(rehearsal)
    }

    async fn save(&self, recording: Recording) -> Result<(), CaseError> {
        let path = self.case.recording_path();
        blocking(move || recording.save(&path).map_err(io_error_at(&path))).await
    }
}

/// Marks each difference that only `varies`. It fails on any other, and on the `error` of the replay.
fn accept(
    recording: &mut Recording,
    differences: &[Difference],
    varies: impl Fn(&Difference) -> bool,
    error: Option<String>,
) -> Result<(), CaseError> {
    for difference in differences {
        if !difference.is_in_text || !varies(difference) {
            return Err(does_not_replay(difference.message.trim_end()));
        }
        difference.mark_as_varying(&mut recording.results);
    }
    error.map_or(Ok(()), |error| Err(does_not_replay(&error)))
}

fn does_not_replay(cause: &str) -> CaseError {
    CaseError::Request(format!(
        "the run can't be replayed in a copy of its files, so nothing is saved. A copy has no ignored file and no earlier \
         commit; write a case with `files` that needs none. The cause: {cause}"
    ))
}
