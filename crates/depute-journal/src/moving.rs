//! Brings a run's files to other versions, for an undo, a redo, or a merge that was cut short.

use std::collections::{BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use serde::Serialize;

use crate::changes::{self, Attempt, Changes, Fault, State};

/// A file that undoing or redoing did not bring back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Left {
    /// The file.
    pub path: Utf8PathBuf,
    /// Why.
    pub reason: String,
}

/// What a file is to become, and why that is not all that was wanted.
pub(crate) type Aim = (State, Option<&'static str>);

/// What came of moving files.
#[derive(Default)]
pub(crate) struct Moved {
    /// Every file that was changed, which some that are left are too.
    pub(crate) touched: Vec<Utf8PathBuf>,
    left: Vec<Left>,
}

impl Moved {
    /// Those that got all the way, and the rest.
    pub(crate) fn sorted(&self) -> (Vec<Utf8PathBuf>, Vec<Left>) {
        let short = HashSet::<&Utf8PathBuf>::from_iter(self.left.iter().map(|it| &it.path));
        let mut done = Vec::from_iter(self.touched.iter().filter(|path| !short.contains(path)).cloned());
        let mut left = self.left.clone();
        done.sort();
        left.sort_by(|one, other| one.path.cmp(&other.path));
        (done, left)
    }
}

/// Brings each file to what `aim` makes of its present state. Removals come first, to make way.
pub(crate) fn move_files<'a>(
    files: impl Iterator<Item = (&'a Utf8PathBuf, &'a Changes)>,
    (project, folder): (&Sandbox, &Utf8Path),
    dry_run: bool,
    aim: impl Fn(&Changes, &State) -> Aim,
) -> Moved {
    let (mut moved, mut steps) = (Moved::default(), Vec::new());
    let mut leave = |path: &Utf8Path, reason: String| moved.left.push(Left { path: path.into(), reason });
    for (path, changes) in files {
        match changes::state(project, path) {
            Ok(now) => steps.push((path, changes, aim(changes, &now), now)),
            Err(fault) => leave(path, fault.to_string()),
        }
    }
    steps.sort_by_key(|(_, _, (target, _), _)| target.is_some());
    let gone = Vec::from_iter(
        steps.iter().filter(|(_, _, (target, _), _)| target.is_none() && !dry_run).map(|it| (it.0, it.1)),
    );
    for (index, (path, changes, (target, shortfall), now)) in steps.into_iter().enumerate() {
        let take = || {
            let bytes = target.as_ref().map(|version| changes.bytes(version, folder)).transpose()?;
            let entry = project.entry(path)?;
            if !dry_run {
                let _turn = entry.lock()?;
                (changes::state(project, path)? == now).then_some(()).ok_or("it has just changed")?;
                entry.set(bytes.as_deref().zip(target.as_ref().map(|it| it.mode)))?;
            }
            Ok::<_, Fault>(())
        };
        let taken = if target == now { Ok(()) } else { take().map(|()| moved.touched.push(path.clone())) };
        if index + 1 == gone.len() {
            remove_folders(
                project,
                gone.iter().flat_map(|&(path, changes)| changes.attempts.iter().map(move |it| (path, it))),
            );
        }
        taken
            .err()
            .map(|fault| fault.to_string())
            .or(shortfall.map(Into::into))
            .into_iter()
            .for_each(|why| leave(path, why));
    }
    moved
}

/// Those that came or went with these attempts, the deepest first. One that holds something now stays.
pub(crate) fn remove_folders<'a>(
    project: &Sandbox,
    attempts: impl Iterator<Item = (&'a Utf8PathBuf, &'a Attempt)>,
) {
    let inside =
        BTreeSet::from_iter(attempts.flat_map(|(path, attempt)| path.ancestors().take(attempt.folders)));
    let mut inside = Vec::from_iter(inside);
    inside.sort_by_key(|path| std::cmp::Reverse(path.iter().count()));
    inside.into_iter().for_each(|path| project.remove_folders_above(path, 1));
}
