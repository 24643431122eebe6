//! Temporary folders that can be found and removed after their process was killed.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};

const PREFIX: &str = "depute-scratch-";
const LOCK_FILE: &str = "lock";

/// A private folder that is removed when this is dropped.
///
/// It holds a locked file. The system releases that lock when the process dies, which is how a later process
/// knows that the folder is abandoned.
#[derive(Debug)]
pub struct ScratchFolder {
    path: Utf8PathBuf,
    is_kept: bool,
    _lock: File,
}

impl ScratchFolder {
    /// Makes a scratch folder in `parent`, and `parent` too if need be.
    pub fn new(parent: &Utf8Path) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(parent)?;
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent.canonicalize()?)?;
        // The file gets its name only once it is locked, so that nobody takes the folder for abandoned.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.path().join(LOCK_FILE))?;
        let path = Utf8PathBuf::try_from(folder.keep()).map_err(io::Error::other)?;
        Ok(Self {
            path,
            is_kept: false,
            _lock: lock,
        })
    }

    /// The system's folder for temporary files.
    pub fn system_parent() -> io::Result<Utf8PathBuf> {
        Utf8PathBuf::try_from(std::env::temp_dir()).map_err(io::Error::other)
    }

    /// Takes over the folder at `path`, if it is this user's and its process has died.
    pub fn claim(path: &Utf8Path) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        let is_ours = metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw();
        if !is_ours || !path.file_name()?.starts_with(PREFIX) {
            return None;
        }
        let lock = File::open(path.join(LOCK_FILE)).ok()?;
        lock.try_lock().ok()?;
        Some(Self {
            path: path.into(),
            is_kept: false,
            _lock: lock,
        })
    }

    /// Takes over every abandoned scratch folder in `parent`.
    pub fn abandoned(parent: &Utf8Path) -> impl Iterator<Item = Self> {
        let entries = parent.read_dir_utf8().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().starts_with(PREFIX))
            .filter_map(|entry| Self::claim(entry.path()))
    }

    /// Removes every abandoned scratch folder in `parent`.
    pub fn remove_abandoned(parent: &Utf8Path) {
        for folder in Self::abandoned(parent) {
            drop(folder);
        }
    }

    /// The folder's real path.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// Releases the folder without removing it, so that it can be claimed again.
    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        if self.is_kept {
            return;
        }
        // The lock goes last, so that a removal that is cut short is finished by the next process.
        for folder in subfolders(self.path.as_std_path()) {
            let _ = remove_tree(folder);
        }
        let _ = remove_tree(&self.path);
    }
}

/// Removes a folder with all that it holds, even folders that their owner may not write. A missing one is no error.
pub fn remove_tree(folder: impl AsRef<Path>) -> io::Result<()> {
    let folder = folder.as_ref();
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_folders_writable(folder);
            fs::remove_dir_all(folder)
        }
        result => result,
    }
}

fn make_folders_writable(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        pending.extend(subfolders(&folder));
    }
}

/// The folders directly in `folder`, without links to folders.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect()
}
