//! Works out which call started which child, for older records, which don't say so.
//!
//! There, each `spawn_agent` call of the root agent took the next number, whether or not a child came of it. A new child
//! has that number in its id, and a follow-up has it as `by`.

use std::collections::{BTreeMap, BTreeSet};

use depute_types::{RunId, SPAWN_AGENT, SpawnedBy};

use crate::format::Entry;

#[derive(Default)]
pub(crate) struct SpawnNumbers {
    /// The number that the last call took.
    last: usize,
    /// The numbers of the children that a person started, which the calls skipped.
    skipped: BTreeSet<usize>,
    /// For each number that the root's last reply took, the position of its call.
    calls: BTreeMap<usize, usize>,
}

impl SpawnNumbers {
    /// Adds the links that the current format has to an entry of `agent`. Call this for every entry, in order.
    pub(crate) fn complete(&mut self, root: &RunId, agent: &RunId, entry: &mut Entry) {
        match entry {
            Entry::Replied { calls, .. } if agent == root => {
                self.calls.clear();
                for (position, [_, name, _]) in calls.iter().enumerate() {
                    if name == SPAWN_AGENT {
                        let number = self.next();
                        self.calls.insert(number, position);
                    }
                }
            }
            Entry::Delegated { number } => {
                self.skipped.insert(*number);
            }
            Entry::Started(start) if agent != root && start.spawned_by.is_none() => {
                let call = agent
                    .lineage()
                    .and_then(|(_, number)| self.calls.get(&number).copied());
                start.spawned_by = Some(SpawnedBy {
                    parent: root.clone(),
                    call,
                });
            }
            Entry::Resumed {
                call,
                by: Some(number),
                ..
            } => *call = self.calls.get(number).copied(),
            _ => {}
        }
    }

    fn next(&mut self) -> usize {
        self.last += 1;
        while self.skipped.contains(&self.last) {
            self.last += 1;
        }
        self.last
    }
}
