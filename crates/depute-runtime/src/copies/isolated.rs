//! An isolated agent's private copy, from its making to what comes of its changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use camino::Utf8PathBuf;
use depute_text::{cut, quoted};
use depute_types::{
    Cancel, CopyRequest, Effect, Isolate, Isolation, IsolationState, IsolatorError, KeptChange,
    KeptRef, MergedFile, Message, PrivateCopy, Recorder, Report, Restrictions, RunId, Status, Step,
    Transcript, WaitCause,
};

use super::{
    harvests::{Harvest, Harvester},
    merging::{self, Change},
};
use crate::{
    prompts,
    run_error::RunError,
    supervisor::{Node, SharedCopy, Supervisor},
    threads::blocking,
};

#[derive(Default)]
pub(crate) struct Isolated {
    restrictions: Restrictions,
    /// Present once the agent has entered its copy.
    harvester: Option<Harvester>,
    earlier: Earlier,
}

/// What a resumed agent's record says of its earlier copies.
#[derive(Default)]
struct Earlier {
    /// Whether the agent was stopped while it still had a copy.
    was_in_copy: bool,
    /// What came of its last copy.
    outcome: Option<Isolation>,
    /// What it did there that the project lacks.
    work: KeptChange,
    /// The commits that it made there.
    commits: BTreeSet<String>,
    /// What its merged changes have made of the project's files.
    merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// The files that it has changed in the project itself.
    changed_files: BTreeSet<Utf8PathBuf>,
}

/// A copy that an agent has just got.
pub(crate) struct EnteredCopy {
    pub(crate) shared: SharedCopy,
    /// What the model must be told about the copy.
    pub(crate) notes: Vec<String>,
}

/// Keeps writes in a copy out of the run's record, since they don't change the project.
struct CopyRecorder {
    copy: Arc<dyn PrivateCopy>,
    run_recorder: Option<Arc<dyn Recorder>>,
}

impl Recorder for CopyRecorder {
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        match (step, &self.run_recorder) {
            (Step::Writing(change), _) => self.copy.note_written(change),
            (_, Some(recorder)) => recorder.record(run, step),
            (_, None) => Ok(()),
        }
    }
}

/// All that is needed to get an agent its copy on another thread.
struct CopyOrder {
    supervisor: Arc<Supervisor>,
    agent: RunId,
    cancel: Cancel,
    restrictions: Restrictions,
    has_commands: bool,
    was_in_copy: bool,
    work: KeptChange,
    merged: BTreeMap<Utf8PathBuf, MergedFile>,
}

impl CopyOrder {
    /// Reopens the agent's copy, or else makes one. It blocks.
    fn fulfil(self) -> Result<EnteredCopy, IsolatorError> {
        let session = &self.supervisor.session;
        let isolator = merging::isolator(session)?;
        let request = CopyRequest {
            work: &self.work,
            merged: &self.merged,
            withheld: &session
                .planner
                .rulebook
                .judge(&self.restrictions)
                .denied_places(),
            has_commands: self.has_commands,
            cancel: &self.cancel,
        };
        let mut notes = Vec::new();
        if self.was_in_copy {
            match isolator.reopen(&self.agent, &request)? {
                Some(copy) => return Ok(self.entered(copy, notes)),
                None => notes.push(prompts::LOST_COPY.into()),
            }
        }
        let copy = isolator.copy(&self.agent, &request)?;
        if let Err(error) = self.supervisor.record_blocking(&self.agent, Step::Copied) {
            // Nothing would ever find a copy that the record doesn't have.
            let _ = isolator.remove(&self.agent);
            return Err(error.into());
        }
        Ok(self.entered(copy, notes))
    }

    fn entered(&self, copy: Arc<dyn PrivateCopy>, mut notes: Vec<String>) -> EnteredCopy {
        notes.extend(copy.notes());
        let recorder = Arc::new(CopyRecorder {
            copy: copy.clone(),
            run_recorder: self.supervisor.recorder(),
        });
        EnteredCopy {
            shared: SharedCopy { copy, recorder },
            notes,
        }
    }
}

impl Isolated {
    pub(crate) fn new(restrictions: Restrictions) -> Box<Self> {
        Box::new(Self {
            restrictions,
            ..Self::default()
        })
    }

    /// Takes over what a record says of the agent's earlier copies.
    pub(crate) fn restore(&mut self, record: &mut Transcript) {
        let outcome = record.own.isolation.take();
        let mut work = std::mem::take(&mut record.kept);
        // The user has taken that change back, so a new copy starts without it.
        if outcome
            .as_ref()
            .is_some_and(|outcome| outcome.state == IsolationState::Undone)
        {
            work.edits.clear();
            for kept_ref in work
                .commits
                .iter_mut()
                .flat_map(|commits| &mut commits.refs)
            {
                kept_ref.is_checked_out = false;
            }
        }
        let refs = work.commits.iter().flat_map(|commits| &commits.refs);
        self.earlier = Earlier {
            was_in_copy: record.is_in_copy,
            outcome,
            commits: refs.map(|kept_ref| kept_ref.commit.clone()).collect(),
            work,
            merged: std::mem::take(&mut record.merged),
            changed_files: record.own.changed_files.clone(),
        };
    }

    /// Whether the agent was stopped while it still had a copy, whose changes are not yet recorded.
    pub(crate) fn was_in_copy(&self) -> bool {
        self.earlier.was_in_copy
    }

    /// Whether the agent's last copy left a change that was kept, and not merged.
    pub(crate) fn has_kept_change(&self) -> bool {
        let outcome = self.earlier.outcome.as_ref();
        outcome.is_some_and(|outcome| outcome.state == IsolationState::Kept)
    }

    /// Present if the agent is in its copy, so that commands would run there.
    pub(crate) fn harvester(&self) -> Option<&Harvester> {
        self.harvester.as_ref()
    }

    /// Gets the agent its copy. It gives `None` if the agent has that already.
    pub(crate) async fn enter(
        &mut self,
        node: &Node,
        has_commands: bool,
    ) -> Result<Option<EnteredCopy>, RunError> {
        if self.harvester.is_some() {
            return Ok(None);
        }
        let _slot = node
            .queue(WaitCause::CopySlot, node.session().copy_slots.acquire())
            .await?;
        let order = CopyOrder {
            supervisor: node.supervisor().clone(),
            agent: node.id().clone(),
            cancel: node.placement.cancel.clone(),
            restrictions: self.restrictions.clone(),
            has_commands,
            was_in_copy: self.earlier.was_in_copy,
            work: std::mem::take(&mut self.earlier.work),
            merged: std::mem::take(&mut self.earlier.merged),
        };
        // This is awaited even if the agent is stopped, or it would leave a copy that nobody removes.
        node.clock.pause();
        let entered = blocking(move || order.fulfil()).await;
        node.clock.resume();
        match entered {
            Ok(entered) => {
                self.harvester = Some(Harvester::new(entered.shared.copy.clone()));
                Ok(Some(entered))
            }
            Err(_) if node.placement.cancel.is_cancelled() => Err(RunError::cancelled()),
            Err(error) => Err(RunError::failed(format!(
                "no private copy of the project could be made: {error}"
            ))),
        }
    }

    /// Records the agent's change, merges it if the agent completed, and removes the copy. It adds the outcome to `report`.
    /// A copy whose change isn't in the record stays.
    pub(crate) async fn settle(
        &self,
        node: &Node,
        children: &[Report],
        report: &mut Report,
    ) -> Result<(), RunError> {
        report.changed_files = self.earlier.changed_files.clone();
        if let Some(harvester) = &self.harvester {
            // A verification that passed has checked the descendants' work too.
            let is_verified = report
                .verification
                .as_ref()
                .is_some_and(|outcome| outcome.passed);
            let unfinished = if is_verified {
                None
            } else {
                unfinished_writer(node, children).await
            };
            let outcome = self
                .keep_and_merge(node, harvester, report.status, unfinished)
                .await
                .map_err(|error| {
                    let place = &harvester.copy().mirror().copy;
                    // With this status, a resume continues from here once the cause is gone.
                    RunError::new(
                        Status::Interrupted,
                        format!("its change can't be kept, so its copy stays at {place}: {error}"),
                    )
                })?;
            if outcome.state == IsolationState::Applied {
                report.changed_files.extend(outcome.files.iter().cloned());
            }
            report.isolation = Some(outcome);
        } else {
            report.isolation = self.earlier.outcome.clone();
        }
        // A process that died may have left a copy that this run never entered.
        if report.isolation.is_some() {
            remove_copy(node).await;
        }
        Ok(())
    }

    async fn keep_and_merge(
        &self,
        node: &Node,
        harvester: &Harvester,
        status: Status,
        unfinished_writer: Option<RunId>,
    ) -> Result<Isolation, IsolatorError> {
        let Harvest { change, warnings } = record_change(node, harvester, status).await?;
        let KeptChange {
            edits,
            surprise,
            commits,
        } = change;
        let refs: Vec<KeptRef> = commits
            .into_iter()
            .flat_map(|commits| commits.refs)
            .collect();
        self.warn_of_other_branches(node, &refs);

        let change = Change {
            agent: node.id().clone(),
            edits: edits.into(),
            restrictions: self.restrictions.clone(),
            was_put_back: false,
        };
        let surprise = surprise.map(|surprise| surprise.reason).or_else(|| {
            unfinished_writer
                .map(|id| format!("{id} worked in the same copy, and did not complete"))
        });
        let mut outcome = match self
            .outcome_without_merge(node, &change, status, surprise)
            .await
        {
            Some(outcome) => {
                let supervisor = node.supervisor().clone();
                blocking(move || {
                    supervisor
                        .record_blocking(&change.agent, Step::Settled(&outcome))
                        .map(|()| outcome)
                })
                .await?
            }
            None => {
                let _slot = node.session().copy_slots.acquire().await;
                let mut outcomes = merging::merge(node.supervisor(), vec![change], false).await?;
                outcomes.pop().ok_or("the merge gave no outcome")?
            }
        };
        outcome.losses = warnings;
        for loss in &mut outcome.losses {
            node.secrets().mask_in_place(loss);
        }
        outcome.commits = refs;
        for kept_ref in &mut outcome.commits {
            node.secrets().mask_in_place(&mut kept_ref.name);
        }
        Ok(outcome)
    }

    /// What comes of a change that isn't to be merged. It is `None` for one that is.
    async fn outcome_without_merge(
        &self,
        node: &Node,
        change: &Change,
        status: Status,
        surprise: Option<String>,
    ) -> Option<Isolation> {
        if change.edits.is_empty() {
            return Some(change.outcome(IsolationState::Unchanged, None));
        }
        let is_meant_to_be_merged =
            self.restrictions.isolate() == Isolate::AndApply && !self.restrictions.is_read_only();
        let reason = if status != Status::Completed {
            let also = surprise
                .map(|reason| format!("; and {reason}"))
                .unwrap_or_default();
            Some(format!("the agent did not complete{also}"))
        } else if !is_meant_to_be_merged {
            if let Some(reason) = surprise {
                node.warn(&format!(
                    "look at the change of {} before you apply it, since {reason}",
                    node.id()
                ));
            }
            None
        } else if surprise.is_some() {
            surprise
        } else {
            match change.pass_guards(node).await {
                Ok(()) => return None,
                Err(refusal) => Some(refusal.to_string()),
            }
        };
        Some(change.outcome(IsolationState::Kept, reason))
    }

    /// Warns of new commits that the agent didn't end on, since their work isn't among its edits.
    fn warn_of_other_branches(&self, node: &Node, refs: &[KeptRef]) {
        let is_new_and_aside = |kept_ref: &&KeptRef| {
            !kept_ref.is_checked_out && !self.earlier.commits.contains(&kept_ref.commit)
        };
        let names = quoted(
            refs.iter()
                .filter(is_new_and_aside)
                .map(|kept_ref| &kept_ref.name),
        );
        if !names.is_empty() {
            node.warn(&format!(
                "{}: its work on {} is no part of its change",
                node.id(),
                cut(&names, 1000)
            ));
        }
    }
}

/// A descendant that didn't complete, and may have left half of its work in the copy that it shared.
async fn unfinished_writer(node: &Node, children: &[Report]) -> Option<RunId> {
    let descendants = children.iter().flat_map(Report::agents);
    let unfinished: Vec<RunId> = descendants
        .filter(|agent| agent.status != Status::Completed)
        .map(|agent| agent.id.clone())
        .collect();
    for id in unfinished {
        if may_have_written(node, &id).await {
            return Some(id);
        }
    }
    None
}

/// Whether an agent has called a tool that writes or executes. Without a record to ask, it may have.
async fn may_have_written(node: &Node, agent: &RunId) -> bool {
    let Some(recorder) = node.supervisor().recorder() else {
        return true;
    };
    let agent = agent.clone();
    let Ok(record) = blocking(move || recorder.recall(&agent)).await else {
        return true;
    };
    let writes = |name: &str| {
        let mut tools = node.planner().tools.iter();
        tools.any(|tool| tool.name == name && tool.effect != Effect::Read)
    };
    record.messages.iter().any(|message| match &**message {
        Message::Assistant(reply) => reply.calls.iter().any(|call| writes(&call.name)),
        _ => false,
    })
}

/// Puts the agent's change in the record. That is the one that passed its verification, or else all that is in the copy.
async fn record_change(
    node: &Node,
    harvester: &Harvester,
    status: Status,
) -> Result<Harvest, IsolatorError> {
    let Harvest { change, warnings } = match harvester.take_verified() {
        Some(verified) if status == Status::Completed => verified,
        _ => harvester.harvest(node).await?,
    };
    let supervisor = node.supervisor().clone();
    let agent = node.id().clone();
    let change = blocking(move || {
        supervisor
            .record_blocking(&agent, Step::Kept(&change))
            .map(|()| change)
    })
    .await?;
    for warning in &warnings {
        node.warn(&format!("{}: {warning}", node.id()));
    }
    Ok(Harvest { change, warnings })
}

async fn remove_copy(node: &Node) {
    let Some(isolator) = node.session().isolator.clone() else {
        return;
    };
    let _slot = node.session().copy_slots.acquire().await;
    let agent = node.id().clone();
    if let Err(error) = blocking(move || isolator.remove(&agent)).await {
        node.warn(&format!(
            "a private copy is left, for `depute runs --prune` to remove: {error}"
        ));
    }
}
