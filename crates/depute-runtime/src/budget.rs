//! One budget for the whole tree, held by reservation.

use depute_types::{Limits, Status, Usage};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::ending::Ending;

#[derive(Default)]
pub(crate) struct Budget {
    state: Mutex<State>,
    /// Fair, so that a large request isn't passed by small ones for ever.
    queue: tokio::sync::Mutex<()>,
    released: Notify,
}

#[derive(Default)]
struct State {
    spent: Amount,
    reserved: Amount,
    in_flight: usize,
}

#[derive(Default, Clone, Copy)]
struct Amount {
    tokens: u64,
    dollars: f64,
}

impl Amount {
    fn plus(self, usage: &Usage) -> Self {
        Self {
            tokens: self.tokens.saturating_add(usage.tokens()),
            dollars: self.dollars + usage.cost_usd.unwrap_or(0.0),
        }
    }
}

/// The most that one request should use, set aside until this is dropped.
pub(crate) struct Reservation<'a>(&'a Budget, Usage);

pub(crate) fn is_set(limits: &Limits) -> bool {
    limits.max_tokens.is_some() || limits.max_cost.is_some()
}

impl Budget {
    /// A request that doesn't fit waits for the others. Alone, it goes while any budget is left, so the
    /// overshoot is one request at most. `most` is asked anew after each wait, which may have taught a price.
    pub(crate) async fn reserve(
        &self,
        limits: &Limits,
        most: impl Fn() -> Usage,
    ) -> Result<Reservation<'_>, Ending> {
        let (tokens, dollars) = (
            limits.max_tokens.map_or(u64::MAX, u64::from),
            limits.max_cost.unwrap_or(f64::INFINITY),
        );
        let _turn = self.queue.lock().await;
        loop {
            {
                let (most, mut state) = (most(), self.state.lock());
                let (spent, wanted) = (state.spent, state.reserved.plus(&most));
                if spent.tokens >= tokens || spent.dollars >= dollars {
                    let flag = if spent.tokens >= tokens {
                        "--max-tokens"
                    } else {
                        "--max-cost"
                    };
                    return Err(Ending::new(
                        Status::Budget,
                        format!("the budget is spent; resume with a higher {flag}"),
                    ));
                }
                if state.in_flight == 0
                    || (wanted.tokens <= tokens - spent.tokens
                        && wanted.dollars <= dollars - spent.dollars)
                {
                    (state.reserved, state.in_flight) = (wanted, state.in_flight + 1);
                    return Ok(Reservation(self, most));
                }
            }
            self.released.notified().await;
        }
    }

    pub(crate) fn spend(&self, usage: &Usage) {
        let mut state = self.state.lock();
        state.spent = state.spent.plus(usage);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.reserved.tokens = state.reserved.tokens.saturating_sub(self.1.tokens());
        state.reserved.dollars -= self.1.cost_usd.unwrap_or(0.0);
        state.in_flight -= 1;
        self.0.released.notify_one();
    }
}
