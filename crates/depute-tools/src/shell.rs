//! Runs the process of one command, and collects its output.

use std::{
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use depute_confine::{Confiner, Reach, Tether};
use depute_types::Cancel;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    process::Child,
    time::{sleep, timeout},
};

/// How long to keep reading after the shell has gone. A process that left its group may hold the pipe open for ever.
const DRAIN_TIME: Duration = Duration::from_millis(200);
/// It comes with util-linux.
const SETSID: &str = "/usr/bin/setsid";
const BUFFER_BYTES: usize = 16 * 1024;

/// How a command ended.
pub(crate) enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

/// Whether a command was ended from outside.
pub(crate) fn was_stopped(ending: &io::Result<Ending>) -> bool {
    !matches!(ending, Ok(Ending::Exited(_)))
}

/// What went wrong with a command, or `None` if it succeeded.
pub(crate) fn describe_failure(ending: io::Result<Ending>, timeout_ms: u64) -> Option<String> {
    let failure = match ending {
        Ok(Ending::Exited(status)) => match status.code() {
            Some(0) => return None,
            Some(code) => format!("exit code {code}"),
            None => status.to_string(),
        },
        Ok(Ending::Cancelled) => "the agent was stopped".into(),
        Ok(Ending::TimedOut) => {
            format!("timed out after {timeout_ms} ms; give a larger `timeout` if it needs longer")
        }
        Err(error) => format!("bash could not be run: {error}"),
    };
    Some(failure)
}

/// What a command's standard streams are joined to.
#[derive(Clone, Copy)]
pub(crate) enum Streams {
    /// It has no input, and its errors come among its output.
    Merged,
    /// It has an input, and its errors come apart from its output. See [`Shell::exchange`].
    Apart,
}

/// A running command. Dropping it kills its process group, so that a dropped call leaves nothing behind.
pub(crate) struct Shell {
    process: Process,
    /// Its standard output, which may have its standard error too.
    output: io::PipeReader,
}

impl Shell {
    /// Starts `command` in a process group of its own, without confinement.
    pub(crate) fn start(mut command: Command, streams: Streams) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        // A hook may want to ring the terminal's bell.
        if matches!(streams, Streams::Merged) && Path::new(SETSID).exists() {
            command = without_terminal(&command);
        } else {
            command.process_group(0);
        }
        let child = spawner(writer, streams)(command)?;
        let process = Process::new(child, None);
        Ok(Self { process, output })
    }

    /// Starts `command` within `reach`.
    pub(crate) fn start_confined(
        command: &Command,
        confiner: &Confiner,
        reach: &Reach,
        streams: Streams,
    ) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let (child, tether) = confiner.spawn(command, reach, spawner(writer, streams))?;
        let process = Process::new(child, Some(tether));
        Ok(Self { process, output })
    }

    /// Has an unconfined command's process group killed when this process dies, even by SIGKILL.
    ///
    /// A second shell waits for the end of a pipe that only this process holds.
    pub(crate) fn end_with_this_process(&mut self) -> io::Result<()> {
        let Some(group) = self.process.group else {
            return Ok(());
        };
        let watchdog = tokio::process::Command::new("/bin/sh")
            .args([
                "-c",
                &format!("read line; kill -KILL -{}", group.as_raw_nonzero()),
            ])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        self.process.watchdog = Some(watchdog);
        Ok(())
    }

    /// Collects the output until the shell exits, the time is up or `cancel` fires. Then kills what is left of it.
    pub(crate) async fn finish(
        mut self,
        time_limit: Duration,
        cancel: &Cancel,
        mut output: impl FnMut(&[u8]),
    ) -> io::Result<Ending> {
        let mut reader = pipe::Receiver::from_owned_fd(self.output.into())?;
        // The shell may close its output long before it exits.
        let collect_for_ever = async {
            collect(&mut reader, &mut output).await;
            std::future::pending().await
        };
        let ending = tokio::select! {
            status = self.process.child.wait() => status.map(Ending::Exited),
            () = sleep(time_limit) => Ok(Ending::TimedOut),
            () = cancel.cancelled() => Ok(Ending::Cancelled),
            never = collect_for_ever => never,
        };

        self.process.kill();
        let drain =
            async { tokio::join!(collect(&mut reader, &mut output), self.process.child.wait()) };
        let _ = timeout(DRAIN_TIME, drain).await;
        ending
    }

    /// As [`finish`](Self::finish), for a command whose streams are [apart](Streams::Apart).
    pub(crate) async fn exchange(
        mut self,
        input: &[u8],
        time_limit: Duration,
        cancel: &Cancel,
        output: impl FnMut(&[u8]),
        mut errors: impl FnMut(&[u8]),
    ) -> io::Result<Ending> {
        let child = &mut self.process.child;
        let (Some(mut stdin), Some(mut stderr)) = (child.stdin.take(), child.stderr.take()) else {
            return Err(io::Error::other("its streams are not apart"));
        };
        let write_input = async move {
            // A command need not read its input.
            let _ = stdin.write_all(input).await;
        };
        let serve_for_ever = async {
            tokio::join!(write_input, collect(&mut stderr, &mut errors));
            std::future::pending().await
        };
        let ending = tokio::select! {
            ending = self.finish(time_limit, cancel, output) => ending,
            never = serve_for_ever => never,
        };
        let _ = timeout(DRAIN_TIME, collect(&mut stderr, &mut errors)).await;
        ending
    }
}

/// `command` in a session of its own. There it has no terminal on which `ssh` or `sudo` could wait for a password.
fn without_terminal(command: &Command) -> Command {
    let mut wrapper = Command::new(SETSID);
    wrapper
        .arg(command.get_program())
        .args(command.get_args())
        .env_clear();
    for (name, value) in command.get_envs() {
        wrapper.envs(value.map(|value| (name, value)));
    }
    if let Some(folder) = command.get_current_dir() {
        wrapper.current_dir(folder);
    }
    wrapper
}

/// A function that spawns a command with its output going to `writer`, and that may be called on any thread.
///
/// The function drops the command and `writer`. The pipe would otherwise stay open after the process has ended.
fn spawner(
    writer: io::PipeWriter,
    streams: Streams,
) -> impl FnOnce(Command) -> io::Result<Child> + Send + 'static {
    let runtime = tokio::runtime::Handle::current();
    move |command| {
        let _runtime_guard = runtime.enter();
        let (input, errors) = match streams {
            Streams::Merged => (Stdio::null(), writer.try_clone()?.into()),
            Streams::Apart => (Stdio::piped(), Stdio::piped()),
        };
        tokio::process::Command::from(command)
            .stdin(input)
            .stdout(writer)
            .stderr(errors)
            .spawn()
    }
}

/// Reads until the pipe is closed.
async fn collect(reader: &mut (impl AsyncRead + Unpin), output: &mut impl FnMut(&[u8])) {
    let mut buffer = vec![0; BUFFER_BYTES];
    while let Ok(count @ 1..) = reader.read(&mut buffer).await {
        output(&buffer[..count]);
    }
}

struct Process {
    child: Child,
    /// The id of its process group, until that is killed.
    group: Option<Pid>,
    /// Dropping this makes the sandbox end every process in it.
    tether: Option<Tether>,
    /// Kills the group once its standard input is closed.
    watchdog: Option<Child>,
}

impl Process {
    fn new(child: Child, tether: Option<Tether>) -> Self {
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Self {
            child,
            group,
            tether,
            watchdog: None,
        }
    }

    fn kill(&mut self) {
        // The sandbox's supervising process must end the others before it is killed itself.
        self.tether = None;
        // The child may not lead its group yet.
        let _ = self.child.start_kill();
        if let Some(group) = self.group.take() {
            let _ = kill_process_group(group, Signal::KILL);
        }
        // By the time that it acted, the group's id could be another's.
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.start_kill();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
