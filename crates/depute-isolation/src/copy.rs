//! One private copy. Its folder has the copy itself, the snapshot that it began as, and a link to the project.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::store::Store;
use depute_types::{Content, Edit};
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
const STORE: &str = "base";
/// Whatever in the copy leads to the project goes through this link, so a sandbox can show the copy in the project's place.
const PROJECT: &str = "project";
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
    /// The commit that holds what the user hadn't committed.
    pub(crate) uncommitted: Option<String>,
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

    /// A path of the copy, in a text or a link, would soon lead nowhere.
    fn name_the_project(&self, content: &mut Content) {
        let Some(text) = str::from_utf8(&content.bytes)
            .ok()
            .filter(|it| it.contains(self.folder.as_str()) && !it.contains('\0'))
        else {
            return;
        };
        let project = self.project.as_str();
        content.bytes = text
            .replace(self.root().as_str(), project)
            .replace(self.way_to_project().as_str(), project)
            .into();
    }

    /// Where the copy has the code that the project's Python environments have installed as editable.
    pub fn python_path(&self) -> Vec<Utf8PathBuf> {
        let entries = |folder: Utf8PathBuf| {
            folder.read_dir_utf8().into_iter().flatten().flatten().map(|it| it.into_path())
        };
        let packages = self
            .lent()
            .flat_map(|it| entries(it.join("lib")))
            .flat_map(|it| entries(it.join("site-packages")));
        let lists = packages
            .filter(|it| it.extension() == Some("pth") && it.is_file())
            .filter_map(|it| fs::read_to_string(it).ok());
        let inside =
            |line: &str| Some(self.root().join(Utf8Path::new(line.trim()).strip_prefix(&self.project).ok()?));
        lists.flat_map(|list| Vec::from_iter(list.lines().filter_map(inside))).collect()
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
        if let Some(commit) = self.manifest.uncommitted.as_ref().filter(|it| snapshot.store.has_left(it)) {
            count_from(snapshot.before(commit)?, &mut edits);
        }
        edits
            .iter_mut()
            .filter_map(|edit| edit.new.as_mut())
            .for_each(|content| self.name_the_project(content));
        edits.retain(|edit| edit.old != edit.new);
        let root = self.root();
        edits.iter_mut().for_each(|edit| edit.folders = missing_folders(&root, &edit.path));
        if lost.is_empty() { Ok(edits) } else { Err(Error::NotKept(lost)) }
    }
}

/// A checkout or a reset takes the user's uncommitted work out of the copy, and that is no edit of the agent's. So its
/// files count from their `committed` versions.
fn count_from(mut committed: BTreeMap<Utf8PathBuf, Option<Content>>, edits: &mut [Edit]) {
    for edit in edits {
        let Some(mut version) = committed.remove(&edit.path) else { continue };
        // Git keeps only one bit of a file's mode.
        if let Some((version, new)) = version
            .as_mut()
            .zip(edit.new.as_ref())
            .filter(|(one, other)| (one.mode ^ other.mode) & !0o677 == 0)
        {
            version.mode = new.mode;
        }
        edit.old = version;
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
