//! Limits how many requests are in flight to one model.
//!
//! There is no limit until the server throttles. Then the limit is the number of requests that the
//! server is still serving. Each time that many have succeeded, it rises by a step that doubles.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

#[derive(Debug, Default)]
pub(crate) struct Limiter {
    state: Mutex<State>,
    /// Tokio's mutex is fair, so requests are admitted in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    slot_freed: Notify,
}

#[derive(Debug, Default)]
struct State {
    in_flight: usize,
    throttle: Option<Throttle>,
}

#[derive(Debug)]
struct Throttle {
    limit: usize,
    /// How much the limit rises next.
    step: usize,
    /// How many requests have succeeded since the limit last changed.
    successes: usize,
    /// The end of the delay that the server asked for. The limit doesn't rise before then.
    delay_end: Instant,
    /// Whether the server was serving nothing, so that nothing is sent before `delay_end`.
    is_paused: bool,
}

enum Admission {
    Admitted,
    PausedUntil(Instant),
    Full,
}

/// A place among the requests in flight, which is freed when it is dropped.
pub(crate) struct Slot<'a> {
    limiter: &'a Limiter,
}

impl Limiter {
    /// Waits for a slot. If throttling makes it wait, it calls `on_wait` first.
    pub(crate) async fn acquire(&self, on_wait: impl FnOnce()) -> Slot<'_> {
        let mut on_wait = Some(on_wait);
        let mut announce_wait = || {
            if let Some(on_wait) = on_wait.take() {
                on_wait();
            }
        };
        let _head_of_queue = match self.queue.try_lock() {
            Ok(guard) => guard,
            Err(_) => {
                if self.state.lock().throttle.is_some() {
                    announce_wait();
                }
                self.queue.lock().await
            }
        };
        loop {
            match self.try_admit() {
                Admission::Admitted => return Slot { limiter: self },
                Admission::PausedUntil(delay_end) => {
                    announce_wait();
                    tokio::time::sleep_until(delay_end).await;
                }
                Admission::Full => {
                    announce_wait();
                    self.slot_freed.notified().await;
                }
            }
        }
    }

    fn try_admit(&self) -> Admission {
        let mut state = self.state.lock();
        if let Some(throttle) = &state.throttle {
            if throttle.is_paused && Instant::now() < throttle.delay_end {
                return Admission::PausedUntil(throttle.delay_end);
            }
            if state.in_flight >= throttle.limit {
                return Admission::Full;
            }
        }
        state.in_flight += 1;
        Admission::Admitted
    }
}

impl Slot<'_> {
    /// Frees the slot of a request that succeeded, which may raise the limit.
    pub(crate) fn succeeded(self) {
        let mut state = self.limiter.state.lock();
        if let Some(throttle) = &mut state.throttle
            && Instant::now() >= throttle.delay_end
        {
            throttle.successes += 1;
            if throttle.successes >= throttle.limit {
                throttle.limit = throttle.limit.saturating_add(throttle.step);
                throttle.step = throttle.step.saturating_mul(2);
                throttle.successes = 0;
            }
        }
    }

    /// Frees the slot of a request that was throttled, and lowers the limit.
    pub(crate) fn throttled(self, delay: Duration) {
        let mut state = self.limiter.state.lock();
        let still_served = state.in_flight - 1;
        let mut delay_end = Instant::now() + delay;
        if let Some(earlier) = &state.throttle {
            delay_end = delay_end.max(earlier.delay_end);
        }
        state.throttle = Some(Throttle {
            limit: still_served.max(1),
            step: 1,
            successes: 0,
            delay_end,
            is_paused: still_served == 0,
        });
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.limiter.state.lock().in_flight -= 1;
        self.limiter.slot_freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::task::unconstrained;

    use super::*;

    /// Takes every slot that can be had without waiting, up to 64.
    fn free_slots(limiter: &Limiter) -> Vec<Slot<'_>> {
        std::iter::from_fn(|| unconstrained(limiter.acquire(|| {})).now_or_never())
            .take(64)
            .collect()
    }

    /// Lets as many requests succeed as can go at once, and returns their number.
    fn serve_round(limiter: &Limiter) -> usize {
        let slots = free_slots(limiter);
        let count = slots.len();
        for slot in slots {
            slot.succeeded();
        }
        count
    }

    /// A limiter whose server served 8 of 64 requests, and told the rest to wait for a second.
    fn throttled_to_eight() -> Limiter {
        let limiter = Limiter::default();
        let mut served = free_slots(&limiter);
        for slot in served.split_off(8) {
            slot.throttled(Duration::from_secs(1));
        }
        for slot in served {
            slot.succeeded();
        }
        limiter
    }

    #[tokio::test(start_paused = true)]
    async fn during_the_delay_the_limit_is_what_the_server_served() {
        let limiter = throttled_to_eight();
        assert_eq!(serve_round(&limiter), 8);
        assert_eq!(serve_round(&limiter), 8);
    }

    #[tokio::test(start_paused = true)]
    async fn after_the_delay_the_limit_rises_by_a_step_that_doubles() {
        let limiter = throttled_to_eight();
        tokio::time::advance(Duration::from_secs(1)).await;
        for expected in [8, 9, 11, 15, 23, 39, 64] {
            assert_eq!(serve_round(&limiter), expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_is_sent_during_the_delay_of_a_server_that_serves_nothing() {
        let limiter = Limiter::default();
        let start = Instant::now();
        limiter
            .acquire(|| {})
            .await
            .throttled(Duration::from_secs(30));
        let mut was_told = false;
        let _slot = limiter.acquire(|| was_told = true).await;
        assert_eq!(start.elapsed(), Duration::from_secs(30));
        assert!(was_told);
    }
}
