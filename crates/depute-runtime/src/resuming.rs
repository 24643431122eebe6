//! Sets a session up to continue a recorded run, or to bring that run's kept work into the project.

use std::sync::Arc;

use depute_types::{Brief, Recorder, Restrictions, RunId, Step, Transcript};

use crate::{
    agent,
    assignment::{Assignment, optional_prompt},
    builder::SessionBuilder,
    drivers::{self, Batch, Run, RunStart},
    session::Session,
    start_error::{FollowUpError, ImportError, StartError},
};

pub(crate) fn refuse_batch(run: &Transcript) -> Result<(), StartError> {
    if run.brief.is_batch() {
        return Err(StartError::IsABatch(run.own.id.clone()));
    }
    Ok(())
}

impl SessionBuilder {
    /// Makes ready to continue a recorded run, under its id. Its agents keep their prompts and restrictions. Approvals and
    /// limits are this builder's, and a budget counts what is already spent.
    pub fn resume(
        self,
        run: Transcript,
        recorder: Arc<dyn Recorder>,
        prompt: Option<&str>,
    ) -> Result<Run, StartError> {
        let prompt = optional_prompt(prompt)?;
        refuse_batch(&run)?;
        let session = self.build_for_resume(&run, &*recorder)?;
        resume_agent(session, run, recorder, prompt)
    }

    /// Makes ready to continue one `child` of a recorded run or batch, alone. Its parent isn't told.
    pub fn resume_child(
        self,
        run: &Transcript,
        recorder: Arc<dyn Recorder>,
        child: &RunId,
        prompt: Option<&str>,
    ) -> Result<Run, StartError> {
        let prompt = optional_prompt(prompt)?;
        if *child == run.own.id || run.find(child).is_none() {
            return Err(StartError::FollowUp(
                child.clone(),
                FollowUpError::NotOfThisRun(run.own.id.clone()),
            ));
        }
        let session = self.build_for_resume(run, &*recorder)?;
        let record = recorder.recall(child).map_err(StartError::Record)?;
        resume_agent(session, record, recorder, prompt)
    }

    /// Makes ready to continue a recorded batch, with the rows that did not complete or may not have been delivered.
    pub fn resume_batch(
        self,
        record: Transcript,
        recorder: Arc<dyn Recorder>,
    ) -> Result<Batch, StartError> {
        if !record.brief.is_batch() {
            return Err(StartError::NotABatch(record.own.id));
        }
        let session = self.build_for_resume(&record, &*recorder)?;
        Batch::resumed(session.0, record, recorder)
    }

    /// Makes ready to merge the kept changes of a recorded run into the project, all or none. With `child`, it merges just
    /// that one's. They pass this builder's rules and their agents' restrictions. With `markers`, a conflict is written out
    /// and stops nothing. The report's `isolation` says what came of it, and it is `completed` if they were applied.
    pub fn apply(
        self,
        run: Transcript,
        recorder: Arc<dyn Recorder>,
        child: Option<&RunId>,
        markers: bool,
    ) -> Result<Run, StartError> {
        let start = RunStart::recorded(run.own.id.clone(), recorder);
        let work = drivers::applying(run, child, markers)?;
        Ok(Run::new(self.build().0, start, work))
    }

    /// Brings the commits that an isolated agent of a recorded run made into the project, as the new branch `branch`. Its
    /// other branches and its tags get names that begin with that. It gives each name, moves no branch, changes no file,
    /// and blocks.
    pub fn import_commits(
        self,
        run: &Transcript,
        recorder: &dyn Recorder,
        child: Option<&RunId>,
        branch: &str,
    ) -> Result<Vec<String>, StartError> {
        let failure = |error| StartError::Import(child.unwrap_or(&run.own.id).clone(), error);
        let author = only_author_of_commits(run, child).map_err(failure)?;
        let isolator = self
            .0
            .isolator
            .as_ref()
            .ok_or_else(|| failure(ImportError::NoProject))?;
        let names = isolator
            .import(&author.kept.commits, branch)
            .map_err(|error| failure(ImportError::Failed(error)))?;
        recorder
            .record(&author.own.id, Step::Imported)
            .map_err(StartError::Record)?;
        Ok(names)
    }

    /// Takes over what binds all of a recorded run: its denials, its isolation, its verification, and whether it is read-only.
    pub fn restricted_like(mut self, run: &Brief) -> Self {
        let planner = &mut self.0.planner;
        planner.guards.read_only |= run.restrictions.is_read_only();
        planner.isolate = planner.isolate.max(run.restrictions.isolate());
        if planner.verify.is_none() {
            planner.verify = run.restrictions.users_verify().map(Into::into);
        }
        planner.rulebook.restore_denials(&run.restrictions);
        self
    }

    /// The session in which `run` continues. Restrictions that this builder adds go into the record, and so stay.
    pub(crate) fn build_for_resume(
        self,
        run: &Transcript,
        recorder: &dyn Recorder,
    ) -> Result<Session, StartError> {
        let recorded = &run.brief.restrictions;
        let planner = &self.0.planner;
        let own = planner
            .with_users_restrictions(Restrictions::default())
            .read_only(planner.guards.read_only);
        let is_newly_read_only = own.is_read_only() && !recorded.is_read_only();
        let has_new_denials = own
            .patterns()
            .iter()
            .any(|list| !recorded.patterns().contains(list));
        let has_new_verify = own
            .users_verify()
            .is_some_and(|command| Some(command) != recorded.users_verify());
        let is_newly_isolated = own.isolate() > recorded.isolate();
        if has_new_denials || has_new_verify || is_newly_read_only || is_newly_isolated {
            recorder
                .record(&run.own.id, Step::Restricted(&own))
                .map_err(StartError::Record)?;
        }
        self.0.budget.spend(&run.report().usage);
        Ok(self
            .restricted_like(&run.brief)
            .session_model(run.own.model.clone())
            .build())
    }
}

fn resume_agent(
    session: Session,
    record: Transcript,
    recorder: Arc<dyn Recorder>,
    prompt: Option<String>,
) -> Result<Run, StartError> {
    let start = RunStart::recorded(record.own.id.clone(), recorder);
    let assignment = Assignment::resumed(&session.0, Box::new(record), prompt).typed_if(true);
    let work = agent::launch(&session.0, assignment)?;
    Ok(Run::new(session.0, start, work))
}

/// The one agent of `run`, or else its `child`, that has commits which the project lacks.
fn only_author_of_commits<'a>(
    run: &'a Transcript,
    child: Option<&RunId>,
) -> Result<&'a Transcript, ImportError> {
    let agents: Vec<_> = run
        .agents()
        .filter(|agent| child.is_none_or(|id| *id == agent.own.id))
        .collect();
    let authors: Vec<_> = agents
        .iter()
        .copied()
        .filter(|agent| !agent.kept.commits.is_empty())
        .collect();
    match authors[..] {
        [author] => Ok(author),
        [] if agents.iter().any(|agent| agent.is_in_copy) => Err(ImportError::StillInCopy),
        [] => Err(ImportError::NoCommits),
        _ => Err(ImportError::Ambiguous(
            authors.iter().map(|agent| agent.own.id.clone()).collect(),
        )),
    }
}
