//! What is known of each model, looked up once for all the agents that run on it.

use std::{collections::HashMap, sync::Arc, time::UNIX_EPOCH};

use depute_catalog::{Catalog, UnknownProvider};
use depute_types::{ModelRef, ModelSpec};
use parking_lot::Mutex;

/// By the day too, since a price may change at midnight UTC.
#[derive(Default)]
pub(crate) struct Specs(Mutex<HashMap<(ModelRef, u64), Arc<ModelSpec>>>);

impl Specs {
    pub(super) fn of(
        &self,
        model: &ModelRef,
        catalog: &Catalog,
    ) -> Result<Arc<ModelSpec>, UnknownProvider> {
        let key = (
            model.clone(),
            UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 86_400,
        );
        let mut known = self.0.lock();
        if let Some(spec) = known.get(&key) {
            return Ok(spec.clone());
        }
        Ok(known
            .entry(key)
            .or_insert(catalog.spec(model)?.into())
            .clone())
    }
}
