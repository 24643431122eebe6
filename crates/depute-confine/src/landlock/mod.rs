//! Uses Landlock to have Linux refuse a process whatever no rule allows.

mod rules;
mod sockets;
mod supervisor;

use std::{io, os::unix::process::CommandExt, process::Command};

use camino::Utf8Path;

use self::rules::Rules;
pub use self::supervisor::supervise_if_asked;
use crate::{Reach, Tether, Unavailable, variables};

/// Where `setsid` may be. Without a supervisor, it is what detaches a process from our terminal.
const SETSID_PATHS: &[&str] = &["/usr/bin/setsid", "/bin/setsid"];

/// Checks that Landlock can be used on this machine.
pub(crate) fn check() -> Result<(), Unavailable> {
    if !sockets::SUPPORTS_THIS_PROCESSOR {
        return Err(Unavailable::UnsupportedProcessor);
    }
    if !rules::are_available() {
        return Err(Unavailable::LandlockNotInKernel);
    }
    Ok(())
}

pub(crate) fn leaves_open() -> Vec<&'static str> {
    let mut gaps = vec!["file modes", "shared memory"];
    if !rules::can_limit_unix_sockets() {
        gaps.push("datagrams to Unix sockets");
    }
    if !rules::can_limit_signals() {
        gaps.push("signals to your other processes");
    }
    if !supervisor::is_available() {
        gaps.push("a process that leaves its group");
    }
    gaps
}

pub(crate) fn spawn<C: Send + 'static>(
    command: &Command,
    reach: &Reach,
    start: impl FnOnce(Command) -> io::Result<C> + Send + 'static,
) -> io::Result<(C, Tether)> {
    let mut rules = Rules::of(reach);
    if supervisor::is_available() {
        return supervisor::spawn(command, &rules, start);
    }

    let setsid = SETSID_PATHS
        .iter()
        .map(Utf8Path::new)
        .find(|path| path.is_file() && reach.reads(path));
    let mut wrapper;
    if let Some(setsid) = setsid {
        // It gets no process group here, since `setsid` would fork if it led one.
        wrapper = Command::new(setsid);
        wrapper.arg(command.get_program());
        rules.is_detached = true;
    } else {
        wrapper = Command::new(command.get_program());
        wrapper.process_group(0);
    }
    wrapper
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap_or("/".as_ref()))
        .env_clear()
        .envs(variables::set_on(command));
    let child = rules.start_confined(move || start(wrapper))?;
    Ok((child, Tether::inert()))
}
