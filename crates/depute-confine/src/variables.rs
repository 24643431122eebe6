//! A command's variables, on their way through the program that confines it.

use std::{ffi::OsStr, process::Command};

/// These would have the confining program itself load code, before anything is confined.
const OF_THE_LOADER: &[&str] = &["LD_", "DYLD_", "GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH"];

/// Gives `wrapper` the variables of `command` and no others, except the loader's. Those are returned, for the wrapper to
/// set once the command is confined.
pub(crate) fn hand_over<'a>(
    command: &'a Command,
    wrapper: &mut Command,
) -> Vec<(&'a OsStr, &'a OsStr)> {
    let (held_back, harmless): (Vec<_>, Vec<_>) =
        of(command).partition(|(name, _)| steers_the_loader(name));
    wrapper.env_clear().envs(harmless);
    held_back
}

/// The variables that were set on `command`.
pub(crate) fn of(command: &Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    command
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)))
}

fn steers_the_loader(name: &OsStr) -> bool {
    OF_THE_LOADER
        .iter()
        .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
}
