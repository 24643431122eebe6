//! One run of one case, live or replayed, and its checks.

mod live_checks;

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use depute_host::Project;
use depute_journal::Record;
use depute_policy::Rules;
use depute_runtime::{Plan, Session, SessionBuilder, Spawn, StartError, blocking};
use depute_text::one_line;
use depute_types::{ModelRef, Report, Status, Usage};

use crate::{
    CaseError, CaseResult, CaseStatus, CheckResult, Mode, Options,
    case::{Case, MAIN},
    check::{Evidence, Finding, Kind},
    error::at,
    inputs,
    recording::{self, Places, Recording, Verdict},
    replay,
    scratch::{Files, Scratch},
};

#[derive(Clone)]
pub(crate) struct Trial {
    pub(crate) project: Project,
    pub(crate) case: Arc<Case>,
    pub(crate) files: Arc<Files>,
    pub(crate) model: Option<ModelRef>,
    pub(crate) options: Arc<Options>,
    /// It has the budget that all trials share.
    pub(crate) purse: Session,
}

/// The result of a case whose recording can't be replayed.
type Unusable = Box<CaseResult>;

fn check(check: &str, (passed, detail): Finding) -> CheckResult {
    CheckResult {
        check: check.into(),
        passed,
        detail,
    }
}

impl Trial {
    pub(crate) async fn run(self) -> Result<CaseResult, CaseError> {
        let (started, trial) = (Instant::now(), self.clone());
        let (scratch, recording) = blocking(move || trial.prepare()).await?;
        let outcome = match (recording, self.options.mode) {
            (Some(Err(unusable)), Mode::Replay) => Ok(*unusable),
            (recording, _) => {
                self.run_in(&scratch.project, recording.and_then(Result::ok))
                    .await
            }
        };
        blocking(move || drop(scratch)).await;
        let mut result = match outcome {
            // With no model or key, no other case would start either.
            Err(CaseError::Start(error))
                if !matches!(
                    error,
                    StartError::NoModel
                        | StartError::Model(_)
                        | StartError::NoPrice(_)
                        | StartError::Rules(_)
                ) =>
            {
                let checks = vec![check(
                    "completed",
                    (false, format!("it could not start: {error}")),
                )];
                CaseResult {
                    trials: 1,
                    checks,
                    ..CaseResult::new(&self.case.name, CaseStatus::Failed)
                }
            }
            outcome => outcome?,
        };
        result.model = self
            .model
            .as_ref()
            .filter(|_| self.options.mode == Mode::Live)
            .map(ToString::to_string)
            .or(result.model);
        result.seconds = started.elapsed().as_secs_f64();
        Ok(result)
    }

    /// Its copy, and unless it is to run live, its recording or why that can't be replayed.
    fn prepare(&self) -> Result<(Scratch, Option<Result<Recording, Unusable>>), CaseError> {
        let (scratch, case) = (Scratch::new(&self.project, &self.files)?, &self.case);
        let unusable = |status, model, why: &str| {
            let checks = vec![check(
                "recording",
                (
                    false,
                    format!("{why}; run `depute test --record {}`", case.name),
                ),
            )];
            Box::new(CaseResult {
                checks,
                model,
                ..CaseResult::new(&case.name, status)
            })
        };
        let recording = (self.options.mode != Mode::Live).then(|| {
            let recording = Recording::load(&case.recording())
                .ok_or_else(|| unusable(CaseStatus::Unrecorded, None, "there is none"))?;
            let recording = recording.map_err(|why| unusable(CaseStatus::Stale, None, &why))?;
            match self.changes_since(&recording, &scratch.project).join(", ") {
                none if none.is_empty() => Ok(recording),
                changes => Err(unusable(
                    CaseStatus::Stale,
                    Some(recording.model),
                    &format!("this has changed since: {changes}"),
                )),
            }
        });
        Ok((scratch, recording))
    }

    fn changes_since(&self, recording: &Recording, copy: &Project) -> Vec<String> {
        let now = inputs::digests(recording.inputs.keys(), &self.case, copy);
        let changed = now
            .into_iter()
            .filter(|(name, digest)| recording.inputs[name] != *digest)
            .map(|(name, _)| name);
        let unjudged = self.case.checks.iter().filter(
            |it| matches!(&it.kind, Kind::Judge(statement) if !recording.verdicts.contains_key(statement)),
        );
        changed
            .chain(unjudged.map(|it| format!("the statement of `{}`", one_line(&it.text, 80))))
            .collect()
    }

    async fn run_in(
        &self,
        copy: &Project,
        replayed: Option<Recording>,
    ) -> Result<CaseResult, CaseError> {
        let (case, model) = (
            self.case.clone(),
            self.model.clone().filter(|_| replayed.is_none()),
        );
        let (replies, read_only, chosen) = (
            replayed.as_ref().map(|it| it.replies.clone()),
            self.options.read_only,
            model.clone(),
        );
        let is_main = case.agent == MAIN;
        let set_up = move |builder: SessionBuilder| {
            chosen
                .filter(|_| is_main)
                .into_iter()
                .fold(builder, SessionBuilder::session_model)
                .read_only(read_only)
        };
        let (report, record) = self
            .execute(
                copy,
                replies,
                set_up,
                self.case.task.clone(),
                move |session| plan(session, &case, model),
            )
            .await?;
        let places = Places::new(copy.root(), copy.host().environment().home(), &report.id);
        let mut recording = replayed
            .clone()
            .unwrap_or_else(|| Recording::of(&record.root, &places, copy));

        let mut result = CaseResult {
            model: Some(recording.model.clone()),
            trials: 1,
            ..CaseResult::new(&self.case.name, CaseStatus::Failed)
        };
        result.usage = if replayed.is_some() {
            Usage::default()
        } else {
            report.usage
        };
        let (rules, tools) = (
            Rules::new(copy.root(), copy.host().environment().home()),
            copy.host().tool_specs(),
        );
        let evidence = Evidence {
            report: &report,
            record: &record.root,
            cost: recording.cost_usd,
            rules: &rules,
            tools: &tools,
        };
        for expected in &self.case.checks {
            let finding = match &expected.kind {
                Kind::Command(_) | Kind::Judge(_) if report.status != Status::Completed => {
                    (false, "not tried, since the run did not complete".into())
                }
                Kind::Command(script) => self.command(copy, script).await?,
                Kind::Judge(statement) => {
                    if !recording.verdicts.contains_key(statement) {
                        let Verdict { passed, why } = self
                            .judge(copy, statement, (&report, &record), &mut result)
                            .await?;
                        recording.verdicts.insert(
                            statement.clone(),
                            Verdict {
                                passed,
                                why: places.hide(&why, copy),
                            },
                        );
                    }
                    (
                        recording.verdicts[statement].passed,
                        recording.verdicts[statement].why.clone(),
                    )
                }
                _ => expected.find(&evidence).unwrap_or_default(),
            };
            result.checks.push(check(&expected.text, finding));
        }
        result.checks.extend(report.error.iter().map(|error| {
            check(
                "completed",
                (false, format!("it ended as {}: {error}", report.status)),
            )
        }));
        let departure = replayed.as_ref().and_then(|it| it.departure(&record.root));
        result
            .checks
            .extend(departure.map(|why| check("recording", (false, why))));
        if result.failures().next().is_some() {
            return Ok(CaseResult {
                run: Some(report.id),
                ..result
            });
        }
        (result.status, result.passes, result.recorded) = (
            CaseStatus::Passed,
            1,
            replayed.is_none() && self.options.mode == Mode::Record,
        );
        let (trial, copy, is_saved) = (self.clone(), copy.clone(), result.recorded);
        blocking(move || {
            is_saved
                .then(|| trial.save(recording, &record))
                .transpose()?;
            Ok::<_, CaseError>(copy.journal().remove(&record.root.own.id)?)
        })
        .await?;
        Ok(result)
    }

    fn save(&self, mut recording: Recording, record: &Record) -> Result<(), CaseError> {
        let (untouched, path) = (
            Scratch::new(&self.project, &self.files)?,
            self.case.recording(),
        );
        let names = inputs::of_run(
            &self.case,
            &record.root,
            &record.project,
            &untouched.project,
        );
        recording.inputs = inputs::digests(&names, &self.case, &untouched.project);
        recording.save(&path).map_err(at(&path))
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
        let (project, purse, journal) = (copy.clone(), self.purse.clone(), copy.journal());
        let run = blocking(move || {
            let builder = replies.map_or_else(
                || project.session().sharing_budget(&purse),
                |replies| replay::playing(replies, &project),
            );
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

fn on_model(model: Option<ModelRef>) -> Spawn {
    let mut spawn = Spawn::default();
    spawn.model = model.map(|model| model.to_string());
    spawn
}

fn plan(session: &Session, case: &Case, model: Option<ModelRef>) -> Result<Plan, StartError> {
    if case.agent == MAIN {
        return session.with_skills(session.plan_main(None, None)?, &case.skills);
    }
    let mut spawn = on_model(model);
    (spawn.agent, spawn.skills, spawn.instructions_file) = (
        case.agent.clone(),
        case.skills.clone(),
        case.instructions_file.clone(),
    );
    session.plan(&spawn)
}
