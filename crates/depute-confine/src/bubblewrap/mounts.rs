//! Turns a [`Reach`] into the arguments with which bubblewrap builds a file system.
//!
//! Bubblewrap mounts in the order of its arguments, so a later mount covers an earlier one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    paths::{is_in, outermost},
    reach::{Access, Reach, Substitution},
};

const OWNER_EXECUTE: u32 = 0o100;

/// The mount arguments for `reach`. With a folder for `placeholders`, hidden files keep their size and time.
pub(super) fn arguments(reach: &Reach, placeholders: Option<&Utf8Path>) -> Vec<String> {
    let layout = Layout::of(reach);
    let mut mounts = Mounts {
        reach,
        arguments: Vec::new(),
        to_seal: Vec::new(),
    };
    mounts.show_allowed(&layout);
    mounts.protect(&layout);
    for substitution in &reach.substitutions {
        mounts.substitute(substitution);
    }
    mounts.hide(&layout, placeholders);
    mounts.finish()
}

/// The real paths that need a mount. Each mount costs time, so none is made that another includes.
struct Layout<'a> {
    writable: BTreeSet<Utf8PathBuf>,
    /// The readable and the writable paths.
    shown: BTreeSet<Utf8PathBuf>,
    /// The hidden paths that `shown` would reveal.
    hidden: Vec<&'a Utf8PathBuf>,
}

impl<'a> Layout<'a> {
    fn of(reach: &'a Reach) -> Self {
        let may_show = |path: &Utf8Path| !reach.hides(path) && !path.starts_with("/proc");
        // A mount includes a path beneath it, unless only one of the two is relocated.
        let includes = |mounts: &BTreeSet<Utf8PathBuf>, mount: &Utf8Path, path: &Utf8Path| {
            mounts.contains(mount) && reach.relocation_of(mount) == reach.relocation_of(path)
        };
        let is_beneath = |mounts: &BTreeSet<Utf8PathBuf>, path: &Utf8Path| {
            path.ancestors()
                .skip(1)
                .any(|folder| includes(mounts, folder, path))
        };
        let is_at_or_beneath = |mounts: &BTreeSet<Utf8PathBuf>, path: &Utf8Path| {
            mounts.contains(path) || is_beneath(mounts, path)
        };

        let writable: BTreeSet<Utf8PathBuf> = reach
            .write
            .iter()
            .filter(|path| may_show(path) && !is_beneath(&reach.write, path))
            .cloned()
            .collect();
        let readable = reach.read.iter().filter(|path| {
            may_show(path) && !is_beneath(&reach.read, path) && !is_at_or_beneath(&writable, path)
        });
        let shown: BTreeSet<Utf8PathBuf> = readable.chain(&writable).cloned().collect();
        let hidden = outermost(&reach.hidden)
            .filter(|path| is_at_or_beneath(&shown, path))
            .collect();
        Self {
            writable,
            shown,
            hidden,
        }
    }
}

/// A symbolic link to make, with both paths as the process sees them.
struct Link {
    path: Utf8PathBuf,
    target: Utf8PathBuf,
}

struct Mounts<'a> {
    reach: &'a Reach,
    arguments: Vec<String>,
    /// The mounts to make read-only at the end, once nothing more has to be mounted within them.
    to_seal: Vec<Utf8PathBuf>,
}

impl Mounts<'_> {
    fn add(&mut self, option: &str, operands: &[&Utf8Path]) {
        self.arguments.push(option.to_owned());
        self.arguments
            .extend(operands.iter().map(|operand| operand.as_str().to_owned()));
    }

    /// Mounts a real path where the process should see it. A device always takes an option of its own.
    fn bind(&mut self, option: &str, path: &Utf8Path) {
        let option = if path.starts_with("/dev") {
            "--dev-bind-try"
        } else {
            option
        };
        self.add(option, &[path, &self.reach.path_inside(path)]);
    }

    /// Mounts all that the process may read or write, and what any program needs.
    fn show_allowed(&mut self, layout: &Layout<'_>) {
        let reach = self.reach;
        // A map's order puts each folder before what is in it.
        let by_mount_point: BTreeMap<Utf8PathBuf, &Utf8PathBuf> = layout
            .shown
            .iter()
            .map(|path| (reach.path_inside(path), path))
            .collect();
        let links = self.missing_links(layout);
        let missing_home = reach
            .home
            .as_ref()
            .filter(|home| !is_in(&layout.shown, home));

        if !layout.shown.contains(Utf8Path::new("/")) {
            self.to_seal.push("/".into());
        }
        self.add("--dev", &["/dev".into()]);
        if let Some(tmp) = &reach.tmp
            && !is_in(&layout.shown, "/tmp".into())
        {
            let link_paths = links.iter().map(|link| &link.path);
            self.mount_tmp(
                tmp,
                by_mount_point.keys().chain(link_paths).chain(missing_home),
            );
        }
        if let Some(home) = missing_home {
            self.add("--dir", &[home]);
        }
        for &path in by_mount_point.values() {
            let option = if layout.writable.contains(path) {
                "--bind-try"
            } else {
                "--ro-bind-try"
            };
            self.bind(option, path);
        }
        for link in &links {
            self.add("--symlink", &[&link.target, &link.path]);
        }
        self.add("--proc", &["/proc".into()]);
    }

    /// The links by which allowed paths were named, and that no mount shows.
    fn missing_links(&self, layout: &Layout<'_>) -> Vec<Link> {
        self.reach
            .links
            .iter()
            .filter(|(path, _)| !is_in(&layout.shown, path))
            .map(|(path, target)| Link {
                path: self.reach.path_inside(path),
                target: self.reach.path_inside(target),
            })
            .filter(|link| link.path != link.target)
            .collect()
    }

    /// Mounts `tmp` on `/tmp`. The `later_paths` are all that will be mounted or made afterwards.
    fn mount_tmp<'p>(
        &mut self,
        tmp: &Utf8Path,
        later_paths: impl Iterator<Item = &'p Utf8PathBuf>,
    ) {
        self.add("--bind", &[tmp, "/tmp".into()]);
        // The folders that lead to a project in /tmp would otherwise take writes, and lose them.
        let is_directly_in_tmp = |folder: &&Utf8Path| folder.parent() == Some("/tmp".into());
        let top_folders: BTreeSet<&Utf8Path> = later_paths
            .filter_map(|path| path.ancestors().skip(1).find(is_directly_in_tmp))
            .collect();
        for folder in top_folders {
            self.add("--tmpfs", &[folder]);
            self.to_seal.push(folder.into());
        }
    }

    /// Makes the protected paths read-only, and keeps them and the hidden ones from being moved away.
    fn protect(&mut self, layout: &Layout<'_>) {
        let reach = self.reach;
        let protected: Vec<&Utf8PathBuf> = outermost(&reach.protected)
            .filter(|path| is_in(&layout.writable, path) && !reach.hides(path))
            .collect();
        let closed = [protected.as_slice(), &layout.hidden].concat();
        for root in &layout.writable {
            self.pin_folders_above(&closed, root);
        }
        for path in &protected {
            self.bind("--ro-bind-try", path);
        }
        // A writable folder may itself lie in a protected one.
        for root in &layout.writable {
            if reach.protects(root) && !protected.contains(&root) {
                self.bind("--ro-bind-try", root);
            }
        }
    }

    /// Keeps the folders between `root` and each of `paths`, and the pinned ones, from being renamed.
    fn pin_folders_above(&mut self, paths: &[&Utf8PathBuf], root: &Utf8Path) {
        let folders: BTreeSet<&Utf8Path> = paths
            .iter()
            .flat_map(|path| path.ancestors().skip(1))
            .chain(
                self.reach
                    .pinned
                    .iter()
                    .flat_map(|folder| folder.ancestors()),
            )
            .filter(|folder| folder.starts_with(root) && *folder != root)
            .collect();
        if folders.is_empty() {
            return;
        }
        // A mount point can't be renamed, even once another mount covers it.
        for folder in folders {
            self.bind("--bind-try", folder);
        }
        // A file can't be renamed from one mount to another, so one mount covers them all again.
        self.bind("--bind-try", root);
    }

    fn substitute(&mut self, substitution: &Substitution) {
        let folder = &substitution.folder;
        let mount_point = self.reach.path_inside(&substitution.replaced);
        match &substitution.access {
            Access::ReadOnly => self.add("--ro-bind", &[folder, &mount_point]),
            Access::Writable => self.add("--bind", &[folder, &mount_point]),
            Access::Discarded => {
                self.add("--overlay-src", &[folder]);
                self.add("--tmp-overlay", &[&mount_point]);
            }
            Access::Layered(layer) => {
                let upper = layer.join(Access::UPPER);
                let work = layer.join("work");
                // If this fails, bubblewrap reports the missing folder.
                let _ = fs::create_dir_all(&upper).and_then(|()| fs::create_dir_all(&work));
                self.add("--overlay-src", &[folder]);
                self.add("--overlay", &[&upper, &work, &mount_point]);
            }
        }
    }

    /// Covers each hidden path wherever the process could see it.
    fn hide(&mut self, layout: &Layout<'_>, placeholders: Option<&Utf8Path>) {
        let reach = self.reach;
        for path in &layout.hidden {
            self.cover(path, reach.path_inside(path), placeholders);
        }
        for substitution in &reach.substitutions {
            for path in outermost(&reach.hidden) {
                if let Ok(rest) = path.strip_prefix(&substitution.folder) {
                    let mount_point = reach.path_inside(&substitution.replaced.join(rest));
                    self.cover(path, mount_point, placeholders);
                }
            }
        }
    }

    /// Mounts something unreadable on `mount_point`, which would otherwise show the real `path`.
    fn cover(
        &mut self,
        path: &Utf8Path,
        mount_point: Utf8PathBuf,
        placeholders: Option<&Utf8Path>,
    ) {
        if path.is_dir() {
            self.add("--perms", &["0".into()]);
            self.add("--tmpfs", &[&mount_point]);
            self.to_seal.push(mount_point);
            return;
        }
        let placeholder = placeholders.and_then(|folder| make_placeholder(folder, path).ok());
        // A device can't be opened on such a mount, even by root.
        let source = placeholder.as_deref().unwrap_or("/dev/null".into());
        self.add("--ro-bind", &[source, &mount_point]);
    }

    fn finish(mut self) -> Vec<String> {
        for mount_point in std::mem::take(&mut self.to_seal) {
            self.add("--remount-ro", &[&mount_point]);
        }
        self.arguments
    }
}

/// Makes an unreadable, sparse file in `folder`, with the size, time and executable bit of `original`.
fn make_placeholder(folder: &Utf8Path, original: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let metadata = original.metadata()?;
    let size = metadata.len();
    let mode = metadata.mode() & OWNER_EXECUTE;
    let path = folder.join(format!(
        "{size}-{mode}-{}-{}",
        metadata.mtime(),
        metadata.mtime_nsec()
    ));
    match File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&path)
    {
        Ok(file) => {
            file.set_len(size)?;
            file.set_modified(metadata.modified()?)?;
        }
        // The name says all that matters about a placeholder, so an earlier one will do.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    Ok(path)
}
