//! Reports changes to the agent files. Every watch is on one folder, and never on a whole tree.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use crate::{Agents, Folders, Registry, plugins, registry::Scan};

/// Long enough for an editor's save or a branch switch to look like one change.
const DEBOUNCE: Duration = Duration::from_millis(40);

/// The error for a system that can't report changes.
#[derive(Debug, thiserror::Error)]
#[error(
    "the agents folders can't be watched: {0}; on Linux, raise the limits under `sysctl fs.inotify`"
)]
pub struct WatchError(notify::Error);

/// A running [`Registry::watch`]. Dropping it ends the watch.
#[derive(Debug)]
#[must_use = "dropping it ends the watch"]
pub struct Watch(Sender<Message>);

impl Drop for Watch {
    fn drop(&mut self) {
        // If this fails, the thread has ended already.
        let _ = self.0.send(Message::Stop);
    }
}

/// A message to the watching thread.
enum Message {
    Event(notify::Result<Event>),
    Stop,
}

impl Registry {
    /// Calls `on_change`, from another thread, with the agents as they are now and after each change.
    pub fn watch(
        &self,
        on_change: impl FnMut(Arc<Agents>) + Send + 'static,
    ) -> Result<Watch, WatchError> {
        let (sender, messages) = mpsc::channel();
        let watch = Watch(sender.clone());
        let forward = move |event: notify::Result<Event>| {
            // Our own reads would wake us for ever.
            if !event.as_ref().is_ok_and(|event| event.kind.is_access()) {
                let _ = sender.send(Message::Event(event));
            }
        };
        let mut monitor = Monitor {
            registry: self.clone(),
            watcher: notify::recommended_watcher(forward).map_err(WatchError)?,
            paths: RelevantPaths::default(),
        };
        let agents = monitor.refresh()?;
        thread::Builder::new()
            .spawn(move || monitor.run(agents, &messages, on_change))
            .map_err(|error| WatchError(notify::Error::io(error)))?;
        Ok(watch)
    }
}

/// Keeps the system's watches on the paths on which the agents depend.
struct Monitor {
    registry: Registry,
    watcher: RecommendedWatcher,
    paths: RelevantPaths,
}

impl Monitor {
    fn run(
        mut self,
        mut reported: Arc<Agents>,
        messages: &Receiver<Message>,
        mut on_change: impl FnMut(Arc<Agents>),
    ) {
        on_change(reported.clone());
        while let Ok(Message::Event(event)) = messages.recv() {
            if event.is_ok_and(|event| !event.need_rescan() && !self.paths.are_affected_by(&event))
            {
                continue;
            }
            thread::sleep(DEBOUNCE);
            // The scan below covers the events that came meanwhile.
            if messages
                .try_iter()
                .any(|message| matches!(message, Message::Stop))
            {
                return;
            }
            let agents = self.refresh().unwrap_or_else(|_| self.registry.agents());
            if agents != reported {
                reported = agents;
                on_change(reported.clone());
            }
        }
    }

    /// Watches and then scans, until a scan finds no new path to watch, so that no change falls in between.
    fn refresh(&mut self) -> Result<Arc<Agents>, WatchError> {
        loop {
            // A folder that was removed and made again has the same path, and needs a new watch.
            for folder in self.paths.folders_to_watch() {
                if let Err(error) = self.watcher.watch(folder, RecursiveMode::NonRecursive)
                    && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
                {
                    return Err(WatchError(error));
                }
            }
            let scan = self.registry.scan(Instant::now());
            let paths = RelevantPaths::of(self.registry.folders(), &scan);
            if paths == self.paths {
                return Ok(scan.agents.clone());
            }
            for folder in self
                .paths
                .folders_to_watch()
                .difference(&paths.folders_to_watch())
            {
                // This fails if the folder is gone, which has ended its watch too.
                let _ = self.watcher.unwatch(folder);
            }
            self.paths = paths;
        }
    }
}

/// The paths at which a change may change the agents. They are canonical, since the system reports each
/// folder under only one name.
#[derive(Default, PartialEq)]
struct RelevantPaths {
    /// The folders in which any change matters.
    folders: BTreeSet<PathBuf>,
    /// Single paths that matter: each step on the way to an agents folder, a plugin's settings or a link's target.
    steps: BTreeSet<PathBuf>,
}

impl RelevantPaths {
    fn of(folders: &Folders, scan: &Scan) -> Self {
        let listed = scan.walks.iter().flat_map(|walk| &walk.folders);
        let mut targets: Vec<_> = folders
            .agent_sources()
            .into_iter()
            .map(|source| source.path)
            .collect();
        targets.push(plugins::installed_file(&folders.locations));
        targets.extend(plugins::settings_files(&folders.locations).map(|file| file.path));
        targets.extend(scan.walks.iter().flat_map(|walk| &walk.links).cloned());
        Self {
            folders: listed
                .filter_map(|folder| folder.canonicalize().ok())
                .collect(),
            steps: steps_to(targets, folders),
        }
    }

    fn folders_to_watch(&self) -> BTreeSet<&Path> {
        let parents_of_steps = self.steps.iter().filter_map(|step| step.parent());
        parents_of_steps
            .chain(self.folders.iter().map(PathBuf::as_path))
            .collect()
    }

    fn are_affected_by(&self, event: &Event) -> bool {
        event.paths.iter().any(|path| {
            self.steps.contains(path)
                || self.folders.contains(path)
                || path
                    .parent()
                    .is_some_and(|parent| self.folders.contains(parent))
        })
    }
}

/// The `targets` and their ancestors, through any links, up to the project or the home folder.
fn steps_to(targets: Vec<Utf8PathBuf>, folders: &Folders) -> BTreeSet<PathBuf> {
    let contains_base = |path: &Path| {
        folders.home().starts_with(path)
            || folders
                .project()
                .is_some_and(|project| project.starts_with(path))
    };
    let mut steps = BTreeSet::new();
    let mut pending: Vec<PathBuf> = targets.into_iter().map(Into::into).collect();
    while let Some(path) = pending.pop() {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            continue;
        };
        if let Ok(real_parent) = parent.canonicalize() {
            let step = real_parent.join(name);
            if !steps.insert(step.clone()) {
                continue;
            }
            if let Ok(link_target) = step.read_link() {
                pending.push(real_parent.join(link_target));
            }
        }
        if !parent.exists() || !contains_base(parent) {
            pending.push(parent.to_owned());
        }
    }
    steps
}
