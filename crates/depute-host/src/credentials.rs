//! Where each provider's credential and headers come from.

use std::{collections::BTreeMap, io, sync::Arc};

use depute_catalog::{Catalog, Provider};
use depute_providers::{ChatGptTokens, Credential, HeldTokens, Providers, TokenStore};
use depute_settings::{Credentials, CredentialsLock, Settings, Stored};

use crate::{Environment, HostError, key_command};

pub(crate) fn providers(
    environment: &Environment,
    settings: &Settings,
    catalog: &Catalog,
) -> Result<Providers, HostError> {
    let (stored, mut all) = (
        environment.credentials().load()?,
        Providers::new(catalog.clone()),
    );
    for provider in catalog.providers() {
        let overrides = settings.providers.get(&provider.id);
        let by_setting = overrides.and_then(|it| it.api_key_command.as_ref());
        let by_setting =
            by_setting.map(|command| key_command::credential(environment, command.expose(), None));
        if let Some(credential) = by_setting.or_else(|| usual(environment, provider, &stored)) {
            all = all.with_credential(&provider.id, credential);
        }
        let in_settings = overrides
            .iter()
            .flat_map(|it| &it.headers)
            .map(|(name, value)| (&**name, value.expose()));
        // Of two with one name the later is sent, and the environment outranks the settings.
        for (name, value) in in_settings.chain(headers_in(environment, provider)) {
            all = all.with_header(&provider.id, name, value);
        }
    }
    Ok(all)
}

/// The environment outranks what is stored, and that outranks the provider's own command.
fn usual(
    environment: &Environment,
    provider: &Provider,
    stored: &BTreeMap<String, Stored>,
) -> Option<Credential> {
    let first = |variables: &[String], kind: fn(&str) -> Credential| {
        variables
            .iter()
            .find_map(|name| Some(kind(environment.get(name)?).in_variable(name)))
    };
    let in_environment = first(&provider.key_env, |key| Credential::key(key))
        .or(first(&provider.bearer_env, |token| {
            Credential::bearer(token)
        }));
    in_environment.or_else(|| match stored.get(&provider.id) {
        Some(Stored::Key { key }) => Some(Credential::key(key)),
        Some(Stored::Github { token }) => Some(Credential::bearer(token)),
        Some(Stored::ChatGpt { .. }) => Some(Credential::chatgpt(Arc::new(Entry(
            environment.credentials(),
            provider.id.clone(),
        )))),
        _ => {
            let command = provider
                .key_command
                .as_deref()
                .filter(|_| provider.missing_variable().is_none())?;
            Some(key_command::credential(environment, command, Some(command)))
        }
    })
}

/// A line without a colon gets no name, which is reported if the provider is used.
fn headers_in<'a>(
    environment: &'a Environment,
    provider: &Provider,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let text = provider
        .headers_env
        .as_deref()
        .and_then(|variable| environment.get(variable));
    let lines = text
        .into_iter()
        .flat_map(str::lines)
        .filter(|line| !line.trim().is_empty());
    lines.map(|line| line.split_once(':').unwrap_or(("", line)))
}

pub(crate) fn stored(tokens: &ChatGptTokens) -> Stored {
    let ChatGptTokens {
        client_id,
        access_token,
        refresh_token,
        expires_at,
        ..
    } = tokens.clone();
    Stored::ChatGpt {
        client_id,
        access_token,
        refresh_token,
        expires_at,
    }
}

pub(crate) fn tokens(stored: Stored) -> Option<ChatGptTokens> {
    let Stored::ChatGpt {
        client_id,
        access_token,
        refresh_token,
        expires_at,
    } = stored
    else {
        return None;
    };
    let mut tokens = ChatGptTokens::default();
    (tokens.client_id, tokens.expires_at) = (client_id, expires_at);
    (tokens.access_token, tokens.refresh_token) = (access_token, refresh_token);
    Some(tokens)
}

/// One provider's entry in the file, or in the file while it is locked.
struct Entry<File>(File, String);

impl TokenStore for Entry<Credentials> {
    fn hold(&self) -> io::Result<Box<dyn HeldTokens>> {
        Ok(Box::new(Entry(
            self.0.lock().map_err(io::Error::other)?,
            self.1.clone(),
        )))
    }
}

impl HeldTokens for Entry<CredentialsLock> {
    fn load(&self) -> io::Result<ChatGptTokens> {
        let stored = self.0.get(&self.1).map_err(io::Error::other)?;
        stored
            .and_then(tokens)
            .ok_or_else(|| io::Error::other("you have signed out"))
    }

    fn save(&mut self, tokens: &ChatGptTokens) -> io::Result<()> {
        self.0
            .set(&self.1, Some(stored(tokens)))
            .map(drop)
            .map_err(io::Error::other)
    }
}
