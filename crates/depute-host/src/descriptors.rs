//! Keeps work within the process's file descriptors, so that it queues instead of failing.

use std::num::NonZeroU32;

use depute_types::Limits;
use rustix::process::{Resource, getrlimit};

/// For the process itself, and for file tools and commands while they work.
const SET_ASIDE: u64 = 56;
/// A connection in use, and one that the pool holds or is opening.
const PER_AGENT: u64 = 2;
/// A command holds only a few, but more while it starts, and may take no more than a share.
const PER_COMMAND: u64 = 32;

pub(crate) fn within_reach(mut limits: Limits) -> Limits {
    let Some(open_files) = getrlimit(Resource::Nofile).current else {
        return limits;
    };
    let fitting = |count: u64| {
        NonZeroU32::new(count.try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN)
    };
    limits.max_parallel = limits
        .max_parallel
        .min(fitting(open_files.saturating_sub(SET_ASIDE) / PER_AGENT).get());
    limits.max_commands = Some(
        limits
            .commands_at_once()
            .min(fitting(open_files / PER_COMMAND)),
    );
    limits
}
