//! Upgrades settings that were written for an earlier build.
//!
//! Before the key `cloud` existed, a `base_url` under a cloud's name meant either that cloud or an endpoint of the
//! user's own, depending on where the API key came from. Such a table gets the `cloud` that keeps its meaning.

use camino::Utf8Path;
use depute_catalog::{Catalog, Provider};
use depute_settings::{ProviderSettings, Settings, SettingsError, SettingsFile};

use crate::Environment;

/// Upgrades `settings`, and the settings file where it holds the same tables.
pub(crate) fn upgrade(settings: &mut Settings, bundled: &Catalog, environment: &Environment) {
    for (id, table) in &mut settings.providers {
        let Some(cloud) = bundled.provider(id).filter(|provider| provider.cloud) else {
            continue;
        };
        // With a key command, a table always meant the cloud, as it does now.
        if table.cloud.is_some() || table.base_url.is_none() || table.api_key_command.is_some() {
            continue;
        }
        let has_own_key = table.api_key_env.is_some();
        let is_cloud = !has_own_key && has_clouds_key(cloud, environment);
        // With no key at all, the cloud's may only be missing from this shell. Saving that guess would break the next.
        if has_own_key || is_cloud {
            // A read-only file is upgraded in memory at each start.
            let _ = save_cloud_key(&environment.settings_file(), id, table, is_cloud);
        }
        table.cloud = Some(is_cloud);
    }
}

/// Whether the environment gives a cloud its API key in the cloud's own way.
fn has_clouds_key(cloud: &Provider, environment: &Environment) -> bool {
    let mut variables = cloud.key_env.iter().chain(&cloud.bearer_env);
    if variables.any(|variable| environment.get(variable).is_some()) {
        return true;
    }
    let mut cloud = cloud.clone();
    cloud.read_variables(|variable| environment.get(variable));
    cloud.key_command.is_some() && cloud.missing_variable().is_none()
}

/// Writes `cloud` under `[providers.ID]`, if the file holds `table` there. A host's settings need not come from it.
fn save_cloud_key(
    path: &Utf8Path,
    id: &str,
    table: &ProviderSettings,
    is_cloud: bool,
) -> Result<(), SettingsError> {
    let mut file = SettingsFile::open(path)?;
    let stored = Settings::parse(&file.text(), path)?;
    if stored.providers.get(id) != Some(table) {
        return Ok(());
    }
    file.set(&format!("providers.{id}.cloud"), &is_cloud.to_string())?;
    file.save()
}
