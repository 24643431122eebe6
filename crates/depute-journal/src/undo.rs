use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Location, Sandbox};
use depute_types::{Message, Transcript};
use serde::Serialize;

use crate::{
    JournalError, Record,
    format::{self, Change},
};

/// What came of undoing a run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// The files that are again as they were before the run, or gone if it made them.
    pub reverted: Vec<Utf8PathBuf>,
    /// The files that are not.
    pub left: Vec<Left>,
    /// Whether the run had commands, whose edits stay.
    pub had_commands: bool,
}

/// A file that undoing did not bring back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Left {
    /// The file.
    pub path: Utf8PathBuf,
    /// Why.
    pub reason: String,
}

type Fault = Box<dyn std::error::Error>;

impl Record {
    pub(crate) fn undo(&self) -> Result<Undone, JournalError> {
        let sandbox = Sandbox::new(&self.project)?;
        self.remove_drafts(&sandbox);
        let mut undone = Undone { had_commands: ran_commands(&self.root), ..Undone::default() };
        for (path, changes) in &self.changes {
            match locate(&sandbox, path).and_then(|file| self.revert(&file, changes)) {
                Ok(changed) => undone.reverted.extend(changed.then(|| path.clone())),
                Err(reason) => undone.left.push(Left { path: path.clone(), reason: reason.to_string() }),
            }
        }
        let changes = self.changes.values().flatten();
        let made: BTreeSet<_> =
            changes.flat_map(|change| change.path.ancestors().skip(1).take(change.new_folders)).collect();
        // Deepest first. One that holds something else now stays.
        for folder in made.into_iter().rev().filter_map(|folder| locate(&sandbox, folder).ok()) {
            let _ = folder.remove_empty_folder();
        }
        Ok(undone)
    }

    /// Clears away what a killed process left half written.
    pub(crate) fn remove_drafts(&self, sandbox: &Sandbox) {
        let last_changes = self.changes.values().filter_map(|changes| changes.last());
        for (file, pid) in
            last_changes.filter_map(|change| Some((sandbox.locate(&change.path).ok()?, change.pid)))
        {
            let _ = file.remove_drafts(pid);
        }
    }

    /// Steps back through the changes for as long as nobody else's lies between, and says whether the file changed.
    fn revert(&self, file: &Location, changes: &[Change]) -> Result<bool, Fault> {
        let now = file.mode()?.map(|_| file.read(1 << 30)).transpose()?.map(|bytes| format::digest(&bytes));
        let (mut state, mut oldest) = (&now, None);
        for (index, change) in changes.iter().enumerate().rev() {
            if state.as_ref() == Some(&change.new) {
                (state, oldest) = (&change.old, Some(index));
            } else if change.landed || *state != change.old {
                break;
            }
        }
        match (oldest, state) {
            // The file tools never change a mode, so one that differs now is someone else's doing.
            (Some(index), Some(digest)) => file.replace(&self.version(digest, &changes[..index])?, None)?,
            (Some(_), None) => file.remove()?,
            (None, _) => {}
        }
        match (changes.first().is_some_and(|first| first.old == *state), oldest) {
            (true, _) => Ok(oldest.is_some()),
            (false, None) => Err("it changed after the run wrote it, so it was left alone".into()),
            (false, Some(_)) => {
                Err("something else changed it during the run, so only the edits since were undone".into())
            }
        }
    }
}

fn locate(sandbox: &Sandbox, path: &Utf8Path) -> Result<Location, Fault> {
    Some(sandbox.locate(path)?)
        .filter(|it| it.in_base() == Some(path))
        .ok_or_else(|| "a link has taken its place".into())
}

fn ran_commands(agent: &Transcript) -> bool {
    let calls_bash = |message: &Message| matches!(message, Message::Assistant(it) if it.calls.iter().any(|call| call.name == "bash"));
    agent.messages.iter().any(|message| calls_bash(message)) || agent.children.iter().any(ran_commands)
}
