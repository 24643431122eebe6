//! Turns each step of a run into its lines in the record.

use std::{io, mem::take};

use depute_types::{Content, Edit, KeptChange, RunId, Step};

use super::Writer;
use crate::format::{Entry, Line, Start, StoredCommits, StoredEdit, StoredKept};

impl Writer {
    /// Adds a step's line to those that are `waiting`. A step about files is written at once, after those.
    pub(super) fn record_step(
        &self,
        run: &RunId,
        step: Step<'_>,
        waiting: &mut Vec<Line>,
    ) -> io::Result<()> {
        let entry = match step {
            Step::Writing(change) => {
                self.append_lines(take(waiting))?;
                return self.record_change(run, change);
            }
            Step::Commanded(changes) => {
                self.append_lines(take(waiting))?;
                return self.record_command(run, changes);
            }
            Step::Started(brief) => {
                let start = Start::from_brief(brief)
                    .ok_or_else(|| io::Error::other("the agent has no model"))?;
                Entry::Started(Box::new(start))
            }
            Step::Resumed(prompt) => {
                self.series.lock().clear();
                Entry::Resumed {
                    prompt: prompt.map(Into::into),
                    call: None,
                    by: None,
                }
            }
            Step::FollowedUp(call, prompt) => Entry::Resumed {
                prompt: Some(prompt.into()),
                call: Some(call),
                by: None,
            },
            Step::Switched(model, thinking_level) => Entry::Switched {
                model: model.clone(),
                thinking_level,
            },
            Step::Restricted(further) => Entry::Restricted {
                restrictions: Box::new(further.clone()),
            },
            Step::Told(text) | Step::Prompted(text) => Entry::Told {
                text: text.into(),
                prompt: matches!(step, Step::Prompted(_)),
            },
            Step::Mailed(text) => Entry::Mailed { text: text.into() },
            Step::TaskRephrased(text) => Entry::Rephrased {
                typed: None,
                text: text.into(),
            },
            Step::Rephrased { typed, text } => Entry::Rephrased {
                typed: Some(typed.into()),
                text: text.into(),
            },
            Step::Awaiting(id) => Entry::Awaiting { id: id.clone() },
            Step::Notified {
                ids,
                text,
                failed_commands,
            } => Entry::Notified {
                ids: ids.into(),
                text: text.into(),
                failed_commands: failed_commands.into(),
            },
            Step::Verified(verification) => Entry::Verified(verification.clone()),
            Step::Replied(message) => Entry::replied(message),
            Step::Bounded(bounds) => Entry::Bounded(bounds),
            Step::Summarised(text) => Entry::Summarised { text: text.into() },
            Step::Used(model, usage) => Entry::used(model, usage, false),
            Step::Unanswered(model, usage) => Entry::used(model, usage, true),
            Step::Calling(index) => Entry::Calling { index },
            Step::Called(index, result) => Entry::called(index, result),
            Step::Reopened(index) => Entry::Reopened { index },
            Step::Saw(path, digest) => Entry::Saw {
                path: path.into(),
                digest: digest.into(),
            },
            Step::Warned(text) => Entry::Warned { text: text.into() },
            Step::Finished(report) => Entry::Finished {
                status: report.status,
                error: report.error.clone(),
                output: report.output.iter().cloned().collect(),
                alone: report.ended_alone,
            },
            Step::Delivered => Entry::Delivered,
            Step::Waiting(cause) => Entry::Waiting {
                cause: cause.into(),
            },
            Step::Working => Entry::Working,
            Step::Phase(title) => Entry::Phase {
                title: title.into(),
            },
            Step::Rerun {
                script,
                void_calls,
                call,
            } => Entry::Rerun {
                script: script.cloned().map(Box::new),
                void_calls: void_calls.into(),
                call,
            },
            Step::ScriptCalling(key, command) => Entry::ScriptCalling {
                key: key.into(),
                command: command.map(Into::into),
            },
            Step::ScriptCalled(index, result) => Entry::ScriptCalled {
                index,
                result: result.cloned(),
            },
            Step::CommandBegan(snapshot) => Entry::CommandBegan {
                snapshot: snapshot.into(),
            },
            Step::CommandEnded => Entry::CommandEnded,
            Step::BackgroundCommandBegan(snapshot) => Entry::BackgroundCommandBegan {
                snapshot: snapshot.into(),
            },
            Step::BackgroundCommandEnded => Entry::BackgroundCommandEnded,
            Step::AddedFolderWatched(snapshot) => Entry::AddedFolderWatched {
                snapshot: snapshot.into(),
            },
            Step::AddedFolderRecorded => Entry::AddedFolderRecorded,
            Step::PutBack(edits) => Entry::PutBack {
                files: self.store_edits(edits)?,
            },
            Step::Copied => Entry::Copied,
            Step::Kept(change) => Entry::Kept(self.store_kept(change)?),
            Step::Imported => Entry::Imported,
            Step::Merging(edits) => Entry::Merging {
                files: self.store_edits(edits)?,
                pid: std::process::id(),
            },
            Step::Settled(outcome) => Entry::Settled {
                state: outcome.state,
                conflicts: outcome.conflicts.clone(),
                reason: outcome.reason.clone(),
            },
        };
        waiting.push(Line::new(run, entry));
        if matches!(step, Step::Kept(_) | Step::PutBack(_) | Step::Merging(_)) {
            self.append_durably(take(waiting))?;
        }
        Ok(())
    }

    fn store_kept(&self, change: &KeptChange) -> io::Result<StoredKept> {
        let mut commits = Vec::new();
        for kept in &change.commits {
            let mut large_files = Vec::new();
            for (path, bytes) in &kept.large_files {
                large_files.push((path.clone(), self.store(bytes)?));
            }
            let pack = self.store(&kept.pack)?;
            commits.push(StoredCommits {
                tree: kept.tree.clone(),
                refs: kept.refs.clone(),
                pack,
                large_files,
            });
        }
        Ok(StoredKept {
            files: self.store_edits(&change.edits)?,
            surprise: change.surprise.clone(),
            commits,
        })
    }

    /// Stores both versions of each file.
    pub(super) fn store_edits(&self, edits: &[Edit]) -> io::Result<Vec<StoredEdit>> {
        let mut stored = Vec::new();
        for edit in edits {
            let old = self.store_content(edit.old.as_ref())?;
            let new = self.store_content(edit.new.as_ref())?;
            stored.push(StoredEdit {
                folders: edit.folders,
                ..StoredEdit::new(edit.path.clone(), old, new)
            });
        }
        Ok(stored)
    }

    /// Stores one side of an edit, if the file exists on that side, and returns its digest and mode.
    pub(super) fn store_content(
        &self,
        content: Option<&Content>,
    ) -> io::Result<Option<(String, u32)>> {
        let Some(content) = content else {
            return Ok(None);
        };
        let digest = self.store(&content.bytes)?;
        Ok(Some((digest, content.mode)))
    }
}
