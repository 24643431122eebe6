//! Restores the branches, tags and stashes that commands deleted, and reports those that they
//! created or moved.

use std::collections::{BTreeMap, BTreeSet};

use depute_git::{Refs, Stash};
use depute_types::ChangedRef;

use super::RepositoryUndo;
use crate::error::RestoreError;

const MAX_COMMITS_NAMED: usize = 20;

/// The net effect of the commands on one branch or tag.
struct NetChange<'a> {
    /// The object that it led to before the first command.
    before: Option<&'a str>,
    /// The object that it led to after the last command.
    after: Option<&'a str>,
    /// Whether a command deleted it at any time.
    was_deleted: bool,
}

impl<'a> RepositoryUndo<'a> {
    pub(super) fn restore_refs(&mut self, had_lost_objects: bool) -> Result<(), RestoreError> {
        let current = self.git.refs()?;
        for (name, change) in self.net_changes() {
            self.restore_ref(name, &change, &current, had_lost_objects);
        }
        self.restore_stashes(&current);
        self.report_moved_head(&current);
        Ok(())
    }

    /// Whether the repository lacks part of what a ref or a stash led to before a command.
    pub(super) fn lacks_an_old_tip(&self) -> bool {
        self.ref_changes().any(|change| match change {
            ChangedRef::Named {
                old: Some(commit), ..
            }
            | ChangedRef::StashDropped { commit, .. } => !self.git.is_complete(commit),
            _ => false,
        })
    }

    fn ref_changes(&self) -> impl Iterator<Item = &'a ChangedRef> + use<'a> {
        self.changes.iter().flat_map(|change| &change.refs)
    }

    /// Returns the net change of each branch and tag, by its full name.
    fn net_changes(&self) -> BTreeMap<&'a str, NetChange<'a>> {
        let mut net_changes = BTreeMap::new();
        for change in self.ref_changes() {
            let ChangedRef::Named { name, old, new } = change else {
                continue;
            };
            let net = net_changes.entry(name.as_str()).or_insert(NetChange {
                before: old.as_deref(),
                after: None,
                was_deleted: false,
            });
            net.after = new.as_deref();
            net.was_deleted |= new.is_none();
        }
        net_changes
    }

    fn restore_ref(
        &mut self,
        name: &str,
        change: &NetChange<'_>,
        current: &Refs,
        had_lost_objects: bool,
    ) {
        match (change.before, change.after, current.named.get(name)) {
            (Some(before), None, None) => self.create_ref(name, before),
            (None, Some(_), Some(tip)) => {
                let what = self.describe_ref(name);
                self.report_addition(format!("The new {what} stays, at {}.", abbreviate(tip)));
            }
            (Some(before), Some(after), Some(tip)) if before != after && before != tip => {
                self.report_moved_ref(name, before, after);
                // The branch's reflog would keep the old commits, unless it was lost with the branch
                // or with the objects. Then they need a ref of their own.
                let backup = format!("{name}-before-{}", self.record.root.own.id);
                if (had_lost_objects || change.was_deleted)
                    && !self.git.is_ancestor(before, tip)
                    && !current.named.contains_key(&backup)
                {
                    self.create_ref(&backup, before);
                }
            }
            _ => {}
        }
    }

    fn create_ref(&mut self, name: &str, object: &str) {
        let what = self.describe_ref(name);
        match self.add_if_complete(object, || self.git.create_ref(name, object)) {
            Ok(()) => self.report_recovery(format!("the {what}, at {}", abbreviate(object))),
            Err(error) => self.report_failure(format!(
                "the {what}, which was at {object}, could not be brought back: {error}"
            )),
        }
    }

    /// Calls `add`, which adds a ref to `object`, if the repository has all that `object` leads to.
    /// In a dry run it does nothing.
    fn add_if_complete(
        &self,
        object: &str,
        add: impl FnOnce() -> Result<(), depute_git::Error>,
    ) -> Result<(), RestoreError> {
        if self.dry_run {
            return Ok(());
        }
        if !self.git.is_complete(object) {
            return Err(RestoreError::ObjectsMissing);
        }
        Ok(add()?)
    }

    fn report_moved_ref(&mut self, name: &str, before: &str, after: &str) {
        let mut sentence = format!(
            "The {} stays where it is; before the run it was at {}.",
            self.describe_ref(name),
            abbreviate(before)
        );
        let mut commits = self
            .git
            .commits_between(before, after, MAX_COMMITS_NAMED + 1)
            .unwrap_or_default();
        if commits.len() > MAX_COMMITS_NAMED {
            commits.truncate(MAX_COMMITS_NAMED);
            commits.push("and more".into());
        }
        if !commits.is_empty() {
            sentence.push_str(&format!(" New commits: {}", commits.join("; ")));
        }
        self.report_addition(sentence);
    }

    fn restore_stashes(&mut self, current: &Refs) {
        let exists = |commit: &str| current.stashes.iter().any(|stash| stash.commit == commit);
        let mut pushed_by_run = BTreeSet::new();
        for change in self.ref_changes() {
            if let ChangedRef::StashPushed { commit } = change {
                pushed_by_run.insert(commit);
            }
        }
        for commit in pushed_by_run.iter().filter(|commit| exists(commit)) {
            self.report_addition(format!(
                "The new stash {}{} stays.",
                abbreviate(commit),
                self.of_repository()
            ));
        }
        // Stashes are dropped from the top, so the last one that was dropped goes back first.
        let mut restored = BTreeSet::new();
        for change in self.changes.iter().rev().flat_map(|change| &change.refs) {
            if let ChangedRef::StashDropped { commit, message } = change
                && !exists(commit)
                && !pushed_by_run.contains(commit)
                && restored.insert(commit)
            {
                self.push_stash(&Stash {
                    commit: commit.clone(),
                    message: message.clone(),
                });
            }
        }
    }

    fn push_stash(&mut self, stash: &Stash) {
        let what = format!("the stash `{}`{}", stash.message, self.of_repository());
        match self.add_if_complete(&stash.commit, || self.git.push_stash(stash)) {
            Ok(()) => self.report_recovery(what),
            Err(error) => self.report_failure(format!(
                "{what}, which was {}, could not be brought back: {error}",
                stash.commit
            )),
        }
    }

    fn report_moved_head(&mut self, current: &Refs) {
        let before = self.ref_changes().find_map(|change| match change {
            ChangedRef::HeadLeft { old } => Some(old),
            _ => None,
        });
        if let Some(before) = before
            && let Some(now) = current.branch.as_ref().or(current.head.as_ref())
            && before != now
        {
            self.report_addition(format!(
                "`HEAD`{} stays on `{}`; before the run it was on `{}`.",
                self.of_repository(),
                short_name(now),
                short_name(before)
            ));
        }
    }

    /// Describes a ref for people, given its full name.
    fn describe_ref(&self, name: &str) -> String {
        let of_repository = self.of_repository();
        if let Some(branch) = name.strip_prefix("refs/heads/") {
            format!("branch `{branch}`{of_repository}")
        } else if let Some(tag) = name.strip_prefix("refs/tags/") {
            format!("tag `{tag}`{of_repository}")
        } else {
            format!("ref `{name}`{of_repository}")
        }
    }
}

/// Shortens the full name of a branch, or the id of a commit.
fn short_name(branch_or_commit: &str) -> &str {
    branch_or_commit
        .strip_prefix("refs/heads/")
        .unwrap_or_else(|| abbreviate(branch_or_commit))
}

fn abbreviate(object: &str) -> &str {
    object.get(..12).unwrap_or(object)
}
