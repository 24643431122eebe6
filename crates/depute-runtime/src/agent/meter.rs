//! Holds each attempt at a request to the budget, and counts what it used.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use depute_types::{
    Bill, BoxFuture, Event, EventKind, HostedSearch, ModelError, ModelErrorKind, ModelSpec, Price,
    Request, RetryGate, Usage,
};
use parking_lot::Mutex;

use crate::{
    budget::Reservation,
    ending::Ending,
    error::StartError,
    tree::{Entry, Node},
};

/// What output usually costs, over input.
const OUTPUT_OVER_INPUT: f64 = 5.0;

pub(super) struct Meter<'a> {
    node: &'a Node,
    spec: &'a ModelSpec,
    /// The sum that the agent reports.
    total: &'a Mutex<Usage>,
    /// The most tokens that one attempt should use, where there is a budget.
    most: Option<Usage>,
    searches: bool,
    reservation: Mutex<Option<Reservation<'a>>>,
    has_unknown_cost: AtomicBool,
    refusal: Mutex<Option<Ending>>,
}

impl<'a> Meter<'a> {
    /// `input` is the request's size in tokens.
    pub(super) fn new(
        node: &'a Node,
        spec: &'a ModelSpec,
        total: &'a Mutex<Usage>,
        request: &Request<'_>,
        input: u64,
    ) -> Self {
        let most = request.max_output_tokens.map(|output| {
            let mut most = Usage::new(input, output.into());
            most.cache_write_tokens = input;
            most
        });
        let (reservation, has_unknown_cost, refusal) = Default::default();
        Self {
            node,
            spec,
            total,
            most,
            searches: request.searches,
            reservation,
            has_unknown_cost,
            refusal,
        }
    }

    /// Comes before each attempt, and returns when the budget has room for it.
    pub(super) async fn reserve(&self) -> Result<(), Ending> {
        // The last attempt's share goes back first, or this one might wait for it for ever.
        *self.reservation.lock() = None;
        self.require_known_cost()?;
        self.node.recorded().await?;
        if let Some(most) = self.most {
            let session = &self.node.tree.session;
            let reserve = session
                .budget
                .reserve(&session.planner.limits, || self.at_most(most));
            let reservation = self
                .node
                .queue("the budget is reserved by other requests", reserve)
                .await??;
            *self.reservation.lock() = Some(reservation);
        }
        Ok(())
    }

    /// Why a retry wasn't let through.
    pub(super) fn take_refusal(&self) -> Option<Ending> {
        self.refusal.lock().take()
    }

    /// A cost limit can't bind a model once an attempt has had neither a price nor a stated charge.
    pub(super) fn require_known_cost(&self) -> Result<(), Ending> {
        if self.node.tree.session.planner.limits.max_cost.is_some()
            && self.has_unknown_cost.load(Relaxed)
        {
            return Err(Ending::failed(StartError::NoPrice(self.spec.model.clone())));
        }
        Ok(())
    }

    pub(super) fn count_reply(&self, bill: &Bill) {
        let usage = self.count(bill);
        self.node.emit(|| EventKind::Usage { usage });
        self.node
            .note(|| Entry::Used(self.spec.model.clone(), usage));
    }

    pub(super) fn count_unanswered(&self, bill: &Bill) {
        let usage = self.count(bill);
        self.node.emit_with(
            || EventKind::Usage { usage },
            |event: &mut Event| event.unanswered = true,
        );
        self.node
            .note(|| Entry::Unanswered(self.spec.model.clone(), usage));
    }

    fn count(&self, bill: &Bill) -> Usage {
        let usage = bill.priced_usage(self.spec);
        // A charge without tokens, or with searches in it, says nothing of a token's price.
        if let Some(charged) = bill
            .charged_usd
            .filter(|_| !self.searches && usage.tokens() > 0)
        {
            self.learn_price(&usage, charged);
        }
        if usage.cost_usd.is_none() {
            self.has_unknown_cost.store(true, Relaxed);
        }
        self.node.tree.session.budget.spend(&usage);
        *self.total.lock() += usage;
        usage
    }

    /// Until a model without a price has been charged for once, its request may cost the whole budget, so it goes alone.
    fn at_most(&self, mut usage: Usage) -> Usage {
        let session = &self.node.tree.session;
        let searching = self
            .spec
            .search
            .filter(|_| self.searches)
            .map_or(0.0, |it| it.cost(HostedSearch::MAX_USES));
        let learned = session.learned_prices.lock().get(&self.spec.model).copied();
        let costs = self
            .spec
            .price
            .into_iter()
            .chain(learned)
            .map(|price| price.cost(&usage) + searching);
        usage.cost_usd = costs.reduce(f64::max).or(session.planner.limits.max_cost);
        usage
    }

    /// The highest price so far that explains a charge.
    fn learn_price(&self, usage: &Usage, charged: f64) {
        let weighted = usage.input_tokens as f64 + usage.output_tokens as f64 * OUTPUT_OVER_INPUT;
        let mut prices = self.node.tree.session.learned_prices.lock();
        let price: &mut Price = prices.entry(self.spec.model.clone()).or_default();
        price.input = price.input.max(charged * 1e6 / weighted.max(1.0));
        price.output = price.input * OUTPUT_OVER_INPUT;
    }
}

impl RetryGate for Meter<'_> {
    fn admit(&self) -> BoxFuture<'_, Result<(), ModelError>> {
        Box::pin(async {
            let Err(ending) = self.reserve().await else {
                return Ok(());
            };
            let error = ModelError::new(ModelErrorKind::Rejected, &ending.reason);
            *self.refusal.lock() = Some(ending);
            Err(error)
        })
    }
}
