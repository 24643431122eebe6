//! What a provider charges for one attempt at a request.

use crate::{ModelSpec, Progress, Request, Usage};

/// What a provider has reported of one attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Bill {
    /// The tokens used. The runtime prices them.
    pub usage: Usage,
    /// What the provider says that it charged, in US dollars. It outranks any price.
    pub charged_usd: Option<f64>,
    /// How many times the provider searched the web.
    pub searches: u64,
}

impl Bill {
    /// A bill for tokens alone.
    pub fn new(usage: Usage) -> Self {
        Self {
            usage,
            ..Self::default()
        }
    }

    /// The usage with its cost: what the provider charged if it says, or else the model's price.
    pub fn priced_usage(&self, spec: &ModelSpec) -> Usage {
        let search_cost = spec.search.map_or(0.0, |search| search.cost(self.searches));
        let list_cost = spec
            .price
            .map(|price| price.cost(&self.usage) + search_cost);
        Usage {
            cost_usd: self.charged_usd.or(list_cost),
            ..self.usage
        }
    }
}

/// The bill of an attempt that is under way. Dropped before the attempt is [answered](Self::answered), it reports
/// [`Progress::Unanswered`], so the attempt counts whether it fails or is abandoned.
pub struct OpenBill<'a> {
    progress: &'a (dyn Fn(Progress<'_>) + Send + Sync),
    bill: Bill,
}

impl<'a> OpenBill<'a> {
    /// An empty bill for an attempt at `request`.
    pub fn new(request: &Request<'a>) -> Self {
        Self {
            progress: request.progress,
            bill: Bill::default(),
        }
    }

    /// Replaces the bill with all that the provider has reported so far.
    pub fn update(&mut self, bill: Bill) {
        self.bill = bill;
    }

    /// Closes the bill without reporting it, since the reply carries its own usage.
    pub fn answered(mut self) {
        self.bill = Bill::default();
    }
}

impl Drop for OpenBill<'_> {
    fn drop(&mut self) {
        if self.bill != Bill::default() {
            (self.progress)(Progress::Unanswered(self.bill));
        }
    }
}
