//! What the control files held when commands began, kept so that it can be put back.

use std::{
    collections::HashMap,
    fs::File,
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Entry, Inbox, Sandbox};
use depute_types::Content;
use rustix::fs::{Mode, OFlags};

use super::{
    history::{History, without_carriage_returns},
    places::Places,
    planted::Planted,
    survey::{Survey, TICK},
};

pub(super) const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_TOTAL_BYTES: u64 = 512 << 20;

/// One state of one file.
#[derive(Debug, Clone, Copy)]
enum Version {
    Absent,
    /// Its bytes are at this place in the store.
    Saved {
        offset: u64,
        length: usize,
        mode: u32,
    },
    /// It is too large, or can't be read, or no command can change it.
    Unsaved,
}

#[derive(Debug)]
pub(super) struct Baseline {
    pub(super) places: Places,
    pub(super) survey: Survey,
    /// When the first command began, and when the latest did that ran alone.
    pub(super) first: SystemTime,
    pub(super) latest: SystemTime,
    /// How many commands are running. Only while none is do the files on the disk count as the user's.
    pub(super) running: usize,
    pub(super) inbox: Option<Inbox>,
    pub(super) history: History,
    pub(super) planted: Planted,
    /// Each file's accepted versions. The last is the one that should be there.
    versions: HashMap<PathBuf, Vec<Version>>,
    store: File,
    stored_bytes: u64,
    root: Sandbox,
}

impl Baseline {
    pub(super) fn new() -> io::Result<Self> {
        let now = SystemTime::now() - TICK;
        Ok(Self {
            places: Places::default(),
            survey: Survey::default(),
            first: now,
            latest: now,
            running: 0,
            inbox: None,
            history: History::default(),
            planted: Planted::default(),
            versions: HashMap::new(),
            store: tempfile::tempfile()?,
            stored_bytes: 0,
            root: Sandbox::new("/").map_err(io::Error::other)?,
        })
    }

    /// Takes the files as they are now. It reads those that have changed, unless they lie in a `closed` place.
    pub(super) fn renew(&mut self, places: Places, survey: Survey, closed: &[Utf8PathBuf]) {
        let mut changed = Vec::from_iter(self.survey.changed(&survey).into_values());
        // A large folder of skills must not take the room of the hooks.
        changed.sort_by_key(|files| files.len());
        for path in changed.into_iter().flatten() {
            let is_closed = closed.iter().any(|place| path.starts_with(place));
            let read = |path| read_regular(path).map(Some).or_else(|_| self.read(path)).ok();
            match Utf8Path::from_path(&path).filter(|_| !is_closed).and_then(read) {
                Some(content) => self.accept(&path, content.as_ref()),
                None => self.versions.entry(path).or_default().push(Version::Unsaved),
            }
        }
        self.places = places;
        self.survey = survey;
        self.latest = SystemTime::now() - TICK;
    }

    /// Has this be what should be at `path` from now on.
    pub(super) fn accept(&mut self, path: &Path, content: Option<&Content>) {
        if let Some(path) = Utf8Path::from_path(path) {
            self.planted.forget(path, content.map(|it| &it.bytes[..]));
        }
        let version = content.map_or(Version::Absent, |content| self.save(content));
        self.versions.entry(path.into()).or_default().push(version);
    }

    fn save(&mut self, Content { bytes, mode, .. }: &Content) -> Version {
        let offset = self.stored_bytes;
        if offset > MAX_TOTAL_BYTES || self.store.write_all_at(bytes, offset).is_err() {
            return Version::Unsaved;
        }
        self.stored_bytes += bytes.len() as u64;
        Version::Saved { offset, length: bytes.len(), mode: *mode }
    }

    /// The outer `None` is for a version that wasn't saved.
    fn load(&self, version: Version) -> Option<Option<Content>> {
        match version {
            Version::Absent => Some(None),
            Version::Unsaved => None,
            Version::Saved { offset, length, mode } => {
                let mut bytes = vec![0; length];
                self.store.read_exact_at(&mut bytes, offset).ok()?;
                Some(Some((bytes, mode).into()))
            }
        }
    }

    /// What should be at this real path, if that was saved.
    pub(super) fn expected(&self, path: &Path) -> Option<Option<Content>> {
        self.load(self.versions.get(path).and_then(|all| all.last().copied()).unwrap_or(Version::Absent))
    }

    /// Whether the user had this content there before some earlier command, as `git stash pop` brings it back.
    pub(super) fn had(&self, path: &Path, content: &Content) -> bool {
        let versions = self.versions.get(path).into_iter().flatten();
        versions.filter_map(|version| self.load(*version)?).any(|earlier| earlier == *content)
    }

    /// Notes the versions of control files that a command has committed, unless they were accepted.
    pub(super) fn note_commits(&mut self) {
        let places = Vec::from_iter(self.survey.places().filter_map(|place| Utf8Path::from_path(place)));
        for (path, bytes) in self.history.committed_lately(&places, self.latest) {
            let plain = |bytes: &[u8]| without_carriage_returns(bytes);
            let expected = self.expected(path.as_ref()).map(|content| content.map(|it| plain(&it.bytes)));
            if expected != Some(bytes.as_deref().map(plain)) {
                self.planted.add(&path, bytes.as_deref());
            }
        }
    }

    /// What has this real path. No link is followed, since another command may be running.
    pub(super) fn entry(&self, path: &Utf8Path) -> Result<Entry, depute_sandbox::Error> {
        self.root.entry(path.strip_prefix("/").unwrap_or(path))
    }

    pub(super) fn read(&self, path: &Utf8Path) -> Result<Option<Content>, depute_sandbox::Error> {
        Ok(self.entry(path)?.content(MAX_FILE_BYTES)?.map(Content::from))
    }
}

/// The quick way to read a small, regular file, for when no command is running that could swap a folder for a link.
fn read_regular(path: &Utf8Path) -> io::Result<Content> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path.as_str(), flags, Mode::empty())?);
    let facts = file.metadata()?;
    if !facts.is_file() || facts.len() > MAX_FILE_BYTES {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut bytes = vec![0; facts.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok((bytes, facts.mode() & 0o7777).into())
}

/// Whether what is at `path` was made from `moment` on.
pub(super) fn is_born_since(path: &Utf8Path, moment: SystemTime) -> bool {
    path.symlink_metadata().and_then(|it| it.created()).is_ok_and(|born| born >= moment)
}
