//! Notices what commands change in a project, and decides whose change that is.

mod warnings;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt, io,
    path::Path,
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::Sandbox;
use depute_types::{CommandChanges, RunId, Step, ToolContext};
use parking_lot::Mutex;

use crate::{
    stat::{self, CLOCK_TICK},
    tracker::Tracker,
};

/// Records what commands change in one project. It does nothing until the first command begins.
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
    /// The watched folder, if it is one that is added to the project.
    added_folder: Option<Utf8PathBuf>,
    /// `None` until the first snapshot has been taken.
    tracker: Option<Tracker>,
    /// The running commands, by id.
    commands: BTreeMap<u64, Command>,
    /// The files of each [`OwnWrite`] in progress, by id.
    own_writes: BTreeMap<u64, Vec<Utf8PathBuf>>,
    /// The new files that updates have found since the running commands began.
    new_files: BTreeSet<Utf8PathBuf>,
    last_id: u64,
    /// When each run began its first command, in nanoseconds.
    first_commands: HashMap<RunId, i64>,
}

struct Command {
    caller: ToolContext,
    /// Whether the command outlives its call. The user may well work in the project meanwhile.
    is_background: bool,
    /// Whether another command of its kind has run at the same time.
    has_overlapped: bool,
    /// Whether some of what it may have changed could not be recorded.
    has_gap: bool,
}

/// Stands for a running command. Drop it when the command has ended, on a thread that may block.
#[must_use]
pub struct Watched {
    watch: Arc<Watch>,
    /// `None` if the project can't be watched.
    id: Option<u64>,
}

/// Stands for a write that is recorded by other means, and so is not a command's. Drop it when the
/// write is done, on a thread that may block.
#[must_use]
pub struct OwnWrite<'a> {
    watch: &'a Watch,
    id: u64,
}

impl Watch {
    /// Watches the base of `project`, without its denied folders. It keeps its copies of the files
    /// in `snapshots` until it is dropped.
    pub fn new(project: Sandbox, git: Git, snapshots: Utf8PathBuf) -> Arc<Self> {
        Arc::new(Self {
            project,
            git,
            snapshots,
            state: Mutex::default(),
        })
    }

    /// As [`new`](Self::new), for a folder that is added to the project. Its changes are recorded by their absolute paths.
    pub fn of_added_folder(folder: Sandbox, git: Git, snapshots: Utf8PathBuf) -> Arc<Self> {
        let watch = Self::new(folder, git, snapshots);
        watch.state.lock().added_folder = Some(watch.project.base().into());
        watch
    }

    /// The folder in which it keeps its snapshots.
    pub fn snapshots(&self) -> &Utf8Path {
        &self.snapshots
    }

    /// Call this before starting a command, and don't start it after an error.
    ///
    /// The command's changes are recorded as those of `caller`, or of its whole run if other
    /// commands ran at the same time.
    pub fn begin(self: &Arc<Self>, caller: &ToolContext) -> io::Result<Watched> {
        Ok(Watched {
            watch: self.clone(),
            id: self.add_command(caller, false)?,
        })
    }

    /// As [`begin`](Self::begin), for a command that outlives its call. It is credited only with
    /// what changes while no other kind of command runs, and those changes are marked.
    pub fn begin_background(self: &Arc<Self>, caller: &ToolContext) -> io::Result<Watched> {
        Ok(Watched {
            watch: self.clone(),
            id: self.add_command(caller, true)?,
        })
    }

    /// Returns the new command's id, or `None` if the project can't be watched.
    fn add_command(&self, caller: &ToolContext, is_background: bool) -> io::Result<Option<u64>> {
        let mut state = self.state.lock();
        let run = &run_context(caller).run;
        let is_first_of_run = !state.first_commands.contains_key(run);
        if is_first_of_run {
            state
                .first_commands
                .insert(run.clone(), stat::now() - CLOCK_TICK);
        }
        // While only this run has commands, whatever has changed is its own anyway.
        if !state.has_commands_only_of(run) {
            state.update();
        }

        let tracker = match &mut state.tracker {
            Some(tracker) => tracker,
            None => match Tracker::start(&self.project, &self.git, &self.snapshots) {
                Ok(tracker) => state.tracker.insert(tracker),
                Err(error) => {
                    warnings::report_missing_snapshot(caller, &self.snapshots, &error)?;
                    return Ok(None);
                }
            },
        };
        if is_first_of_run {
            warnings::report_oversized_folders(caller, &tracker.oversized_folders())?;
        }
        let folder = tracker.folder().to_owned();

        if state.commands.is_empty() {
            state.new_files.clear();
        }
        let is_same_kind = |command: &Command| command.is_background == is_background;
        let overlaps = state.commands.values().any(is_same_kind);
        let id = state.new_id();
        let command = Command {
            caller: caller.clone(),
            is_background,
            has_overlapped: overlaps,
            has_gap: false,
        };
        state.commands.insert(id, command);
        state.save_running_runs();
        let step = if state.added_folder.is_some() {
            Step::AddedFolderWatched(&folder)
        } else if is_background {
            Step::BackgroundCommandBegan(&folder)
        } else {
            Step::CommandBegan(&folder)
        };
        if let Err(error) = caller.record(step) {
            state.commands.remove(&id);
            state.save_running_runs();
            return Err(error);
        }
        for command in state.commands.values_mut() {
            command.has_overlapped |= overlaps && is_same_kind(command);
        }
        Ok(Some(id))
    }

    /// Returns the files and folders, relative to the project, whose last component is one of
    /// `names`. The answer is up to date only while a command runs.
    pub fn paths_named(&self, names: &HashSet<&str>) -> Vec<Utf8PathBuf> {
        match &self.state.lock().tracker {
            Some(tracker) => tracker.paths_named(names),
            None => Vec::new(),
        }
    }

    /// Returns the files and links, relative to the project, that have appeared since the running
    /// commands began.
    pub fn new_files(&self) -> BTreeSet<Utf8PathBuf> {
        let mut state = self.state.lock();
        let mut files = state.new_files.clone();
        if let Some(tracker) = &mut state.tracker {
            files.extend(tracker.new_files());
        }
        files
    }

    /// Call this before writing `paths`, relative to the project, so that no command is credited
    /// with the write.
    pub fn own_write(&self, paths: Vec<Utf8PathBuf>) -> OwnWrite<'_> {
        let mut state = self.state.lock();
        state.update_if_busy();
        let id = state.new_id();
        state.own_writes.insert(id, paths);
        OwnWrite { watch: self, id }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        let mut state = self.watch.state.lock();
        state.update();
        if let Some(command) = state.commands.remove(&id)
            && !command.has_gap
        {
            let step = if state.added_folder.is_some() {
                Step::AddedFolderRecorded
            } else if command.is_background {
                Step::BackgroundCommandEnded
            } else {
                Step::CommandEnded
            };
            // Without this step the record shows a gap, which is the safe thing to show.
            let _ = command.caller.record(step);
        }
        state.save_running_runs();
    }
}

impl Drop for OwnWrite<'_> {
    fn drop(&mut self) {
        let mut state = self.watch.state.lock();
        state.update_if_busy();
        state.own_writes.remove(&self.id);
    }
}

impl State {
    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Whether a command is running in the foreground, and all commands belong to `run`.
    fn has_commands_only_of(&self, run: &RunId) -> bool {
        let mut commands = self.commands.values();
        commands.clone().any(|command| !command.is_background)
            && commands.all(|command| command.run() == run)
    }

    /// When the earliest of the runs with a running command began its first one.
    fn since(&self) -> i64 {
        let starts = self
            .commands
            .values()
            .filter_map(|command| self.first_commands.get(command.run()));
        starts.copied().min().unwrap_or(0)
    }

    fn save_running_runs(&mut self) {
        let runs = self
            .commands
            .values()
            .map(|command| recording_run(&command.caller))
            .collect();
        let since = self.since();
        if let Some(tracker) = &mut self.tracker {
            // A failure matters only after a kill, and the run's record then shows a gap.
            let _ = tracker.set_running(runs, since);
        }
    }

    fn update_if_busy(&mut self) {
        if !self.commands.is_empty() {
            self.update();
        }
    }

    /// Brings the snapshots up to date, and credits the running commands with the changes.
    fn update(&mut self) {
        let since = self.since();
        let Some(tracker) = &mut self.tracker else {
            return;
        };
        // A write also creates the folders above its file.
        let own_writes: HashSet<&Path> = self
            .own_writes
            .values()
            .flatten()
            .flat_map(|path| path.as_std_path().ancestors())
            .collect();
        tracker.update(since, &own_writes, |changes| {
            if changes.is_empty() {
                return;
            }
            let created = changes.files.iter().filter(|file| file.old.is_none());
            self.new_files.extend(created.map(|file| file.path.clone()));
            let mut changes = Cow::Borrowed(changes);
            if let Some(folder) = &self.added_folder {
                changes.to_mut().make_absolute(folder);
            }
            // Each run records the changes once, however many commands it has.
            let mut credited_runs = HashSet::new();
            let mut commands: Vec<_> = self.commands.values_mut().collect();
            commands.sort_by_key(|command| command.is_background);
            for command in commands {
                if credited_runs.insert(command.run().clone()) {
                    command.record(&changes);
                }
            }
        });
    }
}

impl Command {
    fn run(&self) -> &RunId {
        &run_context(&self.caller).run
    }

    fn record(&mut self, changes: &CommandChanges) {
        let marked;
        let changes = if self.is_background || self.has_overlapped {
            marked = CommandChanges {
                is_background: self.is_background,
                is_shared: self.has_overlapped,
                ..changes.clone()
            };
            &marked
        } else {
            changes
        };
        let caller = &self.caller;
        // Nobody can tell which of several commands made a change.
        let author = if self.has_overlapped {
            run_context(caller)
        } else {
            caller
        };
        for file in changes.files.iter().filter(|file| !file.is_ignored) {
            author.note_changed(&file.path);
        }
        for loss in changes.losses.iter().filter(|loss| !loss.is_unlisted) {
            author.note_changed(&loss.path);
        }
        // Warnings reach the user through the caller, whose call has yet to end.
        if let Err(error) = author.record(Step::Commanded(changes)) {
            caller.warn(format!("what a command changed can't be undone: {error}"));
            self.has_gap = true;
        }
        warnings::warn_of_losses(caller, &changes.losses);
    }
}

/// The context that stands for all the agents of the caller's run.
fn run_context(caller: &ToolContext) -> &ToolContext {
    caller.run_context.as_deref().unwrap_or(caller)
}

/// The run whose record has the caller's steps. A child that is resumed alone still uses its parent's.
fn recording_run(caller: &ToolContext) -> RunId {
    caller.run.root()
}
