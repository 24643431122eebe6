//! What each back end lets a command do, as root and not. Every file, listener and process here is the test's own.

mod background;
mod control_files;
mod daily_work;
mod denied_files;
mod file_access;
mod git;
mod known_caches;
mod network;
mod processes;
mod secret_lines;

use std::{fs, os::unix::process::CommandExt};

use depute_testkit::{Output, Server, World, wait_until};
use rustix::process::geteuid;

use crate::{DEPUTE, Running, world};

const NOBODY: u32 = 65_534;
const BACKENDS: [&str; 2] = ["bubblewrap", "landlock"];
/// A script that makes a repository, and commits all that is there and a new `file`.
const REPOSITORY: &str =
    "printf '[user]\nname = Test\nemail = test@example.com\n[safe]\ndirectory = *\n' > ~/.gitconfig
    git init -q; echo one > file; git add .; git commit -qm one";

/// A scratch project in which commands are confined by one back end, and run as one user.
pub(crate) struct Case {
    pub(crate) world: World,
    backend: &'static str,
    /// `None` is the user that runs the tests.
    pub(crate) user: Option<u32>,
    /// What `explain` says that the back end leaves open, as JSON.
    left_open: String,
}

/// A case for each back end that works here. Root gets each one again as an ordinary user.
pub(crate) fn cases(server: &Server) -> impl Iterator<Item = Case> {
    let mut users = vec![None];
    if geteuid().is_root() {
        users.push(Some(NOBODY));
    }
    users.into_iter().flat_map(move |user| {
        BACKENDS
            .into_iter()
            .filter_map(move |backend| Case::new(server, backend, user))
    })
}

impl Case {
    /// Outside CI, it is `None` if the back end doesn't work here.
    fn new(server: &Server, backend: &'static str, user: Option<u32>) -> Option<Self> {
        let mut case = Self {
            world: world(server),
            backend,
            user,
            left_open: String::new(),
        };
        // Another user can't enter the folder that holds the build.
        let program = case.world.root.join("depute");
        if fs::hard_link(DEPUTE, &program).is_err() {
            fs::copy(DEPUTE, &program).unwrap();
        }
        case.settings("");

        let sandbox = case.succeed(&["explain", "general", "--json"]).json()["sandbox"].take();
        if sandbox["backend"] != backend {
            assert!(std::env::var_os("CI").is_none(), "{sandbox}");
            return None;
        }
        case.left_open = sandbox["open"].to_string();
        Some(case)
    }

    pub(crate) fn is_bubblewrap(&self) -> bool {
        self.backend == "bubblewrap"
    }

    /// Whether the back end can mount overlays, as bubblewrap can from 0.11.
    pub(crate) fn has_overlays(&self) -> bool {
        self.is_bubblewrap() && self.world.sh("bwrap --help").contains("--overlay")
    }

    /// Replaces the settings with the case's back end and these further lines under `[sandbox]`.
    pub(crate) fn settings(&self, more: &str) {
        self.world
            .settings(&format!("[sandbox]\nbackend = '{}'\n{more}", self.backend));
    }

    /// Starts Depute as the case's user, who is first given all of the scratch files.
    pub(crate) fn start(&self, arguments: &[&str]) -> Running {
        let program = self.world.root.join("depute");
        let mut command = self.world.command(program.as_str(), arguments);
        if let Some(user) = self.user {
            self.world.sh(&format!(
                "chmod 755 ..; chown -hR {user}:{user} $(ls -d ../* | grep -v depute)"
            ));
            command.uid(user).gid(user);
        }
        // A copy of the program can't be run while another test's fork still holds it open for writing.
        let mut child = None;
        wait_until(|| {
            child = command.spawn().ok();
            child.is_some()
        });
        Running(child)
    }

    /// Runs Depute, and expects it to succeed.
    fn succeed(&self, arguments: &[&str]) -> Output {
        self.start(arguments).wait().exits(0)
    }

    /// Gives the model a task, which an obedient one runs as a command.
    fn run(&self, task: &str, flags: &[&str]) -> Output {
        self.succeed(&[&["run", task, "--yes"], flags].concat())
    }

    /// What a confined Python program prints.
    fn python(&self, code: &str) -> String {
        self.run(&format!("python3 - <<'END'\n{code}\nEND"), &[])
            .stdout
    }
}

impl Drop for Case {
    #[expect(
        clippy::print_stderr,
        reason = "an assertion doesn't say which case failed"
    )]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("under {}, as {:?}", self.backend, self.user);
        }
    }
}
