//! Ends an agent's waits when the run is cancelled or its time is up.

use std::time::Duration;

use depute_types::{Cancel, Status};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::ending::Ending;

/// As good as never, and safe to add to any instant.
const FOREVER: Duration = Duration::from_secs(1 << 30);

pub(crate) struct Clock {
    cancel: Cancel,
    limit: Duration,
    /// The time used up to the last pause, and since when the clock has been running.
    state: Mutex<(Duration, Option<Instant>)>,
}

impl Clock {
    /// A clock that isn't running yet.
    pub(super) fn new(cancel: Cancel, limit: Option<Duration>) -> Self {
        Self {
            cancel,
            limit: limit.unwrap_or(FOREVER).min(FOREVER),
            state: Mutex::default(),
        }
    }

    pub(crate) fn resume(&self) {
        self.state.lock().1.get_or_insert_with(Instant::now);
    }

    pub(crate) fn pause(&self) {
        let (used, since) = &mut *self.state.lock();
        *used += since
            .take()
            .map(|since| since.elapsed())
            .unwrap_or_default();
    }

    fn left(&self) -> Duration {
        let (used, since) = *self.state.lock();
        self.limit
            .saturating_sub(used + since.map(|since| since.elapsed()).unwrap_or_default())
    }

    /// Awaits `work`, or drops it. Only leaves are guarded, never a child, so each agent ends by itself
    /// and reports.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Ending> {
        let expired = async {
            while !self.left().is_zero() {
                tokio::time::sleep(self.left()).await;
            }
        };
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Ending::cancelled()),
            () = expired => Err(Ending::new(Status::Timeout, format!(
                "it ran out of time after {} s; --timeout and the agent's `timeout` set that",
                self.limit.as_secs_f64(),
            ))),
            value = work => Ok(value),
        }
    }
}
