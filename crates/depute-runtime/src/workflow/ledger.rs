//! The calls that a script made before it was resumed. Each is handed out once, to a call with the same key.

use std::collections::{HashMap, VecDeque};

use depute_types::{News, ScriptCall, Status, Transcript};

use super::outcome::Outcome;

#[derive(Default)]
pub(super) struct Ledger {
    by_key: HashMap<String, VecDeque<Entry>>,
    /// How many calls the record has.
    pub(super) length: usize,
    /// The positions of the calls whose edits have been undone since the last run.
    pub(super) newly_void: Vec<usize>,
}

struct Entry {
    label: Option<String>,
    earlier: Earlier,
}

/// Where a result stands among those that the script has had. It gets them in the same order again, so that it makes the
/// same calls. The second number is the call's position, for the results that the script hasn't had yet.
pub(super) type Order = (usize, usize);

/// How far an earlier call got.
pub(super) enum Earlier {
    Ended {
        order: Order,
        outcome: Outcome,
    },
    /// Its agent can go on.
    Unfinished(Again, Box<Transcript>),
    /// It has no result: it threw, it was a timer, or it was a command that didn't end or is to be tried again.
    WithoutResult(Again),
}

/// A call that is made again.
#[derive(Clone, Copy)]
pub(super) struct Again {
    pub(super) position: usize,
    /// Present if the script has had some outcome of it, whose place the new one takes.
    pub(super) order: Option<Order>,
}

/// A call of the record's that still counts.
struct Recorded {
    position: usize,
    call: ScriptCall,
    child: Option<Transcript>,
}

impl Ledger {
    /// Takes the calls and the children out of a workflow's record.
    pub(super) fn of(record: &mut Transcript) -> Self {
        let length = record.script_calls.len();
        let mut calls = take_calls(record);
        let newly_void = remove_undone(&mut calls, record);
        if record.own.status != Status::Completed {
            forget_last_failures(&mut calls);
        }

        let mut by_key: HashMap<String, VecDeque<Entry>> = HashMap::new();
        // For each key, the most results that the script had got before it made such a call that completed.
        let mut latest_success: HashMap<String, usize> = HashMap::new();
        for Recorded { call, child, .. } in &calls {
            if child
                .as_ref()
                .is_some_and(|child| child.own.status == Status::Completed)
            {
                latest_success.insert(call.key.clone(), call.results_before);
            }
        }
        for recorded in calls {
            let key = recorded.call.key.clone();
            let times = recorded.call.order.zip(latest_success.get(&key));
            let was_retried = times.is_some_and(|(order, &results_before)| results_before > order);
            if let Some(entry) = Entry::of(recorded, was_retried) {
                by_key.entry(key).or_default().push_back(entry);
            }
        }
        Self {
            by_key,
            length,
            newly_void,
        }
    }

    /// Takes an earlier call with this key. Of several, it is the first with the same label, or else the first.
    pub(super) fn take(&mut self, key: &str, label: Option<&str>) -> Option<Earlier> {
        let entries = self.by_key.get_mut(key)?;
        let position = entries
            .iter()
            .position(|entry| entry.label.as_deref() == label);
        Some(entries.remove(position.unwrap_or(0))?.earlier)
    }
}

fn take_calls(record: &mut Transcript) -> Vec<Recorded> {
    let mut children: HashMap<_, _> = std::mem::take(&mut record.children)
        .into_iter()
        .map(|child| (child.own.id.clone(), child))
        .collect();
    let calls = std::mem::take(&mut record.script_calls).into_iter();
    let counting = calls.enumerate().filter(|(_, call)| !call.is_void);
    counting
        .map(|(position, call)| {
            let id = record.children_by_call.get(&position);
            Recorded {
                position,
                call,
                child: id.and_then(|id| children.remove(id)),
            }
        })
        .collect()
}

/// Removes the calls whose results an undo has outdated, and gives their positions. Those are the calls whose edits were
/// undone, and the later ones that may have looked at those edits.
fn remove_undone(calls: &mut Vec<Recorded>, workflow: &Transcript) -> Vec<usize> {
    let are_commands_undone = reverted_files(workflow)
        .iter()
        .any(|path| workflow.own.changed_files.contains(*path));
    let is_undone = |recorded: &Recorded| match &recorded.child {
        Some(child) => !child.own.is_suspended() && !reverted_files(child).is_empty(),
        None => are_commands_undone && recorded.call.command.is_some(),
    };
    // The record doesn't say which of the commands made the edits, so a later agent can't be told from an earlier one.
    let undone_agents = calls
        .iter()
        .filter(|recorded| recorded.child.is_some() && is_undone(recorded));
    let first_undone = undone_agents
        .filter_map(|recorded| recorded.call.order)
        .min();

    let is_outdated = |recorded: &mut Recorded| {
        let is_later = first_undone.is_some_and(|order| recorded.call.results_before > order);
        let has_work_that_stands = recorded
            .child
            .as_ref()
            .is_some_and(|child| child.own.is_suspended() || !child.own.changed_files.is_empty());
        is_undone(recorded) || (is_later && !has_work_that_stands)
    };
    let outdated = calls.extract_if(.., is_outdated);
    outdated.map(|recorded| recorded.position).collect()
}

/// Forgets the result of a failed command if the script made no call after it, so that the command runs again. Its cause
/// may have been mended, and no recorded result builds on it.
fn forget_last_failures(calls: &mut [Recorded]) {
    let results_before_last_call = calls
        .iter()
        .map(|recorded| recorded.call.results_before)
        .max()
        .unwrap_or(0);
    for Recorded { call, .. } in calls {
        if call
            .order
            .is_some_and(|order| order >= results_before_last_call)
        {
            call.result.take_if(|result| result.code != 0);
        }
    }
}

impl Entry {
    /// It is `None` for a call that never began. `was_retried` says that the script has itself made the call again.
    fn of(recorded: Recorded, was_retried: bool) -> Option<Self> {
        let Recorded {
            position,
            call,
            child,
        } = recorded;
        let again = Again {
            position,
            order: call.order.map(|order| (order, position)),
        };
        let order = again.order.unwrap_or((usize::MAX, position));
        let label = child.as_ref().and_then(|child| child.brief.label.clone());
        let earlier = match (child, &call.result) {
            // A failure of the provider's, such as a spent quota, is no result, unless the script has dealt with it.
            (Some(child), _)
                if child.own.is_suspended() || (child.stopped_by_provider && !was_retried) =>
            {
                Earlier::Unfinished(again, Box::new(child))
            }
            (Some(child), _) => {
                let mut outcome = Outcome::of_agent(&child.report());
                if call.order.is_none() {
                    outcome = outcome.recorded_on_delivery(position, None);
                }
                Earlier::Ended { order, outcome }
            }
            (None, Some(result)) => Earlier::Ended {
                order,
                outcome: Outcome::of_command(result),
            },
            (None, None) if call.command.is_none() && call.order.is_none() => return None,
            (None, None) => Earlier::WithoutResult(again),
        };
        Some(Self { label, earlier })
    }
}

/// The files in which an agent's edits, or its children's, were undone and not redone.
fn reverted_files(agent: &Transcript) -> Vec<&camino::Utf8PathBuf> {
    let mut reverted = Vec::new();
    for news in &agent.news {
        match news {
            News::Reverted(paths) => reverted.extend(paths),
            News::Restored(paths) => reverted.retain(|path| !paths.contains(path)),
            News::Moved(_) => {}
        }
    }
    reverted
}
