//! The catalogue as the settings and the environment change it.

use depute_catalog::{Catalog, Provider};
use depute_settings::{ProviderSettings, Settings};
use depute_types::Wire;

use crate::{Environment, HostError};

pub(crate) fn configure(
    mut catalog: Catalog,
    environment: &Environment,
    settings: &Settings,
) -> Result<Catalog, HostError> {
    for mut provider in catalog.providers().to_vec() {
        provider.read_variables(|variable| environment.get(variable));
        catalog.insert(provider);
    }
    for (id, overrides) in &settings.providers {
        let bad = |cause: String| environment.bad_setting(&format!("providers.{id}"), cause);
        let mut provider = match (catalog.require(id), &overrides.base_url) {
            (Ok(known), Some(url)) if is_namesake(known, overrides, environment) => {
                Provider::new(id, url, Wire::Chat)
            }
            (Ok(known), _) => known.clone(),
            (Err(_), Some(url)) => Provider::new(id, url, Wire::Chat),
            (Err(_), None) => {
                let hint = depute_text::suggest(
                    id,
                    catalog.providers().iter().map(|known| known.id.as_str()),
                );
                return Err(bad(format!(
                    "a new provider needs a `base_url`; for a built-in one, {hint}"
                )));
            }
        };
        if let Some(url) = &overrides.base_url {
            if !url.starts_with("http://") && !url.starts_with("https://") {
                return Err(bad("`base_url` must start with http:// or https://".into()));
            }
            provider.set_base_url(url);
        }
        match &mut provider.sign_in {
            Some(sign_in) => {
                sign_in.url = overrides.sign_in_url.clone().unwrap_or(sign_in.url.clone());
                sign_in.callback_port = overrides.callback_port.unwrap_or(sign_in.callback_port);
            }
            None if overrides.sign_in_url.is_none() && overrides.callback_port.is_none() => {}
            None => {
                return Err(bad(
                    "it has no sign-in, so remove `sign_in_url` and `callback_port`".into(),
                ));
            }
        }
        if let Some(variable) = &overrides.api_key_env {
            // It is most likely the key itself, so it isn't repeated.
            if variable.is_empty()
                || !variable
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                return Err(bad(
                    "`api_key_env` must be the name of a variable, such as LAB_KEY, not a key"
                        .into(),
                ));
            }
            provider.set_key_env(variable);
        }
        provider
            .key_command
            .take_if(|_| overrides.api_key_command.is_some());
        overrides.wire.inspect(|&wire| provider.set_wire(wire));
        provider.context_window = overrides.context_window.map(u32::from);
        provider.price = overrides.price;
        catalog.insert(provider);
    }
    Ok(catalog)
}

/// Whether settings that have a `base_url` describe an endpoint of the user's own, which only shares a cloud's name:
/// they don't get their key in that cloud's way.
fn is_namesake(known: &Provider, overrides: &ProviderSettings, environment: &Environment) -> bool {
    let mut variables = known.key_env.iter().chain(&known.bearer_env);
    let has_clouds_key = variables.any(|variable| environment.get(variable).is_some())
        || (known.key_command.is_some() && known.missing_variable().is_none());
    known.cloud
        && overrides.api_key_command.is_none()
        && (overrides.api_key_env.is_some() || !has_clouds_key)
}

/// Every variable that may hold a provider's key or headers, even where the settings name another in its place.
pub(crate) fn key_variables(bundled_and_configured: [&Catalog; 2]) -> Vec<String> {
    let providers = bundled_and_configured
        .into_iter()
        .flat_map(Catalog::providers);
    providers
        .flat_map(|provider| {
            provider
                .key_env
                .iter()
                .chain(&provider.bearer_env)
                .chain(&provider.headers_env)
        })
        .cloned()
        .collect()
}
