//! Signing in and out.

use std::io;

use depute_catalog::Flow;
use depute_providers::{ChatGptTokens, Registration};
use depute_settings::{CredentialsLock, Stored, StoredRegistration};

use crate::{
    Host, HostError,
    credentials::{stored, tokens},
};

/// What a sign-in needs from the person.
pub trait SignInPrompt {
    /// Asks for a secret, such as "API key", without showing it.
    fn secret(&self, what: &str) -> io::Result<String>;
    /// Has them open this address in a browser.
    fn visit(&self, url: &str);
}

/// What came of signing out.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SignedOut {
    /// No credential was stored.
    NothingStored,
    /// The credential is removed, and revoked if its provider offers that.
    Removed,
    /// It is removed, but for this cause the provider may still honour it.
    NotRevoked(String),
}

impl Host {
    /// Signs in to a provider, and stores the credential for hosts that are loaded later.
    pub async fn log_in(
        &self,
        provider: &str,
        prompt: &(impl SignInPrompt + Sync),
    ) -> Result<(), HostError> {
        let provider = self.catalog().require(provider)?;
        let secret = |what: &str| {
            let secret = prompt
                .secret(what)
                .map(|secret| secret.trim_start_matches('\u{feff}').trim().to_owned());
            let bad = |cause: &str| HostError::BadValue(format!("the {what}"), cause.into());
            match secret.map_err(|error| bad(&error.to_string()))? {
                secret if secret.is_empty() => Err(bad("none was given; nothing was stored")),
                secret if secret.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(secret),
                _ => Err(bad("it must be one word of ASCII; nothing was stored")),
            }
        };
        let stored = match provider
            .sign_in
            .as_ref()
            .map(|sign_in| (sign_in.flow, sign_in))
        {
            Some((Flow::ChatGpt, sign_in)) => {
                let known = register(
                    &mut self.environment.credentials().lock()?,
                    &provider.id,
                    None,
                )?;
                let tokens = self
                    .providers
                    .sign_in_to_chatgpt_as(&known, sign_in, |url| prompt.visit(url))
                    .await?;
                register(
                    &mut self.environment.credentials().lock()?,
                    &provider.id,
                    Some(&tokens),
                )?;
                stored(&tokens)
            }
            Some((Flow::Github, sign_in)) => {
                let token = secret("GitHub token")?;
                self.providers.check_github_token(sign_in, &token).await?;
                Stored::Github { token }
            }
            None => Stored::Key {
                key: secret("API key")?,
            },
        };
        self.environment
            .credentials()
            .lock()?
            .set(&provider.id, Some(stored))?;
        Ok(())
    }

    /// Removes a provider's stored credential, and then has the provider revoke it, where it can.
    pub async fn sign_out(&self, provider: &str) -> Result<SignedOut, HostError> {
        let Some(removed) = self.remove_credential(provider)? else {
            return Ok(SignedOut::NothingStored);
        };
        let sign_in = self
            .catalog()
            .provider(provider)
            .and_then(|provider| provider.sign_in.as_ref());
        let Some((sign_in, tokens)) = sign_in.zip(tokens(removed)) else {
            return Ok(SignedOut::Removed);
        };
        Ok(
            match self.providers.sign_out_of_chatgpt(sign_in, &tokens).await {
                Ok(()) => SignedOut::Removed,
                Err(error) => SignedOut::NotRevoked(error.cause().to_owned()),
            },
        )
    }

    /// Like [`sign_out`](Self::sign_out), but it tells no provider. It says whether there was a credential.
    pub fn log_out(&self, provider: &str) -> Result<bool, HostError> {
        Ok(self.remove_credential(provider)?.is_some())
    }

    fn remove_credential(&self, provider: &str) -> Result<Option<Stored>, HostError> {
        let mut lock = self.environment.credentials().lock()?;
        let Some(credential) = lock.get(provider)? else {
            return Ok(self.catalog().require(provider).map(|_| None)?);
        };
        if matches!(credential, Stored::ChatGpt { .. }) {
            register(&mut lock, provider, None)?;
        }
        lock.set(provider, None)?;
        Ok(Some(credential))
    }
}

/// Brings the stored registration up to date, and gives it. A sign-in that is stored without one has its client id.
fn register(
    lock: &mut CredentialsLock,
    provider: &str,
    newest: Option<&ChatGptTokens>,
) -> Result<Registration, HostError> {
    let (mut registration, known) = (Registration::new()?, lock.registration(provider)?);
    if let Some(known) = known {
        (registration.host_id, registration.client_id) = (known.host_id, known.client_id);
    }
    let signed_in = newest.cloned().or(lock.get(provider)?.and_then(tokens));
    registration.client_id = signed_in
        .map(|tokens| tokens.client_id)
        .or(registration.client_id);
    let mut kept = StoredRegistration::default();
    (kept.host_id, kept.client_id) = (registration.host_id.clone(), registration.client_id.clone());
    lock.register(provider, kept)?;
    Ok(registration)
}
