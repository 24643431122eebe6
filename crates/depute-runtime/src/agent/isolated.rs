//! An isolated agent's private copy, from its making to what comes of its changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use camino::Utf8PathBuf;
use depute_text as text;
use depute_types::{
    CopyRequest, Isolate, Isolation, IsolationState, KeptChange, MergedFile, PrivateCopy, Recorder,
    Report, Restrictions, RunId, Status, Step, Transcript,
};

use super::merging::{self, Change};
use crate::{ending::Ending, prompts, threads::blocking, tree::Node};

#[derive(Default)]
pub(super) struct Isolated {
    restrictions: Restrictions,
    copy: Option<Arc<dyn PrivateCopy>>,
    /// Whether its record ends in a copy.
    was_in_copy: bool,
    /// What came of its last copy.
    earlier_outcome: Option<Isolation>,
    /// What it did there and the project lacks.
    earlier_work: KeptChange,
    /// The commits that it made there.
    earlier_commits: BTreeSet<String>,
    /// What it has made of the project's files.
    merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// The files that it has changed in the project itself.
    applied: BTreeSet<Utf8PathBuf>,
}

/// A copy that an agent has just got.
pub(super) struct Entered {
    pub(super) copy: Arc<dyn PrivateCopy>,
    pub(super) recorder: Arc<dyn Recorder>,
    /// What the agent must be told about it.
    pub(super) notes: Vec<String>,
}

/// A write in a copy is no change of the project, so it stays out of the run's record.
struct InCopy(Arc<dyn PrivateCopy>, Option<Arc<dyn Recorder>>);

impl Recorder for InCopy {
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        match step {
            Step::Writing(change) => self.0.note_written(change),
            _ => self
                .1
                .as_ref()
                .map_or(Ok(()), |recorder| recorder.record(run, step)),
        }
    }
}

impl Isolated {
    pub(super) fn new(restrictions: Restrictions) -> Box<Self> {
        Box::new(Self {
            restrictions,
            ..Self::default()
        })
    }

    pub(super) fn recall(&mut self, record: &mut Transcript) {
        (self.was_in_copy, self.applied) = (record.is_in_copy, record.own.changed_files.clone());
        self.earlier_outcome = record.own.isolation.take();
        self.earlier_work = std::mem::take(&mut record.kept);
        // The user has taken that change back.
        if self
            .earlier_outcome
            .as_ref()
            .is_some_and(|outcome| outcome.state == IsolationState::Undone)
        {
            self.earlier_work.edits.clear();
            for kept in self
                .earlier_work
                .commits
                .iter_mut()
                .flat_map(|kept| &mut kept.refs)
            {
                kept.is_checked_out = false;
            }
        }
        self.merged = std::mem::take(&mut record.merged);
        let refs = self.earlier_work.commits.iter().flat_map(|kept| &kept.refs);
        self.earlier_commits = refs.map(|kept| kept.commit.clone()).collect();
    }

    /// Whether it has nothing in a copy to settle.
    pub(super) fn is_settled(&self) -> bool {
        !self.was_in_copy
    }

    /// Gives it its copy, unless it has that.
    pub(super) async fn enter(
        &mut self,
        node: &Node,
        has_commands: bool,
    ) -> Result<Option<Entered>, Ending> {
        if self.copy.is_some() {
            return Ok(None);
        }
        let _slot = node
            .queue(
                "queued behind other copies",
                node.tree.session.copy_slots.acquire(),
            )
            .await?;
        let (tree, id, restrictions) = (
            node.tree.clone(),
            node.id.clone(),
            self.restrictions.clone(),
        );
        let (was_in_copy, work) = (self.was_in_copy, std::mem::take(&mut self.earlier_work));
        let merged = std::mem::take(&mut self.merged);
        let making = blocking(move || {
            let isolator = merging::isolator(&tree.session)?;
            let withheld = tree
                .session
                .planner
                .rulebook
                .judge(&restrictions)
                .denied_places();
            let request = CopyRequest {
                work: &work,
                merged: &merged,
                withheld: &withheld,
                has_commands,
                cancel: &tree.cancel,
            };
            if let Some(copy) = was_in_copy
                .then(|| isolator.reopen(&id, &request))
                .transpose()?
                .flatten()
            {
                return Ok((copy, false));
            }
            let copy = isolator.copy(&id, &request)?;
            tree.record(&id, Step::Copied)
                .inspect_err(|_| drop(isolator.remove(&id)))?;
            Ok::<_, String>((copy, was_in_copy))
        });
        // It is not raced against a stop, which would leave a copy that nobody removes.
        node.clock.pause();
        let made = making.await;
        node.clock.resume();
        let (copy, replaces_lost) = made.map_err(|why| match node.tree.cancel.is_cancelled() {
            true => Ending::cancelled(),
            false => Ending::failed(format!(
                "no private copy of the project could be made: {why}"
            )),
        })?;
        self.copy = Some(copy.clone());
        let recorder = Arc::new(InCopy(copy.clone(), node.tree.whole_run.recorder.clone()));
        let notes = replaces_lost
            .then(|| prompts::LOST_COPY.into())
            .into_iter()
            .chain(copy.notes())
            .collect();
        Ok(Some(Entered {
            copy,
            recorder,
            notes,
        }))
    }

    /// Keeps what it changed, merges that if it completed, and removes the copy. Until the record has the change, the copy stays.
    pub(super) async fn settle(&self, node: &Node, report: &mut Report) -> Result<(), Ending> {
        (report.isolation, report.changed_files) =
            (self.earlier_outcome.clone(), self.applied.clone());
        if let Some(copy) = &self.copy {
            report.isolation = None;
            let outcome = self
                .keep_and_merge(node, copy.clone(), report.status)
                .await
                .map_err(|why| {
                    let place = &copy.mirror().copy;
                    // With the cause gone, a resume goes on from here.
                    Ending::new(
                        Status::Interrupted,
                        format!("its change can't be kept, so its copy stays at {place}: {why}"),
                    )
                })?;
            report.changed_files.extend(
                outcome
                    .files
                    .iter()
                    .filter(|_| outcome.state == IsolationState::Applied)
                    .cloned(),
            );
            report.isolation = Some(outcome);
        }
        // Even one that it hasn't entered, which a process that died may have left.
        if let Some(isolator) = report
            .isolation
            .as_ref()
            .and(node.tree.session.isolator.clone())
        {
            let (_slot, id) = (
                node.tree.session.copy_slots.acquire().await,
                node.id.clone(),
            );
            if let Err(why) = blocking(move || isolator.remove(&id)).await {
                node.warn(&format!(
                    "a private copy is left, for `depute runs --prune` to remove: {why}"
                ));
            }
        }
        Ok(())
    }

    async fn keep_and_merge(
        &self,
        node: &Node,
        copy: Arc<dyn PrivateCopy>,
        status: Status,
    ) -> Result<Isolation, String> {
        let (slot, tree, id) = (
            node.tree.session.copy_slots.acquire().await,
            node.tree.clone(),
            node.id.clone(),
        );
        let record = move |step: Step<'_>| tree.record(&id, step);
        let keep = record.clone();
        let (kept, warnings) = blocking(move || {
            let (kept, warnings) = copy.harvest()?;
            keep(Step::Kept(&kept))?;
            Ok::<_, String>((kept, warnings))
        })
        .await?;
        drop(slot);
        for warning in warnings {
            node.warn(&format!("{}: {warning}", node.id));
        }
        let KeptChange {
            edits,
            surprise,
            commits,
        } = kept;
        let commits = Vec::from_iter(commits.into_iter().flat_map(|kept| kept.refs));
        let aside = commits
            .iter()
            .filter(|it| !it.is_checked_out && !self.earlier_commits.contains(&it.commit));
        let aside = Vec::from_iter(aside.map(|it| &it.name));
        if !aside.is_empty() {
            let names = text::quoted(aside);
            node.warn(&format!(
                "{}: its work on {} is no part of its change",
                node.id,
                text::cut(&names, 1000)
            ));
        }
        let surprise = surprise.map(|surprise| surprise.reason);
        let change = Change {
            agent: node.id.clone(),
            edits: edits.into(),
            restrictions: self.restrictions.clone(),
            was_put_back: false,
        };
        let is_to_be_merged =
            self.restrictions.isolate() == Isolate::AndApply && !self.restrictions.is_read_only();

        let kept = |reason| Some(change.outcome(IsolationState::Kept, reason));
        let unmerged = if change.edits.is_empty() {
            Some(change.outcome(IsolationState::Unchanged, None))
        } else if status != Status::Completed {
            let also = surprise
                .map(|reason| format!("; and {reason}"))
                .unwrap_or_default();
            kept(Some(format!("the agent did not complete{also}")))
        } else if !is_to_be_merged {
            if let Some(reason) = surprise {
                node.warn(&format!(
                    "look at the change of {} before you apply it, since {reason}",
                    node.id
                ));
            }
            kept(None)
        } else if surprise.is_some() {
            kept(surprise)
        } else {
            change
                .pass(node)
                .await
                .err()
                .and_then(|refusal| kept(Some(refusal)))
        };
        let mut outcome = match unmerged {
            Some(outcome) => {
                blocking(move || record(Step::Settled(&outcome)).map(|()| outcome)).await?
            }
            None => {
                let _slot = node.tree.session.copy_slots.acquire().await;
                merging::merge(node, vec![change], false)
                    .await?
                    .pop()
                    .ok_or("the merge gave no outcome")?
            }
        };
        outcome.commits = commits;
        Ok(outcome)
    }
}
