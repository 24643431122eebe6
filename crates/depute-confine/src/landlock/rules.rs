//! A reach, in the terms that the kernel takes.

use std::{io, os::unix::fs::FileTypeExt};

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
use crate::reach::{Reach, is_in, less};

/// The first that can bind truncation and TCP.
const NEEDED: ABI = ABI::V4;
const READABLE: &[&str] = &["/proc", "/dev/zero", "/dev/random", "/dev/urandom"];
/// The kernel can't tell a pseudo-terminal that the process opened from one of the user's.
const TERMINALS: &[&str] = &["/dev/ptmx", "/dev/pts"];

#[derive(Debug, Default)]
pub(super) struct Rules {
    pub(super) read: Vec<Utf8PathBuf>,
    /// The folders that can only be listed, since they hold something hidden.
    pub(super) list: Vec<Utf8PathBuf>,
    pub(super) write: Vec<Utf8PathBuf>,
    pub(super) network: bool,
    pub(super) terminals: bool,
    /// Whether the process has no controlling terminal.
    pub(super) is_detached: bool,
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn ruleset(network: bool) -> Result<RulesetCreated, RulesetError> {
    let mut rules = strict().handle_access(AccessFs::from_all(NEEDED))?;
    if !network {
        rules = rules.handle_access(AccessNet::from_all(NEEDED))?;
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
    ruleset(false).is_ok()
}

pub(super) fn can_limit_unix_sockets() -> bool {
    strict().handle_access(AccessFs::ResolveUnix).is_ok()
}

pub(super) fn can_limit_signals() -> bool {
    strict().scope(Scope::Signal).is_ok()
}

impl Rules {
    pub(super) fn of(reach: &Reach) -> Self {
        let mut rules = Self {
            write: reach.write.iter().cloned().collect(),
            network: reach.network,
            terminals: reach.terminals,
            ..Self::default()
        };
        let hidden = Vec::from_iter(
            reach
                .hidden
                .iter()
                .filter(|path| !is_in(&reach.write, path))
                .cloned(),
        );
        for path in &reach.read {
            if !hidden
                .iter()
                .any(|it| it.starts_with(path) || path.starts_with(it))
            {
                rules.read.push(path.clone());
                continue;
            }
            // A rule covers all that is beneath a folder, so each of its other entries gets one of its own.
            rules
                .list
                .extend((!is_in(&reach.hidden, path)).then(|| path.clone()));
            less(path, &hidden, None, &mut |_, real| {
                rules.read.extend(reach.reads(&real).then_some(real))
            });
        }
        rules
    }

    fn for_files(&self) -> Result<RulesetCreated, RulesetError> {
        let making_devices = AccessFs::MakeChar | AccessFs::MakeBlock;
        let writing = (AccessFs::from_all(NEEDED) | AccessFs::ResolveUnix) & !making_devices;
        let using = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
        let mut devices = vec!["/dev/null"];
        if self.is_detached {
            devices.push("/dev/tty");
            devices.extend(TERMINALS.iter().filter(|_| self.terminals));
        }
        ruleset(self.network)?
            .add_rules(path_beneath_rules(READABLE, AccessFs::from_read(NEEDED)))?
            .add_rules(path_beneath_rules(&self.read, AccessFs::from_read(NEEDED)))?
            .add_rules(path_beneath_rules(&self.list, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(devices, using))?
            // Without a listing, other programs' memory is there only for those who know its name.
            .add_rules(path_beneath_rules(
                ["/dev/shm"],
                using | AccessFs::MakeReg | AccessFs::RemoveFile,
            ))?
            .add_rules(path_beneath_rules(&self.write, writing))
    }

    /// A session's bus or Docker's socket would be a way out. A kernel that can't tell Unix sockets apart therefore gives
    /// none at all, unless the user has allowed one by name.
    fn families(&self) -> Families {
        let is_socket =
            |path: &Utf8PathBuf| path.metadata().is_ok_and(|it| it.file_type().is_socket());
        let unix = can_limit_unix_sockets() || self.write.iter().any(is_socket);
        Families {
            unix,
            network: self.network,
        }
    }

    pub(super) fn bind_this_thread(self) -> io::Result<()> {
        let for_files = self.for_files().map_err(io::Error::other)?;
        let families = self.families();
        // The thread shares our memory, so its child could otherwise read that through it in /proc.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        // Root's capabilities would open /proc again. It keeps those that work on files of other owners.
        let kept = CapabilitySet::DAC_OVERRIDE | CapabilitySet::CHOWN | CapabilitySet::FOWNER;
        let mut sets = capabilities(None)?;
        sets.effective &= kept;
        sets.permitted &= kept;
        sets.inheritable = CapabilitySet::empty();
        set_capabilities(None, sets)?;
        for_files.restrict_self().map_err(io::Error::other)?;
        sockets::limit_this_thread(families)
    }
}
