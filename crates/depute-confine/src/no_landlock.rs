//! Stands in for the `landlock` module on systems other than Linux.

use std::{io, process::Command};

use crate::{Reach, Tether, Unavailable};

/// Does nothing on this system. Only Linux has a use for a supervisor.
pub fn supervise_if_asked() {}

pub(crate) fn check() -> Result<(), Unavailable> {
    Err(Unavailable::LandlockNeedsLinux)
}

pub(crate) fn leaves_open() -> Vec<&'static str> {
    Vec::new()
}

pub(crate) fn spawn<C>(
    _: &Command,
    _: &Reach,
    _: impl FnOnce(Command) -> io::Result<C>,
) -> io::Result<(C, Tether)> {
    Err(io::ErrorKind::Unsupported.into())
}
