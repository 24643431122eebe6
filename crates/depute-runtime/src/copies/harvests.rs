//! Reads what has changed in a private copy, and tells the agent's work from what its verification writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use camino::Utf8PathBuf;
use depute_text::{cut, quoted};
use depute_types::{Content, IsolatorError, KeptChange, PrivateCopy};
use parking_lot::Mutex;

use crate::{supervisor::Node, threads::blocking};

/// The agent's change at one moment.
pub(crate) struct Harvest {
    pub(crate) change: KeptChange,
    /// One for each thing in the copy that can't be kept.
    pub(super) warnings: Vec<String>,
}

/// Takes the harvests of one copy.
pub(crate) struct Harvester {
    copy: Arc<dyn PrivateCopy>,
    /// The new files that a verification made, such as its reports. Those of siblings would conflict.
    leftovers: Mutex<BTreeMap<Utf8PathBuf, Option<Content>>>,
    /// The change with which a verification began that then passed.
    verified: Mutex<Option<Harvest>>,
}

impl Harvester {
    pub(super) fn new(copy: Arc<dyn PrivateCopy>) -> Self {
        Self {
            copy,
            leftovers: Mutex::default(),
            verified: Mutex::default(),
        }
    }

    pub(super) fn copy(&self) -> &Arc<dyn PrivateCopy> {
        &self.copy
    }

    /// The change as it is now. A verification's file is a part of it only if the agent has changed that since.
    pub(crate) async fn harvest(&self, node: &Node) -> Result<Harvest, IsolatorError> {
        let _slot = node.session().copy_slots.acquire().await;
        let copy = self.copy.clone();
        let (mut change, warnings) = blocking(move || copy.harvest()).await?;
        let leftovers = self.leftovers.lock();
        change
            .edits
            .retain(|edit| leftovers.get(&edit.path) != Some(&edit.new));
        Ok(Harvest { change, warnings })
    }

    /// The change after a verification that began with `before`, less the files that the verification made.
    pub(crate) async fn harvest_after_check(
        &self,
        node: &Node,
        before: &Harvest,
    ) -> Result<Harvest, IsolatorError> {
        let mut after = self.harvest(node).await?;
        let earlier: BTreeSet<_> = before.change.edits.iter().map(|edit| &edit.path).collect();
        let made = after.change.edits.extract_if(.., |edit| {
            edit.old.is_none() && !earlier.contains(&edit.path)
        });
        let made: BTreeMap<_, _> = made.map(|edit| (edit.path, edit.new)).collect();
        if !made.is_empty() {
            node.warn(&format!(
                "files that appeared during a verification are no part of the change: {}",
                cut(&quoted(made.keys()), 1000)
            ));
        }
        self.leftovers.lock().extend(made);
        Ok(after)
    }

    /// Sets the change to merge if the agent completes, or with `None` forgets it. A background command may still
    /// change the copy, and only what was checked may be merged.
    pub(crate) fn set_verified(&self, harvest: Option<Harvest>) {
        *self.verified.lock() = harvest;
    }

    pub(super) fn take_verified(&self) -> Option<Harvest> {
        self.verified.lock().take()
    }
}
