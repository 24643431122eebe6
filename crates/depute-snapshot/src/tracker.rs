//! Keeps the snapshots of one project up to date.

use std::{
    collections::{BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{Sandbox, ScratchFolder};
use depute_types::{CommandChanges, RunId};
use serde::{Deserialize, Serialize};

use crate::{
    changes::{Describer, Look},
    events::Events,
    repositories::Repositories,
    scanner::{Scanner, Unlisted},
    snapshot::{BeforeListing, Snapshot},
};

pub(crate) const TREE: &str = "tree";
pub(crate) const OUTER_GIT_FOLDER: &str = "git";
const HANDOVER: &str = "handover.json";

/// What a later process needs in order to finish the work of one that was killed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Handover {
    pub(crate) project: Utf8PathBuf,
    pub(crate) excluded: Vec<Utf8PathBuf>,
    /// The repository's git folder, where that lies outside the project.
    pub(crate) outer_git_folder: Option<Utf8PathBuf>,
    /// The runs that have a command running.
    pub(crate) runs: BTreeSet<RunId>,
    /// When the earliest of them had its first command, in nanoseconds.
    pub(crate) since: i64,
}

impl Handover {
    pub(crate) fn read(folder: &Utf8Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(HANDOVER))?)?)
    }

    pub(crate) fn write(&self, folder: &Utf8Path) -> io::Result<()> {
        let file = folder.join(HANDOVER);
        // Some file systems wait for the disk when a file is replaced, so the usual case removes it and makes it anew.
        if self.runs.is_empty() {
            return fs::remove_file(file);
        }
        let draft = file.with_extension("draft");
        fs::write(&draft, serde_json::to_vec(self)?)?;
        fs::rename(draft, file)
    }
}

/// One tree's snapshot, with the repositories in it.
pub(crate) struct Area {
    pub(crate) snapshot: Snapshot,
    pub(crate) repositories: Repositories,
}

impl Area {
    fn take(
        scanner: Scanner,
        folder: &Utf8Path,
        git: &Git,
        before_listing: BeforeListing<'_>,
    ) -> io::Result<Self> {
        let snapshot = Snapshot::take_watching(scanner, folder, |_| true, before_listing)?;
        Ok(Self {
            repositories: Repositories::find(&snapshot, git, folder)?,
            snapshot,
        })
    }

    /// Adds what a look at it found to `changes`.
    pub(crate) fn describe(
        &mut self,
        project: &Utf8Path,
        look: &Look<'_>,
        changes: &mut CommandChanges,
    ) {
        let described = Describer::describe(&self.snapshot, look);
        changes.files.extend(described.files);
        changes.folders.extend(described.folders);
        changes.losses.extend(described.losses);
        for mut repository in self.repositories.update(&self.snapshot, look) {
            if self.snapshot.root() != project {
                repository.folder = self
                    .snapshot
                    .root()
                    .components()
                    .chain(repository.folder.components())
                    .collect();
            }
            changes.repositories.push(repository);
        }
    }
}

pub(crate) struct Tracker {
    events: Events,
    /// The touched paths that `events` has reported and no look has covered yet. `None` means any path.
    pending: Option<BTreeSet<PathBuf>>,
    /// The project, and then any git folder outside it.
    areas: Vec<Area>,
    handover: Handover,
    /// It comes last, so that it is removed once nothing uses it.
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
            .filter(|it| !it.starts_with(root));

        let roots = Vec::from_iter([root].into_iter().chain(outer_git_folder.as_deref()));
        let mut events = Events::new(scratch.path(), &roots);
        let mut watch = |folders| events.watch(folders);
        let mut areas = vec![Area::take(
            scanner,
            &scratch.path().join(TREE),
            git,
            &mut watch,
        )?];
        if let Some(folder) = &outer_git_folder {
            let scanner = Scanner::of_git_folder(folder);
            areas.push(Area::take(
                scanner,
                &scratch.path().join(OUTER_GIT_FOLDER),
                git,
                &mut watch,
            )?);
        }
        let handover = Handover {
            project: root.into(),
            excluded,
            outer_git_folder,
            runs: BTreeSet::new(),
            since: 0,
        };
        Ok(Self {
            events,
            pending: Some(BTreeSet::new()),
            areas,
            handover,
            scratch,
        })
    }

    pub(crate) fn folder(&self) -> &Utf8Path {
        self.scratch.path()
    }

    /// The project's folders that have too many files to be followed.
    pub(crate) fn oversized_folders(&self) -> Vec<&str> {
        let entries = self.areas[0].snapshot.entries_within(Path::new(""));
        entries
            .filter(|(_, entry)| entry.unlisted == Some(Unlisted::TooMany))
            .map(|(path, _)| path.as_str())
            .collect()
    }

    /// Says which runs have a command running from now on, in case this process is killed.
    pub(crate) fn set_running(&mut self, runs: BTreeSet<RunId>, since: i64) -> io::Result<()> {
        if runs == self.handover.runs {
            return Ok(());
        }
        if runs.is_empty() {
            self.events.stop_lifeline();
        } else if self.handover.runs.is_empty() {
            self.events.start_lifeline()?;
        }
        self.handover.runs = runs;
        self.handover.since = since;
        self.handover.write(self.scratch.path())
    }

    /// The paths in the project, as of the last look, whose last part is one of `names`.
    pub(crate) fn paths_named(&self, names: &HashSet<&str>) -> Vec<Utf8PathBuf> {
        let paths = self.areas[0]
            .snapshot
            .entries_within(Path::new(""))
            .map(|(path, _)| path.as_str());
        let is_named = |path: &&str| {
            path.rsplit('/')
                .next()
                .is_some_and(|name| names.contains(name))
        };
        paths.filter(is_named).map(Into::into).collect()
    }

    /// The files and links that have appeared in the project since the last look. The next look still finds them.
    pub(crate) fn new_files(&mut self) -> Vec<Utf8PathBuf> {
        self.collect_events();
        let snapshot = &mut self.areas[0].snapshot;
        let touched = touched_within(snapshot.root(), self.pending.as_ref());
        let differences =
            snapshot.differences_at(touched, &mut |folders| self.events.watch(folders));
        differences
            .into_iter()
            .filter(|it| it.old_file().is_none() && it.new_file().is_some() && !it.role().is_gits())
            .filter_map(|it| Utf8PathBuf::try_from(it.path).ok())
            .collect()
    }

    fn collect_events(&mut self) {
        match (&mut self.pending, self.events.take_touched()) {
            (Some(pending), Some(touched)) => pending.extend(touched),
            _ => self.pending = None,
        }
    }

    /// Finds what has changed since the last look, has `record` take that, and brings the snapshots up to date.
    ///
    /// Files that were born before `since` are no command's making. The `own` paths in the project are left out,
    /// since their changes are recorded by other means.
    pub(crate) fn look(
        &mut self,
        since: i64,
        own: &HashSet<&Path>,
        record: impl FnOnce(&CommandChanges),
    ) {
        self.collect_events();
        let touched = self.pending.replace(BTreeSet::new());
        let mut changes = CommandChanges::default();
        let mut all_differences = Vec::new();
        for area in &mut self.areas {
            let paths = touched_within(area.snapshot.root(), touched.as_ref());
            let mut differences = area
                .snapshot
                .differences_at(paths, &mut |folders| self.events.watch(folders));
            area.snapshot.save(&mut differences, |_| true);
            let of_commands = differences
                .iter()
                .filter(|it| it.role().is_gits() || !own.contains(it.path.as_path()));
            let look = Look {
                differences: &Vec::from_iter(of_commands),
                later: &[],
                since,
            };
            area.describe(&self.handover.project, &look, &mut changes);
            all_differences.push(differences);
        }
        record(&changes);
        // What can't be written here matters only after a kill, and the run's record then shows a gap.
        for (area, differences) in self.areas.iter_mut().zip(all_differences) {
            let _ = area.snapshot.advance(differences);
            if !changes.repositories.is_empty() {
                let _ = area.repositories.save();
            }
        }
    }
}

/// Those of the `touched` paths that lie in `root`, relative to it. Without a list, that is all of `root`.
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
