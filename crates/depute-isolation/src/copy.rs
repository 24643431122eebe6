//! One private copy. Its folder has the copy itself, the snapshot that it began as, and a link to the project.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::store::Store;
use depute_types::Edit;
use serde::{Deserialize, Serialize};

use crate::{
    Error,
    error::at,
    merge::missing_folders,
    snapshot::{Limits, Memory, Snapshot, paths},
};

pub(crate) const LIMITS: Limits = Limits { file: 256 << 20, total: 1 << 30 };
const TIME_LIMIT: Duration = Duration::from_secs(600);

pub(crate) const TREE: &str = "tree";
pub(crate) const STORE: &str = "base";
/// Whatever in the copy leads to the project goes through this link, so a sandbox can show the copy in the project's place.
pub(crate) const PROJECT: &str = "project";
/// It is written last and removed first, so a copy that has it is whole.
pub(crate) const MANIFEST: &str = "manifest.json";
const MEMORY: &str = "snapshot.json";
const WRITTEN: &str = "written";

/// A private copy of a project. It stays on the disk until it is [removed](crate::Copies::remove).
#[derive(Debug)]
pub struct WorkingCopy {
    pub(crate) folder: Utf8PathBuf,
    pub(crate) project: Utf8PathBuf,
    pub(crate) environment: Vec<(OsString, OsString)>,
    pub(crate) manifest: Manifest,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The project's place in the copy's repository.
    pub(crate) prefix: Utf8PathBuf,
    /// The folders and large files of the project that the copy links to.
    pub(crate) lent: Vec<Utf8PathBuf>,
    /// The ignored files that were copied.
    pub(crate) included: BTreeSet<Utf8PathBuf>,
    /// The folder of the objects that its repository borrows.
    pub(crate) objects: Option<Utf8PathBuf>,
}

impl WorkingCopy {
    /// The real folder that stands for the project's root.
    pub fn root(&self) -> Utf8PathBuf {
        self.folder.join(TREE).components().chain(self.manifest.prefix.components()).collect()
    }

    /// Its git folder, which lies above its root if the project's does.
    pub fn repository(&self) -> Utf8PathBuf {
        self.folder.join(TREE).join(".git")
    }

    /// The link to the project, through which the copy reaches what it is lent.
    pub fn way_to_project(&self) -> Utf8PathBuf {
        self.folder.join(PROJECT)
    }

    /// The project's dependencies and large files that it links to, which a process in it must be able to read.
    pub fn lent(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.manifest.lent.iter().map(|path| self.way_to_project().join(path))
    }

    /// The folders that git must be able to read there.
    pub fn objects(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.manifest.objects.clone().into_iter().chain([self.folder.join(STORE).join("objects")])
    }

    /// Has the file at this path count among its changes, even if it is ignored.
    pub fn note_written(&self, path: &Utf8Path) -> io::Result<()> {
        File::options()
            .append(true)
            .create(true)
            .open(self.folder.join(WRITTEN))?
            .write_all(format!("{path}\0").as_bytes())
    }

    pub(crate) fn store(&self) -> Result<Store, Error> {
        let mut store = Store::new(&self.folder.join(STORE), &self.project, &self.environment)?;
        store.time_limit = TIME_LIMIT;
        Ok(store)
    }

    /// Its snapshot goes to the disk, since it is large and an agent may work for long.
    pub(crate) fn save(&self, memory: &Memory) -> io::Result<()> {
        fs::write(self.folder.join(MEMORY), serde_json::to_vec(memory)?)?;
        let draft = self.folder.join("draft");
        fs::write(&draft, serde_json::to_vec(&self.manifest)?)?;
        fs::rename(draft, self.folder.join(MANIFEST))
    }

    /// How its files differ from those that it began with, whatever has been committed there since.
    pub fn changes(&self) -> Result<Vec<Edit>, Error> {
        let (mut store, saved) = (self.store()?, self.folder.join(MEMORY));
        store.turn_to(&self.folder.join(TREE), &self.manifest.prefix);
        let memory =
            fs::read(&saved).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(at(&saved))?;
        // Its repository is the agent's to ruin.
        let on_purpose = [store.tracked_though_ignored().ok(), fs::read(self.folder.join(WRITTEN)).ok()];
        let snapshot = Snapshot { store, memory, limits: LIMITS };
        let differences =
            snapshot.differences(on_purpose.iter().flatten().flat_map(|listed| paths(listed)))?;
        let (mut edits, mut lost) = snapshot.edits(&differences)?;
        let is_garbled = |path: &Utf8Path| path.as_str().contains(char::REPLACEMENT_CHARACTER);
        lost.extend(
            differences
                .into_iter()
                .filter(|it| it.old.or(it.new).is_none() && is_garbled(&it.path))
                .map(|it| it.path),
        );
        // Git has no other version of such a file, so cleaning the copy must not take it from the project.
        edits.retain(|edit| edit.new.is_some() || !self.manifest.included.contains(&edit.path));
        let root = self.root();
        edits.iter_mut().for_each(|edit| edit.folders = missing_folders(&root, &edit.path));
        if lost.is_empty() { Ok(edits) } else { Err(Error::NotKept(lost)) }
    }
}

pub(crate) fn remove(folder: &Utf8Path) -> Result<(), Error> {
    let _ = fs::remove_file(folder.join(MANIFEST));
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            open_up(folder.as_std_path());
            fs::remove_dir_all(folder).map_err(at(folder))
        }
        removed => removed.map_err(at(folder)),
    }
}

/// Some tools leave folders that even their owner can't write.
fn open_up(top: &std::path::Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = folder.read_dir().into_iter().flatten().flatten();
        pending
            .extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
}
