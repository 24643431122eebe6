//! How many requests go to one model at once.
//!
//! There is no bound until the server throttles. Then the bound is the number of requests that the server
//! is still serving. After each round without a refusal it widens, by a step that doubles.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

#[derive(Debug, Default)]
pub(crate) struct Limiter {
    state: Mutex<State>,
    /// Fair, so that requests go in the order in which they came.
    queue: tokio::sync::Mutex<()>,
    changed: Notify,
}

#[derive(Debug, Default)]
struct State {
    in_flight: usize,
    narrowed: Option<Narrowed>,
}

#[derive(Debug)]
struct Narrowed {
    width: usize,
    step: usize,
    successes: usize,
    /// The end of the server's delay, before which nothing widens.
    calm_at: Instant,
    /// The server is serving nothing, so nothing is sent before `calm_at`.
    closed: bool,
}

/// A place among the requests in flight, until it is dropped.
pub(crate) struct Slot<'a>(&'a Limiter);

impl Limiter {
    /// Waits for a slot, and calls `on_wait` first if that takes a wait.
    pub(crate) async fn slot(&self, on_wait: impl FnOnce()) -> Slot<'_> {
        let mut on_wait = Some(on_wait);
        let mut announce = || on_wait.take().map(|on_wait| on_wait());
        let _turn = match self.queue.try_lock() {
            Ok(turn) => turn,
            Err(_) => {
                if self.state.lock().narrowed.is_some() {
                    announce();
                }
                self.queue.lock().await
            }
        };
        loop {
            let closed_until = {
                let mut state = self.state.lock();
                match &state.narrowed {
                    Some(it) if it.closed && Instant::now() < it.calm_at => Some(it.calm_at),
                    Some(it) if state.in_flight >= it.width => None,
                    _ => {
                        state.in_flight += 1;
                        return Slot(self);
                    }
                }
            };
            announce();
            match closed_until {
                Some(moment) => tokio::time::sleep_until(moment).await,
                None => self.changed.notified().await,
            }
        }
    }
}

impl Slot<'_> {
    pub(crate) fn succeeded(self) {
        if let Some(it) = self
            .0
            .state
            .lock()
            .narrowed
            .as_mut()
            .filter(|it| Instant::now() >= it.calm_at)
        {
            it.successes += 1;
            if it.successes >= it.width {
                (it.width, it.step, it.successes) = (
                    it.width.saturating_add(it.step),
                    it.step.saturating_mul(2),
                    0,
                );
            }
        }
    }

    pub(crate) fn throttled(self, delay: Duration) {
        let mut state = self.0.state.lock();
        let others = state.in_flight - 1;
        let calm_at = Instant::now() + delay;
        let calm_at = state
            .narrowed
            .as_ref()
            .map_or(calm_at, |earlier| earlier.calm_at.max(calm_at));
        state.narrowed = Some(Narrowed {
            width: others.max(1),
            step: 1,
            successes: 0,
            calm_at,
            closed: others == 0,
        });
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_flight -= 1;
        self.0.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// Every slot that can be had without waiting, up to 64.
    fn round(limiter: &Limiter) -> Vec<Slot<'_>> {
        std::iter::from_fn(|| tokio::task::unconstrained(limiter.slot(|| {})).now_or_never())
            .take(64)
            .collect()
    }

    #[tokio::test(start_paused = true)]
    async fn it_narrows_to_what_is_served_and_widens_after_the_delay() {
        let limiter = Limiter::default();
        let mut served = round(&limiter);
        served
            .split_off(8)
            .into_iter()
            .for_each(|slot| slot.throttled(Duration::from_secs(1)));
        served.into_iter().for_each(Slot::succeeded);
        let width = || round(&limiter).into_iter().map(Slot::succeeded).count();
        assert_eq!([width(), width()], [8, 8]);
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!([(); 7].map(|()| width()), [8, 9, 11, 15, 23, 39, 64]);
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_is_sent_during_the_delay_of_a_server_that_serves_nothing() {
        let (limiter, start) = (Limiter::default(), Instant::now());
        limiter.slot(|| {}).await.throttled(Duration::from_secs(30));
        let mut was_told = false;
        let _slot = limiter.slot(|| was_told = true).await;
        assert_eq!((start.elapsed(), was_told), (Duration::from_secs(30), true));
    }
}
