//! What is known of each model, looked up once for all the agents that run on it.

use std::{collections::HashMap, sync::Arc, time::UNIX_EPOCH};

use depute_catalog::{Catalog, UnknownProvider};
use depute_types::{ModelRef, ModelSpec};
use parking_lot::Mutex;

const SECONDS_PER_DAY: u64 = 86_400;

/// Each spec by its model and its day, since a price may change at midnight UTC.
#[derive(Default)]
pub(crate) struct ModelSpecs(Mutex<HashMap<(ModelRef, u64), Arc<ModelSpec>>>);

impl ModelSpecs {
    pub(super) fn get(
        &self,
        model: &ModelRef,
        catalog: &Catalog,
    ) -> Result<Arc<ModelSpec>, UnknownProvider> {
        let today = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / SECONDS_PER_DAY;
        let key = (model.clone(), today);
        let mut known = self.0.lock();
        if let Some(spec) = known.get(&key) {
            return Ok(spec.clone());
        }
        let spec = Arc::new(catalog.spec(model)?);
        known.insert(key, spec.clone());
        Ok(spec)
    }
}
