//! What a copy gets of the things that its snapshot lacks.

use std::{collections::BTreeSet, fs, io, os::unix::fs::symlink};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::store::Store;
use depute_sandbox::{Sandbox, real_path};

use crate::{Error, error::at, snapshot::paths};

const INCLUDE: &str = ".worktreeinclude";
const MAX_INCLUDE_BYTES: u64 = 1 << 20;
/// The names of folders of installed dependencies. A Python environment is known by its content too.
const DEPENDENCIES: &[&str] =
    &["node_modules", ".venv", "vendor", "bower_components", "Pods", ".bundle", ".yarn"];

/// Those of a project, by their paths there.
pub(crate) struct Ignored {
    /// The files that `.worktreeinclude` names.
    pub(crate) included: Vec<Utf8PathBuf>,
    pub(crate) dependencies: Vec<Utf8PathBuf>,
    pub(crate) empty_folders: Vec<Utf8PathBuf>,
}

impl Ignored {
    /// `store` is turned to the project, and its index has all that isn't ignored. `scratch` is a file to write.
    pub(crate) fn of(project: &Sandbox, store: &Store, scratch: &Utf8Path) -> Result<Self, Error> {
        let root = project.base();
        let others = paths(&store.run(&["ls-files", "-z", "--others", "--directory"], &[])?);
        let folders = others.iter().filter_map(|path| path.as_str().strip_suffix('/')).map(Utf8PathBuf::from);
        let (dependencies, mut empty_folders): (_, Vec<_>) = folders.partition(|folder| {
            folder.file_name().is_some_and(|name| DEPENDENCIES.contains(&name))
                || root.join(folder).join("pyvenv.cfg").is_file()
        });
        empty_folders
            .retain(|folder| root.join(folder).read_dir().is_ok_and(|mut entries| entries.next().is_none()));
        let mut included = Vec::new();
        if root.join(INCLUDE).is_file() {
            let bytes = project.locate(INCLUDE)?.read(MAX_INCLUDE_BYTES)?;
            // To git, a pattern counts from the top of the repository.
            let anchored = |line: &str| {
                let (sign, pattern) = line.strip_prefix('!').map_or(("", line), |rest| ("!", rest));
                match !line.starts_with('#') && pattern.trim_end_matches('/').contains('/') {
                    true => format!(
                        "{sign}{}\n",
                        Utf8Path::new("/").join(store.prefix()).join(pattern.trim_start_matches('/'))
                    ),
                    false => format!("{line}\n"),
                }
            };
            let patterns = String::from_iter(encoding_rs::UTF_8.decode(&bytes).0.lines().map(anchored));
            fs::write(scratch, patterns).map_err(at(scratch))?;
            included =
                paths(&store.run(&["ls-files", "-z", "--others", "--ignored", "-X", scratch.as_str()], &[])?);
        }
        Ok(Self { included, dependencies, empty_folders })
    }
}

/// Lends a copy parts of its project, by links.
pub(crate) struct Lender<'a> {
    /// A path that leads to the project.
    pub(crate) project: &'a Utf8Path,
    pub(crate) copy: &'a Utf8Path,
    /// The links that it has made.
    pub(crate) links: &'a mut BTreeSet<Utf8PathBuf>,
    /// The project's own packages that are among its dependencies. Another dependency finds them in the project.
    pub(crate) packages: Vec<Utf8PathBuf>,
}

impl Lender<'_> {
    /// Gives the copy's folder each entry that it lacks. The folder is the copy's own, and so are the links in it, so that
    /// a package of the project itself is the copy's, and a tool can keep its cache there.
    pub(crate) fn lend_folder(&mut self, folder: &Utf8Path) -> io::Result<()> {
        fs::create_dir_all(self.copy.join(folder))?;
        for entry in self.project.join(folder).read_dir_utf8()?.flatten() {
            let (name, path) = (entry.file_name(), folder.join(entry.file_name()));
            let is_folder = entry.file_type()?.is_dir();
            match self.copy.join(&path).symlink_metadata() {
                Ok(own) if own.is_dir() && is_folder => self.lend_folder(&path)?,
                Ok(_) => {}
                Err(_) if name.starts_with(".vite") || name == ".cache" => {}
                Err(_) if is_folder && (name.starts_with('@') || name == ".bin") => {
                    self.lend_folder(&path)?
                }
                Err(_) => self.lend(&path)?,
            }
        }
        Ok(())
    }

    pub(crate) fn lend(&mut self, path: &Utf8Path) -> io::Result<()> {
        let (theirs, ours) = (self.project.join(path), self.copy.join(path));
        if !path.ancestors().any(|it| self.links.contains(it)) {
            ours.parent().map(fs::create_dir_all).transpose()?;
            let target = theirs.is_symlink().then(|| real_path(&theirs)).filter(|it| it.is_dir());
            let inside =
                target.and_then(|it| Some(it.strip_prefix(real_path(self.project)).ok()?.to_owned()));
            self.packages
                .extend(inside.filter(|it| *it != "" && !it.iter().any(|name| DEPENDENCIES.contains(&name))));
            symlink(theirs.read_link().unwrap_or_else(|_| theirs.into()), ours)?;
            self.links.insert(path.into());
        }
        Ok(())
    }
}
