//! Notices what commands change in a tree, and decides whose change that is.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsString,
    fmt,
    fs::Permissions,
    io,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::store::Store;
use depute_sandbox::Sandbox;
use depute_types::{Edit, Step, ToolContext, sync::Lock, text};
use tempfile::TempDir;

use crate::{
    Error,
    facts::Facts,
    merge::missing_folders,
    snapshot::{Difference, Limits, Snapshot, paths},
};

const LIMITS: Limits = Limits { file: 8 << 20, total: 128 << 20 };
/// A file's times come from a clock that lags by up to this.
const TICK: Duration = Duration::from_millis(10);
/// After so many failures in a row, no command waits for another try.
const MAX_FAILURES: u32 = 2;

/// Records what commands change in one project, ignored files aside. It does nothing until the first one.
pub struct Watch {
    project: Sandbox,
    environment: Vec<(OsString, OsString)>,
    state: Lock<State>,
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("project", &self.project).finish_non_exhaustive()
    }
}

#[derive(Default)]
struct State {
    /// With its folder, and when it was taken.
    last: Option<(Snapshot, TempDir, SystemTime)>,
    /// When each folder of the snapshot's files had last changed then.
    folders: Vec<(Utf8PathBuf, Option<SystemTime>)>,
    commands: Vec<Command>,
    /// The files that are being written by someone who records that.
    own_writes: Vec<Weak<Vec<Utf8PathBuf>>>,
    /// How many looks in a row have failed, and why the latest did.
    failures: (u32, String),
}

struct Command {
    caller: Weak<ToolContext>,
    /// Whether another command has run beside it.
    had_company: bool,
}

/// A command that is running. If this is dropped, what it has changed since the last look is nobody's.
#[must_use]
pub struct Watched(Arc<Watch>, Arc<ToolContext>);

/// A write that is recorded by other means, and so is no command's. Drop it once that is done, where a thread may block.
#[must_use]
pub struct OwnWrite<'a>(
    &'a Watch,
    #[expect(dead_code, reason = "the watch sees that it is there")] Arc<Vec<Utf8PathBuf>>,
);

impl Watch {
    /// Watches the base of `project`, less its denied folders. Git gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from
    /// `environment`.
    pub fn new(project: Sandbox, environment: impl IntoIterator<Item = (OsString, OsString)>) -> Arc<Self> {
        Arc::new(Self { project, environment: environment.into_iter().collect(), state: Lock::default() })
    }

    /// Comes before a command. Its changes are recorded and noted in `caller`, or in that of the whole run if other
    /// commands ran beside it.
    pub fn begin(self: &Arc<Self>, caller: &ToolContext) -> Watched {
        let (mut state, caller) = (self.state.lock(), Arc::new(caller.clone()));
        let others = state.callers();
        state.commands.iter_mut().for_each(|command| command.had_company = true);
        // Until now, whatever changed is that run's anyway.
        if others.is_empty() || others.iter().any(|other| whole_run(other).run != whole_run(&caller).run) {
            self.look(&mut state);
        }
        state.commands.push(Command { caller: Arc::downgrade(&caller), had_company: !others.is_empty() });
        Watched(self.clone(), caller)
    }

    /// Comes before a write of these files, relative to the project.
    pub fn own_write(&self, paths: Vec<Utf8PathBuf>) -> OwnWrite<'_> {
        let (mut state, paths) = (self.state.lock(), Arc::new(paths));
        self.look_if_busy(&mut state);
        state.own_writes.retain(|write| write.strong_count() > 0);
        state.own_writes.push(Arc::downgrade(&paths));
        OwnWrite(self, paths)
    }

    fn look_if_busy(&self, state: &mut State) {
        if !state.callers().is_empty() {
            self.look(state);
        }
    }

    /// Brings the snapshot up to date, and credits the running commands with the difference.
    fn look(&self, state: &mut State) {
        let callers = state.callers();
        if state.failures.0 < MAX_FAILURES {
            state.failures = match self.advance(state, &callers) {
                Ok(()) => (0, String::new()),
                Err(error) => (state.failures.0 + 1, error.to_string()),
            };
        }
        if let (1.., why) = &state.failures {
            warn_of_gap(&callers, why);
        }
    }

    fn advance(&self, state: &mut State, callers: &[Arc<ToolContext>]) -> Result<(), Error> {
        let now = SystemTime::now();
        let Some((mut snapshot, folder, then)) = state.last.take() else {
            let (snapshot, folder) = self.first()?;
            (state.folders, state.last) = (self.folders(&snapshot), Some((snapshot, folder, now)));
            warn_of_gap(callers, &state.failures.1);
            return Ok(());
        };
        if callers.is_empty() && self.is_as_it_was(&snapshot, &state.folders) {
            state.last = Some((snapshot, folder, now));
            return Ok(());
        }
        let differences = snapshot.differences([])?;
        if !callers.is_empty() {
            let own = Vec::from_iter(state.own_writes.iter().filter_map(Weak::upgrade));
            let own = HashSet::<&Utf8PathBuf>::from_iter(own.iter().flat_map(|paths| paths.iter()));
            let theirs = Vec::from_iter(differences.iter().filter(|it| !own.contains(&it.path)));
            let (edits, lost) = self.made_since(then - TICK, &snapshot, theirs)?;
            match (callers, &state.commands[..]) {
                ([caller], [Command { had_company: false, .. }]) => credit(caller, caller, &edits, &lost),
                _ => {
                    let runs = BTreeMap::from_iter(callers.iter().map(|it| (&whole_run(it).run, it)));
                    runs.values().for_each(|caller| credit(whole_run(caller), caller, &edits, &lost));
                }
            }
        }
        snapshot.hold(&differences)?;
        match differences.iter().all(|it| it.old.is_some() == it.new.is_some()) {
            true => state.folders.iter_mut().for_each(|(folder, then)| *then = modified(folder)),
            false => state.folders = self.folders(&snapshot),
        }
        state.last = Some((snapshot, folder, now));
        Ok(())
    }

    /// Spares git a look between two commands. It misses a new file in a folder that had none, which is then too old to
    /// be taken for the command's own.
    fn is_as_it_was(&self, snapshot: &Snapshot, folders: &[(Utf8PathBuf, Option<SystemTime>)]) -> bool {
        let (paths, known): (Vec<_>, Vec<_>) =
            snapshot.memory.files.iter().map(|(path, it)| (Utf8Path::new(path), Some(*it))).unzip();
        folders.iter().all(|(folder, then)| modified(folder) == *then)
            && Facts::of_all(self.project.base(), &paths) == known
    }

    fn folders(&self, snapshot: &Snapshot) -> Vec<(Utf8PathBuf, Option<SystemTime>)> {
        let mut folders = HashSet::from([""]);
        for mut path in snapshot.memory.files.keys().map(String::as_str) {
            while let Some((above, _)) = path.rsplit_once('/').filter(|(above, _)| folders.insert(above)) {
                path = above;
            }
        }
        let places = folders.into_iter().map(|folder| self.project.base().join(folder));
        places.map(|place| (place.clone(), modified(&place))).collect()
    }

    fn first(&self) -> Result<(Snapshot, TempDir), Error> {
        let root = self.project.base();
        let fault = |error| Error::Io("the folder for temporary files".into(), error);
        let folder = tempfile::Builder::new()
            .prefix("depute-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(fault)?;
        let path = Utf8Path::from_path(folder.path())
            .ok_or_else(|| fault(io::Error::other("its name isn't UTF-8")))?;
        let store = Store::new(path, root, &self.environment)?;
        Snapshot::prepare(&store, root)?;
        let private = self.project.denied().iter().map(Utf8PathBuf::as_path).chain([path]);
        let left_out = private.filter_map(|it| Some(it.strip_prefix(root).ok()?.into())).collect();
        Ok((Snapshot::new(store, left_out, LIMITS)?, folder))
    }

    /// The edits, and the files whose earlier content is lost. A file that ceased to be ignored, or came from an ignored
    /// place, is no new one, or an undo would remove it.
    fn made_since(
        &self,
        moment: SystemTime,
        snapshot: &Snapshot,
        mut differences: Vec<&Difference>,
    ) -> Result<(Vec<Edit>, Vec<Utf8PathBuf>), Error> {
        let times = |path: &Utf8Path| {
            let facts = self.project.base().join(path).symlink_metadata().ok()?;
            let written = facts.modified().ok()?;
            Some((facts.created().ok(), written))
        };
        let moved = BTreeSet::from_iter(differences.iter().filter_map(|it| Some(it.old?.inode)));
        let is_rules = |it: &&Difference| it.path.ends_with(".gitignore");
        let (rules, _) = snapshot.edits(differences.iter().copied().filter(is_rules))?;
        let rules = Vec::from_iter(
            rules.iter().filter_map(|it| Some((it.path.as_path(), &it.old.as_ref()?.bytes[..]))),
        );
        let appeared =
            |it: &Difference| it.old.is_none() && it.new.is_some_and(|new| !moved.contains(&new.inode));
        let listed = String::from_iter(
            differences.iter().filter(|it| appeared(it)).map(|it| format!("./{}\0", it.path)),
        );
        let was_ignored = (!rules.is_empty() && !listed.is_empty())
            .then(|| snapshot.store.ignored_by(&rules, listed.as_bytes()));
        let was_ignored = BTreeSet::from_iter(paths(&was_ignored.transpose()?.unwrap_or_default()));
        let mut lost = Vec::new();
        differences.retain(|it| {
            let Some((born, written)) = appeared(it).then(|| times(&it.path)).flatten() else { return true };
            let was_ignored = was_ignored.contains(&Utf8Path::new(".").join(&it.path));
            let is_new = !was_ignored && born.is_none_or(|born| born >= moment);
            lost.extend((!is_new && (!was_ignored || written >= moment)).then(|| it.path.clone()));
            is_new
        });
        let (mut edits, too_large) = snapshot.edits(differences)?;
        let is_new =
            |folder: &&Utf8Path| *folder != "" && times(folder).is_some_and(|(born, _)| born >= Some(moment));
        for edit in edits.iter_mut().filter(|edit| edit.old.is_none()) {
            // A folder keeps its age when it is renamed. One that is counted wrongly is removed only if it is empty.
            let was_moved =
                Facts::of(&self.project.base().join(&edit.path)).is_some_and(|it| moved.contains(&it.inode));
            let above = edit.path.ancestors().skip(1).filter(|folder| *folder != "");
            edit.folders = above.take_while(|folder| was_moved || is_new(folder)).count();
        }
        for edit in edits.iter_mut().filter(|edit| edit.new.is_none()) {
            edit.folders = missing_folders(self.project.base(), &edit.path);
        }
        Ok((edits, [lost, too_large].concat()))
    }
}

impl State {
    fn callers(&mut self) -> Vec<Arc<ToolContext>> {
        self.commands.retain(|command| command.caller.strong_count() > 0);
        self.commands.iter().filter_map(|command| command.caller.upgrade()).collect()
    }
}

fn modified(folder: &Utf8Path) -> Option<SystemTime> {
    folder.metadata().and_then(|it| it.modified()).ok()
}

fn whole_run(caller: &ToolContext) -> &ToolContext {
    caller.whole_run.as_deref().unwrap_or(caller)
}

/// The user is warned through `caller`, whose call has yet to end.
fn credit(author: &ToolContext, caller: &ToolContext, edits: &[Edit], lost: &[Utf8PathBuf]) {
    if edits.is_empty() && lost.is_empty() {
        return;
    }
    edits.iter().map(|edit| &edit.path).chain(lost).for_each(|path| author.note_changed(path));
    if let Err(error) = author.record(Step::Commanded(edits, lost)) {
        caller.warn(format!("what a command changed can't be undone: {error}"));
    }
    if !lost.is_empty() {
        caller.warn(format!(
            "a command's change to {} can't be undone; a file is kept up to 8 MiB, unless it was ignored or git filters it",
            text::cut(&text::quoted(lost), 1000)
        ));
    }
}

impl Watched {
    /// Comes after the command.
    pub fn end(self) {
        let Self(watch, caller) = self;
        let mut state = watch.state.lock();
        watch.look(&mut state);
        drop(caller);
    }
}

impl Drop for OwnWrite<'_> {
    fn drop(&mut self) {
        self.0.look_if_busy(&mut self.0.state.lock());
    }
}

fn warn_of_gap(callers: &[Arc<ToolContext>], why: &str) {
    let warning = format!("what commands change may be missing from the record, since {why}");
    callers.iter().for_each(|it| it.warn(&warning));
}
