//! Landlock, on a system that lacks it.

use std::{io, process::Command};

use crate::reach::Reach;

pub(crate) enum Rules {}

pub(crate) fn is_available() -> bool {
    false
}

pub(crate) fn leaves_open() -> Vec<&'static str> {
    Vec::new()
}

pub(crate) fn wrap(_: &Command, _: &Reach) -> io::Result<(Command, Rules)> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Rules {
    pub(crate) fn bind_this_thread(self) -> io::Result<()> {
        match self {}
    }
}
