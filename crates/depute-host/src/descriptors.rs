//! Keeps work within the process's file descriptors, so that it queues instead of failing.

use std::num::NonZeroU32;

use depute_types::Limits;
use rustix::process::{Resource, getrlimit};

/// The descriptors for the process itself, and for file tools and commands while they work.
const RESERVED: u64 = 56;
/// An agent has a connection in use, and one that the pool holds or is opening.
const PER_AGENT: u64 = 2;
/// A command holds only a few descriptors, but more while it starts, and commands may take only a share of all.
const PER_COMMAND: u64 = 32;

/// Lowers the numbers of parallel agents and commands to what the limit on open files allows.
pub(crate) fn fit_to_open_file_limit(mut limits: Limits) -> Limits {
    let Some(max_open_files) = getrlimit(Resource::Nofile).current else {
        return limits;
    };
    let max_agents = at_least_one(max_open_files.saturating_sub(RESERVED) / PER_AGENT);
    let max_commands = at_least_one(max_open_files / PER_COMMAND);
    limits.max_parallel = limits.max_parallel.min(max_agents.get());
    limits.max_commands = Some(limits.commands_at_once().min(max_commands));
    limits
}

fn at_least_one(count: u64) -> NonZeroU32 {
    let count = u32::try_from(count).unwrap_or(u32::MAX);
    NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN)
}
