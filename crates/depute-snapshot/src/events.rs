//! Hears from the system which paths were touched, so that a look at a tree needn't walk all of it.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::PathBuf,
    sync::{Arc, mpsc},
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use notify::{Config, Event, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use parking_lot::Mutex;

use crate::lifeline::Lifeline;

/// Beyond so many paths, a walk is as quick as a look at each.
const MAX_TOUCHED: usize = 100_000;
const MARKER_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Events {
    /// `None` where the system can't tell.
    watcher: Option<RecommendedWatcher>,
    inbox: Arc<Mutex<Inbox>>,
    /// The snapshots' folder.
    folder: Utf8PathBuf,
    /// Gets the path of each marker that was heard of, or `None` when events were lost.
    markers: mpsc::Receiver<Option<PathBuf>>,
    next_marker: u64,
}

#[derive(Default)]
struct Inbox {
    touched: HashSet<PathBuf>,
    has_lost_events: bool,
    lifeline: Option<Lifeline>,
}

impl Inbox {
    fn lose_track(&mut self) {
        self.has_lost_events = true;
        self.touched.clear();
        if let Some(lifeline) = &mut self.lifeline {
            lifeline.note_everything();
        }
    }

    fn add(&mut self, path: PathBuf) {
        if self.has_lost_events || self.touched.len() >= MAX_TOUCHED {
            return self.lose_track();
        }
        if let Some(lifeline) = &mut self.lifeline {
            lifeline.note(&path);
        }
        self.touched.insert(path);
    }
}

impl Events {
    /// For the trees at these `roots`. It keeps its own files in `folder`.
    pub(crate) fn new(folder: &Utf8Path, roots: &[&Utf8Path]) -> Self {
        let inbox = Arc::<Mutex<Inbox>>::default();
        let (heard, markers) = mpsc::channel();
        let marker_folder = folder.join("markers");
        let receive = {
            let inbox = inbox.clone();
            let marker_folder = marker_folder.clone();
            move |event: notify::Result<Event>| {
                let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                    inbox.lock().lose_track();
                    let _ = heard.send(None);
                    return;
                };
                for path in event.paths {
                    if path.starts_with(&marker_folder) {
                        let _ = heard.send(Some(path));
                    } else {
                        inbox.lock().add(path);
                    }
                }
            }
        };
        // A write through a memory map shows only when the file is closed.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let can_watch = roots.iter().all(|root| tells_of_every_change(root))
            && fs::create_dir(&marker_folder).is_ok();
        let watcher = can_watch
            .then(|| RecommendedWatcher::new(receive, config).ok())
            .flatten();
        let mut events = Self {
            watcher,
            inbox,
            folder: folder.into(),
            markers,
            next_marker: 0,
        };
        events.watch(vec![marker_folder.into()]);
        events
    }

    /// Listens to the entries of these folders, but not to what lies deeper.
    pub(crate) fn watch(&mut self, folders: Vec<PathBuf>) {
        let mut pending = Vec::from_iter(folders.into_iter().map(PathOp::watch_non_recursive));
        while let Some(watcher) = self.watcher.as_mut().filter(|_| !pending.is_empty()) {
            let Err(failure) = watcher.update_paths(pending) else {
                return;
            };
            if !is_gone_or_closed(&failure.source) {
                // This also gives the system's watches back, which the user's editor needs too.
                self.watcher = None;
                self.inbox.lock().lose_track();
            }
            pending = failure.remaining;
        }
    }

    /// The absolute paths that were touched since this was last asked, or `None` if anything may have been.
    pub(crate) fn take_touched(&mut self) -> Option<HashSet<PathBuf>> {
        let has_caught_up = self.watcher.is_some() && self.catch_up();
        let mut inbox = self.inbox.lock();
        let touched = std::mem::take(&mut inbox.touched);
        let has_lost_events = std::mem::take(&mut inbox.has_lost_events);
        (has_caught_up && !has_lost_events).then_some(touched)
    }

    /// Waits for the events of all that has happened so far. They come in order, so that of a new file comes last.
    fn catch_up(&mut self) -> bool {
        self.next_marker += 1;
        let marker = self.folder.join(format!("markers/{}", self.next_marker));
        if File::create(&marker)
            .and_then(|_| fs::remove_file(&marker))
            .is_err()
        {
            return false;
        }
        while let Ok(Some(heard)) = self.markers.recv_timeout(MARKER_PATIENCE) {
            if heard == marker {
                return true;
            }
        }
        false
    }

    pub(crate) fn start_lifeline(&self) -> io::Result<()> {
        let mut lifeline = Lifeline::start(&self.folder)?;
        if self.watcher.is_none() {
            lifeline.note_everything();
        }
        self.inbox.lock().lifeline = Some(lifeline);
        Ok(())
    }

    pub(crate) fn stop_lifeline(&self) {
        self.inbox.lock().lifeline = None;
    }
}

/// Such a folder can't be listed either, and its parent's watch hears when that changes.
fn is_gone_or_closed(error: &notify::Error) -> bool {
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

/// A network share or a folder of another system says nothing of changes that are made from the other side.
#[cfg(target_os = "linux")]
fn tells_of_every_change(root: &Utf8Path) -> bool {
    /// The magic numbers of ext4, XFS, Btrfs, F2FS, ZFS, bcachefs, tmpfs and overlayfs.
    const LOCAL: [u32; 8] = [
        0xef53,
        0x5846_5342,
        0x9123_683e,
        0xf2f5_2010,
        0x2fc1_2fc1,
        0xca45_1a4e,
        0x0102_1994,
        0x794c_7630,
    ];
    rustix::fs::statfs(root.as_str()).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)))
}

/// Only Linux promises that events come in order, which the markers rely on.
#[cfg(not(target_os = "linux"))]
fn tells_of_every_change(_root: &Utf8Path) -> bool {
    false
}
