//! Landlock, on a system that lacks it.

use std::{io, process::Command};

use crate::{Reach, Tether};

/// Only Linux has a use for a supervisor, so here it does nothing.
pub fn supervise_if_asked() {}

pub(crate) fn check() -> Result<(), String> {
    Err("Landlock is a part of Linux".into())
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
