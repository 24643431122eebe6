//! The rows of `catalog.toml` that are about models.

use std::time::SystemTime;

use depute_types::{HostedSearch, Price};
use serde::Deserialize;

use crate::{Provider, ids::NormalizedId};

/// The limits and the price that some models share.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelFacts {
    /// The gateways on which the facts differ from the vendor's own. It is empty for the vendor's facts.
    #[serde(default)]
    pub(crate) providers: Vec<String>,
    pub(crate) ids: Vec<String>,
    /// The context window and the longest reply, in tokens.
    pub(crate) limits: (u32, u32),
    price: Price,
    /// The prices that have been announced, in the order of their dates.
    #[serde(default, rename = "later")]
    pub(crate) price_changes: Vec<PriceChange>,
    #[serde(default)]
    pub(crate) text_only: bool,
}

impl ModelFacts {
    pub(crate) fn applies_to(&self, provider: &Provider, id: &NormalizedId) -> bool {
        provider.is_selected_by(&self.providers)
            && self.ids.iter().any(|own| NormalizedId::new(own) == *id)
    }

    pub(crate) fn price_at(&self, time: SystemTime) -> Price {
        self.price_changes
            .iter()
            .rfind(|change| change.start().is_some_and(|start| start <= time))
            .map_or(self.price, |change| change.price)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PriceChange {
    /// The first day of the price, in UTC, such as `2027-01-31`.
    from: String,
    price: Price,
}

impl PriceChange {
    pub(crate) fn start(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(&format!("{}T00:00:00Z", self.from)).ok()
    }
}

/// Models whose web search differs from their provider's usual one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SearchException {
    ids: Vec<String>,
    /// `None` if the models can't search.
    pub(crate) search: Option<HostedSearch>,
}

impl SearchException {
    pub(crate) fn applies_to(&self, id: &NormalizedId) -> bool {
        self.ids
            .iter()
            .any(|pattern| id.matches(NormalizedId::new(pattern).as_str()))
    }
}
