//! Reports changes on disk. Every watch is on one folder, never on a whole tree.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use camino::Utf8Path;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::{Agents, Registry, registry::Scan};

/// Long enough for an editor's save or a branch switch to look like one change.
const SETTLE: Duration = Duration::from_millis(40);

/// The system can't report changes.
#[derive(Debug, thiserror::Error)]
#[error(
    "the agents folders can't be watched: {0}; on Linux, raise the limits under `sysctl fs.inotify`"
)]
pub struct WatchError(String);

/// Watching goes on until this is dropped.
#[derive(Debug)]
#[must_use = "dropping it ends the watch"]
pub struct Watch(mpsc::Sender<Option<notify::Result<Event>>>);

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.0.send(None);
    }
}

impl Registry {
    /// Calls `on_change`, from another thread, with the agents as they are now and after each change.
    pub fn watch(
        &self,
        mut on_change: impl FnMut(Arc<Agents>) + Send + 'static,
    ) -> Result<Watch, WatchError> {
        let (sender, events) = mpsc::channel();
        let watch = Watch(sender.clone());
        let forward = move |event: notify::Result<Event>| {
            // Our own reads would wake us for ever.
            if !matches!(
                &event,
                Ok(Event {
                    kind: EventKind::Access(_),
                    ..
                })
            ) {
                let _ = sender.send(Some(event));
            }
        };
        let watcher =
            notify::recommended_watcher(forward).map_err(|error| WatchError(error.to_string()))?;
        let mut lookout = Lookout {
            registry: self.clone(),
            watcher,
            places: Places::default(),
        };
        let mut shown = lookout.refresh()?;
        let work = move || {
            on_change(shown.clone());
            while let Ok(Some(event)) = events.recv() {
                if event
                    .is_ok_and(|event| !event.need_rescan() && !lookout.places.matter_to(&event))
                {
                    continue;
                }
                thread::sleep(SETTLE);
                if events.try_iter().any(|event| event.is_none()) {
                    return;
                }
                let agents = lookout
                    .refresh()
                    .unwrap_or_else(|_| lookout.registry.agents());
                if agents != shown {
                    shown = agents;
                    on_change(shown.clone());
                }
            }
        };
        thread::Builder::new()
            .spawn(work)
            .map_err(|error| WatchError(error.to_string()))?;
        Ok(watch)
    }
}

struct Lookout {
    registry: Registry,
    watcher: RecommendedWatcher,
    places: Places,
}

impl Lookout {
    /// Watches, then scans, until the scan finds no new place, so that no change falls in between.
    fn refresh(&mut self) -> Result<Arc<Agents>, WatchError> {
        loop {
            // A folder that was removed and made again has the same path, and needs a new watch.
            for folder in self.places.watched() {
                if let Err(error) = self.watcher.watch(folder, RecursiveMode::NonRecursive)
                    && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
                {
                    return Err(WatchError(error.to_string()));
                }
            }
            let scan = self.registry.scan(Instant::now());
            let places = Places::of(&self.registry, &scan);
            if places == self.places {
                return Ok(scan.agents.clone());
            }
            for folder in self.places.watched().difference(&places.watched()) {
                let _ = self.watcher.unwatch(folder);
            }
            self.places = places;
        }
    }
}

/// Real paths, since the system reports one folder under one name.
#[derive(Default, PartialEq)]
struct Places {
    /// Folders in which any change matters.
    listed: BTreeSet<PathBuf>,
    /// Single names that matter: each step on the way to an agents folder or a link's target.
    steps: BTreeSet<PathBuf>,
}

impl Places {
    fn of(registry: &Registry, scan: &Scan) -> Self {
        let listed = scan
            .folders
            .iter()
            .filter_map(|folder| folder.canonicalize().ok())
            .collect();
        let mut places = Self {
            listed,
            steps: BTreeSet::new(),
        };
        let folders = registry.folders();
        let bases = [folders.project().unwrap_or(folders.home()), folders.home()]
            .map(Utf8Path::as_std_path);
        let roots = folders
            .sources()
            .into_iter()
            .map(|source| source.folder)
            .chain(crate::plugins::deciding_files(folders));
        let mut pending: Vec<PathBuf> = roots
            .chain(scan.links.iter().cloned())
            .map(Into::into)
            .collect();
        while let Some(path) = pending.pop() {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else {
                continue;
            };
            if let Ok(real) = parent.canonicalize() {
                let step = real.join(name);
                if !places.steps.insert(step.clone()) {
                    continue;
                }
                pending.extend(step.read_link().map(|target| real.join(target)));
            }
            if !parent.exists() || !bases.iter().any(|base| base.starts_with(parent)) {
                pending.push(parent.to_owned());
            }
        }
        places
    }

    fn watched(&self) -> BTreeSet<&Path> {
        self.steps
            .iter()
            .filter_map(|step| step.parent())
            .chain(self.listed.iter().map(PathBuf::as_path))
            .collect()
    }

    fn matter_to(&self, event: &Event) -> bool {
        let is_listed = |path: &Path| {
            path.ancestors()
                .take(2)
                .any(|folder| self.listed.contains(folder))
        };
        event
            .paths
            .iter()
            .any(|path| self.steps.contains(path) || is_listed(path))
    }
}
