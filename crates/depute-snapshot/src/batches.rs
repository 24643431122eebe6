//! Shares work on many files among a few threads.

use std::{
    panic,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

/// Batches of this size mostly keep the threads out of each other's folders.
const BATCH_SIZE: usize = 128;
const MAX_THREADS: usize = 4;

/// Calls `work` on consecutive batches of `items`, on up to four threads, and returns the results
/// in no particular order.
///
/// It suits work on the files that a [`Scanner`](crate::Scanner) lists: neighbours share a folder,
/// so one [`Opener`](crate::Opener) for each batch opens them quickly.
pub fn in_batches<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    let next_index = AtomicUsize::new(0);
    let next_batch = || {
        let index = next_index.fetch_add(1, Ordering::Relaxed);
        items.chunks(BATCH_SIZE).nth(index)
    };
    let run_batches = || -> Vec<R> { std::iter::from_fn(next_batch).map(&work).collect() };
    if items.len() <= BATCH_SIZE {
        return run_batches();
    }

    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        // A thread that can't be started leaves its share to the others.
        let workers: Vec<_> = (1..cores.min(MAX_THREADS))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, run_batches).ok())
            .collect();
        let mut results = run_batches();
        for worker in workers {
            match worker.join() {
                Ok(more) => results.extend(more),
                Err(payload) => panic::resume_unwind(payload),
            }
        }
        results
    })
}
