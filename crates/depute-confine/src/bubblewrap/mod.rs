//! Uses bubblewrap to give a process a file system, a network and a process table of its own.

mod mounts;

use std::{
    fs, io,
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::{Command, Stdio},
    sync::{Arc, mpsc},
    thread,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{Access, Loopback, Reach, Tether, Unavailable, variables};

const COMMON_OPTIONS: &[&str] = &[
    "--unshare-pid",
    "--unshare-ipc",
    "--die-with-parent",
    "--new-session",
    "--cap-drop",
    "ALL",
];
/// Where util-linux is, on the usual systems and on NixOS.
const SYSTEM_PROGRAMS: &str = "/usr/bin:/bin:/run/current-system/sw/bin";
/// This file holds 1 where AppArmor keeps namespaces from programs that have no profile, as on
/// Ubuntu from 24.04.
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// A `bwrap` program that has passed its probe.
#[derive(Debug, Clone)]
pub(crate) struct Bubblewrap {
    program: Utf8PathBuf,
    identity: Identity,
}

/// Who the confined process runs as.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Identity {
    /// Root, with the capabilities for other owners' files, which a user namespace would take away.
    Root,
    User,
}

impl Bubblewrap {
    /// Finds a working `bwrap` in the folders of `search_path`, except where a process of this
    /// `reach` could have put it.
    pub(crate) fn find(search_path: &str, reach: &Reach) -> Result<Self, Unavailable> {
        let program =
            find_program("bwrap", search_path, reach).ok_or(Unavailable::BubblewrapNotInstalled)?;
        let mut bubblewrap = Self {
            program,
            identity: Identity::Root,
        };

        // Some systems forbid the namespaces that it needs, so it is tried first.
        if is_root() && bubblewrap.probe(Reach::default()).is_ok() {
            return Ok(bubblewrap);
        }
        bubblewrap.identity = Identity::User;
        if let Err(error) = bubblewrap.probe(Reach::default()) {
            let apparmor_switch = fs::read_to_string(APPARMOR_SWITCH).unwrap_or_default();
            return Err(with_apparmor_advice(error, &apparmor_switch));
        }
        Ok(bubblewrap)
    }

    /// Whether the process can read a file whatever its mode. Root needs that right only among other owners' files.
    pub(crate) fn overrides_modes(&self, reach: &Reach) -> bool {
        let is_owned_by_root =
            |path: &Utf8PathBuf| path.metadata().is_ok_and(|metadata| metadata.uid() == 0);
        self.identity == Identity::Root && !reach.write.iter().all(is_owned_by_root)
    }

    /// Tries an overlay in `scratch`. That takes bubblewrap 0.11, and a kernel and a file system that allow it.
    pub(crate) fn can_layer(&self, scratch: &Utf8Path) -> bool {
        let lower = scratch.join("lower");
        let mut reach = Reach::default();
        reach.lend(&lower, &lower, Access::Layered(scratch.join("layer")));
        fs::create_dir(&lower).is_ok() && self.probe(reach).is_ok()
    }

    /// Tries an overlay in memory on each of these real folders.
    pub(crate) fn can_discard_writes(&self, folders: &[Utf8PathBuf]) -> bool {
        // In a user namespace, an overlay can't change what has another owner or group.
        if self.identity == Identity::User && !folders.iter().all(|folder| is_ours(folder)) {
            return false;
        }
        let mut reach = Reach::default();
        for folder in folders {
            reach.lend(folder, folder, Access::Discarded);
        }
        self.probe(reach).is_ok()
    }

    /// Makes a loopback for several processes, and tries it. That takes `nsenter`, from util-linux.
    pub(crate) fn new_loopback(&self, reach: &Reach) -> io::Result<Arc<Loopback>> {
        let nsenter = find_program("nsenter", SYSTEM_PROGRAMS, reach)
            .ok_or_else(|| io::Error::other("`nsenter` is not installed"))?;
        let has_own_users = self.identity == Identity::User;
        let mut wrapper = Command::new(&self.program);
        wrapper.env_clear().current_dir("/").process_group(0);
        if has_own_users {
            wrapper.arg("--unshare-user");
        }
        wrapper.args([
            "--unshare-net",
            "--cap-drop",
            "ALL",
            "--ro-bind",
            "/",
            "/",
            "--",
        ]);
        let loopback = Arc::new(Loopback::start(wrapper, nsenter, has_own_users)?);

        let mut trial = Reach::default();
        trial.share_loopback(loopback.clone());
        self.probe(trial).map_err(io::Error::other)?;
        Ok(loopback)
    }

    /// A command that runs `bwrap`, in the shared loopback of `reach` if that has one.
    fn wrapper(&self, reach: &Reach) -> io::Result<Command> {
        let Some(loopback) = reach.loopback.as_ref().filter(|_| !reach.network) else {
            return Ok(Command::new(&self.program));
        };
        let mut wrapper = loopback.enter()?;
        wrapper.arg(&self.program);
        Ok(wrapper)
    }

    /// Checks that a trivial command runs within `reach` and the system's folders.
    fn probe(&self, mut reach: Reach) -> Result<(), Unavailable> {
        reach.allow_system();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo confined"]);
        let output = self.wrapper(&reach).and_then(|mut wrapper| {
            // Hiding a folder takes `--perms`, which came in bubblewrap 0.5. Here it changes nothing.
            wrapper.args(["--perms", "0755", "--dir", "/dev"]);
            self.configure(&mut wrapper, &command, &reach);
            wrapper.stdin(Stdio::null()).output()
        });
        let cause = match output {
            Ok(output) if output.stdout == b"confined\n" => return Ok(()),
            Ok(output) => {
                let errors = String::from_utf8_lossy(&output.stderr);
                errors.lines().next().unwrap_or("it ran nothing").to_owned()
            }
            Err(error) => error.to_string(),
        };
        Err(Unavailable::ProbeFailed {
            program: self.program.clone(),
            cause,
        })
    }

    /// Has `start` spawn a `bwrap` that runs `command` within `reach`.
    pub(crate) fn spawn<C: Send + 'static>(
        &self,
        command: &Command,
        reach: &Reach,
        start: impl FnOnce(Command) -> io::Result<C> + Send + 'static,
    ) -> io::Result<(C, Tether)> {
        let mut wrapper = self.wrapper(reach)?;
        self.configure(&mut wrapper, command, reach);

        // Bubblewrap dies with the thread that started it, so that thread lives as long as the tether.
        let (child_sender, child_receiver) = mpsc::channel();
        let (guard, guard_dropped) = mpsc::channel::<()>();
        thread::Builder::new().spawn(move || {
            let _ = child_sender.send(start(wrapper));
            let _ = guard_dropped.recv();
        })?;
        let child = child_receiver.recv().map_err(io::Error::other)??;
        Ok((child, Tether::new(guard)))
    }

    /// Gives `wrapper` the arguments and variables with which it runs `command` within `reach`.
    fn configure(&self, wrapper: &mut Command, command: &Command, reach: &Reach) {
        wrapper
            .current_dir("/")
            .process_group(0)
            .args(COMMON_OPTIONS);

        // Only its mode keeps a placeholder unreadable, so none is used where modes don't bind.
        let placeholders = reach
            .placeholders
            .as_deref()
            .filter(|_| !self.overrides_modes(reach));
        match self.identity {
            Identity::Root => {
                if placeholders.is_none() {
                    wrapper.args(["--cap-add", "CAP_DAC_OVERRIDE"]);
                }
                wrapper.args(["--cap-add", "CAP_CHOWN", "--cap-add", "CAP_FOWNER"]);
            }
            Identity::User => {
                wrapper.arg("--unshare-user-try");
            }
        }
        if !reach.network && reach.loopback.is_none() {
            wrapper.arg("--unshare-net");
        }
        wrapper.args(mounts::arguments(reach, placeholders));
        for (name, value) in variables::pass_to_wrapper(command, wrapper) {
            wrapper.arg("--setenv").args([name, value]);
        }

        let folder = command.get_current_dir().unwrap_or("/".as_ref());
        wrapper.arg("--chdir");
        match Utf8Path::from_path(folder) {
            Some(folder) => wrapper.arg(reach.path_inside(folder)),
            None => wrapper.arg(folder),
        };
        wrapper
            .arg("--")
            .arg(command.get_program())
            .args(command.get_args());
    }
}

/// The real path of a program in the folders of `search_path`, except where a process of this
/// `reach` could have put it.
fn find_program(name: &str, search_path: &str, reach: &Reach) -> Option<Utf8PathBuf> {
    search_path
        .split(':')
        .map(|folder| Utf8Path::new(folder).join(name))
        .find(|program| {
            program.is_absolute() && program.is_file() && !reach.can_tamper_with(program)
        })
        .map(|program| real_path(&program))
}

fn with_apparmor_advice(error: Unavailable, apparmor_switch: &str) -> Unavailable {
    if apparmor_switch.trim() == "1" {
        Unavailable::BlockedByAppArmor(error.into())
    } else {
        error
    }
}

/// Whether a file has this process's user and group.
fn is_ours(path: &Utf8Path) -> bool {
    let owners = |path: &Utf8Path| path.metadata().ok().map(|it| (it.uid(), it.gid()));
    owners(path) == owners("/proc/self".into())
}

fn is_root() -> bool {
    #[cfg(target_os = "linux")]
    return rustix::process::geteuid().is_root();
    #[cfg(not(target_os = "linux"))]
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apparmors_remedy_is_given_only_where_apparmor_restricts_namespaces() {
        let error = Unavailable::ProbeFailed {
            program: "bwrap".into(),
            cause: "denied".into(),
        };
        let restricted = with_apparmor_advice(error.clone(), "1\n");
        assert!(restricted.to_string().contains("bwrap-userns-restrict"));
        assert_eq!(with_apparmor_advice(error.clone(), "0\n"), error);
    }
}
