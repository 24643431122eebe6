//! Lists and reads the withheld content that a command can read: files that aren't hidden, and git's history.

use std::{
    collections::HashMap,
    fs::{File, Metadata},
    io::Read,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Layout};
use ignore::WalkBuilder;

use super::version::{Origin, Version, is_build_output, version_id};
use crate::{walk::open_without_blocking, workspace::Workspace};

/// How many files of build output are looked at for each command.
const MAX_BUILD_FILES: usize = 5000;
/// How much is read from the disk, and from git, in one go.
const MAX_BYTES_READ: u64 = 256 << 20;

/// The withheld content that one command can read.
#[derive(Debug, Default)]
pub(crate) struct Exposure {
    /// The real paths of the withheld files and folders that aren't hidden from it.
    pub(crate) places: Vec<Utf8PathBuf>,
    /// Whether there is a sign that it reads git's history, which is slow to list.
    pub(crate) reads_history: bool,
}

impl Exposure {
    pub(crate) fn new(script: &str, places: Vec<Utf8PathBuf>) -> Self {
        let mut words = script.split(|c: char| !c.is_alphanumeric());
        Self {
            places,
            reads_history: words.any(|word| word == "git"),
        }
    }

    /// Takes account of what the command printed, since a script may run git without naming it.
    pub(crate) fn note_output(&mut self, output: &str) {
        self.reads_history |= output.contains("diff --git ");
    }
}

/// Opens a regular file. A command may have put a pipe or a link to a device in its place.
pub(super) fn open_regular(path: &Utf8Path) -> Option<File> {
    let file = open_without_blocking(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// The regular files at or beneath `places`, smallest first.
pub(super) fn files_in(places: &[Utf8PathBuf], workspace: &Workspace) -> Vec<Version> {
    let mut files = Vec::new();
    let mut build_files_left = MAX_BUILD_FILES;
    for place in places {
        let is_build_output = is_build_output(place);
        let walk = WalkBuilder::new(place).standard_filters(false).build();
        for entry in walk.flatten() {
            let Some(metadata) = entry.metadata().ok().filter(Metadata::is_file) else {
                continue;
            };
            let Ok(path) = Utf8PathBuf::try_from(entry.into_path()) else {
                continue;
            };
            if is_build_output {
                if build_files_left == 0 {
                    break;
                }
                build_files_left -= 1;
            }
            let size = metadata.len();
            let version = Version {
                path: workspace.path_in_project(&path),
                id: version_id(&metadata),
                origin: Origin::Disk { path, size },
                is_build_output,
            };
            files.push((size, version));
        }
    }
    files.sort_by_key(|(size, _)| *size);
    files.into_iter().map(|(_, version)| version).collect()
}

/// The project's repository.
pub(super) struct Repository {
    pub(super) folder: GitFolder,
    /// The top of its working tree.
    pub(super) top: Utf8PathBuf,
}

impl Repository {
    pub(super) fn of(workspace: &Workspace) -> Option<Self> {
        let Layout { top, own, .. } = Layout::of(workspace.project()).ok()?;
        let folder = workspace.git().folder(own);
        Some(Self { folder, top })
    }
}

/// Calls `visit` with the content of each version, until a limit on the bytes that are read.
///
/// Returns whether that limit left anything out.
pub(super) fn read_each(
    versions: &[Version],
    workspace: &Workspace,
    mut visit: impl FnMut(&Version, &mut dyn Read),
) -> bool {
    let mut bytes_left = MAX_BYTES_READ;
    let mut is_cut_short = false;
    let mut objects = Vec::new();
    let mut versions_by_object = HashMap::<&str, Vec<&Version>>::new();
    for version in versions {
        match &version.origin {
            Origin::Disk { size, .. } if *size > bytes_left => is_cut_short = true,
            Origin::Disk { path, size } => {
                bytes_left -= size;
                if let Some(file) = open_regular(path) {
                    visit(version, &mut file.take(*size));
                }
            }
            Origin::Git { object } => {
                objects.push(object.as_str());
                versions_by_object.entry(object).or_default().push(version);
            }
        }
    }

    if !objects.is_empty()
        && let Some(repository) = Repository::of(workspace)
    {
        let visit_blob = |object: &str, content: &[u8]| {
            for version in versions_by_object.remove(object).unwrap_or_default() {
                visit(version, &mut &*content);
            }
        };
        let read_all = repository
            .folder
            .for_each_blob(&objects, MAX_BYTES_READ, visit_blob);
        is_cut_short |= !read_all.unwrap_or(false);
    }
    is_cut_short
}
