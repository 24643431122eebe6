//! The calls that a script made before it was resumed. Each is handed out once, to a call with the same key.

use std::collections::{HashMap, VecDeque};

use depute_types::{News, ScriptCall, Transcript};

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

/// How far an earlier call got.
pub(super) enum Earlier {
    /// It has ended. The script gets such results in this order, as it did before, so that it makes the same calls again.
    Ended {
        order: (usize, usize),
        outcome: Outcome,
    },
    /// Its agent, which the call at this position started, can go on.
    Unfinished(usize, Box<Transcript>),
    /// It was a command, and may or may not have taken effect.
    Interrupted(usize),
}

impl Ledger {
    /// Takes the calls and the children out of a workflow's record.
    pub(super) fn of(record: &mut Transcript) -> Self {
        let reverted = reverted_files(record);
        let are_commands_undone = reverted
            .iter()
            .any(|path| record.own.changed_files.contains(*path));
        let mut children: HashMap<_, _> = std::mem::take(&mut record.children)
            .into_iter()
            .map(|child| (child.own.id.clone(), child))
            .collect();

        let mut ledger = Self::default();
        for (index, call) in std::mem::take(&mut record.script_calls)
            .into_iter()
            .enumerate()
        {
            ledger.length += 1;
            let child = record
                .children_by_call
                .get(&index)
                .and_then(|id| children.remove(id));
            if call.is_void {
                continue;
            }
            let is_undone = match &child {
                Some(child) => !child.own.is_suspended() && !reverted_files(child).is_empty(),
                None => are_commands_undone,
            };
            if is_undone {
                ledger.newly_void.push(index);
            } else if let Some(entry) = Entry::of(index, &call, child) {
                ledger.by_key.entry(call.key).or_default().push_back(entry);
            }
        }
        ledger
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

impl Entry {
    /// It is `None` for a call whose agent never started.
    fn of(index: usize, call: &ScriptCall, child: Option<Transcript>) -> Option<Self> {
        let order = (call.order.unwrap_or(usize::MAX), index);
        let label = child.as_ref().and_then(|child| child.brief.label.clone());
        let earlier = match (child, &call.result) {
            // A failure of the provider's, such as a spent quota, is no result.
            (Some(child), _) if child.own.is_suspended() || child.stopped_by_provider => {
                Earlier::Unfinished(index, Box::new(child))
            }
            (Some(child), _) => {
                let mut outcome = Outcome::of_agent(&child.report());
                if call.order.is_none() {
                    outcome = outcome.unrecorded(index, None);
                }
                Earlier::Ended { order, outcome }
            }
            (None, Some(result)) => Earlier::Ended {
                order,
                outcome: Outcome::of_command(result),
            },
            (None, None) if call.command.is_some() => Earlier::Interrupted(index),
            (None, None) => return None,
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
