//! Runs git, within bounds of time and size.

use std::{
    ffi::OsString,
    io::{Read, Seek},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use camino::Utf8Path;
use depute_confine::{Confiner, Reach};
use depute_sandbox::real_path;

use crate::error::Error;

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(30);
const STOP_CHECK: Duration = Duration::from_millis(20);

pub(crate) type IsStopped<'a> = &'a dyn Fn() -> bool;

/// Of `variables`, those that git may have: `PATH`, `HOME` and `XDG_CONFIG_HOME`. A `git` in the working tree at `top`
/// would be one more program that the repository names.
pub fn environment(
    variables: impl IntoIterator<Item = (OsString, OsString)>,
    top: &Utf8Path,
) -> Vec<(OsString, OsString)> {
    let (paths, mut kept): (Vec<_>, Vec<_>) =
        variables.into_iter().partition(|(name, _)| name == "PATH");
    kept.retain(|(name, _)| name == "HOME" || name == "XDG_CONFIG_HOME");
    let is_trusted =
        |folder: &&str| folder.starts_with('/') && !real_path(folder.as_ref()).starts_with(top);
    let folders = paths
        .iter()
        .filter_map(|(_, path)| path.to_str())
        .flat_map(|path| path.split(':'));
    kept.push((
        "PATH".into(),
        Vec::from_iter(folders.filter(is_trusted).chain(["/usr/bin"]))
            .join(":")
            .into(),
    ));
    kept
}

/// Git in the folder `project`, on this git folder and working tree.
pub(crate) fn git(
    environment: &[(OsString, OsString)],
    project: &Utf8Path,
    (folder, top): (&Path, &Utf8Path),
) -> Command {
    let mut command = Command::new("git");
    command
        .env_clear()
        .envs(environment.iter().cloned())
        .current_dir(project);
    command
        .env("GIT_DIR", folder)
        .env("GIT_WORK_TREE", top)
        .env("GIT_OPTIONAL_LOCKS", "0");
    // A partial clone fetches what it lacks, by a program that it may name.
    command
        .env("GIT_ALLOW_PROTOCOL", "none")
        .env("GIT_NO_LAZY_FETCH", "1");
    command
}

/// Has git read no file of settings, since the repository's attributes could name a driver of the user's own. It gets
/// these `settings`, and the user's own ignore rules and attributes.
pub(crate) fn configure<'a>(
    command: &mut Command,
    environment: &[(OsString, OsString)],
    settings: impl Iterator<Item = &'a str>,
) {
    let variable = |name: &str| {
        environment
            .iter()
            .find(|(known, _)| known == name)?
            .1
            .to_str()
    };
    let home = variable("HOME");
    let folder = variable("XDG_CONFIG_HOME")
        .map(str::to_owned)
        .or(home.map(|home| format!("{home}/.config")));
    let usual = folder.into_iter().flat_map(|folder| {
        [
            format!("core.excludesfile={folder}/git/ignore"),
            format!("core.attributesfile={folder}/git/attributes"),
        ]
    });
    command
        .env_remove("HOME")
        .env_remove("XDG_CONFIG_HOME")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    for setting in usual
        .chain(settings.map(|it| it.replacen("=~/", &format!("={}/", home.unwrap_or_default()), 1)))
    {
        command.args(["-c", &setting]);
    }
}

/// Those of `names` in what `git config --list -z` printed, each as `name=value`.
pub(crate) fn settings_among(listed: &str, names: &[&str]) -> Vec<String> {
    let kept = listed
        .split('\0')
        .filter(|it| names.contains(&it.lines().next().unwrap_or_default()));
    kept.map(|setting| setting.replacen('\n', "=", 1)).collect()
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// What it prints. One byte beyond `max_bytes` tells that there was more.
pub(crate) fn output(
    command: Command,
    input: Stdio,
    confined: Option<&(Confiner, Reach)>,
    (max_bytes, time_limit): (usize, Duration),
    is_stopped: IsStopped<'_>,
) -> Result<Vec<u8>, Error> {
    let mut errors = tempfile::tempfile()?;
    let said = errors.try_clone()?;
    let start = move |mut command: Command| {
        command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(said)
            .spawn()
            .map(Reaped)
    };
    let (mut child, _tether) = match confined {
        Some((confiner, reach)) => confiner
            .spawn(&command, reach, start)
            .map(|(child, it)| (child, Some(it)))?,
        None => (start(command)?, None),
    };
    let (stdout, (sender, printed), start) =
        (child.0.stdout.take(), mpsc::channel(), Instant::now());
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read = stdout.map(|stdout| {
            stdout
                .take((max_bytes as u64).saturating_add(1))
                .read_to_end(&mut bytes)
        });
        let _ = sender.send(read.transpose().map(|_| bytes));
    })?;
    let bytes = loop {
        match printed.recv_timeout(STOP_CHECK) {
            Ok(bytes) => break bytes?,
            Err(RecvTimeoutError::Timeout) if start.elapsed() < time_limit && !is_stopped() => {}
            Err(_) if is_stopped() => return Err(Error::Git("it was stopped".into())),
            Err(_) => {
                let help = "ask for less, or look for a pipe in place of one of git's files";
                return Err(Error::Git(format!(
                    "it took more than {} s; {help}",
                    time_limit.as_secs()
                )));
            }
        }
    };
    if bytes.len() > max_bytes || child.0.wait()?.success() {
        return Ok(bytes);
    }
    let mut said = Vec::new();
    errors
        .rewind()
        .and_then(|()| errors.take(1000).read_to_end(&mut said))?;
    Err(Error::Git(
        String::from_utf8_lossy(&said)
            .trim()
            .trim_start_matches("fatal: ")
            .to_owned(),
    ))
}
