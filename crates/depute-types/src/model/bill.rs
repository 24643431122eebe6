//! What a provider charges for one attempt at a request.

use crate::{ModelSpec, Usage};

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
