//! What the control files held when commands began, kept so that it can be put back.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::Reach;
use depute_git::CommittedFile;
use depute_sandbox::{Entry, Inbox, Sandbox, ScratchFolder};
use depute_types::{Content, RunId};
use rustix::fs::{Mode, OFlags};

use super::{
    file_times::TICK,
    handover::HandoverFile,
    history::{History, NewVersion},
    line_ends::without_carriage_returns,
    packages::Transition,
    places::Places,
    planted::Planted,
    survey::Survey,
    versions::{Expected, Versions},
};

const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub(super) struct Baseline {
    pub(super) places: Places,
    pub(super) survey: Survey,
    /// When the process's first command began.
    pub(super) first_command: SystemTime,
    /// When a command last began while no other was running.
    pub(super) latest_command: SystemTime,
    /// Only while no command runs do the files on the disk count as the user's.
    pub(super) running_commands: usize,
    /// What each background command among those can write. It is `None` for one that isn't confined.
    pub(super) background_commands: BTreeMap<RunId, Option<Reach>>,
    /// Hears of Depute's own writes while commands run.
    pub(super) inbox: Option<Inbox>,
    pub(super) history: History,
    pub(super) planted: Planted,
    /// The committed versions that the user has been warned of.
    pub(super) reported_commits: BTreeSet<CommittedFile>,
    pub(super) versions: Versions,
    /// Present while commands run.
    pub(super) announcement: Option<HandoverFile>,
    root: Sandbox,
    /// Holds the versions. It comes last, so that it is removed once nothing uses it.
    pub(super) folder: ScratchFolder,
}

impl Baseline {
    /// Starts from the versions in `folder`. A new folder has none.
    pub(super) fn open(folder: ScratchFolder, planted: Planted) -> io::Result<Self> {
        let now = SystemTime::now() - TICK;
        Ok(Self {
            places: Places::default(),
            survey: Survey::default(),
            first_command: now,
            latest_command: now,
            running_commands: 0,
            background_commands: BTreeMap::new(),
            inbox: None,
            history: History::default(),
            planted,
            reported_commits: BTreeSet::new(),
            versions: Versions::open(folder.path())?,
            announcement: None,
            root: Sandbox::new("/").map_err(io::Error::other)?,
            folder,
        })
    }

    /// Takes the files as they are now. It saves those that have changed, unless they lie in a
    /// `closed` place.
    pub(super) fn renew(&mut self, places: Places, survey: Survey, closed: &[Utf8PathBuf]) {
        let mut changed: Vec<_> = self.survey.changed(&survey).into_values().collect();
        // A large folder of skills must not take the room of the hooks.
        changed.sort_by_key(|files| files.len());
        for path in changed.into_iter().flatten() {
            let is_closed = closed.iter().any(|place| path.starts_with(place));
            let Some(file) = Utf8Path::from_path(&path).filter(|_| !is_closed) else {
                self.versions.add_unsaved(&path);
                continue;
            };
            match read_regular(file).map(Some).or_else(|_| self.read(file)) {
                Ok(content) => self.accept(&path, content.as_ref()),
                Err(_) => self.versions.add_unsaved(&path),
            }
        }
        self.places = places;
        self.survey = survey;
        self.latest_command = SystemTime::now() - TICK;
    }

    /// Makes `content` what should be at `path` from now on.
    pub(super) fn accept(&mut self, path: &Path, content: Option<&Content>) {
        if let Some(path) = Utf8Path::from_path(path) {
            let bytes = content.map(|content| &content.bytes[..]);
            self.planted.forget_version(path, bytes);
        }
        self.versions.add(path, content);
    }

    /// Makes what is at `path` now what should be there, unless it is that already.
    pub(super) fn accept_current(&mut self, path: &Path) {
        let Some(Ok(content)) = Utf8Path::from_path(path).map(|file| self.read(file)) else {
            return;
        };
        let is_known = match (self.versions.expected(path), &content) {
            (Expected::Absent, None) => true,
            (Expected::File(expected), Some(content)) => expected == *content,
            _ => false,
        };
        if !is_known {
            self.accept(path, content.as_ref());
        }
    }

    /// Accepts what Depute itself has written, and gives the lock that keeps further writes waiting.
    pub(super) fn accept_own_writes(&mut self) -> Option<File> {
        let (writes, lock) = self.inbox.as_ref()?.take();
        for (path, content) in writes {
            self.accept(path.as_ref(), content.map(Content::from).as_ref());
        }
        lock
    }

    /// Whether a committed version is what should be on the disk.
    pub(super) fn is_accepted(&self, version: &NewVersion) -> bool {
        is_same(&self.versions.expected(version.path.as_ref()), version)
    }

    /// Whether a committed version is no news to the user: they had it before some command, or it
    /// was allowed to stay on the disk.
    pub(super) fn is_familiar(&self, version: &NewVersion) -> bool {
        let on_disk = match self.read(&version.path) {
            Ok(Some(content)) => Expected::File(content),
            Ok(None) => Expected::Absent,
            Err(_) => Expected::Unsaved,
        };
        let mut earlier = self.versions.all_of(version.path.as_ref());
        is_same(&on_disk, version) || earlier.any(|state| is_same(&state, version))
    }

    /// Whether the link at this path is known to be new, or to lead elsewhere than it did.
    pub(super) fn has_link_changed(&self, link: &Path) -> bool {
        let Ok(target) = link.read_link() else {
            return false;
        };
        match self.versions.expected(link) {
            Expected::Unsaved => false,
            Expected::Absent => true,
            Expected::File(old) => {
                old.mode != Content::LINK || old.bytes != target.as_os_str().as_encoded_bytes()
            }
        }
    }

    /// The entry at this real path. No link is followed, since another command may be running.
    pub(super) fn entry(&self, path: &Utf8Path) -> Result<Entry, depute_sandbox::Error> {
        self.root.entry(path.strip_prefix("/").unwrap_or(path))
    }

    pub(super) fn read(&self, path: &Utf8Path) -> Result<Option<Content>, depute_sandbox::Error> {
        let content = self.entry(path)?.content(MAX_FILE_BYTES)?;
        Ok(content.map(Content::from))
    }
}

/// A command that has run: the baseline is the project before it, and the disk the project after.
impl Transition for Baseline {
    fn user_had(&self, name: &Utf8Path, content: &Content) -> bool {
        self.versions
            .paths()
            .filter(|path| path.ends_with(name))
            .filter_map(|path| Utf8Path::from_path(path))
            .any(|path| {
                !self.planted.is_unpacked(path) && self.versions.had(path.as_ref(), content)
            })
    }

    fn leaves_file_at(&self, path: &Utf8Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn content_after(&self, path: &Utf8Path) -> Option<Content> {
        self.read(path).ok()?
    }
}

/// Whether a file's `state` is the committed `version`, apart from its line ends.
fn is_same(state: &Expected, version: &NewVersion) -> bool {
    match (state, &version.bytes) {
        (Expected::Absent, None) => true,
        (Expected::File(content), Some(committed)) => {
            without_carriage_returns(&content.bytes) == without_carriage_returns(committed)
        }
        _ => false,
    }
}

/// The quick way to read a small, regular file, for when no command is running that could swap a
/// folder for a link.
pub(super) fn read_regular(path: &Utf8Path) -> io::Result<Content> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path.as_str(), flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut bytes = vec![0; metadata.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok((bytes, metadata.mode() & 0o7777).into())
}
