//! One budget for all agents. Each request reserves the most that it should use, and gives that back when it ends.

use depute_types::{Limits, Status, Usage};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::run_error::RunError;

#[derive(Default)]
pub(crate) struct Budget {
    state: Mutex<State>,
    /// Serves requests in order, so that small ones can't pass a large one for ever.
    queue: tokio::sync::Mutex<()>,
    released: Notify,
}

#[derive(Default)]
struct State {
    spent: Amount,
    reserved: Amount,
    requests_in_flight: usize,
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

/// One request's share of the budget, which is set aside until this is dropped.
pub(crate) struct Reservation<'a> {
    budget: &'a Budget,
    usage: Usage,
}

/// The limit that an agent's file sets on what that agent and its descendants cost.
pub(crate) struct AgentBudget {
    agent: String,
    limits: Limits,
    budget: Budget,
}

impl AgentBudget {
    pub(crate) fn new(agent: &str, dollars: f64) -> Self {
        let mut limits = Limits::default();
        limits.max_cost = Some(dollars);
        Self {
            agent: agent.into(),
            limits,
            budget: Budget::default(),
        }
    }

    pub(crate) fn max_cost(&self) -> f64 {
        self.limits.max_cost.unwrap_or(f64::INFINITY)
    }

    /// See [`Budget::reserve`].
    pub(crate) async fn reserve(
        &self,
        estimate: impl Fn() -> Usage,
    ) -> Result<Reservation<'_>, RunError> {
        let reserved = self.budget.reserve(&self.limits, estimate).await;
        reserved.map_err(|_| {
            let reason = format!(
                "the agent `{}` has spent its `max_cost` of ${}",
                self.agent,
                self.max_cost()
            );
            RunError::new(Status::Budget, reason)
        })
    }

    pub(crate) fn spend(&self, usage: &Usage) {
        self.budget.spend(usage);
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.budget.state.lock().spent.dollars >= self.max_cost()
    }
}

impl Budget {
    /// Waits until the request fits beside the others. `estimate` is asked again after each wait, since a price may have
    /// been learned meanwhile.
    pub(crate) async fn reserve(
        &self,
        limits: &Limits,
        estimate: impl Fn() -> Usage,
    ) -> Result<Reservation<'_>, RunError> {
        let _turn = self.queue.lock().await;
        loop {
            if let Some(reservation) = self.try_reserve(limits, estimate())? {
                return Ok(reservation);
            }
            self.released.notified().await;
        }
    }

    fn try_reserve(
        &self,
        limits: &Limits,
        usage: Usage,
    ) -> Result<Option<Reservation<'_>>, RunError> {
        let max_tokens = limits.max_tokens.map_or(u64::MAX, u64::from);
        let max_dollars = limits.max_cost.unwrap_or(f64::INFINITY);
        let mut state = self.state.lock();
        if state.spent.tokens >= max_tokens {
            return Err(spent("--max-tokens"));
        }
        if state.spent.dollars >= max_dollars {
            return Err(spent("--max-cost"));
        }
        let reserved = state.reserved.plus(&usage);
        let fits = reserved.tokens <= max_tokens - state.spent.tokens
            && reserved.dollars <= max_dollars - state.spent.dollars;
        // A request that is alone goes while any budget is left, so the overshoot is one request at most.
        if !fits && state.requests_in_flight > 0 {
            return Ok(None);
        }
        state.reserved = reserved;
        state.requests_in_flight += 1;
        Ok(Some(Reservation {
            budget: self,
            usage,
        }))
    }

    pub(crate) fn spent_tokens(&self) -> u64 {
        self.state.lock().spent.tokens
    }

    pub(crate) fn spend(&self, usage: &Usage) {
        let mut state = self.state.lock();
        state.spent = state.spent.plus(usage);
    }
}

fn spent(flag: &str) -> RunError {
    RunError::new(
        Status::Budget,
        format!("the budget is spent; resume with a higher {flag}"),
    )
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = self.budget.state.lock();
        state.reserved.tokens = state.reserved.tokens.saturating_sub(self.usage.tokens());
        state.reserved.dollars -= self.usage.cost_usd.unwrap_or(0.0);
        state.requests_in_flight -= 1;
        self.budget.released.notify_one();
    }
}
