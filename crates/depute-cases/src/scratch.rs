//! The folder in which one case runs.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_sandbox::real_path;
use tempfile::TempDir;

use crate::{CaseError, case::FOLDER, error::at};

/// Each path of a copy, and the file that it comes from.
pub(crate) type Files = BTreeMap<Utf8PathBuf, Utf8PathBuf>;

/// The files of `fixture`, or else the project's that aren't ignored, with the project's agents, skills and rules. None
/// lies in the `denied` places.
pub(crate) fn files(
    project: &Project,
    fixture: Option<&Utf8Path>,
    denied: &[Utf8PathBuf],
) -> Files {
    let (root, tests) = (project.root(), project.root().join(FOLDER));
    let beneath = |top: &Utf8Path, honours_ignores: bool| {
        let mut walk = ignore::WalkBuilder::new(top);
        walk.standard_filters(false)
            .git_ignore(honours_ignores)
            .git_exclude(honours_ignores)
            .require_git(false);
        let walk = walk
            .filter_entry(|entry| entry.file_name() != ".git")
            .build()
            .flatten();
        let files = walk.filter(|entry| {
            entry
                .file_type()
                .is_some_and(|kind| kind.is_file() || kind.is_symlink())
        });
        let files = files.filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
        Vec::from_iter(files.filter(|path| !denied.iter().any(|place| path.starts_with(place))))
    };
    let top = fixture.unwrap_or(root);
    // An agent mustn't find what is expected of it.
    let own = beneath(top, !top.starts_with(&tests))
        .into_iter()
        .filter(|path| top.starts_with(&tests) || !path.starts_with(&tests));
    let mut files =
        Files::from_iter(own.filter_map(|path| Some((path.strip_prefix(top).ok()?.into(), path))));
    for place in project
        .steering()
        .iter()
        .filter(|place| place.exists() && real_path(place).starts_with(root))
    {
        // In a copy, a link to elsewhere in the project would lead nowhere.
        let mut pending = vec![(place.clone(), 0)];
        while let Some((place, depth)) = pending.pop() {
            let (real, Ok(inside)) = (real_path(&place), place.strip_prefix(root)) else {
                continue;
            };
            inside.ancestors().for_each(|link| drop(files.remove(link)));
            for path in beneath(&real, false) {
                let shown = Utf8PathBuf::from_iter(
                    inside
                        .iter()
                        .chain(path.strip_prefix(&real).into_iter().flatten()),
                );
                match path.is_symlink() && depth < 2 && real_path(&path).starts_with(root) {
                    true => pending.push((root.join(shown), depth + 1)),
                    false => drop(files.insert(shown, path)),
                }
            }
        }
    }
    files
}

/// It is removed when it is dropped.
pub(crate) struct Scratch {
    pub(crate) project: Project,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn new(original: &Project, files: &Files) -> Result<Self, CaseError> {
        let fault = at("the folder for temporary files".into());
        let folder = tempfile::Builder::new()
            .prefix("depute-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .map_err(fault)?;
        let root = Utf8PathBuf::try_from(folder.path().join("project"))
            .map_err(|error| fault(error.into_io_error()))?;
        fs::create_dir(&root).map_err(fault)?;
        let (links, plain): (Vec<_>, Vec<_>) =
            files.iter().partition(|(_, source)| source.is_symlink());
        for (path, source) in plain {
            put(&root.join(path), |place| fs::copy(source, place).map(drop)).map_err(at(source))?;
        }
        // Last, so that nothing is written through one.
        for (path, source) in links.into_iter().filter(|(path, _)| {
            !root.join(path).exists()
                && !path
                    .ancestors()
                    .skip(1)
                    .any(|it| root.join(it).is_symlink())
        }) {
            put(&root.join(path), |place| {
                symlink(source.read_link()?, place)
            })
            .map_err(at(source))?;
        }
        Ok(Self {
            project: original.host().project(root)?,
            _folder: folder,
        })
    }
}

pub(crate) fn put(
    place: &Utf8Path,
    make: impl FnOnce(&Utf8Path) -> io::Result<()>,
) -> io::Result<()> {
    place.parent().map(fs::create_dir_all).transpose()?;
    make(place)
}
