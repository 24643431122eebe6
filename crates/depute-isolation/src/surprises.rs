//! Finds where commands have taken away work of the user's that git has no copy of.

use std::collections::BTreeMap;

use depute_text as text;
use depute_types::{Content, MergedFile, Surprise};

use crate::{
    Error,
    edits::Change,
    examiner::{Examiner, Objects, is_version},
    renames::{Destinations, is_similar, lines_of},
    versions::{Index, with_bare_line_ends},
    written::digest,
};
use depute_diff::merge as lines;

/// Each takes a search through history.
const MAX_FILES_SEARCHED: usize = 50;

/// The surprises among the `changes` of one repository. `all` are the changes of the whole project.
pub(crate) fn lost_work(
    examiner: &Examiner<'_>,
    changes: &[&Change],
    all: &[Change],
) -> Result<Vec<Surprise>, Error> {
    let is_suspect =
        |it: &&Change| !examiner.written.explains(&it.edit) && !takes_back_own_work(examiner, it);
    let mut suspects = Vec::from_iter(changes.iter().copied().filter(is_suspect));
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let committed = examiner.files_of(examiner.repository.refs.head.as_deref())?;
    suspects.retain(|it| {
        it.edit.old.is_some() || committed.contains_key(&examiner.name(&it.edit.path))
    });
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let mut inquiry = Inquiry {
        examiner,
        committed,
        first_index: Index::read(
            &examiner.original,
            &examiner.repository.first_index(examiner.copy),
        ),
        last_index: examiner.last_index(),
        destinations: Destinations::new(all, examiner.written),
        has_reset: has_reset(examiner),
        searches_left: MAX_FILES_SEARCHED,
    };
    let objects = examiner.objects(&suspects, &inquiry.first_index, &inquiry.last_index)?;
    let mut by_loss = BTreeMap::<_, Vec<_>>::new();
    for (change, objects) in suspects.into_iter().zip(objects) {
        if let Some(loss) = inquiry.judge(change, &objects)? {
            by_loss
                .entry(loss)
                .or_default()
                .push(change.edit.path.clone());
        }
    }
    let surprise = |(loss, paths): (Loss, Vec<_>)| {
        let named = text::quoted(&paths);
        let named = text::cut(&named, 500);
        let reason = match loss {
            Loss::Removed => format!("a command removed {named}, which git doesn't have"),
            Loss::PutBack => {
                format!("a command took your uncommitted changes out of {named}, as a reset does")
            }
            Loss::LeftOut => {
                format!("a sparse checkout removed {named}, which git would show as deleted")
            }
        };
        Surprise {
            reason,
            paths,
            is_whole: false,
        }
    };
    Ok(by_loss.into_iter().map(surprise).collect())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Removed,
    PutBack,
    LeftOut,
}

/// The agent's earlier change of this file, if nobody has changed the file since.
fn own_work<'a>(examiner: &Examiner<'a>, change: &Change) -> Option<&'a MergedFile> {
    let own = examiner.copy.manifest.merged.get(&change.edit.path)?;
    (own.after == digest(bytes_of(&change.edit.old))).then_some(own)
}

/// Whether the agent made the file itself, or has put it back as it found it.
fn takes_back_own_work(examiner: &Examiner<'_>, change: &Change) -> bool {
    own_work(examiner, change)
        .is_some_and(|own| own.before.is_none() || own.before == digest(bytes_of(&change.edit.new)))
}

fn bytes_of(content: &Option<Content>) -> Option<&[u8]> {
    content.as_ref().map(|it| it.bytes.as_slice())
}

/// Whether there was a reset in the copy, or a stash.
fn has_reset(examiner: &Examiner<'_>) -> bool {
    let Some((git, refs)) = examiner.left else {
        return false;
    };
    if refs
        .stashes
        .iter()
        .any(|stash| !examiner.repository.refs.stashes.contains(stash))
    {
        return true;
    }
    let log = git.reflog("HEAD").unwrap_or_default();
    let earlier = examiner.repository.log_length;
    log[..log.len().saturating_sub(earlier)]
        .iter()
        .any(|(_, message)| message.starts_with("reset:"))
}

struct Inquiry<'a> {
    examiner: &'a Examiner<'a>,
    /// The object of each file in the commit that the copy began on.
    committed: BTreeMap<String, String>,
    first_index: Index,
    last_index: Index,
    destinations: Destinations<'a>,
    has_reset: bool,
    searches_left: usize,
}

impl Inquiry<'_> {
    fn judge(&mut self, change: &Change, objects: &Objects) -> Result<Option<Loss>, Error> {
        let name = self.examiner.name(&change.edit.path);
        let at_head = self.committed.get(&name).cloned();
        let staged = self.first_index.entry(&name).cloned();
        // Neither a file outside a sparse checkout nor one with a merge's markers is work of the user's.
        if staged
            .as_ref()
            .is_some_and(|entry| entry.is_absent || entry.is_unmerged)
        {
            return Ok(None);
        }
        if change.edit.new.is_none()
            && self
                .last_index
                .entry(&name)
                .is_some_and(|entry| entry.is_absent)
        {
            return Ok(Some(Loss::LeftOut));
        }
        let has_same_content = objects
            .old
            .iter()
            .any(|object| objects.new.contains(object));
        if has_same_content || is_version(&objects.old, at_head.as_ref()) {
            return Ok(None);
        }
        if at_head.is_none() && self.was_removed(change) {
            return Ok(Some(Loss::Removed));
        }
        let staged = staged.map(|entry| entry.object);
        let is_known_version = at_head
            .iter()
            .chain(&staged)
            .any(|object| objects.new.contains(object));
        let blob = at_head
            .as_ref()
            .and_then(|object| self.examiner.original.read_blob(object).ok());
        if own_work(self.examiner, change).is_some_and(|own| own.before == digest(blob.as_deref()))
        {
            return Ok(None);
        }
        let is_put_back = is_known_version
            || blob.is_some_and(|blob| self.was_put_back_and_changed(change, &name, blob))
            || self.is_older_version(&name, &objects.new)?;
        Ok(is_put_back.then_some(Loss::PutBack))
    }

    /// Whether a command removed the file, even if a file tool has made another of that name since.
    fn was_removed(&self, change: &Change) -> bool {
        let is_replaced = |(old, new)| {
            self.examiner.written.began_with(&change.edit.path, None) && !is_similar(old, new)
        };
        let is_gone = change
            .edit
            .old
            .as_ref()
            .zip(change.edit.new.as_ref())
            .is_none_or(is_replaced);
        is_gone && !self.destinations.has(change)
    }

    /// Whether any commit has one of these objects at this path.
    fn is_older_version(&mut self, name: &str, objects: &[String]) -> Result<bool, Error> {
        if objects.is_empty() || self.searches_left == 0 {
            return Ok(false);
        }
        self.searches_left -= 1;
        let git = &self.examiner.original;
        let known = git.existing(objects.iter().map(String::as_str))?;
        Ok(known
            .iter()
            .any(|object| git.has_committed(name.as_ref(), object).unwrap_or(false)))
    }

    /// Whether the file went back to its committed `blob`, and was then edited, renamed or removed.
    ///
    /// The user's lines are gone after that, but so they are after an edit of just those lines. So it also takes a sign
    /// of the way back: a place that is as it was committed, or a trace in git or in the file tools' log.
    fn was_put_back_and_changed(&self, change: &Change, name: &str, blob: Vec<u8>) -> bool {
        let Some(old) = &change.edit.old else {
            return false;
        };
        let committed = Content::from((blob, old.mode));
        let (in_old, in_new) = (lines_of(Some(old)), lines_of(change.edit.new.as_ref()));
        let in_committed = lines_of(Some(&committed));
        let users_lines = Vec::from_iter(in_old.difference(&in_committed));
        if users_lines
            .iter()
            .any(|line| in_new.contains(*line) || self.destinations.has_gained(line))
        {
            return false;
        }
        let Some(new) = &change.edit.new else {
            return !self.destinations.has_bytes(&old.bytes)
                && (self.has_reset || self.destinations.has_bytes(&committed.bytes));
        };
        let has_trace = self.was_checked_out(name)
            || self
                .examiner
                .written
                .began_with(&change.edit.path, Some(&committed.bytes));
        let versions = [&committed, old, new];
        if versions
            .iter()
            .any(|it| !it.is_text() || it.bytes.len() > lines::MAX_TEXT_BYTES)
        {
            return has_trace;
        }
        let texts = versions.map(|it| with_bare_line_ends(it).unwrap_or(it.bytes.clone()));
        let reverted = lines::reverted_hunks(lines::Sides {
            base: &texts[0],
            ours: &texts[1],
            theirs: &texts[2],
        });
        match users_lines.is_empty() {
            // The user only removed or repeated lines.
            true => !reverted.is_empty() && !reverted.contains(&false),
            false => reverted.contains(&true) || has_trace || self.has_reset,
        }
    }

    /// Whether git has written the file anew from the version that it had staged or committed.
    fn was_checked_out(&self, name: &str) -> bool {
        let (Some(first), Some(last)) = (self.first_index.entry(name), self.last_index.entry(name))
        else {
            return false;
        };
        first != last
            && (last.object == first.object || Some(&last.object) == self.committed.get(name))
    }
}
