//! Merges changes into a tree that may have changed too, either all or none.

mod file;
mod outcome;
mod plan;

use std::{io::ErrorKind, mem};

use depute_sandbox::Sandbox;
use depute_types::{Edit, IsolationState, Recorder, RunId, Step};

pub(crate) use self::file::Conflict;
use self::{outcome::Outcome, plan::Planner};
use crate::{Error, files};

/// Merges each agent's edits into `tree`. See [`Copies::merge`](crate::Copies::merge).
///
/// A failure that can be rolled back is reported in the outcomes, and not as an error.
pub(crate) fn merge(
    tree: &Sandbox,
    changes: &[(&RunId, &[Edit])],
    markers: bool,
    recorder: Option<&dyn Recorder>,
) -> Result<Vec<Outcome>, Error> {
    let mut outcomes: Vec<_> = changes
        .iter()
        .map(|(_, edits)| Outcome::pending(edits))
        .collect();
    let mut transaction = Transaction {
        tree,
        markers,
        recorder,
        written: Vec::new(),
    };
    let result = transaction.run(changes, &mut outcomes);
    if !matches!(result, Ok(Ending::Applied)) {
        transaction.roll_back()?;
    }
    for ((agent, _), Outcome { report, .. }) in changes.iter().zip(&mut outcomes) {
        match &result {
            Ok(Ending::Applied) => report.state = IsolationState::Applied,
            // Another agent's conflict stopped the merge, so this change stays kept.
            Ok(Ending::Conflicted) if report.conflicts.is_empty() => {}
            Ok(Ending::Conflicted) => report.state = IsolationState::Conflict,
            Err(error) => report.reason = Some(error.to_string()),
        }
        transaction.record(agent, Step::Settled(report))?;
    }
    Ok(outcomes)
}

enum Ending {
    Applied,
    Conflicted,
}

/// A merge in progress, which remembers its writes so that it can roll them back.
struct Transaction<'a> {
    tree: &'a Sandbox,
    /// Whether a conflict is written into its file, instead of stopping the merge.
    markers: bool,
    recorder: Option<&'a dyn Recorder>,
    written: Vec<Edit>,
}

impl Transaction<'_> {
    fn run(
        &mut self,
        changes: &[(&RunId, &[Edit])],
        outcomes: &mut [Outcome],
    ) -> Result<Ending, Error> {
        let mut planner = Planner::new(self.tree, self.markers);
        let mut plans = Vec::new();
        for ((agent, edits), outcome) in changes.iter().zip(&mut *outcomes) {
            plans.push((agent, planner.plan(agent, edits, outcome)?));
        }
        if !self.markers && outcomes.iter().any(|outcome| !outcome.conflicts.is_empty()) {
            return Ok(Ending::Conflicted);
        }

        for ((agent, plan), outcome) in plans.into_iter().zip(outcomes) {
            self.record(agent, Step::Merging(&plan))?;
            for edit in plan {
                if try_write(self.tree, &edit)? {
                    self.written.push(edit);
                } else if self.markers {
                    return Err(Error::InTheWay(edit.path));
                } else {
                    outcome.report.conflicts = vec![edit.path];
                    return Ok(Ending::Conflicted);
                }
            }
        }
        Ok(Ending::Applied)
    }

    fn roll_back(&mut self) -> Result<(), Error> {
        while let Some(mut edit) = self.written.pop() {
            mem::swap(&mut edit.old, &mut edit.new);
            try_write(self.tree, &edit)?;
        }
        Ok(())
    }

    fn record(&self, agent: &RunId, step: Step<'_>) -> Result<(), Error> {
        match self.recorder {
            Some(recorder) => recorder.record(agent, step).map_err(Error::Record),
            None => Ok(()),
        }
    }
}

/// Makes an edit and returns `true`, unless the file no longer has the edit's old content, or another
/// file or a folder is in the way.
fn try_write(tree: &Sandbox, edit: &Edit) -> Result<bool, Error> {
    let entry = tree.entry(&edit.path)?;
    let Some(_lock) = entry.lock()? else {
        return Ok(false);
    };
    if files::read(tree, &edit.path)? != edit.old {
        return Ok(false);
    }
    let new = edit
        .new
        .as_ref()
        .map(|content| (content.bytes.as_slice(), Some(content.mode)));
    match entry.set(new) {
        Err(depute_sandbox::Error::Io(_, error)) if error.kind() == ErrorKind::IsADirectory => {
            return Ok(false);
        }
        result => result?,
    }
    if edit.new.is_none() {
        tree.remove_folders_above(&edit.path, edit.folders);
    }
    Ok(true)
}
