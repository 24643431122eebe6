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

/// Leads the server's group, and ends that once its input does, which is when we have gone, however we went.
const WARDEN: &str = "trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 0.3; kill -s KILL 0";
/// How long a server gets to end by itself.
const GRACE: Duration = Duration::from_millis(300);
const KEPT_BYTES: usize = 600;

/// A server that is a program on this machine. It runs unconfined.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    /// Its path, or its name on the `PATH` of `environment`.
    pub command: String,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// All of its variables.
    pub environment: Vec<(OsString, OsString)>,
    /// Where it runs.
    pub folder: Utf8PathBuf,
    /// Whether it runs in a new, empty folder within that, which goes when it ends.
    /// Many programs load code from the folder that they start in.
    pub starts_apart: bool,
    /// The folder that it is told to work on, if it asks.
    pub root: Option<Utf8PathBuf>,
}

/// It leaves out what may hold a key.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("command", &self.command)
            .finish_non_exhaustive()
    }
}

impl Program {
    /// One without any variable.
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

    /// Gives its output and its input too.
    pub(crate) fn start(&self) -> io::Result<(Process, (pipe::Receiver, pipe::Sender))> {
        let own_folder = self.starts_apart.then(|| self.empty_folder()).transpose()?;
        let folder = own_folder
            .as_ref()
            .map_or(self.folder.as_std_path(), TempDir::path)
            .to_owned();
        let mut warden = Command::new("/bin/sh");
        warden
            .args(["-c", WARDEN])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/")
            .process_group(0);
        let warden = warden
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut process = Process {
            warden,
            server: None,
            last_words: Arc::default(),
            _own_folder: own_folder,
        };

        let [
            (their_input, input),
            (output, their_output),
            (errors, their_errors),
        ] = [io::pipe()?, io::pipe()?, io::pipe()?];
        let mut server = Command::new(&self.command);
        server
            .args(&self.arguments)
            .env_clear()
            .envs(self.environment.iter().cloned())
            .env("PWD", &folder)
            .current_dir(&folder);
        server.process_group(Pid::from_child(&process.warden).as_raw_nonzero().get());
        process.server = Some(
            server
                .stdin(their_input)
                .stdout(their_output)
                .stderr(their_errors)
                .spawn()?,
        );

        tokio::spawn(keep_the_end(
            pipe::Receiver::from_owned_fd(errors.into())?,
            process.last_words.clone(),
        ));
        Ok((
            process,
            (
                pipe::Receiver::from_owned_fd(output.into())?,
                pipe::Sender::from_owned_fd(input.into())?,
            ),
        ))
    }
}

async fn keep_the_end(mut errors: pipe::Receiver, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; 16 << 10];
    while let Ok(count @ 1..) = errors.read(&mut buffer).await {
        let mut kept = kept.lock();
        kept.extend(&buffer[count.saturating_sub(KEPT_BYTES)..count]);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }
}

/// Dropping it ends the server and all that it started, and waits a moment for that.
pub(crate) struct Process {
    warden: Child,
    server: Option<Child>,
    /// The end of its standard error.
    last_words: Arc<Mutex<Vec<u8>>>,
    _own_folder: Option<TempDir>,
}

impl Process {
    pub(crate) fn has_ended(&mut self) -> bool {
        self.ending().is_some()
    }

    fn ending(&mut self) -> Option<std::process::ExitStatus> {
        self.server.as_mut()?.try_wait().ok()?
    }

    /// How it ended if it has, or else `otherwise`; and what it last said.
    pub(crate) fn account(&mut self, otherwise: &str) -> String {
        let ending = self.ending().map_or_else(
            || otherwise.to_owned(),
            |status| format!("it ended ({status})"),
        );
        match one_line(
            &String::from_utf8_lossy(&self.last_words.lock()),
            KEPT_BYTES,
        ) {
            nothing if nothing.is_empty() => ending,
            words => format!("{ending}; it last said: {words}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let (group, start) = (Pid::from_child(&self.warden), Instant::now());
        let _ = kill_process_group(group, Signal::TERM);
        while self.server.is_some() && !self.has_ended() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(2));
        }
        let _ = kill_process_group(group, Signal::KILL);
        for child in self.server.iter_mut().chain([&mut self.warden]) {
            // It may have left the group.
            let _ = (child.kill(), child.wait());
        }
    }
}
