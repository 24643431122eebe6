//! Where each provider's credential comes from, and signing in and out.

use std::{io, sync::Arc};

use depute_catalog::{Catalog, Flow, Provider};
use depute_providers::{ChatGptTokens, Credential, HeldTokens, Providers, TokenStore};
use depute_settings::{Credentials, CredentialsLock, Stored};

use crate::{Environment, Host, HostError};

/// What a sign-in needs from the person.
pub trait SignInPrompt {
    /// Asks for a secret, such as "API key", without showing it.
    fn secret(&self, what: &str) -> io::Result<String>;
    /// Has them open this address in a browser.
    fn visit(&self, url: &str);
}

/// The environment outranks what is stored.
pub(crate) fn providers(environment: &Environment, catalog: &Catalog) -> Result<Providers, HostError> {
    let file = environment.credentials();
    let stored = file.load()?;
    let credential = |provider: &Provider| {
        let first = |variables: &[String]| variables.iter().find_map(|variable| environment.get(variable));
        let in_environment = first(&provider.key_env)
            .map(Credential::key)
            .or(first(&provider.bearer_env).map(Credential::bearer));
        in_environment.or_else(|| match stored.get(&provider.id)? {
            Stored::Key { key } => Some(Credential::key(key)),
            Stored::Github { token } => Some(Credential::github(token)),
            Stored::ChatGpt { .. } => {
                Some(Credential::chatgpt(Arc::new(Entry(file.clone(), provider.id.clone()))))
            }
            _ => None,
        })
    };
    let credentials =
        catalog.providers().iter().filter_map(|provider| Some((&provider.id, credential(provider)?)));
    Ok(credentials
        .fold(Providers::new(catalog.clone()), |all, (id, credential)| all.with_credential(id, credential)))
}

impl Host {
    /// Signs in to a provider, and stores the credential for hosts that are loaded later.
    pub async fn log_in(&self, provider: &str, prompt: &(impl SignInPrompt + Sync)) -> Result<(), HostError> {
        let provider = self.catalog().require(provider)?;
        let secret = |what: &str| {
            let secret =
                prompt.secret(what).map(|secret| secret.trim_start_matches('\u{feff}').trim().to_owned());
            let bad = |cause: &str| HostError::BadValue(format!("the {what}"), cause.into());
            match secret.map_err(|error| bad(&error.to_string()))? {
                secret if !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic()) => {
                    Ok(secret)
                }
                _ => Err(bad("it must be one word of ASCII; nothing was stored")),
            }
        };
        let stored = match provider.sign_in.as_ref().map(|sign_in| (sign_in.flow, sign_in)) {
            Some((Flow::ChatGpt, sign_in)) => {
                stored(&self.providers.sign_in_to_chatgpt(sign_in, |url| prompt.visit(url)).await?)
            }
            Some((Flow::Github, sign_in)) => {
                let token = secret("GitHub token")?;
                self.providers.check_github_token(sign_in, &token).await?;
                Stored::Github { token }
            }
            _ => Stored::Key { key: secret("API key")? },
        };
        self.environment.credentials().lock()?.set(&provider.id, Some(stored))?;
        Ok(())
    }

    /// Removes a provider's stored credential, and says whether there was one.
    pub fn log_out(&self, provider: &str) -> Result<bool, HostError> {
        let mut lock = self.environment.credentials().lock()?;
        if lock.get(provider)?.is_none() {
            return Ok(self.catalog().require(provider).map(|_| false)?);
        }
        Ok(lock.set(provider, None)?)
    }
}

fn stored(tokens: &ChatGptTokens) -> Stored {
    let ChatGptTokens { client_id, access_token, refresh_token, expires_at, .. } = tokens.clone();
    Stored::ChatGpt { client_id, access_token, refresh_token, expires_at }
}

/// One provider's entry in the file, or in the file while it is locked.
struct Entry<File>(File, String);

impl TokenStore for Entry<Credentials> {
    fn hold(&self) -> io::Result<Box<dyn HeldTokens>> {
        Ok(Box::new(Entry(self.0.lock().map_err(io::Error::other)?, self.1.clone())))
    }
}

impl HeldTokens for Entry<CredentialsLock> {
    fn load(&self) -> io::Result<ChatGptTokens> {
        let stored = self.0.get(&self.1).map_err(io::Error::other)?;
        let Some(Stored::ChatGpt { client_id, access_token, refresh_token, expires_at }) = stored else {
            return Err(io::Error::other("you have signed out"));
        };
        let mut tokens = ChatGptTokens::default();
        (tokens.client_id, tokens.expires_at) = (client_id, expires_at);
        (tokens.access_token, tokens.refresh_token) = (access_token, refresh_token);
        Ok(tokens)
    }

    fn save(&mut self, tokens: &ChatGptTokens) -> io::Result<()> {
        self.0.set(&self.1, Some(stored(tokens))).map(drop).map_err(io::Error::other)
    }
}
