//! Tells which files have changed in some folders, without looking at them.

pub(super) use platform::Tripwire;

#[cfg(target_os = "linux")]
mod platform {
    use std::{
        collections::HashMap,
        ffi::OsStr,
        mem::MaybeUninit,
        os::{fd::OwnedFd, unix::ffi::OsStrExt},
        path::{Path, PathBuf},
    };

    use rustix::{
        fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
        io::Errno,
    };

    /// Watches with inotify.
    #[derive(Debug)]
    pub(in crate::guarded) struct Tripwire {
        /// `None` once a watch could not be added, as past the system's limit on them.
        events: Option<OwnedFd>,
        paths_by_watch: HashMap<i32, PathBuf>,
    }

    impl Tripwire {
        pub(in crate::guarded) fn new() -> Self {
            Self {
                events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
                paths_by_watch: HashMap::new(),
            }
        }

        /// Watches a folder or a file. Only a file's own watch hears of a change through a hard link.
        pub(in crate::guarded) fn add(&mut self, path: &Path) {
            let Some(events) = &self.events else { return };
            let reads = WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE;
            match inotify::add_watch(events, path, WatchFlags::ALL_EVENTS - reads) {
                Ok(watch) => {
                    self.paths_by_watch.insert(watch, path.into());
                }
                Err(_) => self.events = None,
            }
        }

        /// The files that were touched since this was last asked, or `None` if anything may have
        /// changed.
        pub(in crate::guarded) fn touched(&self) -> Option<Vec<PathBuf>> {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(self.events.as_ref()?, &mut buffer);
            let mut touched = Vec::new();
            loop {
                let event = match reader.next() {
                    Ok(event) if !event.events().contains(ReadFlags::ISDIR) => event,
                    Err(Errno::AGAIN) => return Some(touched),
                    Ok(_) | Err(_) => return None,
                };
                let folder = self.paths_by_watch.get(&event.wd())?;
                let name = OsStr::from_bytes(event.file_name()?.to_bytes());
                touched.push(folder.join(name));
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::path::{Path, PathBuf};

    /// Has nothing to watch with, and so never knows what has changed.
    #[derive(Debug)]
    pub(in crate::guarded) struct Tripwire;

    impl Tripwire {
        pub(in crate::guarded) fn new() -> Self {
            Self
        }

        pub(in crate::guarded) fn add(&mut self, _path: &Path) {}

        pub(in crate::guarded) fn touched(&self) -> Option<Vec<PathBuf>> {
            None
        }
    }
}
