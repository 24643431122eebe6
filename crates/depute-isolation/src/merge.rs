//! Brings changes into a tree that may have changed too, all or nothing.

use std::{
    collections::{BTreeMap, HashMap},
    io::ErrorKind,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_snapshot::MAX_FILE_BYTES;
use depute_types::{Content, Edit, Isolation, IsolationState, Recorder, RunId, Step};

use crate::Error;
use depute_diff::merge::{self as lines, MAX_TEXT_BYTES, MergedText, Sides};

/// The tree as the edits that are planned so far would leave it.
struct Planned<'a> {
    tree: &'a Sandbox,
    files: HashMap<Utf8PathBuf, Option<Content>>,
    /// Whether a conflict is written out, and stops nothing.
    markers: bool,
}

pub(crate) fn merge(
    tree: &Sandbox,
    changes: &[(&RunId, &[Edit])],
    markers: bool,
    recorder: Option<&dyn Recorder>,
) -> Result<Vec<Isolation>, Error> {
    let record = |id, step: Step<'_>| {
        recorder
            .map_or(Ok(()), |it| it.record(id, step))
            .map_err(Error::Record)
    };
    let files = |change: &[Edit]| Vec::from_iter(change.iter().map(|edit| edit.path.clone()));
    let mut outcomes = Vec::from_iter(
        changes
            .iter()
            .map(|(_, change)| Isolation::new(IsolationState::Kept, files(change))),
    );
    let (mut planned, mut written) = (
        Planned {
            tree,
            files: HashMap::new(),
            markers,
        },
        Vec::new(),
    );
    let mut attempt = || {
        let plan =
            |(&(id, change), outcome): (_, &mut Isolation)| planned.plan(id, change, outcome);
        let plans = changes
            .iter()
            .zip(&mut outcomes)
            .map(plan)
            .collect::<Result<Vec<_>, _>>()?;
        if !markers && outcomes.iter().any(|it| !it.conflicts.is_empty()) {
            return Ok(false);
        }
        for (((id, _), plan), outcome) in changes.iter().zip(plans).zip(&mut outcomes) {
            record(id, Step::Merging(&plan))?;
            for edit in plan {
                if !write(tree, &edit)? {
                    if markers {
                        return Err(Error::InTheWay(edit.path));
                    }
                    outcome.conflicts = vec![edit.path];
                    return Ok(false);
                }
                written.push(edit);
            }
        }
        Ok::<_, Error>(true)
    };
    let attempted = attempt();
    if !matches!(attempted, Ok(true)) {
        for Edit {
            path,
            old,
            new,
            folders,
            ..
        } in written.into_iter().rev()
        {
            let mut back = Edit::new(path, new, old);
            back.folders = folders;
            write(tree, &back)?;
        }
    }
    for ((id, _), outcome) in changes.iter().zip(&mut outcomes) {
        match &attempted {
            Ok(true) => outcome.state = IsolationState::Applied,
            Ok(false) if outcome.conflicts.is_empty() => {}
            Ok(false) => outcome.state = IsolationState::Conflict,
            Err(error) => outcome.reason = Some(error.to_string()),
        }
        record(id, Step::Settled(outcome))?;
    }
    Ok(outcomes)
}

pub(crate) fn read(tree: &Sandbox, path: &Utf8Path) -> Result<Option<Content>, Error> {
    Ok(tree
        .entry(path)?
        .content(MAX_FILE_BYTES)?
        .map(Content::from))
}

/// Makes the edit, unless the file is no longer its `old` one, or a folder or a file is in the way.
fn write(tree: &Sandbox, edit: &Edit) -> Result<bool, Error> {
    let entry = tree.entry(&edit.path)?;
    let Some(_turn) = entry.lock()? else {
        return Ok(false);
    };
    if read(tree, &edit.path)? != edit.old {
        return Ok(false);
    }
    match entry.set(edit.new.as_ref().map(|it| (&it.bytes[..], Some(it.mode)))) {
        Err(depute_sandbox::Error::Io(_, error)) if error.kind() == ErrorKind::IsADirectory => {
            return Ok(false);
        }
        written => written?,
    }
    tree.remove_folders_above(
        &edit.path,
        if edit.new.is_none() { edit.folders } else { 0 },
    );
    Ok(true)
}

impl Planned<'_> {
    /// The edits that bring `change` in. Removals come first, to make way. Its conflicts go to `outcome`.
    fn plan(
        &mut self,
        id: &RunId,
        change: &[Edit],
        outcome: &mut Isolation,
    ) -> Result<Vec<Edit>, Error> {
        self.note_misspelt(change);
        let mut edits = Vec::new();
        for Edit {
            path,
            old,
            new,
            folders,
            ..
        } in change
        {
            let ours = self.now(path)?;
            let merged = three_ways(old, &ours, new, id);
            if let Some(collision) = collision(&merged, &ours, new, id) {
                outcome.conflicts.push(path.clone());
                outcome.hunks.insert(path.clone(), collision);
            }
            match merged {
                Merged::Clean(merged) => edits.push(self.edit(path, merged, *folders)?),
                _ if !self.markers => {}
                Merged::Marked(marked) => edits.push(self.edit(path, Some(marked), 0)?),
                // The version that is left keeps the file, or else each gets one.
                Merged::Unmarkable if new.is_none() || ours.is_none() => {
                    edits.push(self.edit(path, ours.or(new.clone()), 0)?)
                }
                Merged::Unmarkable => {
                    let place = Utf8PathBuf::from(format!("{path}{}", Isolation::THEIRS));
                    if new.as_ref().is_some_and(Content::is_text) || self.now(&place)?.is_some() {
                        return Err(Error::InTheWay(path.clone()));
                    }
                    edits.push(self.edit(&place, new.clone(), 0)?);
                }
            }
        }
        let mut edits = one_for_each_file(edits);
        edits.retain(|edit| edit.old != edit.new);
        edits.sort_by_key(|edit| edit.new.is_some());
        Ok(edits)
    }

    /// Where letter case is ignored, the new name of a file that only changes its case opens the old file. The plan
    /// must not take that for the new one.
    fn note_misspelt(&mut self, change: &[Edit]) {
        let mut spellings = HashMap::<_, Vec<_>>::new();
        for edit in change {
            spellings
                .entry(edit.path.as_str().to_lowercase())
                .or_default()
                .push(&edit.path);
        }
        let twins = spellings
            .into_values()
            .filter(|paths| paths.len() > 1)
            .flatten();
        for path in twins.filter(|path| !self.tree.has_exact_name(path)) {
            self.files.entry(path.clone()).or_insert(None);
        }
    }

    fn now(&self, path: &Utf8Path) -> Result<Option<Content>, Error> {
        self.files
            .get(path)
            .map_or_else(|| read(self.tree, path), |planned| Ok(planned.clone()))
    }

    /// `gone` is how many folders go with the file if it is removed.
    fn edit(&mut self, path: &Utf8Path, new: Option<Content>, gone: usize) -> Result<Edit, Error> {
        let mut edit = Edit::new(path, self.now(path)?, new);
        edit.folders = if edit.new.is_none() {
            gone
        } else {
            missing_folders(self.tree.base(), path)
        };
        self.files.insert(path.into(), edit.new.clone());
        Ok(edit)
    }
}

/// A change that is applied again after an undo may consist of several rounds of edits.
fn one_for_each_file(edits: Vec<Edit>) -> Vec<Edit> {
    let mut by_path = BTreeMap::<Utf8PathBuf, Edit>::new();
    for mut edit in edits {
        if let Some(earlier) = by_path.remove(&edit.path) {
            edit.old = earlier.old;
        }
        by_path.insert(edit.path.clone(), edit);
    }
    by_path.into_values().collect()
}

/// What collides in one file, if anything does, for whoever is to settle that.
fn collision(
    merged: &Merged,
    ours: &Option<Content>,
    theirs: &Option<Content>,
    id: &RunId,
) -> Option<String> {
    let words = match (merged, ours, theirs) {
        (Merged::Clean(_), ..) => return None,
        (Merged::Marked(marked), ..) => {
            match lines::conflicting_hunks(&marked.bytes, id.as_str()) {
                none if none.is_empty() => "Each gave it another mode.\n",
                hunks => return Some(hunks),
            }
        }
        (_, None, _) => "The project has removed it, and the agent changed it.\n",
        (_, _, None) => "The agent removed it, and the project has changed it.\n",
        _ => "Both changed it, and it can't be merged by lines.\n",
    };
    Some(words.into())
}

/// How many of the folders above `path` the tree lacks.
pub(crate) fn missing_folders(root: &Utf8Path, path: &Utf8Path) -> usize {
    path.ancestors()
        .skip(1)
        .take_while(|folder| !root.join(folder).is_dir())
        .count()
}

/// What comes of merging one file.
enum Merged {
    /// It becomes this, or goes.
    Clean(Option<Content>),
    /// It conflicts, and this has both sides between markers. Of two modes, it has the agent's.
    Marked(Content),
    /// It conflicts, and one side is gone, a link or no text.
    Unmarkable,
}

fn three_ways(
    base: &Option<Content>,
    ours: &Option<Content>,
    theirs: &Option<Content>,
    id: &RunId,
) -> Merged {
    if let Some(whole) = (Sides { base, ours, theirs }).pick() {
        return Merged::Clean(whole.clone());
    }
    let (Some(ours), Some(theirs)) = (ours, theirs) else {
        return Merged::Unmarkable;
    };
    let all = || [ours, theirs].into_iter().chain(base);
    if all().any(|it| it.mode == Content::LINK) {
        return Merged::Unmarkable;
    }
    let mode = Sides {
        base: base.as_ref().map(|it| it.mode),
        ours: Some(ours.mode),
        theirs: Some(theirs.mode),
    }
    .pick()
    .flatten();
    let sides = Sides {
        base: base.as_ref().map_or(&[][..], |it| &it.bytes),
        ours: &ours.bytes,
        theirs: &theirs.bytes,
    };
    let bytes = match sides.pick() {
        Some(bytes) => MergedText::Clean(bytes.to_vec()),
        None if all().all(|it| it.is_text() && it.bytes.len() <= MAX_TEXT_BYTES) => {
            lines::merge(sides, id.as_str())
        }
        None => return Merged::Unmarkable,
    };
    match (bytes, mode) {
        (MergedText::Clean(bytes), Some(mode)) => Merged::Clean(Some((bytes, mode).into())),
        (MergedText::Clean(bytes) | MergedText::Conflicted(bytes), mode) => {
            Merged::Marked((bytes, mode.unwrap_or(theirs.mode)).into())
        }
    }
}
