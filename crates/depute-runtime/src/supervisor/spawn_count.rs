//! The limit on spawns.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many spawns a tree of agents has made, and may make.
pub(crate) struct SpawnCount {
    count: AtomicUsize,
    pub(crate) limit: u32,
}

impl SpawnCount {
    pub(crate) fn new(limit: u32) -> Self {
        Self {
            count: AtomicUsize::new(0),
            limit,
        }
    }

    /// Counts a spawn, and says whether it is within the limit.
    pub(crate) fn add(&self) -> bool {
        self.count.fetch_add(1, Relaxed) < self.limit as usize
    }

    /// Takes back a spawn that was counted, and then started no agent.
    pub(crate) fn take_back(&self) {
        self.count.fetch_sub(1, Relaxed);
    }

    /// Takes over the count of a record.
    pub(crate) fn restore(&self, count: usize) {
        self.count.store(count, Relaxed);
    }
}
