use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use depute_text as text;
use depute_types::{HostedSearch, ModelRef, ModelSpec, Price, Wire};
use serde::Deserialize;

use crate::{
    Provider, ids,
    thinking::{Encoding, Family},
};

/// Until a local server has told its window, which is set when it starts and is seldom the model's full one.
const LOCAL_WINDOW: u32 = 32_768;
/// Every model of these makers takes images, so one that the catalogue lacks does too.
const SEEING: &[&str] = &["claude-*", "gemini-*", "gpt-5*", "gpt-6*"];

/// A model's provider is not in the catalogue.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "there is no provider `{id}`; {hint} (in the settings, add `[providers.{id}]`, or map the model under `[aliases]`)"
)]
pub struct UnknownProvider {
    id: String,
    hint: String,
}

/// Providers and their models. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Catalog {
    providers: Arc<Vec<Provider>>,
    tables: Arc<Tables>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    provider: Vec<Provider>,
    encoding: BTreeMap<String, Encoding>,
    family: Vec<Family>,
    model: Vec<Facts>,
    search_exception: Vec<SearchException>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchException {
    ids: Vec<String>,
    search: Option<HostedSearch>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Facts {
    /// The gateways on which these differ from the maker's. Empty for all providers.
    #[serde(default)]
    providers: Vec<String>,
    ids: Vec<String>,
    /// The window, and the longest reply.
    limits: (u32, u32),
    price: Price,
    /// Prices that are announced, in the order of their dates.
    #[serde(default)]
    later: Vec<LaterPrice>,
    #[serde(default)]
    text_only: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LaterPrice {
    /// Its first day, by UTC, as `2027-01-31`.
    from: String,
    price: Price,
}

impl LaterPrice {
    fn start(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(&format!("{}T00:00:00Z", self.from)).ok()
    }
}

impl Facts {
    fn price_at(&self, time: SystemTime) -> Price {
        let has_begun = |later: &&LaterPrice| later.start().is_some_and(|start| start <= time);
        self.later
            .iter()
            .rfind(has_begun)
            .map_or(self.price, |later| later.price)
    }
}

impl Catalog {
    /// The catalogue that comes with this release.
    pub fn bundled() -> Self {
        #[expect(
            clippy::expect_used,
            reason = "the file is part of this crate, and every test parses it"
        )]
        let mut tables: Tables =
            serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/catalog.json")))
                .expect("valid catalogue");
        let general = tables
            .model
            .iter()
            .filter(|facts| facts.providers.is_empty());
        let known: Vec<_> = general
            .flat_map(|facts| &facts.ids)
            .map(|id| (id, ids::key(id)))
            .collect();
        let expand = |pattern: &String| match pattern.contains('*') {
            true => known
                .iter()
                .filter(|(_, key)| text::wildcard_matches(pattern, key))
                .map(|&(id, _)| id.clone())
                .collect(),
            false => vec![pattern.clone()],
        };
        let mut providers = std::mem::take(&mut tables.provider);
        for provider in &mut providers {
            provider.models = provider.models.iter().flat_map(expand).collect();
        }
        Self {
            providers: Arc::new(providers),
            tables: Arc::new(tables),
        }
    }

    /// Every provider, in the order in which they are tried for a session model.
    pub fn providers(&self) -> &[Provider] {
        &self.providers
    }

    /// The provider with this id.
    pub fn provider(&self, id: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.id == id)
    }

    /// The same, with a suggestion if there is none.
    pub fn require(&self, id: &str) -> Result<&Provider, UnknownProvider> {
        self.provider(id).ok_or_else(|| {
            let hint = text::suggest(
                id,
                self.providers.iter().map(|provider| provider.id.as_str()),
            );
            UnknownProvider {
                id: id.to_owned(),
                hint,
            }
        })
    }

    /// Adds a provider, or replaces the one with its id.
    pub fn insert(&mut self, provider: Provider) {
        let providers = Arc::make_mut(&mut self.providers);
        match providers.iter_mut().find(|known| known.id == provider.id) {
            Some(known) => *known = provider,
            None => providers.push(provider),
        }
    }

    /// All that is known of a model.
    pub fn spec(&self, model: &ModelRef) -> Result<ModelSpec, UnknownProvider> {
        let provider = self.require(model.provider())?;
        let key = ids::key(model.id());
        let mut spec = ModelSpec::new(model.clone(), provider.wire(&key));
        spec.quirks.extend(&provider.quirks);
        spec.images = SEEING
            .iter()
            .any(|pattern| text::wildcard_matches(pattern, &key));
        if provider.local.is_some() {
            spec.context_window = LOCAL_WINDOW;
        } else if let Some(facts) = self.facts(provider, &key) {
            (spec.context_window, spec.max_output) = (facts.limits.0, Some(facts.limits.1));
            spec.images = !facts.text_only;
            spec.price = Some(facts.price_at(SystemTime::now())).filter(|_| !provider.unpriced);
        }
        spec.context_window = provider.context_window.unwrap_or(spec.context_window);
        let exception = self.tables.search_exception.iter().find(|it| {
            it.ids
                .iter()
                .any(|like| text::wildcard_matches(&ids::key(like), &key))
        });
        // A gateway that states its charges searches by means of its own.
        let exception =
            exception.filter(|_| !spec.quirks.contains(&depute_types::Quirk::StatesCost));
        spec.search = provider
            .search
            .get(&spec.wire)
            .and_then(|&usual| exception.map_or(Some(usual), |it| it.search));
        spec.price = provider.price.or(spec.price);
        if let Some((family, encoding)) = self.family(provider, &key, spec.wire) {
            spec.thinking = encoding
                .map(|encoding| family.levels(encoding))
                .unwrap_or_default();
            spec.reasons = encoding.is_some() && !family.models.is_empty();
            spec.quirks.extend(&family.quirks);
        }
        Ok(spec)
    }

    fn facts(&self, provider: &Provider, key: &str) -> Option<&Facts> {
        self.tables.model.iter().find(|facts| {
            (facts.providers.is_empty() || facts.providers.contains(&provider.id))
                && facts.ids.iter().any(|id| ids::key(id) == key)
        })
    }

    fn family(
        &self,
        provider: &Provider,
        key: &str,
        wire: Wire,
    ) -> Option<(&Family, Option<&Encoding>)> {
        self.tables.family.iter().find_map(|family| {
            let mut encodings = family
                .encodings
                .iter()
                .filter_map(|name| self.tables.encoding.get(name));
            let encoding = encodings.find(|encoding| encoding.wire == wire);
            let applies = (family.providers.is_empty() || family.providers.contains(&provider.id))
                && (family.models.is_empty()
                    || family
                        .models
                        .iter()
                        .any(|pattern| text::wildcard_matches(pattern, key)))
                && (family.encodings.is_empty() || encoding.is_some());
            applies.then_some((family, encoding))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_family_names_real_encodings_and_levels() {
        let tables = Catalog::bundled().tables;
        for family in &tables.family {
            for name in &family.encodings {
                let levels = family.levels(&tables.encoding[name]);
                assert_eq!(
                    levels.len(),
                    family.levels.split_whitespace().count(),
                    "{family:?}"
                );
            }
        }
    }

    #[test]
    fn every_later_price_has_a_real_day() {
        for later in Catalog::bundled()
            .tables
            .model
            .iter()
            .flat_map(|facts| &facts.later)
        {
            assert!(later.start().is_some(), "{}", later.from);
        }
    }

    #[test]
    fn a_price_changes_on_its_day() {
        let catalog = Catalog::bundled();
        for id in ["gemini-3-6-flash", "gemini-3-7-flash", "gemini-3-8-flash"] {
            let facts = catalog
                .facts(catalog.provider("google").unwrap(), id)
                .unwrap();
            let prices = ["2026-12-31T23:59:59Z", "2027-01-01T00:00:00Z"]
                .map(|time| facts.price_at(humantime::parse_rfc3339(time).unwrap()))
                .map(|price| (price.input, price.output, price.cache_read));
            assert_eq!(prices, [(0.75, 3.75, Some(0.075)), (1.5, 7.5, Some(0.15))]);
        }
    }

    #[test]
    fn every_default_and_listed_model_has_its_facts() {
        let catalog = Catalog::bundled();
        for provider in catalog.providers() {
            for model in provider
                .models()
                .chain(provider.session_model())
                .chain(provider.cheap_models())
            {
                assert!(
                    catalog.spec(&model).unwrap().max_output.is_some(),
                    "{model}"
                );
            }
        }
    }
}
