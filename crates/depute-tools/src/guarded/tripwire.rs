//! Tells, without looking at them, which files have changed in some folders.

use std::path::{Path, PathBuf};

/// Where the system can't tell, as beyond Linux or past its limit on watches, it never knows.
#[derive(Debug, Default)]
pub(super) struct Tripwire {
    #[cfg(target_os = "linux")]
    watches: Option<(
        std::os::fd::OwnedFd,
        std::collections::HashMap<i32, PathBuf>,
    )>,
}

#[cfg(target_os = "linux")]
impl Tripwire {
    pub(super) fn new() -> Self {
        use rustix::fs::inotify::{CreateFlags, init};
        Self {
            watches: init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
                .ok()
                .map(|it| (it, [].into())),
        }
    }

    /// Only a file's own watch hears of a change through a hard link.
    pub(super) fn add(&mut self, folder_or_file: &Path) {
        use rustix::fs::inotify::{WatchFlags, add_watch};
        let changes = WatchFlags::ALL_EVENTS
            - WatchFlags::ACCESS
            - WatchFlags::OPEN
            - WatchFlags::CLOSE_NOWRITE;
        self.watches.take_if(|(events, paths)| {
            add_watch(events, folder_or_file, changes)
                .map(|watch| paths.insert(watch, folder_or_file.into()))
                .is_err()
        });
    }

    /// The files that were touched since this was last asked, or `None` if anything may have changed.
    pub(super) fn touched(&self) -> Option<Vec<PathBuf>> {
        use std::{ffi::OsStr, mem::MaybeUninit, os::unix::ffi::OsStrExt};

        use rustix::fs::inotify::{ReadFlags, Reader};
        let ((events, paths), mut buffer) = (self.watches.as_ref()?, [MaybeUninit::uninit(); 4096]);
        let (mut events, mut touched) = (Reader::new(events, &mut buffer), Vec::new());
        loop {
            let event = match events.next() {
                Err(rustix::io::Errno::AGAIN) => return Some(touched),
                event => event
                    .ok()
                    .filter(|it| !it.events().contains(ReadFlags::ISDIR))?,
            };
            touched.push(
                paths
                    .get(&event.wd())?
                    .join(OsStr::from_bytes(event.file_name()?.to_bytes())),
            );
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Tripwire {
    pub(super) fn new() -> Self {
        Self::default()
    }

    pub(super) fn add(&mut self, _folder_or_file: &Path) {}

    pub(super) fn touched(&self) -> Option<Vec<PathBuf>> {
        None
    }
}
