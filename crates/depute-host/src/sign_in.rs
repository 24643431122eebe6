//! Signs in to providers, and out of them.

use std::io;

use depute_catalog::{Flow, SignIn};
use depute_providers::Registration;
use depute_settings::{CredentialsLock, StoredCredential, StoredRegistration};

use crate::{
    Host, HostError,
    credentials::{chatgpt_tokens, to_stored},
};

/// What a sign-in needs from the user.
pub trait SignInPrompt {
    /// Asks for a secret without showing it. `what` names it, as in "API key".
    fn secret(&self, what: &str) -> io::Result<String>;
    /// Has the user open this address in a browser.
    fn visit(&self, url: &str);
}

/// The result of signing out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SignedOut {
    /// No credential was stored.
    NothingStored,
    /// The credential is removed, and revoked if its provider offers that.
    Removed,
    /// The credential is removed, but the provider may still honour it. This says why it wasn't revoked.
    NotRevoked(String),
}

impl Host {
    /// Signs in to a provider, and stores the credential for hosts that are loaded later.
    pub async fn sign_in(
        &self,
        provider: &str,
        prompt: &(impl SignInPrompt + Sync),
    ) -> Result<(), HostError> {
        let provider = self.catalog().require(provider)?;
        let credential = match &provider.sign_in {
            Some(service) => match service.flow {
                Flow::ChatGpt => {
                    self.sign_in_to_chatgpt(&provider.id, service, prompt)
                        .await?
                }
                Flow::Github => {
                    let token = ask_for_secret(prompt, "GitHub token")?;
                    self.providers.check_github_token(service, &token).await?;
                    StoredCredential::Github { token }
                }
            },
            None => StoredCredential::Key {
                key: ask_for_secret(prompt, "API key")?,
            },
        };
        self.lock_credentials()?
            .set(&provider.id, Some(credential))?;
        Ok(())
    }

    /// Removes a provider's stored credential, and then has the provider revoke it, where it can.
    pub async fn sign_out(&self, provider: &str) -> Result<SignedOut, HostError> {
        let Some(removed) = self.remove_credential(provider)? else {
            // A stored credential may outlive its provider's settings, so only now is an unknown name an error.
            self.catalog().require(provider)?;
            return Ok(SignedOut::NothingStored);
        };
        if let Some(tokens) = chatgpt_tokens(removed)
            && let Some(provider) = self.catalog().provider(provider)
            && let Some(service) = &provider.sign_in
            && let Err(error) = self.providers.sign_out_of_chatgpt(service, &tokens).await
        {
            return Ok(SignedOut::NotRevoked(error.cause().to_owned()));
        }
        Ok(SignedOut::Removed)
    }

    async fn sign_in_to_chatgpt(
        &self,
        provider: &str,
        service: &SignIn,
        prompt: &(impl SignInPrompt + Sync),
    ) -> Result<StoredCredential, HostError> {
        // The file isn't locked while the user is in the browser.
        let registration = update_registration(&mut self.lock_credentials()?, provider, None)?;
        let tokens = self
            .providers
            .sign_in_to_chatgpt_as(&registration, service, |url| prompt.visit(url))
            .await?;
        let client_id = Some(tokens.client_id.clone());
        update_registration(&mut self.lock_credentials()?, provider, client_id)?;
        Ok(to_stored(&tokens))
    }

    fn remove_credential(&self, provider: &str) -> Result<Option<StoredCredential>, HostError> {
        let mut lock = self.lock_credentials()?;
        let Some(credential) = lock.get(provider)? else {
            return Ok(None);
        };
        if matches!(credential, StoredCredential::ChatGpt { .. }) {
            // The next sign-in reuses the client id, so it must outlive the tokens.
            update_registration(&mut lock, provider, None)?;
        }
        lock.set(provider, None)?;
        Ok(Some(credential))
    }

    fn lock_credentials(&self) -> Result<CredentialsLock, HostError> {
        Ok(self.environment.credentials().lock()?)
    }
}

fn ask_for_secret(prompt: &impl SignInPrompt, what: &str) -> Result<String, HostError> {
    let refusal = |cause: &str| HostError::BadValue(format!("the {what}"), cause.into());
    let input = prompt
        .secret(what)
        .map_err(|error| refusal(&error.to_string()))?;
    let secret = input.trim_start_matches('\u{feff}').trim();
    if secret.is_empty() {
        return Err(refusal("none was given; nothing was stored"));
    }
    if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(refusal("it must be one word of ASCII; nothing was stored"));
    }
    Ok(secret.to_owned())
}

/// Stores and returns this installation's registration with a provider, and creates one if there is none.
///
/// Its client id is `new_client_id`, else that of the stored sign-in, else the one that it had.
fn update_registration(
    lock: &mut CredentialsLock,
    provider: &str,
    new_client_id: Option<String>,
) -> Result<Registration, HostError> {
    let mut registration = Registration::new()?;
    if let Some(stored) = lock.registration(provider)? {
        registration.host_id = stored.host_id;
        registration.client_id = stored.client_id;
    }
    let stored_tokens = lock.get(provider)?.and_then(chatgpt_tokens);
    registration.client_id = new_client_id
        .or(stored_tokens.map(|tokens| tokens.client_id))
        .or(registration.client_id);
    let stored = StoredRegistration {
        host_id: registration.host_id.clone(),
        client_id: registration.client_id.clone(),
    };
    lock.register(provider, stored)?;
    Ok(registration)
}
