//! A server's process, which never outlives ours.

use std::{
    ffi::OsString,
    fmt,
    fs::{self, Permissions},
    io,
    os::unix::{
        fs::{DirBuilderExt, PermissionsExt},
        process::CommandExt,
    },
    process::{Child, Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use camino::Utf8PathBuf;
use depute_text::one_line;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::{io::AsyncReadExt, net::unix::pipe};

/// A script that leads the server's process group, and kills the group when its own input ends. That
/// happens when this process exits, even by SIGKILL.
const WATCHDOG_SCRIPT: &str =
    "trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 0.3; kill -s KILL 0";
/// How long a server gets to end by itself.
const GRACE_PERIOD: Duration = Duration::from_millis(300);
/// How much of the end of a server's standard error is kept for error messages.
const STDERR_TAIL_BYTES: usize = 600;

/// A server that is a program on this machine. It runs unconfined.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    /// Its path, or its name on the `PATH` of `environment`.
    pub command: String,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// All of its environment variables. It inherits none.
    pub environment: Vec<(OsString, OsString)>,
    /// Its working folder.
    pub folder: Utf8PathBuf,
    /// Whether it runs in a new, empty folder within `folder`, which is removed when it ends.
    /// Many programs load code from the folder that they start in.
    pub starts_apart: bool,
    /// The folder that it is told to work on, if it asks.
    pub root: Option<Utf8PathBuf>,
}

/// Leaves out the arguments and the environment, which may hold a key.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("command", &self.command)
            .finish_non_exhaustive()
    }
}

impl Program {
    /// A program with an empty environment.
    pub fn new(
        command: impl Into<String>,
        arguments: impl IntoIterator<Item = impl Into<String>>,
        folder: impl Into<Utf8PathBuf>,
    ) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self {
            command: command.into(),
            arguments,
            environment: Vec::new(),
            folder: folder.into(),
            starts_apart: false,
            root: None,
        }
    }

    fn empty_folder(&self) -> io::Result<TempDir> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        tempfile::Builder::new()
            .prefix("server-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&self.folder)
    }

    /// Starts the program, and returns it with its standard output and input.
    pub(crate) fn start(&self) -> io::Result<(Process, (pipe::Receiver, pipe::Sender))> {
        let own_folder = self.starts_apart.then(|| self.empty_folder()).transpose()?;
        let folder = match &own_folder {
            Some(folder) => folder.path().to_owned(),
            None => self.folder.clone().into(),
        };
        // From here on, an error drops `process`, which ends the watchdog.
        let mut process = Process {
            watchdog: spawn_watchdog()?,
            server: None,
            stderr_tail: Arc::default(),
            _own_folder: own_folder,
        };

        let (child_stdin, stdin) = io::pipe()?;
        let (stdout, child_stdout) = io::pipe()?;
        let (stderr, child_stderr) = io::pipe()?;
        let server = Command::new(&self.command)
            .args(&self.arguments)
            .env_clear()
            .envs(self.environment.iter().cloned())
            .env("PWD", &folder)
            .current_dir(&folder)
            .process_group(Pid::from_child(&process.watchdog).as_raw_nonzero().get())
            .stdin(child_stdin)
            .stdout(child_stdout)
            .stderr(child_stderr)
            .spawn()?;
        process.server = Some(server);

        let stderr = pipe::Receiver::from_owned_fd(stderr.into())?;
        tokio::spawn(keep_tail(stderr, process.stderr_tail.clone()));
        let stdout = pipe::Receiver::from_owned_fd(stdout.into())?;
        let stdin = pipe::Sender::from_owned_fd(stdin.into())?;
        Ok((process, (stdout, stdin)))
    }
}

fn spawn_watchdog() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", WATCHDOG_SCRIPT])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

async fn keep_tail(mut errors: pipe::Receiver, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(count @ 1..) = errors.read(&mut buffer).await {
        let mut kept = kept.lock();
        kept.extend(&buffer[count.saturating_sub(STDERR_TAIL_BYTES)..count]);
        let excess = kept.len().saturating_sub(STDERR_TAIL_BYTES);
        kept.drain(..excess);
    }
}

/// A running server. Dropping it ends the server and all that it started, which may block briefly.
pub(crate) struct Process {
    watchdog: Child,
    server: Option<Child>,
    /// The end of its standard error.
    stderr_tail: Arc<Mutex<Vec<u8>>>,
    _own_folder: Option<TempDir>,
}

impl Process {
    pub(crate) fn has_ended(&mut self) -> bool {
        self.exit_status().is_some()
    }

    fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        self.server.as_mut()?.try_wait().ok()?
    }

    /// Says how the process exited, or `if_running` if it hasn't, and adds its last errors.
    pub(crate) fn explain_failure(&mut self, if_running: &str) -> String {
        let cause = match self.exit_status() {
            Some(status) => format!("it ended ({status})"),
            None => if_running.to_owned(),
        };
        let stderr = one_line(
            &String::from_utf8_lossy(&self.stderr_tail.lock()),
            STDERR_TAIL_BYTES,
        );
        if stderr.is_empty() {
            cause
        } else {
            format!("{cause}; it last said: {stderr}")
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.watchdog);
        let start = Instant::now();
        let _ = kill_process_group(group, Signal::TERM);
        while self.server.is_some() && !self.has_ended() && start.elapsed() < GRACE_PERIOD {
            std::thread::sleep(Duration::from_millis(2));
        }
        let _ = kill_process_group(group, Signal::KILL);
        if let Some(server) = &mut self.server {
            // The server may have left the group.
            kill_and_reap(server);
        }
        kill_and_reap(&mut self.watchdog);
    }
}

fn kill_and_reap(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}
