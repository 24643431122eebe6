//! Where each provider's credential and headers come from.

use std::{collections::BTreeMap, io, sync::Arc};

use depute_catalog::{Catalog, Provider};
use depute_providers::{ChatGptTokens, Credential, HeldTokens, Providers, TokenStore};
use depute_settings::{Credentials, CredentialsLock, ProviderSettings, Settings, StoredCredential};

use crate::{Environment, HostError, key_command::KeyCommand};

/// The catalogue's providers, each with its credential and headers.
pub(crate) fn providers(
    environment: &Environment,
    settings: &Settings,
    catalog: &Catalog,
) -> Result<Providers, HostError> {
    let stored = environment.credentials().load()?;
    let mut providers = Providers::new(catalog.clone());
    for provider in catalog.providers() {
        let overrides = settings.providers.get(&provider.id);
        let credential = from_users_command(environment, overrides)
            .or_else(|| from_variable(environment, provider))
            .or_else(|| from_file(environment, provider, &stored))
            .or_else(|| from_providers_command(environment, provider));
        if let Some(credential) = credential {
            providers = providers.with_credential(&provider.id, credential);
        }
        // Of two headers with one name the later is sent, so the environment outranks the settings.
        if let Some(overrides) = overrides {
            for (name, value) in &overrides.headers {
                providers = providers.with_header(&provider.id, name, value.expose());
            }
        }
        for (name, value) in headers_from_variable(environment, provider) {
            providers = providers.with_header(&provider.id, name, value);
        }
    }
    Ok(providers)
}

fn from_users_command(
    environment: &Environment,
    overrides: Option<&ProviderSettings>,
) -> Option<Credential> {
    let command = overrides?.api_key_command.as_ref()?;
    Some(KeyCommand::from_settings(environment, command).into_credential())
}

fn from_variable(environment: &Environment, provider: &Provider) -> Option<Credential> {
    for variable in &provider.key_env {
        if let Some(key) = environment.get(variable) {
            return Some(Credential::key(key).in_variable(variable));
        }
    }
    for variable in &provider.bearer_env {
        if let Some(token) = environment.get(variable) {
            return Some(Credential::bearer(token).in_variable(variable));
        }
    }
    None
}

fn from_file(
    environment: &Environment,
    provider: &Provider,
    stored: &BTreeMap<String, StoredCredential>,
) -> Option<Credential> {
    Some(match stored.get(&provider.id)? {
        StoredCredential::Key { key } => Credential::key(key),
        StoredCredential::Github { token } => Credential::bearer(token),
        StoredCredential::ChatGpt { .. } => Credential::chatgpt(Arc::new(TokenFile {
            credentials: environment.credentials(),
            provider: provider.id.clone(),
        })),
    })
}

/// A cloud's own command, such as `gcloud`, counts as a credential only once that cloud's address is set up.
fn from_providers_command(environment: &Environment, provider: &Provider) -> Option<Credential> {
    let command = provider.key_command.as_deref()?;
    if provider.missing_variable().is_some() {
        return None;
    }
    Some(KeyCommand::built_in(environment, command).into_credential())
}

/// The headers in a provider's variable, which has one `Name: value` to a line.
fn headers_from_variable<'a>(
    environment: &'a Environment,
    provider: &Provider,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let variable = provider.headers_env.as_deref();
    let text = variable.and_then(|name| environment.get(name));
    text.unwrap_or_default()
        .lines()
        .filter(|line| !line.trim().is_empty())
        // A line without a colon gets no name, which is reported if the provider is used.
        .map(|line| line.split_once(':').unwrap_or(("", line)))
}

/// ChatGPT's tokens in the form in which they are stored.
pub(crate) fn to_stored(tokens: &ChatGptTokens) -> StoredCredential {
    StoredCredential::ChatGpt {
        client_id: tokens.client_id.clone(),
        access_token: tokens.access_token.clone(),
        refresh_token: tokens.refresh_token.clone(),
        expires_at: tokens.expires_at,
    }
}

/// The tokens of a stored credential, if it is a ChatGPT sign-in.
pub(crate) fn chatgpt_tokens(stored: StoredCredential) -> Option<ChatGptTokens> {
    let StoredCredential::ChatGpt {
        client_id,
        access_token,
        refresh_token,
        expires_at,
    } = stored
    else {
        return None;
    };
    Some(ChatGptTokens {
        client_id,
        access_token,
        refresh_token,
        expires_at,
    })
}

/// One provider's tokens in the file of credentials.
struct TokenFile {
    credentials: Credentials,
    provider: String,
}

impl TokenStore for TokenFile {
    fn hold(&self) -> io::Result<Box<dyn HeldTokens>> {
        Ok(Box::new(LockedTokenFile {
            lock: self.credentials.lock().map_err(io::Error::other)?,
            provider: self.provider.clone(),
        }))
    }
}

/// One provider's tokens in the file of credentials, while no other process can change it.
struct LockedTokenFile {
    lock: CredentialsLock,
    provider: String,
}

impl HeldTokens for LockedTokenFile {
    fn load(&self) -> io::Result<ChatGptTokens> {
        let stored = self.lock.get(&self.provider).map_err(io::Error::other)?;
        stored
            .and_then(chatgpt_tokens)
            .ok_or_else(|| io::Error::other("you have signed out"))
    }

    fn save(&mut self, tokens: &ChatGptTokens) -> io::Result<()> {
        self.lock
            .set(&self.provider, Some(to_stored(tokens)))
            .map_err(io::Error::other)?;
        Ok(())
    }
}
