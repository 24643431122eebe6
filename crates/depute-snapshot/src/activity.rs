//! A log of the paths that were touched while commands ran.
//!
//! If the process is killed, the log tells the commands' changes from those that a person made
//! afterwards. Each path in the file ends with a zero byte, and the file's modification time is the
//! last moment at which the process is known to have been alive.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use camino::Utf8Path;

use crate::{
    heartbeat::Heartbeat,
    stat::{FileKind, Stat, nanoseconds},
};

const FILE_NAME: &str = "lifeline";

/// The log of a running process.
pub(crate) struct ActivityLog {
    file: File,
    logged: HashSet<PathBuf>,
    _heartbeat: Heartbeat,
}

impl ActivityLog {
    /// Starts an empty log in `folder`.
    pub(crate) fn start(folder: &Utf8Path) -> io::Result<Self> {
        let path = folder.join(FILE_NAME);
        // With a new file, the last heartbeat of an earlier log can't land in this one.
        let _ = fs::remove_file(&path);
        let file = File::create_new(&path)?;
        let heartbeat = Heartbeat::start(file.try_clone()?)?;
        Ok(Self {
            file,
            logged: HashSet::new(),
            _heartbeat: heartbeat,
        })
    }

    /// Logs that something was touched at or beneath an absolute path.
    pub(crate) fn add(&mut self, path: &Path) {
        if !self.logged.contains(path) {
            self.logged.insert(path.into());
            let record = [path.as_os_str().as_bytes(), b"\0"].concat();
            // If this fails, an undo only leaves that file alone, and says so.
            let _ = self.file.write_all(&record);
        }
        let _ = self.file.set_modified(SystemTime::now());
    }

    /// Logs that any path may have been touched.
    pub(crate) fn add_everything(&mut self) {
        self.add(Path::new("/"));
    }
}

/// The log that a killed process left.
pub(crate) struct PastActivity {
    touched: HashSet<PathBuf>,
    /// When the process was last known to be alive, in nanoseconds.
    last_alive: i64,
}

impl PastActivity {
    pub(crate) fn read(folder: &Utf8Path) -> io::Result<Self> {
        let file = folder.join(FILE_NAME);
        let touched = fs::read(&file)?
            .split(|&byte| byte == 0)
            .map(|path| PathBuf::from(OsStr::from_bytes(path)))
            .collect();
        Ok(Self {
            touched,
            last_alive: nanoseconds(file.metadata()?.modified()?),
        })
    }

    /// Whether an absolute path reached its `current` state while the process was alive.
    pub(crate) fn covers(&self, path: &Path, current: Option<&Stat>) -> bool {
        let last_change = current.and_then(|stat| match stat.kind {
            FileKind::Folder => stat.born,
            FileKind::File | FileKind::Link => Some(stat.changed),
        });
        let was_touched = path.ancestors().any(|path| self.touched.contains(path));
        was_touched && last_change.is_none_or(|time| time <= self.last_alive)
    }
}
