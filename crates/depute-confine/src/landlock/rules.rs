//! Turns a [`Reach`] into Landlock's rules, and applies them.

use std::{io, os::unix::fs::FileTypeExt, thread};

use camino::Utf8PathBuf;
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::{
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::{CapabilitySet, capabilities, set_capabilities},
};

use super::sockets::{self, Families};
use crate::{
    Reach,
    paths::{is_in, split_around},
};

/// The first ABI that can restrict truncation and TCP.
const MIN_ABI: ABI = ABI::V4;
const ALWAYS_READABLE: &[&str] = &["/proc", "/dev/zero", "/dev/random", "/dev/urandom"];
/// The kernel can't tell a pseudo-terminal that the process opened from one of the user's.
const TERMINALS: &[&str] = &["/dev/ptmx", "/dev/pts"];

/// What a process may do, in the terms that Landlock takes.
#[derive(Debug, Default)]
pub(super) struct Rules {
    pub(super) read: Vec<Utf8PathBuf>,
    /// The folders that can only be listed, since they hold something hidden.
    pub(super) list: Vec<Utf8PathBuf>,
    pub(super) write: Vec<Utf8PathBuf>,
    pub(super) network: bool,
    pub(super) terminals: bool,
    /// Whether the process has no controlling terminal. Only then does it get terminals, since it
    /// could type into its controlling one.
    pub(super) is_detached: bool,
}

fn strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// A ruleset that denies everything so far.
fn empty_ruleset(network: bool) -> Result<RulesetCreated, RulesetError> {
    let mut rules = strict_ruleset().handle_access(AccessFs::from_all(MIN_ABI))?;
    if !network {
        rules = rules.handle_access(AccessNet::from_all(MIN_ABI))?;
        rules = rules
            .set_compatibility(CompatLevel::BestEffort)
            .scope(Scope::AbstractUnixSocket)?;
    }
    rules
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::ResolveUnix)?
        .scope(Scope::Signal)?
        .create()
}

pub(super) fn are_available() -> bool {
    empty_ruleset(false).is_ok()
}

pub(super) fn can_limit_unix_sockets() -> bool {
    strict_ruleset()
        .handle_access(AccessFs::ResolveUnix)
        .is_ok()
}

pub(super) fn can_limit_signals() -> bool {
    strict_ruleset().scope(Scope::Signal).is_ok()
}

impl Rules {
    pub(super) fn of(reach: &Reach) -> Self {
        let mut rules = Self {
            write: reach.write.iter().cloned().collect(),
            network: reach.network,
            terminals: reach.terminals,
            ..Self::default()
        };
        // Landlock can't hide a part of a writable folder.
        let hidden: Vec<Utf8PathBuf> = reach
            .hidden
            .iter()
            .filter(|path| !is_in(&reach.write, path))
            .cloned()
            .collect();
        for path in &reach.read {
            let overlaps_hidden = hidden
                .iter()
                .any(|hidden| hidden.starts_with(path) || path.starts_with(hidden));
            if !overlaps_hidden {
                rules.read.push(path.clone());
                continue;
            }
            if !reach.hides(path) {
                rules.list.push(path.clone());
            }
            // A rule covers all that is beneath a folder, so each entry that isn't hidden gets one of its own.
            for part in split_around(path, &hidden, None) {
                if reach.reads(&part.real) {
                    rules.read.push(part.real);
                }
            }
        }
        rules
    }

    fn to_ruleset(&self) -> Result<RulesetCreated, RulesetError> {
        let making_devices = AccessFs::MakeChar | AccessFs::MakeBlock;
        let writing = (AccessFs::from_all(MIN_ABI) | AccessFs::ResolveUnix) & !making_devices;
        let using = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
        let mut devices = vec!["/dev/null"];
        if self.is_detached {
            devices.push("/dev/tty");
            if self.terminals {
                devices.extend(TERMINALS);
            }
        }
        empty_ruleset(self.network)?
            .add_rules(path_beneath_rules(
                ALWAYS_READABLE,
                AccessFs::from_read(MIN_ABI),
            ))?
            .add_rules(path_beneath_rules(&self.read, AccessFs::from_read(MIN_ABI)))?
            .add_rules(path_beneath_rules(&self.list, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(devices, using))?
            // Without a listing, other programs' memory is there only for those who know its name.
            .add_rules(path_beneath_rules(
                ["/dev/shm"],
                using | AccessFs::MakeReg | AccessFs::RemoveFile,
            ))?
            .add_rules(path_beneath_rules(&self.write, writing))
    }

    /// The socket families that the process may use.
    ///
    /// A session's bus or Docker's socket would be a way out. On a kernel that can't tell Unix
    /// sockets apart, the process therefore gets none, unless the user has allowed one by name.
    fn families(&self) -> Families {
        let is_socket = |path: &Utf8PathBuf| {
            path.metadata()
                .is_ok_and(|metadata| metadata.file_type().is_socket())
        };
        let unix = can_limit_unix_sockets() || self.write.iter().any(is_socket);
        Families {
            unix,
            network: self.network,
        }
    }

    /// Calls `start` on a thread that is bound by these rules, so that the process it spawns is too.
    ///
    /// The thread shares our memory, so it ends as soon as `start` returns.
    pub(super) fn start_confined<C: Send + 'static>(
        self,
        start: impl FnOnce() -> io::Result<C> + Send + 'static,
    ) -> io::Result<C> {
        let thread = thread::Builder::new().spawn(move || {
            self.restrict_this_thread()?;
            start()
        })?;
        thread
            .join()
            .map_err(|_| io::Error::other("the thread that starts the command failed"))?
    }

    fn restrict_this_thread(self) -> io::Result<()> {
        let ruleset = self.to_ruleset().map_err(io::Error::other)?;
        let families = self.families();
        // The thread shares our memory, so its child could otherwise read that through it in /proc.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        drop_capabilities()?;
        ruleset.restrict_self().map_err(io::Error::other)?;
        sockets::restrict_this_thread(families)
    }
}

/// Root's capabilities would open /proc again, so it keeps only those for files of other owners.
fn drop_capabilities() -> io::Result<()> {
    let kept = CapabilitySet::DAC_OVERRIDE | CapabilitySet::CHOWN | CapabilitySet::FOWNER;
    let mut sets = capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable = CapabilitySet::empty();
    set_capabilities(None, sets)?;
    Ok(())
}
