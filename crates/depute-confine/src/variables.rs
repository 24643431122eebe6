//! Passes a command's variables through the program that confines it.

use std::{ffi::OsStr, process::Command};

/// A variable that starts so would make the confining program itself load code, before anything is confined.
const LOADER_PREFIXES: &[&str] = &["LD_", "DYLD_", "GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH"];

/// Gives `wrapper` the variables of `command` and no others, except the dynamic loader's.
///
/// Those are returned, for the wrapper to set once the command is confined.
pub(crate) fn pass_to_wrapper<'a>(
    command: &'a Command,
    wrapper: &mut Command,
) -> Vec<(&'a OsStr, &'a OsStr)> {
    let (for_the_loader, harmless): (Vec<_>, Vec<_>) =
        set_on(command).partition(|(name, _)| affects_the_loader(name));
    wrapper.env_clear().envs(harmless);
    for_the_loader
}

/// The variables that were set on `command`.
pub(crate) fn set_on(command: &Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    command
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)))
}

fn affects_the_loader(name: &OsStr) -> bool {
    LOADER_PREFIXES
        .iter()
        .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
