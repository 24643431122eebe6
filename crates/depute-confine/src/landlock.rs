//! Has the kernel refuse a process whatever no rule allows.

use std::{io, os::unix::process::CommandExt, process::Command};

use camino::Utf8Path;
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::{
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::{CapabilitySet, capabilities, set_capabilities},
};

use crate::reach::{Reach, is_in, less};

/// The first that can bind truncation and TCP.
const NEEDED: ABI = ABI::V4;
const READABLE: &[&str] = &["/proc", "/dev/zero", "/dev/random", "/dev/urandom"];
const TERMINALS: &[&str] = &["/dev/ptmx", "/dev/pts", "/dev/tty"];
/// A process can type into its controlling terminal, so it gets terminals only once it has none.
const DETACHERS: &[&str] = &["/usr/bin/setsid", "/bin/setsid"];

pub(crate) struct Rules(RulesetCreated);

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn ruleset(network: bool) -> Result<RulesetCreated, RulesetError> {
    let mut rules = strict().handle_access(AccessFs::from_all(NEEDED))?;
    if !network {
        rules = rules.handle_access(AccessNet::from_all(NEEDED))?.set_compatibility(CompatLevel::BestEffort);
        rules = rules
            .handle_access(AccessNet::BindUdp | AccessNet::ConnectSendUdp)?
            .scope(Scope::AbstractUnixSocket)?;
    }
    rules
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::ResolveUnix)?
        .scope(Scope::Signal)?
        .create()
}

pub(crate) fn is_available() -> bool {
    ruleset(false).is_ok()
}

pub(crate) fn leaves_open() -> Vec<&'static str> {
    let by_kernel = [
        (strict().handle_access(AccessNet::ConnectSendUdp), "UDP"),
        (strict().handle_access(AccessFs::ResolveUnix), "Unix sockets"),
        (strict().scope(Scope::Signal), "signals to your other processes"),
    ];
    let always = [
        "protected and hidden paths in writable folders",
        "file modes",
        "your other terminals, and shared memory",
        "a process that leaves its group",
    ];
    always
        .into_iter()
        .chain(by_kernel.into_iter().filter(|(rule, _)| rule.is_err()).map(|(_, gap)| gap))
        .collect()
}

pub(crate) fn wrap(command: &Command, reach: &Reach) -> io::Result<(Command, Rules)> {
    let detacher = DETACHERS.iter().find(|it| Utf8Path::new(it).is_file() && reach.reads(it.as_ref()));
    let mut wrapper = Command::new(detacher.map_or(command.get_program(), AsRef::as_ref));
    match detacher {
        // It would fork if it led a group already.
        Some(_) => wrapper.arg(command.get_program()),
        None => wrapper.process_group(0),
    };
    wrapper.args(command.get_args()).current_dir(command.get_current_dir().unwrap_or("/".as_ref()));
    wrapper.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Ok((wrapper, Rules(rules(reach, detacher.is_some()).map_err(io::Error::other)?)))
}

fn rules(reach: &Reach, with_terminals: bool) -> Result<RulesetCreated, RulesetError> {
    let writing =
        (AccessFs::from_all(NEEDED) | AccessFs::ResolveUnix) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let using = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
    let hidden = Vec::from_iter(reach.hidden.iter().filter(|path| !is_in(&reach.write, path)).cloned());
    let (mut read, mut split) = (Vec::new(), Vec::new());
    for path in &reach.read {
        if !hidden.iter().any(|it| it.starts_with(path) || path.starts_with(it)) {
            read.push(path.clone());
            continue;
        }
        split.extend((!is_in(&reach.hidden, path)).then_some(path));
        less(path, &hidden, None, &mut |_, real| read.extend(reach.reads(&real).then_some(real)));
    }
    let devices = TERMINALS.iter().filter(|_| with_terminals).chain(&["/dev/null"]);
    ruleset(reach.network)?
        .add_rules(path_beneath_rules(READABLE, AccessFs::from_read(NEEDED)))?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(NEEDED)))?
        .add_rules(path_beneath_rules(split, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(devices, using))?
        // Without a listing, other programs' memory is there only for those who know its name.
        .add_rules(path_beneath_rules(["/dev/shm"], using | AccessFs::MakeReg | AccessFs::RemoveFile))?
        .add_rules(path_beneath_rules(&reach.write, writing))
}

impl Rules {
    pub(crate) fn bind_this_thread(self) -> io::Result<()> {
        // The thread shares our memory, so its child could otherwise read our keys through it in /proc.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        // Root's capabilities would open /proc again. It keeps those that work on files of other owners.
        let mut sets = capabilities(None)?;
        let kept = CapabilitySet::DAC_OVERRIDE | CapabilitySet::CHOWN | CapabilitySet::FOWNER;
        (sets.effective, sets.permitted, sets.inheritable) =
            (sets.effective & kept, sets.permitted & kept, CapabilitySet::empty());
        set_capabilities(None, sets)?;
        self.0.restrict_self().map(drop).map_err(io::Error::other)
    }
}
