//! Reads a command's variables, and passes them through the program that confines it.

use std::{
    ffi::{OsStr, OsString},
    process::Command,
};

use camino::{Utf8Path, Utf8PathBuf};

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

/// The variables of the process that is to be confined.
pub(crate) struct Environment<'a>(pub(crate) &'a [(OsString, OsString)]);

impl Environment<'_> {
    /// A variable's value, unless it is unset or empty.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key == name)?;
        value.to_str().filter(|value| !value.is_empty())
    }

    pub(crate) fn home(&self) -> Option<&Utf8Path> {
        self.get("HOME").map(Utf8Path::new)
    }

    /// The folder that `variable` names, or else its default within the home folder.
    pub(crate) fn folder(&self, variable: &str, default_in_home: &str) -> Option<Utf8PathBuf> {
        match self.get(variable) {
            Some(folder) => Some(folder.into()),
            None => Some(self.home()?.join(default_in_home)),
        }
    }
}
