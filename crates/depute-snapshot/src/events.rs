//! Collects file system events, so that an update of a snapshot needn't walk the whole tree.

use std::{
    collections::HashSet,
    fs::{self, File},
    io, mem,
    path::PathBuf,
    sync::{Arc, mpsc},
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use notify::{Config, Event, EventHandler, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use parking_lot::Mutex;

use crate::activity::ActivityLog;

/// With more touched paths than this, a walk of the tree is as quick as checking each.
const MAX_TOUCHED: usize = 100_000;
const MARKERS_FOLDER: &str = "markers";
const MARKER_TIMEOUT: Duration = Duration::from_secs(2);

/// Watches folders, and reports which paths in them were touched.
///
/// Events lag behind the changes that cause them. They do arrive in order, so to be sure that we
/// have them all, we create a marker file and wait for its event.
pub(crate) struct Events {
    /// `None` where the system can't report every change.
    watcher: Option<RecommendedWatcher>,
    inbox: Arc<Mutex<Inbox>>,
    /// Holds the markers and the activity log.
    folder: Utf8PathBuf,
    marker_events: mpsc::Receiver<MarkerEvent>,
    last_marker: u64,
}

enum MarkerEvent {
    Seen(PathBuf),
    /// The system dropped some events, so a marker's may never come.
    EventsLost,
}

/// What has been collected since the last [`Events::take_touched`].
#[derive(Default)]
struct Inbox {
    touched: HashSet<PathBuf>,
    has_lost_events: bool,
    activity_log: Option<ActivityLog>,
}

impl Inbox {
    fn add(&mut self, path: PathBuf) {
        if self.has_lost_events || self.touched.len() >= MAX_TOUCHED {
            self.add_everything();
            return;
        }
        if let Some(log) = &mut self.activity_log {
            log.add(&path);
        }
        self.touched.insert(path);
    }

    /// Notes that any path may have been touched.
    fn add_everything(&mut self) {
        self.has_lost_events = true;
        self.touched.clear();
        if let Some(log) = &mut self.activity_log {
            log.add_everything();
        }
    }
}

/// Sorts the events on the watcher's thread.
struct Handler {
    inbox: Arc<Mutex<Inbox>>,
    markers_folder: Utf8PathBuf,
    marker_events: mpsc::Sender<MarkerEvent>,
}

impl EventHandler for Handler {
    fn handle_event(&mut self, event: notify::Result<Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.inbox.lock().add_everything();
            let _ = self.marker_events.send(MarkerEvent::EventsLost);
            return;
        };
        for path in event.paths {
            if path.starts_with(&self.markers_folder) {
                let _ = self.marker_events.send(MarkerEvent::Seen(path));
            } else {
                self.inbox.lock().add(path);
            }
        }
    }
}

impl Events {
    /// Prepares to watch folders of the trees at `roots`, keeping its own files in `folder`.
    pub(crate) fn new(folder: &Utf8Path, roots: &[&Utf8Path]) -> Self {
        let inbox = Arc::<Mutex<Inbox>>::default();
        let markers_folder = folder.join(MARKERS_FOLDER);
        let (sender, marker_events) = mpsc::channel();
        let handler = Handler {
            inbox: inbox.clone(),
            markers_folder: markers_folder.clone(),
            marker_events: sender,
        };
        let can_watch = roots.iter().all(|root| reports_every_change(root));
        let watcher = if can_watch && fs::create_dir(&markers_folder).is_ok() {
            // A write through a memory map shows only when the file is closed.
            let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
            RecommendedWatcher::new(handler, Config::default().with_event_kinds(kinds)).ok()
        } else {
            None
        };
        let mut events = Self {
            watcher,
            inbox,
            folder: folder.into(),
            marker_events,
            last_marker: 0,
        };
        events.watch(vec![markers_folder.into()]);
        events
    }

    /// Watches the entries of these folders, but nothing deeper.
    pub(crate) fn watch(&mut self, folders: Vec<PathBuf>) {
        let mut pending: Vec<_> = folders
            .into_iter()
            .map(PathOp::watch_non_recursive)
            .collect();
        while !pending.is_empty()
            && let Some(watcher) = &mut self.watcher
            && let Err(failure) = watcher.update_paths(pending)
        {
            if !is_missing_or_forbidden(&failure.source) {
                // Dropping the watcher also frees the system's watches, which the user's editor needs too.
                self.watcher = None;
                self.inbox.lock().add_everything();
            }
            pending = failure.remaining;
        }
    }

    /// Returns the absolute paths that were touched since the last call, or `None` if any may have been.
    pub(crate) fn take_touched(&mut self) -> Option<HashSet<PathBuf>> {
        let has_caught_up = self.watcher.is_some() && self.catch_up();
        let mut inbox = self.inbox.lock();
        let touched = mem::take(&mut inbox.touched);
        let has_lost_events = mem::take(&mut inbox.has_lost_events);
        (has_caught_up && !has_lost_events).then_some(touched)
    }

    /// Waits for the events of everything that has happened so far, and returns whether they came.
    fn catch_up(&mut self) -> bool {
        self.last_marker += 1;
        let marker = self
            .folder
            .join(format!("{MARKERS_FOLDER}/{}", self.last_marker));
        if File::create(&marker).is_err() || fs::remove_file(&marker).is_err() {
            return false;
        }
        while let Ok(MarkerEvent::Seen(path)) = self.marker_events.recv_timeout(MARKER_TIMEOUT) {
            if path == marker {
                return true;
            }
        }
        false
    }

    pub(crate) fn start_activity_log(&self) -> io::Result<()> {
        let mut log = ActivityLog::start(&self.folder)?;
        if self.watcher.is_none() {
            log.add_everything();
        }
        self.inbox.lock().activity_log = Some(log);
        Ok(())
    }

    pub(crate) fn stop_activity_log(&self) {
        self.inbox.lock().activity_log = None;
    }
}

/// A missing or forbidden folder needs no watch: it can't be listed either, and the watch on its
/// parent reports when that changes.
fn is_missing_or_forbidden(error: &notify::Error) -> bool {
    match &error.kind {
        notify::ErrorKind::PathNotFound => true,
        notify::ErrorKind::Io(cause) => matches!(
            cause.kind(),
            io::ErrorKind::NotFound
                | io::ErrorKind::NotADirectory
                | io::ErrorKind::PermissionDenied
        ),
        _ => false,
    }
}

/// Whether `root` is on a local file system. A network share, or a folder shared with another
/// system, has no events for changes that are made from the other side.
#[cfg(target_os = "linux")]
fn reports_every_change(root: &Utf8Path) -> bool {
    const LOCAL_MAGIC_NUMBERS: [u32; 8] = [
        0x0000_ef53, // ext4
        0x5846_5342, // XFS
        0x9123_683e, // Btrfs
        0xf2f5_2010, // F2FS
        0x2fc1_2fc1, // ZFS
        0xca45_1a4e, // bcachefs
        0x0102_1994, // tmpfs
        0x794c_7630, // overlayfs
    ];
    rustix::fs::statfs(root.as_str())
        .is_ok_and(|system| LOCAL_MAGIC_NUMBERS.contains(&(system.f_type as u32)))
}

/// Only Linux promises that events arrive in order, which the markers rely on.
#[cfg(not(target_os = "linux"))]
fn reports_every_change(_root: &Utf8Path) -> bool {
    false
}
