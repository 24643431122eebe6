//! Ends an agent's waits when it is cancelled or its time is up.

use std::time::Duration;

use depute_types::{Cancel, Status};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::run_error::RunError;

/// As good as never, and safe to add to any instant.
const FOREVER: Duration = Duration::from_secs(1 << 30);
/// How long work that is under way may still take once its agent is stopped.
const GRACE: Duration = Duration::from_secs(5);

/// One agent's stopwatch. It is paused while the agent is queued, or waits for a person or for its children.
pub(crate) struct Clock {
    cancel: Cancel,
    limit: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The time used up to the last pause.
    used: Duration,
    /// `None` while the clock is paused.
    running_since: Option<Instant>,
    /// How many [`Hold`]s there are. The clock can't be resumed while there is one.
    holds: usize,
}

/// Keeps a clock paused until it is dropped.
#[must_use]
pub(crate) struct Hold<'a>(&'a Clock);

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.state.lock().holds -= 1;
        self.0.resume();
    }
}

impl State {
    fn elapsed(&self) -> Duration {
        self.used
            + self
                .running_since
                .map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Clock {
    /// A clock that is paused.
    pub(super) fn new(cancel: Cancel, limit: Option<Duration>) -> Self {
        Self {
            cancel,
            limit: limit.unwrap_or(FOREVER).min(FOREVER),
            state: Mutex::default(),
        }
    }

    pub(crate) fn resume(&self) {
        let mut state = self.state.lock();
        if state.holds == 0 {
            state.running_since.get_or_insert_with(Instant::now);
        }
    }

    /// Pauses the clock for a wait that may overlap with others.
    pub(crate) fn hold(&self) -> Hold<'_> {
        self.state.lock().holds += 1;
        self.pause();
        Hold(self)
    }

    pub(crate) fn pause(&self) {
        let mut state = self.state.lock();
        state.used = state.elapsed();
        state.running_since = None;
    }

    fn time_left(&self) -> Duration {
        self.limit.saturating_sub(self.state.lock().elapsed())
    }

    /// Fails if the agent is cancelled or its time is up.
    pub(crate) fn ensure_not_stopped(&self) -> Result<(), RunError> {
        if self.cancel.is_cancelled() {
            Err(RunError::cancelled())
        } else if self.time_left().is_zero() {
            Err(self.timed_out())
        } else {
            Ok(())
        }
    }

    /// Awaits `work`, unless the agent is cancelled or its time is up first. Then it drops `work`.
    pub(crate) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, RunError> {
        let expired = async {
            // A pause during the sleep leaves time over.
            while !self.time_left().is_zero() {
                tokio::time::sleep(self.time_left()).await;
            }
        };
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(RunError::cancelled()),
            () = expired => Err(self.timed_out()),
            value = work => Ok(value),
        }
    }

    fn timed_out(&self) -> RunError {
        let seconds = self.limit.as_secs_f64();
        RunError::new(
            Status::Timeout,
            format!(
                "it ran out of time after {seconds} s; --timeout and the agent's `timeout` set that"
            ),
        )
    }
}

/// Gives `work` a few seconds to end by itself, although its agent is stopped.
pub(crate) async fn wind_down<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(GRACE, work).await.ok()
}
