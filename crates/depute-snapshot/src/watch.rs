//! Notices what commands change in a project, and decides whose change that is.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt, io,
    path::Path,
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::Sandbox;
use depute_text as text;
use depute_types::{CommandChanges, Loss, LossCause, RunId, Step, ToolContext};
use parking_lot::Mutex;

use crate::{
    stat::{self, CLOCK_TICK},
    tracker::Tracker,
};

/// Records what commands change in one project. It does nothing until the first one.
pub struct Watch {
    project: Sandbox,
    git: Git,
    snapshots: Utf8PathBuf,
    state: Mutex<State>,
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch")
            .field("project", &self.project)
            .finish_non_exhaustive()
    }
}

#[derive(Default)]
struct State {
    tracker: Option<Tracker>,
    commands: BTreeMap<u64, Command>,
    /// The files that are being written by someone who records that.
    own_writes: BTreeMap<u64, Vec<Utf8PathBuf>>,
    /// The files that looks have found new since the running commands began.
    new_files: BTreeSet<Utf8PathBuf>,
    next_id: u64,
    /// When each run had its first command, in nanoseconds.
    first_commands: HashMap<RunId, i64>,
}

struct Command {
    caller: ToolContext,
    /// Whether another command has run beside it.
    had_company: bool,
    /// Whether some of what it may have changed could not be recorded.
    has_gap: bool,
}

/// A command that is running. Drop it when that has ended, where a thread may block.
#[must_use]
pub struct Watched {
    watch: Arc<Watch>,
    /// `None` if the project can't be watched.
    id: Option<u64>,
}

/// A write that is recorded by other means, and so is no command's. Drop it once that is done, where a thread may block.
#[must_use]
pub struct OwnWrite<'a> {
    watch: &'a Watch,
    id: u64,
}

impl Watch {
    /// Watches the base of `project`, less its denied folders. Its copies of the files lie in `snapshots` while it lives.
    pub fn new(project: Sandbox, git: Git, snapshots: Utf8PathBuf) -> Arc<Self> {
        Arc::new(Self {
            project,
            git,
            snapshots,
            state: Mutex::default(),
        })
    }

    /// Comes before a command, which must not start after an error. Its changes are recorded and noted in `caller`,
    /// or in the context of the whole run if other commands ran beside it.
    pub fn begin(self: &Arc<Self>, caller: &ToolContext) -> io::Result<Watched> {
        let mut state = self.state.lock();
        let run = &whole_run(caller).run;
        let is_first_of_run = !state.first_commands.contains_key(run);
        state
            .first_commands
            .entry(run.clone())
            .or_insert_with(|| stat::now() - CLOCK_TICK);
        // While only this run has commands, whatever changes is its own anyway.
        if state.commands.is_empty()
            || state
                .commands
                .values()
                .any(|other| whole_run(&other.caller).run != *run)
        {
            state.look();
        }
        let tracker = match state.tracker.take().map_or_else(
            || Tracker::start(&self.project, &self.git, &self.snapshots),
            Ok,
        ) {
            Ok(tracker) => state.tracker.insert(tracker),
            Err(error) => {
                record_gap(
                    caller,
                    &format!("no copy of it could be made in {}: {error}", self.snapshots),
                )?;
                return Ok(Watched {
                    watch: self.clone(),
                    id: None,
                });
            }
        };
        if is_first_of_run {
            record_oversized(caller, &tracker.oversized_folders())?;
        }
        let folder = tracker.folder().to_owned();

        let had_company = !state.commands.is_empty();
        if !had_company {
            state.new_files.clear();
        }
        let id = state.new_id();
        state.commands.insert(
            id,
            Command {
                caller: caller.clone(),
                had_company,
                has_gap: false,
            },
        );
        state.announce_runs();
        if let Err(error) = caller.record(Step::CommandBegan(&folder)) {
            state.commands.remove(&id);
            state.announce_runs();
            return Err(error);
        }
        for command in state.commands.values_mut() {
            command.had_company |= had_company;
        }
        Ok(Watched {
            watch: self.clone(),
            id: Some(id),
        })
    }

    /// The files and folders, relative to the project, whose last part is one of `names`. Ask while a command runs.
    pub fn paths_named(&self, names: &HashSet<&str>) -> Vec<Utf8PathBuf> {
        let state = self.state.lock();
        state
            .tracker
            .as_ref()
            .map(|tracker| tracker.paths_named(names))
            .unwrap_or_default()
    }

    /// The files and links, relative to the project, that have appeared since the running commands began.
    pub fn new_files(&self) -> BTreeSet<Utf8PathBuf> {
        let mut state = self.state.lock();
        let mut files = state.new_files.clone();
        if let Some(tracker) = &mut state.tracker {
            files.extend(tracker.new_files());
        }
        files
    }

    /// Comes before a write of these files, relative to the project.
    pub fn own_write(&self, paths: Vec<Utf8PathBuf>) -> OwnWrite<'_> {
        let mut state = self.state.lock();
        state.look_if_busy();
        let id = state.new_id();
        state.own_writes.insert(id, paths);
        OwnWrite { watch: self, id }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        let mut state = self.watch.state.lock();
        state.look();
        if let Some(command) = state
            .commands
            .remove(&id)
            .filter(|command| !command.has_gap)
        {
            // Without this step the record shows a gap, which is the safe thing to show.
            let _ = command.caller.record(Step::CommandEnded);
        }
        state.announce_runs();
    }
}

impl Drop for OwnWrite<'_> {
    fn drop(&mut self) {
        let mut state = self.watch.state.lock();
        state.look_if_busy();
        state.own_writes.remove(&self.id);
    }
}

impl State {
    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    /// When the earliest of the runs that have a command now had its first.
    fn since(&self) -> i64 {
        let first = |command: &Command| {
            self.first_commands
                .get(&whole_run(&command.caller).run)
                .copied()
        };
        self.commands.values().filter_map(first).min().unwrap_or(0)
    }

    fn announce_runs(&mut self) {
        let runs = self
            .commands
            .values()
            .map(|command| top_run(&command.caller))
            .collect();
        let since = self.since();
        if let Some(tracker) = &mut self.tracker {
            // This matters only after a kill, and the run's record then shows a gap.
            let _ = tracker.set_running(runs, since);
        }
    }

    fn look_if_busy(&mut self) {
        if !self.commands.is_empty() {
            self.look();
        }
    }

    /// Brings the snapshot up to date, and credits the running commands with the difference.
    fn look(&mut self) {
        let since = self.since();
        let Some(tracker) = &mut self.tracker else {
            return;
        };
        // A write makes the folders above its file too.
        let own_paths = self
            .own_writes
            .values()
            .flatten()
            .flat_map(|path| path.as_std_path().ancestors());
        let own = HashSet::<&Path>::from_iter(own_paths);
        tracker.look(since, &own, |changes| {
            let new = changes.files.iter().filter(|file| file.old.is_none());
            self.new_files.extend(new.map(|file| file.path.clone()));
            credit(&mut self.commands, changes);
        });
    }
}

/// Records the changes once for each run that has a command.
fn credit(commands: &mut BTreeMap<u64, Command>, changes: &CommandChanges) {
    if changes.is_empty() {
        return;
    }
    let mut credited = HashSet::new();
    for Command {
        caller,
        had_company,
        has_gap,
    } in commands.values_mut()
    {
        if !credited.insert(whole_run(caller).run.clone()) {
            continue;
        }
        let author = if *had_company {
            whole_run(caller)
        } else {
            &*caller
        };
        let files = changes
            .files
            .iter()
            .filter(|file| !file.is_ignored)
            .map(|file| &file.path);
        let losses = changes
            .losses
            .iter()
            .filter(|loss| !loss.is_unlisted)
            .map(|loss| &loss.path);
        for path in files.chain(losses) {
            author.note_changed(path);
        }
        // The user is warned through the caller, whose call has yet to end.
        if let Err(error) = author.record(Step::Commanded(changes)) {
            caller.warn(format!("what a command changed can't be undone: {error}"));
            *has_gap = true;
        }
        warn_of_losses(caller, &changes.losses);
    }
}

fn whole_run(caller: &ToolContext) -> &ToolContext {
    caller.whole_run.as_deref().unwrap_or(caller)
}

/// The run whose record has this caller's steps. A child that is resumed alone still has its parent's.
fn top_run(caller: &ToolContext) -> RunId {
    caller
        .run
        .lineage()
        .map_or_else(|| caller.run.clone(), |(run, _)| run)
}

fn record_gap(caller: &ToolContext, reason: &str) -> io::Result<()> {
    caller.warn(format!(
        "what commands change in the project can't be undone, since {reason}"
    ));
    let loss = Loss {
        path: Utf8PathBuf::new(),
        cause: LossCause::Unknown(reason.into()),
        is_unlisted: true,
    };
    caller.record(Step::Commanded(&CommandChanges {
        losses: vec![loss],
        ..CommandChanges::default()
    }))
}

fn warn_of_losses(caller: &ToolContext, losses: &[Loss]) {
    let mut unsaved = Vec::<&Utf8Path>::new();
    for Loss { path, cause, .. } in losses {
        match cause {
            LossCause::Destroyed | LossCause::Grown | LossCause::MovedTo(_) => unsaved.push(path),
            LossCause::Unknown(reason) => caller.warn(format!(
                "a command's change to `{path}` can't be undone, since {reason}"
            )),
            LossCause::MovedFrom(_)
            | LossCause::MovedIn
            | LossCause::ChangedLater
            | LossCause::Unwatched => {}
        }
    }
    if !unsaved.is_empty() {
        caller.warn(format!(
            "a command's change to {} can't be undone; readable files are saved up to 256 MiB each and 1 GiB in all, \
             while the disk has room",
            text::cut(&text::quoted(unsaved), 1000)
        ));
    }
}

fn record_oversized(caller: &ToolContext, folders: &[&str]) -> io::Result<()> {
    if folders.is_empty() {
        return Ok(());
    }
    let named = text::quoted(folders);
    let named = text::cut(&named, 1000);
    caller.warn(format!(
        "what commands change in {named} can't be undone, since there are too many files"
    ));
    let loss = |path: &&str| Loss {
        path: path.into(),
        cause: LossCause::Unwatched,
        is_unlisted: true,
    };
    let losses = folders.iter().map(loss).collect();
    caller.record(Step::Commanded(&CommandChanges {
        losses,
        ..CommandChanges::default()
    }))
}
