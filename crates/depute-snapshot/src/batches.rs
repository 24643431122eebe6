//! Shares work on many files among a few threads.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

/// Each thread takes so many files at a time, which mostly keeps the threads out of each other's folders.
const BATCH: usize = 128;
const MAX_THREADS: usize = 4;

/// Has `work` take all of `items`, a batch at a time, and gives its results in no particular order.
pub fn in_batches<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_batches = || {
        let batches = std::iter::from_fn(|| {
            items
                .chunks(BATCH)
                .nth(next.fetch_add(1, Ordering::Relaxed))
        });
        Vec::from_iter(batches.map(&work))
    };
    if items.len() <= BATCH {
        return take_batches();
    }
    let threads = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_THREADS);
    thread::scope(|scope| {
        // A thread that can't be started leaves its share to the others.
        let helpers = Vec::from_iter(
            (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, take_batches)),
        );
        let mut results = take_batches();
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    })
}
