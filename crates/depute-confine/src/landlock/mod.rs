//! Has Linux refuse a process whatever no rule allows.

mod rules;
mod sockets;
mod supervisor;

use std::{io, os::unix::process::CommandExt, process::Command, thread};

use camino::Utf8Path;

use self::rules::Rules;
pub use self::supervisor::supervise_if_asked;
use crate::{Reach, Tether, variables};

/// The program that takes a process away from our terminal, where there is no supervisor to do that.
const DETACHERS: &[&str] = &["/usr/bin/setsid", "/bin/setsid"];

/// Why Landlock can't be used here.
pub(crate) fn check() -> Result<(), String> {
    if !sockets::KNOWS_THIS_PROCESSOR {
        return Err("Landlock is used only on x86-64, ARM64 and RISC-V".into());
    }
    if !rules::are_available() {
        return Err("Landlock takes Linux 6.7 or later, with Landlock switched on".into());
    }
    Ok(())
}

pub(crate) fn leaves_open() -> Vec<&'static str> {
    let gaps = [
        (true, "file modes"),
        (true, "shared memory"),
        (
            !rules::can_limit_unix_sockets(),
            "datagrams to Unix sockets",
        ),
        (
            !rules::can_limit_signals(),
            "signals to your other processes",
        ),
        (!supervisor::is_at_hand(), "a process that leaves its group"),
    ];
    gaps.into_iter()
        .filter_map(|(is_open, gap)| is_open.then_some(gap))
        .collect()
}

pub(crate) fn spawn<C: Send + 'static>(
    command: &Command,
    reach: &Reach,
    start: impl FnOnce(Command) -> io::Result<C> + Send + 'static,
) -> io::Result<(C, Tether)> {
    let mut rules = Rules::of(reach);
    if supervisor::is_at_hand() {
        return supervisor::spawn(command, &rules, start);
    }

    let detacher = DETACHERS
        .iter()
        .find(|it| Utf8Path::new(it).is_file() && reach.reads(it.as_ref()));
    let mut wrapper = Command::new(detacher.map_or(command.get_program(), AsRef::as_ref));
    match detacher {
        // It would fork if it led a group already.
        Some(_) => wrapper.arg(command.get_program()),
        None => wrapper.process_group(0),
    };
    wrapper
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap_or("/".as_ref()));
    wrapper.env_clear().envs(variables::of(command));
    // A process can type into its controlling terminal, so it gets terminals only once it has none.
    rules.is_detached = detacher.is_some();
    let child = start_within(rules, move || start(wrapper))?;
    Ok((child, Tether::new(())))
}

/// Landlock binds a thread and its children. The thread shares our memory, so it ends as soon as it has started the process.
fn start_within<C: Send + 'static>(
    rules: Rules,
    start: impl FnOnce() -> io::Result<C> + Send + 'static,
) -> io::Result<C> {
    let thread = thread::Builder::new().spawn(move || {
        rules.bind_this_thread()?;
        start()
    })?;
    thread
        .join()
        .map_err(|_| io::Error::other("the thread that starts the command failed"))?
}
