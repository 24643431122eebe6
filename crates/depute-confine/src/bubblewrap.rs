//! Gives a process a file system, a network and a process table of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    os::unix::{
        fs::{MetadataExt, OpenOptionsExt},
        process::CommandExt,
    },
    process::{Command, Stdio},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{
    reach::{Access, Loan, Reach, is_in, outermost},
    variables,
};

const ALWAYS: &[&str] = &[
    "--unshare-pid",
    "--unshare-ipc",
    "--die-with-parent",
    "--new-session",
    "--cap-drop",
    "ALL",
];
/// Root keeps what works on the files of other owners, which a namespace of users would take away.
const AS_ROOT: &[&str] = &[
    "--cap-add",
    "CAP_DAC_OVERRIDE",
    "--cap-add",
    "CAP_CHOWN",
    "--cap-add",
    "CAP_FOWNER",
];
const AS_USER: &[&str] = &["--unshare-user-try"];
/// It is 1 where AppArmor keeps namespaces from programs that have no profile, as on Ubuntu from 24.04.
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const APPARMOR_REMEDY: &str = "AppArmor blocks it. To allow it, run `sudo apt install apparmor-profiles`, link \
    /usr/share/apparmor/extra-profiles/bwrap-userns-restrict into /etc/apparmor.d, and run `sudo systemctl reload apparmor`";
const NOT_INSTALLED: &str = "bubblewrap isn't installed: no `bwrap` is on PATH, outside writable folders. Install the package `bubblewrap`";

#[derive(Debug, Clone)]
pub(crate) struct Bubblewrap {
    program: Utf8PathBuf,
    identity: &'static [&'static str],
}

impl Bubblewrap {
    pub(crate) fn find(path: &str, reach: &Reach) -> Result<Self, String> {
        let mut candidates = path
            .split(':')
            .map(|folder| Utf8Path::new(folder).join("bwrap"));
        let program = candidates.find(|it| it.is_absolute() && it.is_file() && !reach.steers(it));
        let program = real_path(&program.ok_or(NOT_INSTALLED)?);
        let with = |identity| {
            Self {
                program: program.clone(),
                identity,
            }
            .tried()
        };
        let found = if is_root() {
            with(AS_ROOT).or_else(|_| with(AS_USER))
        } else {
            with(AS_USER)
        };
        found.map_err(|fault| {
            with_remedy(
                fault,
                &fs::read_to_string(APPARMOR_SWITCH).unwrap_or_default(),
            )
        })
    }

    /// Whether the process can read a file whatever its mode. Root needs that right only among other owners' files.
    pub(crate) fn overrides_modes(&self, reach: &Reach) -> bool {
        let is_roots = |path: &Utf8PathBuf| path.metadata().is_ok_and(|it| it.uid() == 0);
        self.identity == AS_ROOT && !reach.write.iter().all(is_roots)
    }

    /// Some systems forbid the namespaces that it needs.
    fn tried(self) -> Result<Self, String> {
        self.try_with(Reach::default()).map(|()| self)
    }

    /// Layers take bubblewrap 0.11, and a kernel and a file system that allow them.
    pub(crate) fn can_layer(&self, scratch: &Utf8Path) -> bool {
        let lower = scratch.join("lower");
        let mut reach = Reach::default();
        reach.lend(&lower, &lower, Access::Layered(scratch.join("layer")));
        fs::create_dir(&lower).is_ok() && self.try_with(reach).is_ok()
    }

    fn try_with(&self, mut reach: Reach) -> Result<(), String> {
        let mut trial = Command::new("/bin/sh");
        reach.allow_system();
        let ran = self
            .wrap(trial.args(["-c", "echo confined"]), &reach)
            .stdin(Stdio::null())
            .output();
        let cause = match ran {
            Ok(output) if output.stdout == b"confined\n" => return Ok(()),
            Ok(output) => String::from_utf8_lossy(&output.stderr)
                .lines()
                .next()
                .unwrap_or("it ran nothing")
                .into(),
            Err(error) => error.to_string(),
        };
        Err(format!("{} doesn't work here ({cause})", self.program))
    }

    pub(crate) fn wrap(&self, command: &Command, reach: &Reach) -> Command {
        let mut wrapper = Command::new(&self.program);
        wrapper.current_dir("/").process_group(0);
        // Root could read a cover, and take a hidden folder for an empty one. Among its own files it can do without the
        // first of its rights.
        let yields =
            self.identity == AS_ROOT && reach.covers.is_some() && !self.overrides_modes(reach);
        let covers = reach
            .covers
            .as_deref()
            .filter(|_| yields || self.identity == AS_USER);
        wrapper
            .args(ALWAYS)
            .args(if yields { &AS_ROOT[2..] } else { self.identity })
            .args((!reach.network).then_some("--unshare-net"));
        wrapper.args(mounts(reach, covers).0);
        for (name, value) in variables::hand_over(command, &mut wrapper) {
            wrapper.arg("--setenv").args([name, value]);
        }
        let folder = command.get_current_dir().unwrap_or("/".as_ref());
        wrapper.arg("--chdir").arg(
            Utf8Path::from_path(folder)
                .map_or(folder.into(), |it| reach.place(it).into_std_path_buf()),
        );
        wrapper
            .arg("--")
            .arg(command.get_program())
            .args(command.get_args());
        wrapper
    }
}

fn with_remedy(fault: String, apparmor_switch: &str) -> String {
    if apparmor_switch.trim() == "1" {
        format!("{fault}. {APPARMOR_REMEDY}")
    } else {
        fault
    }
}

fn is_root() -> bool {
    #[cfg(target_os = "linux")]
    return rustix::process::geteuid().is_root();
    #[cfg(not(target_os = "linux"))]
    false
}

struct Arguments<'a>(Vec<String>, &'a Reach);

impl Arguments<'_> {
    fn add(&mut self, option: &str, paths: &[&Utf8Path]) {
        self.0.extend(
            [option]
                .into_iter()
                .chain(paths.iter().map(|path| path.as_str()))
                .map(str::to_owned),
        );
    }

    fn bind(&mut self, option: &str, path: &Utf8Path) {
        self.add(
            if path.starts_with("/dev") {
                "--dev-bind-try"
            } else {
                option
            },
            &[path, &self.1.place(path)],
        );
    }

    fn lend(
        &mut self,
        Loan {
            folder,
            covered,
            access,
        }: &Loan,
    ) {
        let place = self.1.place(covered);
        match access {
            Access::ReadOnly => self.add("--ro-bind", &[folder, &place]),
            Access::Writable => self.add("--bind", &[folder, &place]),
            Access::Layered(layer) => {
                let [upper, work] = [Access::UPPER, "work"].map(|name| layer.join(name));
                // Bubblewrap names a folder that is missing.
                let _ = fs::create_dir_all(&upper).and_then(|()| fs::create_dir_all(&work));
                self.add("--overlay-src", &[folder]);
                self.add("--overlay", &[&upper, &work, &place]);
            }
        }
    }
}

/// Each mount costs time, so none is made that another covers.
fn mounts<'a>(reach: &'a Reach, covers: Option<&Utf8Path>) -> Arguments<'a> {
    let is_shown = |path: &&Utf8PathBuf| !is_in(&reach.hidden, path) && !path.starts_with("/proc");
    // What is moved takes a mount of its own.
    let is_covered = |by: &BTreeSet<Utf8PathBuf>, path: &Utf8Path, skipped| {
        path.ancestors()
            .skip(skipped)
            .any(|it| by.contains(it) && reach.move_of(it) == reach.move_of(path))
    };
    let write = reach
        .write
        .iter()
        .filter(is_shown)
        .filter(|path| !is_covered(&reach.write, path, 1));
    let write = BTreeSet::from_iter(write.cloned());
    let read = reach.read.iter().filter(is_shown);
    let read =
        read.filter(|path| !is_covered(&reach.read, path, 1) && !is_covered(&write, path, 0));
    let shown = BTreeSet::from_iter(read.chain(&write).cloned());
    let hidden =
        Vec::from_iter(outermost(&reach.hidden).filter(|path| is_covered(&shown, path, 0)));
    let links = reach
        .links
        .iter()
        .map(|(link, target)| (link, reach.place(link), reach.place(target)));
    let links =
        Vec::from_iter(links.filter(|(real, link, target)| !is_in(&shown, real) && link != target));
    // A map's order puts each folder before what is in it.
    let places = BTreeMap::from_iter(shown.iter().map(|path| (reach.place(path), path)));
    let home = reach.home.as_ref().filter(|home| !is_in(&shown, home));
    let mut arguments = Arguments(Vec::new(), reach);
    let mut sealed = Vec::new();

    if !shown.contains(Utf8Path::new("/")) {
        sealed.push(Utf8PathBuf::from("/"));
    }
    arguments.add("--dev", &["/dev".as_ref()]);
    if let Some(tmp) = reach
        .tmp
        .as_deref()
        .filter(|_| !is_in(&shown, "/tmp".as_ref()))
    {
        arguments.add("--bind", &[tmp, "/tmp".as_ref()]);
        // The folders that lead to a project in /tmp would otherwise take writes, and lose them.
        let named = places
            .keys()
            .chain(links.iter().map(|(_, link, _)| link))
            .chain(home);
        let leading = named.filter_map(|path| {
            path.ancestors()
                .skip(1)
                .find(|it| it.parent() == Some("/tmp".as_ref()))
        });
        for folder in BTreeSet::from_iter(leading) {
            arguments.add("--tmpfs", &[folder]);
            sealed.push(folder.into());
        }
    }
    home.iter().for_each(|home| arguments.add("--dir", &[home]));
    for &path in places.values() {
        arguments.bind(
            if write.contains(path) {
                "--bind-try"
            } else {
                "--ro-bind-try"
            },
            path,
        );
    }
    links
        .iter()
        .for_each(|(_, link, target)| arguments.add("--symlink", &[target, link]));
    arguments.add("--proc", &["/proc".as_ref()]);

    let protected = outermost(&reach.protected)
        .filter(|path| is_in(&write, path) && !is_in(&reach.hidden, path));
    let protected = Vec::from_iter(protected);
    // A mount point can't be renamed, even once another mount covers it. Covering them leaves no border that a file
    // couldn't be renamed across.
    for root in &write {
        let above = protected
            .iter()
            .chain(&hidden)
            .flat_map(|path| path.ancestors().skip(1));
        let pinned =
            BTreeSet::from_iter(above.filter(|folder| folder.starts_with(root) && folder != root));
        pinned
            .iter()
            .for_each(|folder| arguments.bind("--bind-try", folder));
        if !pinned.is_empty() {
            arguments.bind("--bind-try", root);
        }
    }
    let covered = write
        .iter()
        .filter(|root| is_in(&reach.protected, root) && !protected.contains(root));
    protected
        .iter()
        .copied()
        .chain(covered)
        .for_each(|path| arguments.bind("--ro-bind-try", path));
    let mut hidden = Vec::from_iter(hidden.into_iter().map(|path| (path, reach.place(path))));
    for loan in &reach.loans {
        arguments.lend(loan);
        let within = outermost(&reach.hidden)
            .filter_map(|path| Some((path, path.strip_prefix(&loan.folder).ok()?)));
        hidden.extend(within.map(|(path, inside)| (path, reach.place(&loan.covered.join(inside)))));
    }
    for (path, place) in hidden {
        if path.is_dir() {
            arguments.add("--perms", &["0".as_ref()]);
            arguments.add("--tmpfs", &[&place]);
            sealed.push(place);
        } else {
            // A device can't be opened on such a mount, even by root.
            let cover = covers
                .and_then(|folder| cover(folder, path).ok())
                .unwrap_or("/dev/null".into());
            arguments.add("--ro-bind", &[&cover, &place]);
        }
    }
    sealed
        .iter()
        .for_each(|path| arguments.add("--remount-ro", &[path]));
    arguments
}

/// A file that nobody may read, with the size, time and kind of the one at `path`. It takes no room.
fn cover(folder: &Utf8Path, path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let facts = path.metadata()?;
    let (size, mode) = (facts.len(), facts.mode() & 0o100);
    let cover = folder.join(format!(
        "{size}-{mode}-{}-{}",
        facts.mtime(),
        facts.mtime_nsec()
    ));
    match File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&cover)
    {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        made => made.and_then(|file| {
            file.set_len(size)
                .and_then(|()| file.set_modified(facts.modified()?))
        })?,
    }
    Ok(cover)
}

#[cfg(test)]
mod tests {
    use super::with_remedy;

    #[test]
    fn apparmors_remedy_is_given_only_where_apparmor_restricts_namespaces() {
        assert!(with_remedy("it failed".into(), "1\n").contains("bwrap-userns-restrict"));
        assert_eq!(with_remedy("it failed".into(), "0\n"), "it failed");
    }
}
