//! One run of one case, live or replayed, and its checks.

mod live_checks;

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use depute_host::Project;
use depute_journal::Record;
use depute_policy::Rules;
use depute_runtime::{Plan, Session, SessionBuilder, Spawn, StartError, blocking};
use depute_text::one_line;
use depute_types::{ModelRef, Report, Status};

use crate::{
    CaseError, CaseResult, CaseStatus, Mode, Options,
    case::{Case, MAIN_AGENT},
    check::CheckKind,
    error::io_error_at,
    evidence::Evidence,
    inputs,
    placeholders::Placeholders,
    recording::{self, Recording},
    replay,
    results::Finding,
    scratch::{Files, Scratch},
};

#[derive(Clone)]
pub(crate) struct Trial {
    pub(crate) project: Project,
    pub(crate) case: Arc<Case>,
    pub(crate) files: Arc<Files>,
    pub(crate) model: Option<ModelRef>,
    pub(crate) options: Arc<Options>,
    /// A session that only holds the budget that all trials share.
    pub(crate) shared_budget: Session,
}

/// Why a case can't be replayed.
struct NotReplayable {
    status: CaseStatus,
    /// The model of a recording that is stale.
    model: Option<String>,
    reason: String,
}

impl Trial {
    pub(crate) async fn run(self) -> Result<CaseResult, CaseError> {
        let started = Instant::now();
        let trial = self.clone();
        let scratch = blocking(move || Scratch::new(&trial.project, &trial.files)).await?;
        let outcome = self.replay_or_run_live(&scratch.project).await;
        blocking(move || drop(scratch)).await;

        let mut result = match outcome {
            Err(CaseError::Start(error)) if !stops_every_case(&error) => {
                let mut result = CaseResult::new(&self.case.name, CaseStatus::Failed);
                result.trials = 1;
                result.push_check(
                    "completed",
                    Finding::failed(format!("it could not start: {error}")),
                );
                result
            }
            outcome => outcome?,
        };
        if self.options.mode == Mode::Live
            && let Some(model) = &self.model
        {
            result.model = Some(model.to_string());
        }
        result.seconds = started.elapsed().as_secs_f64();
        Ok(result)
    }

    async fn replay_or_run_live(&self, copy: &Project) -> Result<CaseResult, CaseError> {
        if self.options.mode == Mode::Live {
            return self.run_in(copy, None).await;
        }
        let trial = self.clone();
        let project = copy.clone();
        match blocking(move || trial.load_recording(&project)).await {
            Ok(recording) => self.run_in(copy, Some(recording)).await,
            Err(_) if self.options.mode == Mode::Record => self.run_in(copy, None).await,
            Err(NotReplayable {
                status,
                model,
                reason,
            }) => {
                let name = &self.case.name;
                let mut result = CaseResult::new(name, status);
                result.model = model;
                let detail = format!("{reason}; run `depute test --record {name}`");
                result.push_check("recording", Finding::failed(detail));
                Ok(result)
            }
        }
    }

    fn load_recording(&self, copy: &Project) -> Result<Recording, NotReplayable> {
        let loaded =
            Recording::load(&self.case.recording_path()).map_err(|error| NotReplayable {
                status: CaseStatus::Stale,
                model: None,
                reason: format!("the recording can't be read: {error}"),
            })?;
        let recording = loaded.ok_or_else(|| NotReplayable {
            status: CaseStatus::Unrecorded,
            model: None,
            reason: "there is none".into(),
        })?;
        let changes = self.changes_since(&recording, copy);
        if changes.is_empty() {
            return Ok(recording);
        }
        Err(NotReplayable {
            status: CaseStatus::Stale,
            model: Some(recording.model),
            reason: format!("this has changed since: {}", changes.join(", ")),
        })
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

    /// Runs the case in `copy`, from `recording` or else live, and evaluates its checks.
    async fn run_in(
        &self,
        copy: &Project,
        recording: Option<Recording>,
    ) -> Result<CaseResult, CaseError> {
        let is_live = recording.is_none();
        let (report, record) = self.run_agent(copy, recording.as_ref()).await?;
        let mut recording = recording.unwrap_or_else(|| {
            Recording::from_transcript(&record.root, &placeholders(copy, &report), copy)
        });
        let mut result = CaseResult::new(&self.case.name, CaseStatus::Failed);
        result.model = Some(recording.model.clone());
        result.trials = 1;
        if is_live {
            result.usage = report.usage;
        }

        self.evaluate_checks(copy, &report, &record, &mut recording, &mut result)
            .await?;
        if let Some(error) = &report.error {
            let detail = format!("it ended as {}: {error}", report.status);
            result.push_check("completed", Finding::failed(detail));
        }
        if !is_live && let Some(detail) = recording.newly_failing_call(&record.root) {
            result.push_check("recording", Finding::failed(detail));
        }
        if result.failures().next().is_some() {
            // The record of a failed run is kept, for the user to look at.
            result.run = Some(report.id);
            return Ok(result);
        }

        result.status = CaseStatus::Passed;
        result.passes = 1;
        if is_live && self.options.mode == Mode::Record {
            let trial = self.clone();
            blocking(move || trial.save(recording, &record)).await?;
            result.recorded = true;
        }
        remove_record(copy, &report).await?;
        Ok(result)
    }

    async fn run_agent(
        &self,
        copy: &Project,
        recording: Option<&Recording>,
    ) -> Result<(Report, Record), CaseError> {
        let replies = recording.map(|recording| recording.replies.clone());
        let model = self.model.clone().filter(|_| replies.is_none());
        // The main agent runs on the session's model, and any other on its spawn's.
        let session_model = model.clone().filter(|_| self.case.agent == MAIN_AGENT);
        let read_only = self.options.read_only;
        let set_up = move |mut builder: SessionBuilder| {
            if let Some(model) = session_model {
                builder = builder.session_model(model);
            }
            builder.read_only(read_only)
        };
        let case = self.case.clone();
        let make_plan = move |session: &Session| plan(session, &case, model);
        self.execute(copy, replies, set_up, self.case.task.clone(), make_plan)
            .await
    }

    /// Adds the outcome of each check to `result`, and each new verdict of the judge to `recording`.
    async fn evaluate_checks(
        &self,
        copy: &Project,
        report: &Report,
        record: &Record,
        recording: &mut Recording,
        result: &mut CaseResult,
    ) -> Result<(), CaseError> {
        let tools = copy.host().tool_specs();
        let evidence = Evidence {
            report,
            transcript: &record.root,
            cost: recording.cost_usd,
            rules: Rules::new(copy.root(), copy.host().environment().home()),
            tools: &tools,
        };
        for check in &self.case.checks {
            let finding = match &check.kind {
                CheckKind::Assertion(assertion) => evidence.evaluate(assertion),
                _ if report.status != Status::Completed => {
                    Finding::failed("not tried, since the run did not complete")
                }
                CheckKind::Command(script) => self.run_command(copy, script).await?,
                CheckKind::Judge(statement) => {
                    if !recording.verdicts.contains_key(statement) {
                        let mut verdict = self
                            .ask_judge(copy, statement, report, record, result)
                            .await?;
                        verdict.why = placeholders(copy, report).insert(&verdict.why, copy);
                        recording.verdicts.insert(statement.clone(), verdict);
                    }
                    let verdict = &recording.verdicts[statement];
                    Finding::new(verdict.passed, &verdict.why)
                }
            };
            result.push_check(&check.text, finding);
        }
        Ok(())
    }

    fn save(&self, mut recording: Recording, record: &Record) -> Result<(), CaseError> {
        let untouched = Scratch::new(&self.project, &self.files)?;
        recording.inputs = inputs::digests_for_run(
            &self.case,
            &record.root,
            &record.project,
            &untouched.project,
        );
        let path = self.case.recording_path();
        recording.save(&path).map_err(io_error_at(&path))
    }

    /// Runs an agent in the copy, on these `replies` or else on a real model.
    async fn execute(
        &self,
        copy: &Project,
        replies: Option<BTreeMap<String, Vec<recording::Reply>>>,
        set_up: impl FnOnce(SessionBuilder) -> SessionBuilder + Send + 'static,
        task: String,
        plan: impl FnOnce(&Session) -> Result<Plan, StartError> + Send + 'static,
    ) -> Result<(Report, Record), CaseError> {
        let project = copy.clone();
        let shared_budget = self.shared_budget.clone();
        let journal = copy.journal();
        let run = blocking(move || {
            let builder = match replies {
                Some(replies) => replay::session(replies, &project),
                None => project.session().sharing_budget(&shared_budget),
            };
            let session = set_up(builder).build();
            session.start(plan(&session)?, &task)
        });
        let report = run
            .await?
            .cancel_on(self.options.cancel.clone())
            .finish()
            .await;
        let id = report.id.clone();
        Ok((report, blocking(move || journal.read(id.as_str())).await?))
    }
}

/// Whether no other case could start either, as when there is no model or no key.
fn stops_every_case(error: &StartError) -> bool {
    matches!(
        error,
        StartError::NoModel | StartError::Model(_) | StartError::NoPrice(_) | StartError::Rules(_)
    )
}

fn placeholders(copy: &Project, report: &Report) -> Placeholders {
    Placeholders::new(copy.root(), copy.host().environment().home(), &report.id)
}

async fn remove_record(copy: &Project, report: &Report) -> Result<(), CaseError> {
    let journal = copy.journal();
    let id = report.id.clone();
    Ok(blocking(move || journal.remove(&id)).await?)
}

fn plan(session: &Session, case: &Case, model: Option<ModelRef>) -> Result<Plan, StartError> {
    if case.agent == MAIN_AGENT {
        return session.with_skills(session.plan_main(None, None)?, &case.skills);
    }
    let mut spawn = Spawn::default();
    spawn.model = model.map(|model| model.to_string());
    spawn.agent = case.agent.clone();
    spawn.skills = case.skills.clone();
    spawn.instructions_file = case.instructions_file.clone();
    session.plan(&spawn)
}
