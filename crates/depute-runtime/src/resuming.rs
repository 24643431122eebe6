//! Sets a session up to go on with a recorded run.

use std::sync::Arc;

use depute_types::{Brief, Recorder, Restrictions, RunId, Step, Transcript};

use crate::{
    Batch, Run, SessionBuilder, StartError,
    agent::{self, Assignment},
    session::filled,
    shared::Shared,
};

pub(crate) fn unless_a_batch(run: &Transcript) -> Result<(), StartError> {
    match run.brief.is_batch {
        true => Err(StartError::WrongResume(format!(
            "depute batch --resume {}",
            run.own.id
        ))),
        false => Ok(()),
    }
}

impl SessionBuilder {
    /// Makes ready to go on with a recorded run, under its id. Its agents keep their prompts and
    /// restrictions, but approvals and limits are this builder's, and a budget counts what is already spent.
    pub fn resume(
        self,
        run: Transcript,
        recorder: Arc<dyn Recorder>,
        prompt: Option<&str>,
    ) -> Result<Run, StartError> {
        let prompt = filled(prompt)?;
        unless_a_batch(&run)?;
        let (session, id) = (self.continuing(&run, &*recorder)?, run.own.id.clone());
        let agent = agent::launch(&session, Assignment::resumed(&session, run.into(), prompt))?;
        Ok(Run::new(session, id, Some(recorder), agent))
    }

    /// The same for one `child` of a recorded run or batch, alone. Its parent isn't told.
    pub fn resume_child(
        self,
        run: &Transcript,
        recorder: Arc<dyn Recorder>,
        child: &RunId,
        prompt: Option<&str>,
    ) -> Result<Run, StartError> {
        let prompt = filled(prompt)?;
        if run.children.iter().all(|it| it.own.id != *child) {
            return Err(StartError::FollowUp(
                child.clone(),
                format!(
                    "the run has no such child; `depute runs {}` lists them",
                    run.own.id
                ),
            ));
        }
        let (session, record) = (
            self.continuing(run, &*recorder)?,
            recorder.recall(child).map_err(StartError::Record)?,
        );
        let agent = agent::launch(
            &session,
            Assignment::resumed(&session, record.into(), prompt),
        )?;
        Ok(Run::new(session, child.clone(), Some(recorder), agent))
    }

    /// Like [`resume`](Self::resume), for the rows of a recorded batch that did not complete, or whose reports
    /// may not have been delivered.
    pub fn resume_batch(
        self,
        record: Transcript,
        recorder: Arc<dyn Recorder>,
    ) -> Result<Batch, StartError> {
        if !record.brief.is_batch {
            return Err(StartError::WrongResume(format!(
                "depute resume {}",
                record.own.id
            )));
        }
        Batch::resumed(self.continuing(&record, &*recorder)?, record, recorder)
    }

    /// Makes ready to merge the kept changes of a recorded run into the project, all or none; or with `child`, just that
    /// one's. They pass this builder's rules and their agents' restrictions. With `markers`, a conflict is written out
    /// and stops nothing. The report's `isolation` says what came of it, and it is `completed` if they were applied.
    pub fn apply(
        self,
        run: Transcript,
        recorder: Arc<dyn Recorder>,
        child: Option<&RunId>,
        markers: bool,
    ) -> Result<Run, StartError> {
        let id = run.own.id.clone();
        Ok(Run::new(
            self.build().0,
            id,
            Some(recorder),
            agent::applying(run, child, markers)?,
        ))
    }

    /// Brings the commits that an isolated agent of a recorded run made into the project, as the new branch `branch`. Its
    /// other branches and its tags get names that begin with that. Gives each name. It moves no branch and changes no
    /// file, and it blocks.
    pub fn import_commits(
        self,
        run: &Transcript,
        recorder: &dyn Recorder,
        child: Option<&RunId>,
        branch: &str,
    ) -> Result<Vec<String>, StartError> {
        let id = child.unwrap_or(&run.own.id);
        let failure = |cause: String| StartError::Import(id.clone(), cause);
        let is_meant = |agent: &&Transcript| child.is_none_or(|id| *id == agent.own.id);
        let authors = Vec::from_iter(
            run.agents()
                .filter(is_meant)
                .filter(|agent| !agent.kept.commits.is_empty()),
        );
        let agent = match authors.as_slice() {
            [] if run.agents().filter(is_meant).any(|agent| agent.is_in_copy) => {
                return Err(failure(
                    "it was stopped in its copy, and `depute resume` goes on there".into(),
                ));
            }
            [] => return Err(failure("it has none that the project lacks".into())),
            [agent] => agent,
            several => {
                let ids = depute_text::quoted(several.iter().map(|agent| agent.own.id.as_str()));
                return Err(failure(format!("{ids} each made some; name one of them")));
            }
        };
        let isolator = self
            .0
            .isolator
            .as_ref()
            .ok_or_else(|| failure("this session has no project".into()))?;
        let names = isolator
            .import(&agent.kept.commits, branch)
            .map_err(failure)?;
        recorder
            .record(&agent.own.id, Step::Imported)
            .map_err(StartError::Record)?;
        Ok(names)
    }

    /// Takes over what binds all of a recorded run: its denials, its isolation, and whether it is read-only.
    #[doc(hidden)]
    pub fn restricted_like(mut self, run: &Brief) -> Self {
        let planner = &mut self.0.planner;
        planner.guards.read_only |= run.all_restrictions().is_read_only();
        planner.isolate = planner.isolate.max(run.restrictions.isolate());
        planner.rulebook.recall(&run.restrictions);
        self
    }

    pub(crate) fn continuing(
        mut self,
        run: &Transcript,
        recorder: &dyn Recorder,
    ) -> Result<Arc<Shared>, StartError> {
        let (recorded, added) = (
            &run.brief.restrictions,
            self.0.planner.with_lasting(Restrictions::default()),
        );
        if added.isolate() > recorded.isolate()
            || added
                .patterns()
                .iter()
                .any(|list| !recorded.patterns().contains(list))
        {
            recorder
                .record(&run.own.id, Step::Restricted(&added))
                .map_err(StartError::Record)?;
        }
        self = self.restricted_like(&run.brief);
        self.0.budget.spend(&run.report().usage);
        Ok(self.session_model(run.own.model.clone()).build().0)
    }
}
