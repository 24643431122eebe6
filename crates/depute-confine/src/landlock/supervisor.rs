//! A small process that stands between us and a command, and ends whatever the command leaves behind.
//!
//! It is this same program, started again with special arguments. It stays outside the rules, so that the command can't
//! reach it. The kernel hands it every orphan of the command, even one that has left the group and the session.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            net::{SocketAddr, UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    process::{self, Command},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use camino::Utf8PathBuf;
use rustix::{
    io::Errno,
    net::sockopt::{Timeout, set_socket_timeout, socket_peercred},
    process::{
        Pid, Signal, WaitOptions, geteuid, getpid, kill_process, set_child_subreaper, setsid, wait,
    },
};

use super::rules::Rules;
use crate::{Tether, variables};

/// The first argument of a supervisor.
const SUPERVISOR_FLAG: &str = "--supervise-a-confined-command";
/// How long a supervisor may take to start, on a machine that is very busy.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a supervisor may take to kill what is left. A process that waits for a dead disk can't be killed.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);
/// The exit code that a shell gives for a command that couldn't be run.
const CANNOT_EXECUTE: i32 = 126;

/// Whether this program calls [`supervise_if_asked`], and so can serve as a supervisor.
static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Lets this program serve as the supervisor of its commands under Landlock, so that none leaves a process behind. Call it
/// first in `main`. It doesn't return if the program was started for that.
pub fn supervise_if_asked() {
    let mut arguments = env::args_os().skip(1);
    if arguments
        .next()
        .is_none_or(|first| first != SUPERVISOR_FLAG)
    {
        IS_AVAILABLE.store(true, Relaxed);
        return;
    }
    let code = supervise(arguments).unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "the command couldn't be run confined: {error}"
        );
        CANNOT_EXECUTE
    });
    process::exit(code);
}

pub(super) fn is_available() -> bool {
    IS_AVAILABLE.load(Relaxed)
}

/// Our end of the connection to a supervisor. The kernel closes it if we die.
struct Connection(UnixStream);

impl Drop for Connection {
    /// Tells the supervisor to end everything, and waits until it has gone.
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
        let _ = self.0.set_read_timeout(Some(CLEANUP_TIMEOUT));
        let _ = self.0.read_to_end(&mut Vec::new());
    }
}

/// Has `start` spawn a supervisor, which runs `command` under `rules`.
pub(super) fn spawn<C>(
    command: &Command,
    rules: &Rules,
    start: impl FnOnce(Command) -> io::Result<C>,
) -> io::Result<(C, Tether)> {
    let socket_name = format!("depute-supervisor-{:032x}", fastrand::u128(..));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket_name)?)?;
    set_socket_timeout(&listener, Timeout::Recv, Some(START_TIMEOUT))?;

    let child = start(supervisor_command(&socket_name, rules, command))?;
    loop {
        let stream = match listener.accept() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
            Ok((stream, _)) => stream,
        };
        // Any user of the machine can see the name.
        if socket_peercred(&stream)?.uid == geteuid() {
            return Ok((child, Tether::new(Connection(stream))));
        }
    }
}

/// The command line of a supervisor. [`Job::parse`] reads it.
fn supervisor_command(socket_name: &str, rules: &Rules, command: &Command) -> Command {
    let mut supervisor = Command::new("/proc/self/exe");
    supervisor
        .args([SUPERVISOR_FLAG, socket_name])
        .current_dir(command.get_current_dir().unwrap_or("/".as_ref()));
    for (option, paths) in [
        ("--read", &rules.read),
        ("--list", &rules.list),
        ("--write", &rules.write),
    ] {
        for path in paths {
            supervisor.arg(option).arg(path);
        }
    }
    if rules.network {
        supervisor.arg("--network");
    }
    if rules.terminals {
        supervisor.arg("--terminals");
    }
    for (name, value) in variables::pass_to_wrapper(command, &mut supervisor) {
        supervisor.arg("--setenv").args([name, value]);
    }
    supervisor
        .arg("--")
        .arg(command.get_program())
        .args(command.get_args());
    supervisor
}

/// What a supervisor is asked to do.
struct Job {
    /// The abstract socket on which its parent listens.
    socket_name: OsString,
    rules: Rules,
    command: Command,
}

impl Job {
    /// Reads the arguments that follow [`SUPERVISOR_FLAG`].
    fn parse(mut arguments: impl Iterator<Item = OsString>) -> Option<Self> {
        let socket_name = arguments.next()?;
        let mut rules = Rules {
            is_detached: true,
            ..Rules::default()
        };
        let mut variables = Vec::new();
        let path = |argument: OsString| Utf8PathBuf::try_from(argument).ok();
        loop {
            match arguments.next()?.to_str()? {
                "--read" => rules.read.push(path(arguments.next()?)?),
                "--list" => rules.list.push(path(arguments.next()?)?),
                "--write" => rules.write.push(path(arguments.next()?)?),
                "--network" => rules.network = true,
                "--terminals" => rules.terminals = true,
                "--setenv" => variables.push((arguments.next()?, arguments.next()?)),
                "--" => break,
                _ => return None,
            }
        }
        let mut command = Command::new(arguments.next()?);
        // In a group of its own, the command's `kill 0` doesn't reach the supervisor.
        command.args(arguments).envs(variables).process_group(0);
        Some(Self {
            socket_name,
            rules,
            command,
        })
    }
}

/// The supervisor's main function. It runs the command, and returns its exit code.
fn supervise(arguments: impl Iterator<Item = OsString>) -> io::Result<i32> {
    let Job {
        socket_name,
        rules,
        mut command,
    } = Job::parse(arguments).ok_or(io::ErrorKind::InvalidInput)?;
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    let address = SocketAddr::from_abstract_name(socket_name.as_encoded_bytes())?;
    let mut connection = UnixStream::connect_addr(&address)?;
    // The connection stays open until this process ends, which tells the parent that all is over.
    std::mem::forget(connection.try_clone()?);

    let child = rules.start_confined(move || command.spawn())?;
    let child = Pid::from_child(&child);
    let watcher = thread::Builder::new().spawn(move || {
        // The read ends when the parent drops its tether, or dies.
        let _ = connection.read_to_end(&mut Vec::new());
        let _ = kill_process(child, Signal::KILL);
    });
    let code = watcher.and_then(|_| exit_code_of(child));
    kill_all_descendants();
    code
}

/// Waits for `child`, and reaps the orphans that end before it.
fn exit_code_of(child: Pid) -> io::Result<i32> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if ended == child => {
                let by_signal = status.terminating_signal().map(|signal| 128 + signal);
                return Ok(status.exit_status().or(by_signal).unwrap_or(CANNOT_EXECUTE));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Each child that is killed hands its own children to us, so this repeats until there is none.
fn kill_all_descendants() {
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            for child in children() {
                let _ = kill_process(child, Signal::KILL);
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn children() -> Vec<Pid> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&id| parent_of(id) == Some(process::id()))
        .filter_map(Pid::from_raw)
        .collect()
}

fn parent_of(id: i32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The program's name comes first, in brackets, and may hold any byte. The state and the parent follow it.
    let stat = String::from_utf8_lossy(&stat);
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(1)?.parse().ok()
}
