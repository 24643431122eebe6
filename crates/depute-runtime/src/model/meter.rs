//! Holds each attempt at a request to the budget, and counts what it used.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use depute_types::{
    Bill, BoxFuture, EventKind, HostedSearch, ModelError, ModelErrorKind, ModelSpec, Quirk,
    Request, RetryGate, Usage, WaitCause,
};
use parking_lot::Mutex;

use super::tokens;
use crate::{
    budget::Reservation,
    run_error::RunError,
    start_error::StartError,
    supervisor::{Node, OwnedStep},
};

/// How many times as much as an input token an output token usually costs.
const OUTPUT_PRICE_FACTOR: f64 = 5.0;

pub(super) struct Meter<'a> {
    node: &'a Node,
    spec: &'a ModelSpec,
    /// The most tokens that one attempt should use. It is `None` where there is no budget.
    estimate: Option<Usage>,
    /// An estimate of the request's size.
    input_tokens: u64,
    /// How much output the current attempt has streamed that isn't counted yet.
    streamed_bytes: AtomicU64,
    searches: bool,
    /// The current attempt's share of each budget that binds the agent.
    reservations: Mutex<Vec<Reservation<'a>>>,
    has_unknown_cost: AtomicBool,
    /// Why a retry wasn't let through.
    refusal: Mutex<Option<RunError>>,
}

impl<'a> Meter<'a> {
    pub(super) fn new(
        node: &'a Node,
        spec: &'a ModelSpec,
        request: &Request<'_>,
        input_tokens: u64,
    ) -> Self {
        let estimate = request.max_output_tokens.map(|output_tokens| {
            let mut usage = Usage::new(input_tokens, output_tokens.into());
            // Writing the cache is the dearest thing that can happen to input.
            usage.cache_write_tokens = input_tokens;
            usage
        });
        Self {
            node,
            spec,
            estimate,
            input_tokens,
            streamed_bytes: AtomicU64::new(0),
            searches: request.searches,
            reservations: Mutex::default(),
            has_unknown_cost: AtomicBool::new(false),
            refusal: Mutex::new(None),
        }
    }

    /// Comes before each attempt, and returns when the budget has room for it.
    pub(super) async fn reserve(&self) -> Result<(), RunError> {
        self.count_unreported();
        // The last attempt's share goes back first, or this one might wait for it for ever.
        self.reservations.lock().clear();
        self.require_known_cost()?;
        self.node.flush_record().await?;
        if let Some(estimate) = self.estimate {
            let node = self.node;
            let highest_cost = || self.with_highest_cost(estimate);
            // Every agent reserves from the nearest budget to the run's, so no two wait for each other.
            let reserving = async {
                let mut reservations = Vec::new();
                for budget in node.budgets() {
                    reservations.push(budget.reserve(highest_cost).await?);
                }
                reservations.push(
                    node.session()
                        .budget
                        .reserve(node.limits(), highest_cost)
                        .await?,
                );
                Ok::<_, RunError>(reservations)
            };
            let reservations = node.queue(WaitCause::Budget, reserving).await??;
            *self.reservations.lock() = reservations;
        }
        Ok(())
    }

    /// Why a retry wasn't let through, if that is what ended the request.
    pub(super) fn take_refusal(&self) -> Option<RunError> {
        self.refusal.lock().take()
    }

    /// A cost limit can't bind a model once an attempt has had neither a price nor a stated charge.
    pub(super) fn require_known_cost(&self) -> Result<(), RunError> {
        if self.node.max_cost().is_some() && self.has_unknown_cost.load(Relaxed) {
            return Err(RunError::failed(StartError::NoPrice(
                self.spec.model.clone(),
            )));
        }
        Ok(())
    }

    pub(super) fn count_reply(&self, bill: &Bill) {
        let usage = self.count(bill);
        self.node.emit(|| EventKind::Usage {
            usage,
            unanswered: false,
        });
        self.node
            .record(|| OwnedStep::Used(self.spec.model.clone(), usage));
    }

    pub(super) fn note_output(&self, output: &str) {
        self.streamed_bytes.fetch_add(output.len() as u64, Relaxed);
    }

    /// Counts an attempt that streamed some output and then ended, if its provider has reported nothing of it.
    pub(super) fn count_unreported(&self) {
        if self.streamed_bytes.load(Relaxed) > 0 {
            self.count_unanswered(Bill::default());
        }
    }

    pub(super) fn count_unanswered(&self, reported: Bill) {
        let bill = self.with_streamed_output(reported);
        if bill == Bill::default() {
            return;
        }
        let usage = self.count(&bill);
        self.node.emit(|| EventKind::Usage {
            usage,
            unanswered: true,
        });
        self.node
            .record(|| OwnedStep::Unanswered(self.spec.model.clone(), usage));
    }

    /// Completes the bill of an attempt that broke off with estimates, since providers report the output only at its end.
    fn with_streamed_output(&self, mut bill: Bill) -> Bill {
        let streamed_bytes = self.streamed_bytes.swap(0, Relaxed);
        // Tokens without a price would make the cost of a run unknown that is otherwise the sum of its stated charges.
        let has_only_charges =
            self.spec.price.is_none() && self.spec.quirks.contains(&Quirk::StatesCost);
        if streamed_bytes == 0 || has_only_charges {
            return bill;
        }
        let usage = &mut bill.usage;
        if usage.input_tokens == 0 {
            usage.input_tokens = self.input_tokens;
        }
        usage.output_tokens = usage
            .output_tokens
            .max(streamed_bytes / tokens::BYTES_PER_TOKEN);
        bill
    }

    fn count(&self, bill: &Bill) -> Usage {
        let usage = bill.priced_usage(self.spec);
        // A charge without tokens, or with searches in it, says nothing of a token's price.
        if let Some(charged) = bill.charged_usd
            && !self.searches
            && usage.tokens() > 0
        {
            self.learn_price(&usage, charged);
        }
        if usage.cost_usd.is_none() {
            self.has_unknown_cost.store(true, Relaxed);
        }
        self.node.session().budget.spend(&usage);
        for budget in self.node.budgets() {
            budget.spend(&usage);
        }
        *self.node.usage.lock() += usage;
        usage
    }

    /// `usage`, at the most that it could cost. While no price is known, that is the whole budget, so the request goes alone.
    fn with_highest_cost(&self, mut usage: Usage) -> Usage {
        let search_cost = match self.spec.search {
            Some(search) if self.searches => search.cost(HostedSearch::MAX_USES),
            _ => 0.0,
        };
        let learned = self
            .node
            .session()
            .learned_prices
            .lock()
            .get(&self.spec.model)
            .copied();
        let costs = [self.spec.price, learned]
            .into_iter()
            .flatten()
            .map(|price| price.cost(&usage) + search_cost);
        usage.cost_usd = costs.reduce(f64::max).or(self.node.max_cost());
        usage
    }

    /// Raises the model's learned price, if need be, until it explains this charge.
    fn learn_price(&self, usage: &Usage, charged: f64) {
        let weighted_tokens =
            usage.input_tokens as f64 + usage.output_tokens as f64 * OUTPUT_PRICE_FACTOR;
        let mut prices = self.node.session().learned_prices.lock();
        let price = prices.entry(self.spec.model.clone()).or_default();
        price.input = price.input.max(charged * 1e6 / weighted_tokens.max(1.0));
        price.output = price.input * OUTPUT_PRICE_FACTOR;
    }
}

impl RetryGate for Meter<'_> {
    fn admit(&self) -> BoxFuture<'_, Result<(), ModelError>> {
        Box::pin(async {
            let Err(refusal) = self.reserve().await else {
                return Ok(());
            };
            let error = ModelError::new(ModelErrorKind::Rejected, &refusal.reason);
            *self.refusal.lock() = Some(refusal);
            Err(error)
        })
    }
}
