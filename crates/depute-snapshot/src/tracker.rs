//! Keeps the snapshots of one project up to date.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{Sandbox, ScratchFolder};
use depute_types::{CommandChanges, RunId};

use crate::{
    changes::Findings,
    entry::{Difference, Unlisted},
    events::Events,
    recovery::RecoveryInfo,
    scanner::Scanner,
    snapshot::Snapshot,
    tracked_tree::{OUTER_GIT_SNAPSHOT, PROJECT_SNAPSHOT, TrackedTree},
};

/// The snapshots of a project, and the events that say where they are out of date.
pub(crate) struct Tracker {
    events: Events,
    /// The absolute paths that were touched since the last update. `None` means any path.
    touched: Option<BTreeSet<PathBuf>>,
    /// The project, and then its git folder if that lies outside.
    trees: Vec<TrackedTree>,
    recovery: RecoveryInfo,
    /// Holds the snapshots. It is the last field, so that it is removed once nothing uses it.
    scratch: ScratchFolder,
}

impl Tracker {
    /// Takes the first snapshots, in a new folder within `parent`.
    pub(crate) fn start(project: &Sandbox, git: &Git, parent: &Utf8Path) -> io::Result<Self> {
        let scratch = ScratchFolder::new(parent)?;
        let root = project.base();
        let excluded = [project.denied(), &[scratch.path().to_owned()]].concat();
        let scanner = Scanner::new(project, git).without(&excluded);
        let outer_git_folder = scanner
            .layout()
            .map(|layout| layout.common.clone())
            .filter(|folder| !folder.starts_with(root));

        let mut roots = vec![root];
        if let Some(git_folder) = &outer_git_folder {
            roots.push(git_folder);
        }
        let mut events = Events::new(scratch.path(), &roots);
        let mut take_tree = |scanner, name| {
            let folder = scratch.path().join(name);
            TrackedTree::take(scanner, &folder, git, &mut |folders| events.watch(folders))
        };
        let mut trees = vec![take_tree(scanner, PROJECT_SNAPSHOT)?];
        if let Some(git_folder) = &outer_git_folder {
            trees.push(take_tree(
                Scanner::of_git_folder(git_folder),
                OUTER_GIT_SNAPSHOT,
            )?);
        }

        let recovery = RecoveryInfo {
            project: root.into(),
            excluded,
            outer_git_folder,
            runs: BTreeSet::new(),
            since: 0,
        };
        Ok(Self {
            events,
            touched: Some(BTreeSet::new()),
            trees,
            recovery,
            scratch,
        })
    }

    /// The folder that holds the snapshots.
    pub(crate) fn folder(&self) -> &Utf8Path {
        self.scratch.path()
    }

    fn project_snapshot(&self) -> &Snapshot {
        &self.trees[0].snapshot
    }

    /// The project's folders that have too many files to be tracked.
    pub(crate) fn oversized_folders(&self) -> Vec<&str> {
        self.project_snapshot()
            .all_entries()
            .filter(|(_, entry)| entry.unlisted == Some(Unlisted::TooMany))
            .map(|(path, _)| path.as_str())
            .collect()
    }

    /// Saves which runs now have a command running, in case this process is killed.
    pub(crate) fn set_running(&mut self, runs: BTreeSet<RunId>, since: i64) -> io::Result<()> {
        if runs == self.recovery.runs {
            return Ok(());
        }
        if runs.is_empty() {
            self.events.stop_activity_log();
        } else if self.recovery.runs.is_empty() {
            self.events.start_activity_log()?;
        }
        self.recovery.runs = runs;
        self.recovery.since = since;
        self.recovery.write(self.scratch.path())
    }

    /// The paths in the project, as of the last update, whose last component is one of `names`.
    pub(crate) fn paths_named(&self, names: &HashSet<&str>) -> Vec<Utf8PathBuf> {
        let has_name = |path: &str| {
            path.rsplit('/')
                .next()
                .is_some_and(|name| names.contains(name))
        };
        self.project_snapshot()
            .all_entries()
            .filter(|(path, _)| has_name(path))
            .map(|(path, _)| path.into())
            .collect()
    }

    /// The files and links that have appeared in the project since the last update. The next update
    /// still reports them.
    pub(crate) fn new_files(&mut self) -> Vec<Utf8PathBuf> {
        self.collect_events();
        let snapshot = &mut self.trees[0].snapshot;
        let touched = touched_within(snapshot.root(), self.touched.as_ref());
        let is_new_file = |difference: &Difference| {
            difference.old_file().is_none()
                && difference.new_file().is_some()
                && !difference.role().is_in_git_folder()
        };
        snapshot
            .differences_at(touched, &mut |folders| self.events.watch(folders))
            .into_iter()
            .filter(is_new_file)
            .filter_map(|difference| Utf8PathBuf::try_from(difference.path).ok())
            .collect()
    }

    fn collect_events(&mut self) {
        match (&mut self.touched, self.events.take_touched()) {
            (Some(touched), Some(more)) => touched.extend(more),
            _ => self.touched = None,
        }
    }

    /// Passes what has changed since the last update to `record`, and then brings the snapshots up
    /// to date, which frees the old versions.
    ///
    /// No command created a file that is older than `since`. The project's paths in `own_writes` are
    /// left out, because their changes are recorded by other means.
    pub(crate) fn update(
        &mut self,
        since: i64,
        own_writes: &HashSet<&Path>,
        record: impl FnOnce(&CommandChanges),
    ) {
        self.collect_events();
        let touched = self.touched.replace(BTreeSet::new());
        let is_by_command = |difference: &&Difference| {
            difference.role().is_in_git_folder() || !own_writes.contains(difference.path.as_path())
        };

        let mut changes = CommandChanges::default();
        let mut differences_by_tree = Vec::new();
        for tree in &mut self.trees {
            let paths = touched_within(tree.snapshot.root(), touched.as_ref());
            let mut differences = tree
                .snapshot
                .differences_at(paths, &mut |folders| self.events.watch(folders));
            tree.snapshot.save(&mut differences, |_| true);
            let by_commands: Vec<_> = differences.iter().filter(is_by_command).collect();
            let findings = Findings {
                by_commands: &by_commands,
                after_kill: &[],
                since,
            };
            tree.describe(&self.recovery.project, findings, &mut changes);
            differences_by_tree.push(differences);
        }
        record(&changes);

        // A failed write here matters only after a kill, and the run's record then shows a gap.
        for (tree, differences) in self.trees.iter_mut().zip(differences_by_tree) {
            let _ = tree.snapshot.advance(differences);
            if !changes.repositories.is_empty() {
                let _ = tree.repositories.save();
            }
        }
    }
}

/// Returns the `touched` paths that lie in `root`, relative to it. `None` gives the root itself.
fn touched_within(root: &Utf8Path, touched: Option<&BTreeSet<PathBuf>>) -> BTreeSet<PathBuf> {
    let Some(touched) = touched else {
        return BTreeSet::from([PathBuf::new()]);
    };
    touched
        .iter()
        .filter_map(|path| path.strip_prefix(root).ok())
        .map(Into::into)
        .collect()
}
