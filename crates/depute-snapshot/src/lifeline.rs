//! Leaves signs of life on the disk while commands run.
//!
//! If the process is killed, they tell the commands' changes from those that a person made afterwards. The file
//! lists the paths that were touched, each before a zero byte, and its time of modification is the last sign of life.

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
    stat::{Kind, Stat, nanoseconds},
};

const NAME: &str = "lifeline";

pub(crate) struct Lifeline {
    file: File,
    noted: HashSet<PathBuf>,
    _heartbeat: Heartbeat,
}

impl Lifeline {
    pub(crate) fn start(folder: &Utf8Path) -> io::Result<Self> {
        // A new file, so that the last beat of an earlier lifeline doesn't land in this one.
        let _ = fs::remove_file(folder.join(NAME));
        let file = File::create_new(folder.join(NAME))?;
        let heartbeat = Heartbeat::start(file.try_clone()?)?;
        Ok(Self {
            file,
            noted: HashSet::new(),
            _heartbeat: heartbeat,
        })
    }

    /// Notes that something was touched at or beneath this absolute path.
    pub(crate) fn note(&mut self, path: &Path) {
        // A path that can't be noted only makes an undo leave that file alone, and name it.
        if !self.noted.contains(path) {
            self.noted.insert(path.into());
            let _ = self
                .file
                .write_all(&[path.as_os_str().as_bytes(), b"\0"].concat());
        }
        let _ = self.file.set_modified(SystemTime::now());
    }

    /// Notes that anything may have been touched.
    pub(crate) fn note_everything(&mut self) {
        self.note(Path::new("/"));
    }
}

/// What a killed process left of its lifeline.
pub(crate) struct LastSigns {
    touched: HashSet<PathBuf>,
    last_sign: i64,
}

impl LastSigns {
    pub(crate) fn read(folder: &Utf8Path) -> io::Result<Self> {
        let file = folder.join(NAME);
        let listed = fs::read(&file)?;
        let paths = listed
            .split(|&byte| byte == 0)
            .map(|path| PathBuf::from(OsStr::from_bytes(path)));
        Ok(Self {
            touched: paths.collect(),
            last_sign: nanoseconds(file.metadata()?.modified()?),
        })
    }

    /// Whether this absolute path came to be as it is `now` while the process lived.
    pub(crate) fn covers(&self, path: &Path, now: Option<&Stat>) -> bool {
        let latest_change = now.and_then(|stat| {
            if stat.kind == Kind::Folder {
                stat.born
            } else {
                Some(stat.changed)
            }
        });
        path.ancestors().any(|it| self.touched.contains(it))
            && latest_change.is_none_or(|time| time <= self.last_sign)
    }
}
