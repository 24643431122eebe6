//! The catalogue, and how it puts together what is known of one model.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use depute_types::{HostedSearch, ModelRef, ModelSpec, Quirk, Wire};
use serde::Deserialize;

use crate::{
    Provider,
    ids::NormalizedId,
    models::{ModelFacts, SearchException},
    thinking::{Encoding, Family},
};

const BUNDLED_JSON: &str = include_str!(concat!(env!("OUT_DIR"), "/catalog.json"));
/// The context window that is assumed until a local server has reported its own. That is set when the server
/// starts, and is seldom the model's full one.
const LOCAL_WINDOW: u32 = 32_768;
/// Every model of these lines takes images, so one that the catalogue lacks does too.
const MODELS_WITH_IMAGES: &[&str] = &["claude-*", "gemini-*", "gpt-5*", "gpt-6*"];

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

/// The content of `catalog.toml`. In each list, the first row that matches wins.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    #[serde(rename = "provider")]
    providers: Vec<Provider>,
    #[serde(rename = "encoding")]
    encodings: BTreeMap<String, Encoding>,
    #[serde(rename = "family")]
    families: Vec<Family>,
    #[serde(rename = "model")]
    models: Vec<ModelFacts>,
    #[serde(rename = "search_exception")]
    search_exceptions: Vec<SearchException>,
}

impl Catalog {
    /// The catalogue that comes with this release.
    pub fn bundled() -> Self {
        #[expect(
            clippy::expect_used,
            reason = "the file is part of this crate, and every test parses it"
        )]
        let mut tables: Tables = serde_json::from_str(BUNDLED_JSON).expect("valid catalogue");
        let mut providers = std::mem::take(&mut tables.providers);
        expand_model_patterns(&mut providers, &tables.models);
        Self {
            providers: Arc::new(providers),
            tables: Arc::new(tables),
        }
    }

    /// Every provider, in the order in which they are tried for a session model.
    pub fn providers(&self) -> &[Provider] {
        &self.providers
    }

    /// The provider with this id, if there is one.
    pub fn provider(&self, id: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.id == id)
    }

    /// The provider with this id, or an error that suggests another.
    pub fn require(&self, id: &str) -> Result<&Provider, UnknownProvider> {
        self.provider(id).ok_or_else(|| {
            let ids = self.providers.iter().map(|provider| provider.id.as_str());
            UnknownProvider {
                id: id.to_owned(),
                hint: depute_text::suggest(id, ids),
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

    /// All that is known of a model. One that the catalogue lacks gets cautious defaults.
    pub fn spec(&self, model: &ModelRef) -> Result<ModelSpec, UnknownProvider> {
        let provider = self.require(model.provider())?;
        let id = NormalizedId::new(model.id());
        let wire = provider.wire_for(&id);

        let mut spec = ModelSpec::new(model.clone(), wire);
        spec.quirks.extend(&provider.quirks);
        if provider
            .cache_breakpoints
            .iter()
            .any(|pattern| id.matches(pattern))
        {
            spec.quirks.insert(Quirk::CacheBreakpoints);
        }
        spec.images = MODELS_WITH_IMAGES.iter().any(|pattern| id.matches(pattern));
        spec.search = self.search(provider, &id, wire);
        if provider.local.is_some() {
            spec.context_window = LOCAL_WINDOW;
        } else if let Some(facts) = self.facts(provider, &id) {
            let (context_window, max_output) = facts.limits;
            spec.context_window = context_window;
            spec.max_output = Some(max_output);
            spec.images = !facts.text_only;
            if !provider.unpriced {
                let factor = provider.price_factor(model.id(), wire);
                spec.price = Some(facts.price_at(SystemTime::now()).times(factor));
            }
        }
        if let Some((family, encoding)) = self.family(provider, &id, wire) {
            spec.quirks.extend(&family.quirks);
            if let Some(encoding) = encoding {
                spec.thinking = family.encode_levels(encoding);
                // A family that names no models is only a guess at how a level would be sent.
                spec.reasons = !family.models.is_empty();
            }
        }

        spec.context_window = provider.context_window.unwrap_or(spec.context_window);
        spec.price = provider.price.or(spec.price);
        Ok(spec)
    }

    fn facts(&self, provider: &Provider, id: &NormalizedId) -> Option<&ModelFacts> {
        self.tables
            .models
            .iter()
            .find(|facts| facts.applies_to(provider, id))
    }

    fn search(&self, provider: &Provider, id: &NormalizedId, wire: Wire) -> Option<HostedSearch> {
        let usual = *provider.search.get(&wire)?;
        // A gateway that states its charges searches by means of its own, with any model.
        if provider.quirks.contains(&Quirk::StatesCost) {
            return Some(usual);
        }
        let exception = self
            .tables
            .search_exceptions
            .iter()
            .find(|exception| exception.applies_to(id));
        exception.map_or(Some(usual), |exception| exception.search)
    }

    /// The model's family, and its encoding for `wire`. A family that has encodings only for other wires is skipped.
    fn family(
        &self,
        provider: &Provider,
        id: &NormalizedId,
        wire: Wire,
    ) -> Option<(&Family, Option<&Encoding>)> {
        self.tables
            .families
            .iter()
            .filter(|family| family.includes(provider, id))
            .find_map(|family| {
                if family.encodings.is_empty() {
                    return Some((family, None));
                }
                let encoding = family
                    .encodings
                    .iter()
                    .filter_map(|name| self.tables.encodings.get(name))
                    .find(|encoding| encoding.wire == wire)?;
                Some((family, Some(encoding)))
            })
    }
}

/// Replaces each pattern in the providers' lists of models with the vendors' ids that match it.
fn expand_model_patterns(providers: &mut [Provider], models: &[ModelFacts]) {
    let vendor_ids: Vec<_> = models
        .iter()
        .filter(|facts| facts.providers.is_empty())
        .flat_map(|facts| &facts.ids)
        .map(|id| (id, NormalizedId::new(id)))
        .collect();
    for provider in providers {
        for pattern in std::mem::take(&mut provider.models) {
            if pattern.contains('*') {
                let matching = vendor_ids
                    .iter()
                    .filter(|(_, normalized)| normalized.matches(&pattern));
                provider.models.extend(matching.map(|&(id, _)| id.clone()));
            } else {
                provider.models.push(pattern);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_family_names_real_encodings_and_levels() {
        let tables = Catalog::bundled().tables;
        for family in &tables.families {
            for name in &family.encodings {
                let levels = family.encode_levels(&tables.encodings[name]);
                assert_eq!(
                    levels.len(),
                    family.levels.split_whitespace().count(),
                    "{family:?}"
                );
            }
        }
    }

    #[test]
    fn every_price_change_has_a_real_day() {
        let tables = Catalog::bundled().tables;
        for change in tables.models.iter().flat_map(|facts| &facts.price_changes) {
            assert!(change.start().is_some(), "{change:?}");
        }
    }

    #[test]
    fn a_price_changes_on_its_day() {
        let catalog = Catalog::bundled();
        for id in ["gemini-3-6-flash", "gemini-3-7-flash", "gemini-3-8-flash"] {
            let facts = catalog
                .facts(catalog.provider("google").unwrap(), &NormalizedId::new(id))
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
