//! What the control files held when commands began, kept so that it can be put back.

use std::{
    fs::File,
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Entry, Inbox, Sandbox, ScratchFolder};
use depute_types::Content;
use rustix::fs::{Mode, OFlags};

use super::{
    handover::Announcement,
    history::{History, without_carriage_returns},
    places::Places,
    planted::Planted,
    survey::{Survey, TICK},
    versions::Versions,
};

pub(super) const MAX_FILE_BYTES: u64 = 8 << 20;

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
    pub(super) versions: Versions,
    /// Present while commands run.
    pub(super) announcement: Option<Announcement>,
    root: Sandbox,
    /// Holds the versions. It comes last, so that it is removed once nothing uses it.
    pub(super) folder: ScratchFolder,
}

impl Baseline {
    /// Starts from the versions in `folder`. A new folder has none.
    pub(super) fn open(folder: ScratchFolder) -> io::Result<Self> {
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
            versions: Versions::open(folder.path())?,
            announcement: None,
            root: Sandbox::new("/").map_err(io::Error::other)?,
            folder,
        })
    }

    /// Takes the files as they are now. It reads those that have changed, unless they lie in a `closed` place.
    pub(super) fn renew(&mut self, places: Places, survey: Survey, closed: &[Utf8PathBuf]) {
        let mut changed = Vec::from_iter(self.survey.changed(&survey).into_values());
        // A large folder of skills must not take the room of the hooks.
        changed.sort_by_key(|files| files.len());
        for path in changed.into_iter().flatten() {
            let is_closed = closed.iter().any(|place| path.starts_with(place));
            let read = |path| {
                read_regular(path)
                    .map(Some)
                    .or_else(|_| self.read(path))
                    .ok()
            };
            match Utf8Path::from_path(&path)
                .filter(|_| !is_closed)
                .and_then(read)
            {
                Some(content) => self.accept(&path, content.as_ref()),
                None => self.versions.add_unsaved(&path),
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
        self.versions.add(path, content);
    }

    /// Notes the versions of control files that a command has committed, unless they were accepted.
    pub(super) fn note_commits(&mut self) {
        let places = Vec::from_iter(
            self.survey
                .places()
                .filter_map(|place| Utf8Path::from_path(place)),
        );
        for (path, bytes) in self.history.committed_lately(&places, self.latest) {
            let plain = |bytes: &[u8]| without_carriage_returns(bytes);
            let expected = self
                .versions
                .expected(path.as_ref())
                .map(|content| content.map(|it| plain(&it.bytes)));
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
        Ok(self
            .entry(path)?
            .content(MAX_FILE_BYTES)?
            .map(Content::from))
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
    path.symlink_metadata()
        .and_then(|it| it.created())
        .is_ok_and(|born| born >= moment)
}
