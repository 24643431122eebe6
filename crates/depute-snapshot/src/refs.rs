//! Compares the refs of a repository at two moments.

use std::collections::BTreeSet;

use depute_git::{Refs, Stash};
use depute_types::ChangedRef;

/// Lists how the branches, the tags, `HEAD` and the stashes have changed.
pub(crate) fn changed_refs(before: &Refs, after: &Refs) -> Vec<ChangedRef> {
    let mut changes = Vec::new();
    let names: BTreeSet<_> = before.named.keys().chain(after.named.keys()).collect();
    for name in names {
        let old = before.named.get(name);
        let new = after.named.get(name);
        if old != new {
            changes.push(ChangedRef::Named {
                name: name.clone(),
                old: old.cloned(),
                new: new.cloned(),
            });
        }
    }
    if let Some(old) = checked_out(before)
        && checked_out(after) != Some(old)
    {
        changes.push(ChangedRef::HeadLeft { old: old.clone() });
    }
    // The oldest comes first, so that pushing them again keeps their order.
    for stash in before.stashes.iter().rev() {
        if !has_stash(after, stash) {
            changes.push(ChangedRef::StashDropped {
                commit: stash.commit.clone(),
                message: stash.message.clone(),
            });
        }
    }
    for stash in &after.stashes {
        if !has_stash(before, stash) {
            changes.push(ChangedRef::StashPushed {
                commit: stash.commit.clone(),
            });
        }
    }
    changes
}

/// The branch that `HEAD` is on or, if it is detached, its commit.
fn checked_out(refs: &Refs) -> Option<&String> {
    refs.branch.as_ref().or(refs.head.as_ref())
}

fn has_stash(refs: &Refs, wanted: &Stash) -> bool {
    refs.stashes
        .iter()
        .any(|stash| stash.commit == wanted.commit)
}
