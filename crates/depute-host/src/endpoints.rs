//! Applies the settings and the environment to the catalogue of providers.

use depute_catalog::{Catalog, Provider};
use depute_settings::{ProviderSettings, Settings};
use depute_text::suggest;
use depute_types::Wire;

use crate::{Environment, HostError};

/// What is wrong with a `[providers.NAME]` table.
#[derive(Debug, thiserror::Error)]
enum InvalidProvider {
    #[error("a new provider needs a `base_url`; for a built-in one, {suggestion}")]
    Unknown { suggestion: String },
    #[error("`base_url` must start with http:// or https://")]
    UrlScheme,
    #[error("it has no sign-in, so remove `sign_in_url` and `callback_port`")]
    NoSignIn,
    /// The value is most likely the key itself, so the message doesn't repeat it.
    #[error("`api_key_env` must be the name of a variable, such as LAB_KEY, not a key")]
    KeyVariable,
    #[error("it doesn't have a cloud's name, so remove `cloud`")]
    NotACloud,
    #[error("with `cloud = false` it is an endpoint of your own, which needs a `base_url`")]
    OwnEndpointWithoutUrl,
}

/// Fills in the providers' addresses from the environment, and applies each `[providers.NAME]` of the settings.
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
        let provider = base_provider(&catalog, id, overrides)
            .and_then(|provider| with_overrides(provider, overrides))
            .map_err(|error| environment.bad_setting(&format!("providers.{id}"), error))?;
        catalog.insert(provider);
    }
    Ok(catalog)
}

/// The provider that a table starts from: the built-in one of its name, or else a new endpoint.
fn base_provider(
    catalog: &Catalog,
    id: &str,
    overrides: &ProviderSettings,
) -> Result<Provider, InvalidProvider> {
    let built_in = catalog.provider(id);
    let new_endpoint = overrides
        .base_url
        .as_ref()
        .map(|url| Provider::new(id, url, Wire::Chat));
    if overrides.cloud.is_some() && !built_in.is_some_and(|provider| provider.cloud) {
        return Err(InvalidProvider::NotACloud);
    }
    if overrides.cloud == Some(false) {
        return new_endpoint.ok_or(InvalidProvider::OwnEndpointWithoutUrl);
    }
    built_in.cloned().or(new_endpoint).ok_or_else(|| {
        let known_ids = catalog.providers().iter().map(|known| known.id.as_str());
        InvalidProvider::Unknown {
            suggestion: suggest(id, known_ids),
        }
    })
}

fn with_overrides(
    mut provider: Provider,
    overrides: &ProviderSettings,
) -> Result<Provider, InvalidProvider> {
    if let Some(url) = &overrides.base_url {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(InvalidProvider::UrlScheme);
        }
        provider.set_base_url(url);
    }
    if let Some(url) = &overrides.sign_in_url {
        let sign_in = provider.sign_in.as_mut().ok_or(InvalidProvider::NoSignIn)?;
        sign_in.url.clone_from(url);
    }
    if let Some(port) = overrides.callback_port {
        let sign_in = provider.sign_in.as_mut().ok_or(InvalidProvider::NoSignIn)?;
        sign_in.callback_port = port;
    }
    if let Some(variable) = &overrides.api_key_env {
        if !is_variable_name(variable) {
            return Err(InvalidProvider::KeyVariable);
        }
        provider.set_key_env(variable);
    }
    if overrides.api_key_command.is_some() {
        provider.key_command = None;
    }
    if let Some(wire) = overrides.wire {
        provider.set_wire(wire);
    }
    provider.context_window = overrides.context_window.map(u32::from);
    provider.price = overrides.price;
    Ok(provider)
}

fn is_variable_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Every variable that may hold a key or headers for a provider of these catalogues.
///
/// The bundled catalogue counts too, since a variable still holds a key when the settings name another in its place.
pub(crate) fn key_variables(bundled_and_configured: [&Catalog; 2]) -> Vec<String> {
    let mut variables = Vec::new();
    for provider in bundled_and_configured
        .into_iter()
        .flat_map(Catalog::providers)
    {
        variables.extend_from_slice(&provider.key_env);
        variables.extend_from_slice(&provider.bearer_env);
        if let Some(variable) = &provider.headers_env {
            variables.push(variable.clone());
        }
    }
    variables
}
