//! Runs git, within bounds of time and size.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read, Seek, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use camino::Utf8Path;
use depute_confine::{Confiner, Reach};
use depute_sandbox::real_path;

use crate::error::Error;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const MAX_ERROR_BYTES: u64 = 1000;

/// Those of `variables` that git may have: `PATH`, `HOME` and `XDG_CONFIG_HOME`.
///
/// The `PATH` loses the folders in the working tree at `top`, since a `git` there would be one more
/// program that the repository names.
pub fn environment(
    variables: impl IntoIterator<Item = (OsString, OsString)>,
    top: &Utf8Path,
) -> Vec<(OsString, OsString)> {
    let is_trusted =
        |folder: &&str| folder.starts_with('/') && !real_path(folder.as_ref()).starts_with(top);
    let mut kept = Vec::new();
    let mut search_path = Vec::new();
    for (name, value) in variables {
        if name == "HOME" || name == "XDG_CONFIG_HOME" {
            kept.push((name, value));
        } else if name == "PATH" {
            let folders = value.to_str().unwrap_or_default().split(':');
            search_path.extend(folders.filter(is_trusted).map(String::from));
        }
    }
    search_path.push("/usr/bin".into());
    kept.push(("PATH".into(), search_path.join(":").into()));
    kept
}

pub(crate) fn variable<'a>(environment: &'a [(OsString, OsString)], name: &str) -> Option<&'a str> {
    let (_, value) = environment.iter().find(|(known, _)| known == name)?;
    // To git, an empty `XDG_CONFIG_HOME` is one that isn't set.
    value.to_str().filter(|value| !value.is_empty())
}

/// A command for git, on this git folder and working tree. It starts at the top of the latter.
pub(crate) fn git(
    environment: &[(OsString, OsString)],
    git_folder: &Path,
    working_tree: &Utf8Path,
) -> Command {
    let mut command = Command::new("git");
    command
        .env_clear()
        .envs(environment.iter().cloned())
        .current_dir(working_tree)
        .env("GIT_DIR", git_folder)
        .env("GIT_WORK_TREE", working_tree)
        .env("GIT_OPTIONAL_LOCKS", "0")
        // A partial clone fetches what it lacks, by a program that it may name.
        .env("GIT_ALLOW_PROTOCOL", "none")
        .env("GIT_NO_LAZY_FETCH", "1");
    command
}

/// Has git read neither the user's configuration nor the system's.
pub(crate) fn ignore_users_configuration(command: &mut Command) {
    command
        .env_remove("HOME")
        .env_remove("XDG_CONFIG_HOME")
        .env("GIT_CONFIG_NOSYSTEM", "1");
}

/// How git is confined.
#[derive(Clone)]
pub(crate) struct Confinement {
    pub(crate) confiner: Confiner,
    pub(crate) reach: Reach,
}

/// The bounds of one run of git.
pub(crate) struct Bounds<'a> {
    pub(crate) confinement: Option<&'a Confinement>,
    pub(crate) max_bytes: usize,
    pub(crate) time_limit: Duration,
    pub(crate) is_stopped: &'a dyn Fn() -> bool,
}

/// A process that ends when this is dropped.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs a command on `input`, and gives what it prints. One byte beyond `max_bytes` tells that
/// there was more.
pub(crate) fn output(
    command: Command,
    input: &[u8],
    bounds: &Bounds<'_>,
) -> Result<Vec<u8>, Error> {
    let stdin = stdin_with(input)?;
    let errors = tempfile::tempfile()?;
    let stderr = errors.try_clone()?;
    let start = move |mut command: Command| {
        command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(stderr)
            .spawn()
            .map(KillOnDrop)
    };
    let (mut child, _tether) = match bounds.confinement {
        Some(Confinement { confiner, reach }) => {
            let (child, tether) = confiner.spawn(&command, reach, start)?;
            (child, Some(tether))
        }
        None => (start(command)?, None),
    };
    let printed = match child.0.stdout.take() {
        Some(stdout) => read_within(stdout, bounds)?,
        None => Vec::new(),
    };
    if printed.len() > bounds.max_bytes || child.0.wait()?.success() {
        return Ok(printed);
    }
    Err(Error::Git(error_message(errors)?))
}

/// A file holds the input, since writing to a pipe could block.
fn stdin_with(input: &[u8]) -> io::Result<Stdio> {
    if input.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(file.into())
}

/// Reads on another thread, so that this one can give up.
fn read_within(stdout: ChildStdout, bounds: &Bounds<'_>) -> Result<Vec<u8>, Error> {
    let started = Instant::now();
    let limit = (bounds.max_bytes as u64).saturating_add(1);
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read = stdout.take(limit).read_to_end(&mut bytes);
        let _ = sender.send(read.map(|_| bytes));
    })?;
    loop {
        match receiver.recv_timeout(STOP_CHECK_INTERVAL) {
            Ok(bytes) => return Ok(bytes?),
            Err(_) if (bounds.is_stopped)() => return Err(Error::Stopped),
            Err(RecvTimeoutError::Timeout) if started.elapsed() < bounds.time_limit => {}
            Err(_) => return Err(Error::TimedOut(bounds.time_limit)),
        }
    }
}

fn error_message(mut errors: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    errors.rewind()?;
    errors.take(MAX_ERROR_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim().trim_start_matches("fatal: ").to_owned())
}
