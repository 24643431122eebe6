//! Runs a case's agent or workflow in a copy of its files, on a model or on a recording.

use std::sync::Arc;

use depute_host::{Host, Project};
use depute_journal::{FileDiff, Record};
use depute_registry::{Personal, Scope};
use depute_runtime::{
    Run, ScriptSource, Session, SessionBuilder, Spawn, StartError, WorkflowRequest, blocking,
};
use depute_types::{Approver, Isolate, ModelRef, Report};

use crate::{
    CaseError, Options,
    case::{Case, MAIN_AGENT},
    check::CheckKind,
    comparable::Origin,
    observation::{self, Observation, Observations},
    placeholders::Placeholders,
    recording::Recording,
    replay,
    scratch::Folder,
    template::Template,
    transcript::{self, JUDGE_KEY},
};

#[derive(Clone)]
pub(crate) struct Trial {
    /// See [`host_for`].
    pub(crate) host: Host,
    pub(crate) case: Arc<Case>,
    pub(crate) template: Arc<Template>,
    pub(crate) model: Option<ModelRef>,
    pub(crate) options: Arc<Options>,
    /// A session that only holds the budget that all trials share.
    pub(crate) shared_budget: Session,
    /// Answers in a person's place. A suite has none.
    pub(crate) approver: Option<Arc<dyn Approver>>,
}

/// A case's files as a project, which is removed when this is dropped.
pub(super) struct CaseCopy {
    pub(super) project: Project,
    _folder: Folder,
}

/// A run of a case that has ended.
pub(super) struct Ended {
    pub(super) report: Report,
    pub(super) record: Record,
    /// Its change, if the case has a judge to read that.
    pub(super) diffs: Option<Vec<FileDiff>>,
}

/// The host for a case's copies. It has nothing personal, unless the case itself is about an agent, a skill or a
/// workflow of the user's own. It may block.
pub(crate) fn host_for(case: &Case, project: &Project) -> Host {
    let registry = project.registry();
    let agents = registry.agents();
    let agent = agents.find_definition(&case.agent).ok();
    let mut scopes = Vec::from_iter(agent.map(|(entry, _)| entry.scope));
    let agents_skills = agent.iter().flat_map(|(_, definition)| &definition.skills);
    for name in case.skills.iter().chain(agents_skills) {
        scopes.extend(
            registry
                .skills()
                .find(name, Some(&case.agent))
                .map(|skill| skill.scope),
        );
    }
    if let Some(name) = &case.workflow {
        let workflows = project.host().workflows(registry).files;
        scopes.extend(
            workflows
                .iter()
                .find(|workflow| workflow.name == *name)
                .map(|workflow| workflow.scope),
        );
    }
    let kept = match scopes.contains(&Scope::Global) {
        true => Personal::Definitions,
        false => Personal::Nothing,
    };
    // A copy lacks the project's ignored `.env`, whose values may still stand in other files.
    project
        .host()
        .impersonal(kept)
        .with_secrets_of(project.root())
}

impl Trial {
    pub(super) async fn open_copy(&self) -> Result<CaseCopy, CaseError> {
        let (host, template) = (self.host.clone(), self.template.clone());
        blocking(move || {
            let folder = template.copy()?;
            Ok(CaseCopy {
                project: host.project(&folder.root)?,
                _folder: folder,
            })
        })
        .await
    }

    /// Runs the case from `recording`, or else live.
    pub(super) async fn run_agent(
        &self,
        copy: &CaseCopy,
        recording: Option<Arc<Recording>>,
    ) -> Result<Ended, CaseError> {
        let model = self.model.clone().filter(|_| recording.is_none());
        let (case, read_only) = (self.case.clone(), self.options.read_only);
        let isolate = match case.isolate {
            true => Isolate::AndApply.max(self.host.options().isolate),
            false => self.host.options().isolate,
        };
        let start = move |builder: SessionBuilder| {
            start(builder.read_only(read_only).isolate(isolate), &case, model)
        };
        let (report, record) = self.execute(&copy.project, recording, start).await?;

        let has_judge = self
            .case
            .checks
            .iter()
            .any(|check| matches!(check.kind, CheckKind::Judge(_)));
        let mut diffs = None;
        if has_judge {
            let (record, project) = (record.clone(), copy.project.clone());
            diffs = Some(
                blocking(move || transcript::diffs(&record).map(|diffs| project.masked(diffs)))
                    .await?,
            );
        }
        Ok(Ended {
            report,
            record,
            diffs,
        })
    }

    /// What the run's agents were shown, and what a judge is.
    pub(super) fn observations(&self, copy: &CaseCopy, ended: &Ended) -> Observations {
        let placeholders = placeholders(&copy.project, &ended.report);
        let mut observations =
            observation::of_run(&ended.record.root, &self.case.task, &placeholders);
        if let Some(diffs) = &ended.diffs {
            let mut evidence = format!("{}\n", ended.report.answer);
            evidence.extend(diffs.iter().map(|file| &*file.diff));
            let evidence = placeholders.mark_paths(&evidence, true);
            let label = "the answer and the diff that the judge saw";
            observations.insert(
                JUDGE_KEY.into(),
                vec![Observation::new(label, &evidence, Origin::Files)],
            );
        }
        observations
    }

    /// Runs whatever `start` starts in the copy, on a `recording` or else on a real model.
    pub(super) async fn execute(
        &self,
        copy: &Project,
        recording: Option<Arc<Recording>>,
        start: impl FnOnce(SessionBuilder) -> Result<Run, StartError> + Send + 'static,
    ) -> Result<(Report, Record), CaseError> {
        let (trial, project) = (self.clone(), copy.clone());
        let starting = blocking(move || match recording {
            Some(recording) => {
                let (builder, gate) = replay::session(&recording, &trial.case.path, &project);
                Ok(start(builder)?.observer(gate))
            }
            None => start(project.session().sharing_budget(&trial.shared_budget)),
        });
        let mut run = starting.await?.cancel_on(self.options.cancel.clone());
        if let Some(approver) = &self.approver {
            run = run.approver(approver.clone());
        }
        let report = run.finish().await;
        let (journal, id) = (copy.journal(), report.id.clone());
        Ok((report, blocking(move || journal.read(id.as_str())).await?))
    }
}

fn start(
    mut builder: SessionBuilder,
    case: &Case,
    model: Option<ModelRef>,
) -> Result<Run, StartError> {
    if let Some(name) = &case.workflow {
        if let Some(model) = model {
            builder = builder.only_model(model);
        }
        let request = WorkflowRequest::new(ScriptSource::Name(name.clone()), case.args());
        return builder.build().workflow(&request);
    }
    if case.agent == MAIN_AGENT {
        if let Some(model) = model {
            builder = builder.session_model(model);
        }
        let session = builder.build();
        let plan = session.with_skills(session.plan_main(None, None)?, &case.skills)?;
        return session.start(plan, &case.task);
    }
    let mut spawn = Spawn::default();
    spawn.model = model.map(|model| model.to_string());
    spawn.agent.clone_from(&case.agent);
    spawn.skills.clone_from(&case.skills);
    spawn.instructions_file.clone_from(&case.instructions_file);
    let session = builder.build();
    session.start(session.plan(&spawn)?, &case.task)
}

pub(super) fn placeholders(copy: &Project, report: &Report) -> Placeholders {
    Placeholders::new(copy.root(), copy, &report.id)
}

pub(super) async fn remove_record(copy: &Project, report: &Report) -> Result<(), CaseError> {
    let journal = copy.journal();
    let id = report.id.clone();
    Ok(blocking(move || journal.remove(&id)).await?)
}
