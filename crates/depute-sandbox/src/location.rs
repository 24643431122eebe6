use std::{
    fs::{File, Permissions, TryLockError},
    io::{self, Read},
    os::{
        fd::OwnedFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::{
    fs::{AtFlags, Mode, OFlags, RenameFlags, mkdirat, openat, renameat, renameat_with, unlinkat},
    io::Errno,
};

use crate::Error;

const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const COPY_BUFFER_BYTES: usize = 128 << 10;
const DRAFT_PREFIX: &str = ".depute-draft-";

/// Whether this is the name of a file that is still being written, and will be renamed when it is whole.
pub fn is_draft(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())
}

pub(crate) fn draft_name() -> String {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    format!(
        "{DRAFT_PREFIX}{}-{}",
        std::process::id(),
        DRAFTS.fetch_add(1, Ordering::Relaxed)
    )
}

/// Keeps others who [lock](Location::lock) a file in the same folder waiting, until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct FolderLock(#[expect(dead_code, reason = "closing it unlocks")] File);

impl FolderLock {
    /// How long it is worth waiting for one.
    pub const PATIENCE: Duration = Duration::from_secs(30);
}

/// A place beneath an allowed folder. Only a [`Sandbox`](crate::Sandbox) makes one.
#[derive(Debug, Clone)]
pub struct Location {
    root: Arc<OwnedFd>,
    addressed: Utf8PathBuf,
    real: Utf8PathBuf,
    relative: Utf8PathBuf,
    in_base: bool,
}

impl Location {
    pub(crate) fn new(
        handle: Arc<OwnedFd>,
        root: &Utf8Path,
        addressed: Utf8PathBuf,
        real: Utf8PathBuf,
        in_base: bool,
    ) -> Self {
        let relative = real.strip_prefix(root).unwrap_or(&real).to_owned();
        Self {
            root: handle,
            addressed,
            real,
            relative,
            in_base,
        }
    }

    /// The real, absolute path.
    pub fn path(&self) -> &Utf8Path {
        &self.real
    }

    /// The absolute path as it was asked for, with its links and `..`.
    pub fn addressed(&self) -> &Utf8Path {
        &self.addressed
    }

    /// The real path relative to the sandbox's base, if it lies there.
    pub fn in_base(&self) -> Option<&Utf8Path> {
        self.in_base.then_some(&self.relative)
    }

    /// The shortest path that names it for the same sandbox.
    pub fn short_path(&self) -> &Utf8Path {
        self.in_base()
            .filter(|path| *path != "")
            .unwrap_or(&self.addressed)
    }

    /// Opens a regular file for reading. A pipe is refused without waiting for its writer.
    pub fn open(&self) -> Result<File, Error> {
        let (folder, name) = self.parent(false)?;
        let flags = NO_LINKS | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file =
            File::from(openat(&folder, name, flags, Mode::empty()).map_err(|e| self.fault(e))?);
        match file.metadata().map_err(|e| self.fault(e))?.is_file() {
            true => Ok(file),
            false => Err(Error::NotAFile(self.short_path().into())),
        }
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, limit: u64) -> Result<Vec<u8>, Error> {
        let file = self.open()?;
        let size = file.metadata().map_err(|e| self.fault(e))?.len();
        let mut bytes = Vec::new();
        if size <= limit {
            bytes.reserve_exact(usize::try_from(size).unwrap_or(0));
            file.take(limit.saturating_add(1))
                .read_to_end(&mut bytes)
                .map_err(|e| self.fault(e))?;
        }
        match size.max(bytes.len() as u64) <= limit {
            true => Ok(bytes),
            false => Err(Error::TooLarge(self.short_path().into(), limit)),
        }
    }

    /// The permission bits of the regular file that is there, if one is.
    pub fn mode(&self) -> Result<Option<u32>, Error> {
        Ok(self.metadata()?.map(|metadata| metadata.mode() & 0o7777))
    }

    pub(crate) fn metadata(&self) -> Result<Option<std::fs::Metadata>, Error> {
        match self.open() {
            Ok(file) => file.metadata().map(Some).map_err(|e| self.fault(e)),
            Err(Error::Missing(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Takes the turn to check and change this file, among all processes, unless another has it. The lock is on
    /// the nearest folder that exists, since a change replaces the file. Where the file system has no locks, the
    /// turn is always free.
    pub fn try_lock(&self) -> Result<Option<FolderLock>, Error> {
        let (folder, depth) = self.nearest_folder()?;
        let is_taken = matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
        // Whoever had the turn before may have made a nearer folder.
        Ok((!is_taken && self.nearest_folder()?.1 == depth).then_some(FolderLock(folder)))
    }

    /// Waits for [the turn](Self::try_lock), for as long as [`FolderLock::PATIENCE`].
    pub fn lock(&self) -> Result<FolderLock, Error> {
        let started = Instant::now();
        loop {
            match self.try_lock()? {
                Some(turn) => return Ok(turn),
                None if started.elapsed() > FolderLock::PATIENCE => {
                    return Err(Error::Locked(self.short_path().into()));
                }
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    /// A handle of its own on that folder, and how far it is from the root.
    fn nearest_folder(&self) -> Result<(File, usize), Error> {
        let enter = |folder: &OwnedFd, name: &str| {
            openat(
                folder,
                name,
                NO_LINKS | OFlags::RDONLY | OFlags::DIRECTORY,
                Mode::empty(),
            )
        };
        let (mut folder, mut depth) = (enter(&self.root, ".").map_err(|e| self.fault(e))?, 0);
        for name in self.relative.parent().into_iter().flatten() {
            match enter(&folder, name) {
                Err(Errno::NOENT) => break,
                next => (folder, depth) = (next.map_err(|e| self.fault(e))?, depth + 1),
            }
        }
        Ok((folder.into(), depth))
    }

    /// Puts `bytes` there atomically and durably, making parent folders as needed. Without a `mode`, an
    /// existing file keeps its own.
    pub fn replace(&self, bytes: &[u8], mode: Option<u32>) -> Result<(), Error> {
        self.put(&mut &*bytes, mode, self.metadata()?, RenameFlags::empty())
    }

    /// The same for a new file. It fails if one has appeared there meanwhile.
    pub fn create(&self, bytes: &[u8]) -> Result<(), Error> {
        self.put(&mut &*bytes, None, None, RenameFlags::NOREPLACE)
    }

    pub(crate) fn put(
        &self,
        source: &mut dyn Read,
        mode: Option<u32>,
        old: Option<std::fs::Metadata>,
        how: RenameFlags,
    ) -> Result<(), Error> {
        let mode = mode.or(old.as_ref().map(|old| old.mode() & 0o7777));
        let (folder, name) = self.parent(true)?;
        let draft = draft_name();
        let flags = NO_LINKS | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let first_mode = Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 });
        let mut file =
            File::from(openat(&folder, &draft, flags, first_mode).map_err(|e| self.fault(e))?);
        let mut publish = || -> io::Result<()> {
            io::copy(
                &mut io::BufReader::with_capacity(COPY_BUFFER_BYTES, &mut *source),
                &mut file,
            )?;
            // Only root may give a file away, and only root would otherwise take it over unnoticed.
            let _ = old
                .as_ref()
                .map(|old| std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid())));
            mode.map_or(Ok(()), |mode| {
                file.set_permissions(Permissions::from_mode(mode))
            })?;
            file.sync_all()?;
            Ok(match renameat_with(&folder, &draft, &folder, name, how) {
                // Some file systems take no flags.
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                    renameat(&folder, &draft, &folder, name)
                }
                renamed => renamed,
            }?)
        };
        publish().map_err(|error| {
            let _ = unlinkat(&folder, &draft, AtFlags::empty());
            self.fault(error)
        })
    }

    /// Removes the file.
    pub fn remove(&self) -> Result<(), Error> {
        let (folder, name) = self.parent(false)?;
        unlinkat(&folder, name, AtFlags::empty()).map_err(|e| self.fault(e))
    }

    /// Removes the half-made files that the process `pid` left in this file's folder, if it was killed
    /// during a [`replace`](Self::replace).
    #[doc(hidden)]
    pub fn remove_drafts(&self, pid: u32) -> Result<(), Error> {
        let (folder, prefix) = (self.parent(false)?.0, format!("{DRAFT_PREFIX}{pid}-"));
        let entries = rustix::fs::Dir::read_from(&folder)
            .map_err(|e| self.fault(e))?
            .flatten();
        let mut drafts =
            entries.filter(|entry| entry.file_name().to_bytes().starts_with(prefix.as_bytes()));
        drafts
            .try_for_each(|draft| unlinkat(&folder, draft.file_name(), AtFlags::empty()))
            .map_err(|e| self.fault(e))
    }

    /// Removes the folder that is there, if it is empty.
    pub fn remove_empty_folder(&self) -> Result<(), Error> {
        let (folder, name) = self.parent(false)?;
        unlinkat(&folder, name, AtFlags::REMOVEDIR).map_err(|e| self.fault(e))
    }

    /// Walks down from the root's handle. The path had no links when it was judged, so none is followed.
    pub(crate) fn parent(&self, create: bool) -> Result<(Arc<OwnedFd>, &str), Error> {
        let mut names = self.relative.iter();
        let name = names
            .next_back()
            .ok_or_else(|| Error::NotAFile(self.real.clone()))?;
        let mut folder = self.root.clone();
        for step in names {
            if create {
                match mkdirat(&folder, step, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => {}
                    Err(errno) => return Err(self.fault(errno)),
                }
            }
            let next = openat(
                &folder,
                step,
                NO_LINKS | OFlags::RDONLY | OFlags::DIRECTORY,
                Mode::empty(),
            );
            folder = Arc::new(next.map_err(|e| self.fault(e))?);
        }
        Ok((folder, name))
    }

    pub(crate) fn fault(&self, error: impl Into<io::Error>) -> Error {
        match error.into() {
            error if error.kind() == io::ErrorKind::NotFound => {
                Error::Missing(self.short_path().into())
            }
            error => Error::Io(self.short_path().into(), error),
        }
    }
}
