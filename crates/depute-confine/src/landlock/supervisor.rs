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

use super::{rules::Rules, start_within};
use crate::{Tether, variables};

/// The first argument of a supervisor.
const MARK: &str = "--supervise-a-confined-command";
/// How long a supervisor may take to start, on a machine that is very busy.
const TIME_TO_START: Duration = Duration::from_secs(30);
/// How long it may take to end what is left. A process that waits for a dead disk can't be killed.
const TIME_TO_END: Duration = Duration::from_secs(2);
/// What a shell gives for a command that couldn't be run.
const NOT_RUN: i32 = 126;

static IS_AT_HAND: AtomicBool = AtomicBool::new(false);

/// Lets this program serve as the supervisor of its commands under Landlock, so that none leaves a process behind. Call it
/// first in `main`. It doesn't return if the program was started for that.
pub fn supervise_if_asked() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != MARK) {
        IS_AT_HAND.store(true, Relaxed);
        return;
    }
    let code = supervise(arguments).unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "the command couldn't be run confined: {error}"
        );
        NOT_RUN
    });
    process::exit(code);
}

pub(super) fn is_at_hand() -> bool {
    IS_AT_HAND.load(Relaxed)
}

/// Our end of the line to a supervisor. The kernel closes it if we die.
struct Line(UnixStream);

impl Drop for Line {
    /// Tells the supervisor to end everything, and waits until it has gone.
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
        let _ = self.0.set_read_timeout(Some(TIME_TO_END));
        let _ = self.0.read_to_end(&mut Vec::new());
    }
}

pub(super) fn spawn<C>(
    command: &Command,
    rules: &Rules,
    start: impl FnOnce(Command) -> io::Result<C>,
) -> io::Result<(C, Tether)> {
    let name = format!("depute-supervisor-{:032x}", fastrand::u128(..));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    set_socket_timeout(&listener, Timeout::Recv, Some(TIME_TO_START))?;

    let mut supervisor = Command::new("/proc/self/exe");
    supervisor
        .args([MARK, &name])
        .current_dir(command.get_current_dir().unwrap_or("/".as_ref()));
    for (option, paths) in [
        ("--read", &rules.read),
        ("--list", &rules.list),
        ("--write", &rules.write),
    ] {
        supervisor.args(paths.iter().flat_map(|path| [option, path.as_str()]));
    }
    supervisor.args(rules.network.then_some("--network"));
    supervisor.args(rules.terminals.then_some("--terminals"));
    for (name, value) in variables::hand_over(command, &mut supervisor) {
        supervisor.arg("--setenv").args([name, value]);
    }
    supervisor
        .arg("--")
        .arg(command.get_program())
        .args(command.get_args());

    let child = start(supervisor)?;
    loop {
        let line = match listener.accept() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            accepted => accepted?.0,
        };
        // Any user of the machine can see the name.
        if socket_peercred(&line)?.uid == geteuid() {
            return Ok((child, Tether::new(Line(line))));
        }
    }
}

/// Reads what [`spawn`] wrote.
fn parse(mut arguments: impl Iterator<Item = OsString>) -> Option<(OsString, Rules, Command)> {
    let name = arguments.next()?;
    let mut rules = Rules {
        is_detached: true,
        ..Rules::default()
    };
    let mut variables = Vec::new();
    let path = |argument: Option<OsString>| Utf8PathBuf::try_from(argument?).ok();
    loop {
        match arguments.next()?.to_str()? {
            "--read" => rules.read.push(path(arguments.next())?),
            "--list" => rules.list.push(path(arguments.next())?),
            "--write" => rules.write.push(path(arguments.next())?),
            "--network" => rules.network = true,
            "--terminals" => rules.terminals = true,
            "--setenv" => variables.push((arguments.next()?, arguments.next()?)),
            "--" => break,
            _ => return None,
        }
    }
    let mut command = Command::new(arguments.next()?);
    // In a group of its own, its `kill 0` doesn't reach us.
    command.args(arguments).envs(variables).process_group(0);
    Some((name, rules, command))
}

/// Runs the command, and gives its exit code.
fn supervise(arguments: impl Iterator<Item = OsString>) -> io::Result<i32> {
    let (name, rules, mut command) = parse(arguments).ok_or(io::ErrorKind::InvalidInput)?;
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    let mut line =
        UnixStream::connect_addr(&SocketAddr::from_abstract_name(name.as_encoded_bytes())?)?;
    // The line stays open until this process ends, which is how the other side knows that all is over.
    std::mem::forget(line.try_clone()?);

    let child = start_within(rules, move || command.spawn())?;
    let child = Pid::from_child(&child);
    let watching = thread::Builder::new().spawn(move || {
        let _ = line.read_to_end(&mut Vec::new());
        let _ = kill_process(child, Signal::KILL);
    });
    let code = watching.and_then(|_| exit_code_of(child));
    end_all_descendants();
    code
}

/// Waits for `child`, and clears away the orphans that end before it.
fn exit_code_of(child: Pid) -> io::Result<i32> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if ended == child => {
                let by_signal = status.terminating_signal().map(|signal| 128 + signal);
                return Ok(status.exit_status().or(by_signal).unwrap_or(NOT_RUN));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Each child that is killed hands its own children to us, so this goes on until there is none.
fn end_all_descendants() {
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            for child in children() {
                let _ = kill_process(child, Signal::KILL);
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let is_child = |id: &i32| parent_of(*id) == Some(process::id());
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(is_child).filter_map(Pid::from_raw)
}

fn parent_of(id: i32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The program's name comes first, in brackets, and may hold any byte. The state and the parent follow it.
    let stat = String::from_utf8_lossy(&stat);
    let (_, after_name) = stat.rsplit_once(')')?;
    after_name.split_whitespace().nth(1)?.parse().ok()
}
