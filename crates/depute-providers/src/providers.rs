use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use depute_catalog::{Catalog, SignIn};
use depute_types::{Model, ModelError, ModelErrorKind, ModelRef, ModelSource, ModelSpec};
use parking_lot::Mutex;
use secrecy::SecretString;

use crate::{
    ChatGptTokens, Credential, Registration, SignInError,
    endpoint::{self, Endpoint},
    http::Http,
    sign_in::{chatgpt, github, how_to_sign_in},
    transport::{Line, Transport},
    wire,
};

/// Every provider of a catalogue, as a source of models. Share one between all agents, since it holds
/// the connections and the rate limiters.
#[derive(Debug)]
pub struct Providers {
    catalog: Catalog,
    credentials: HashMap<String, Credential>,
    headers: HashMap<String, Vec<(SecretString, SecretString)>>,
    http: Arc<Http>,
    models: Mutex<HashMap<ModelRef, Arc<Line>>>,
}

impl Providers {
    /// The catalogue's providers, without credentials.
    pub fn new(catalog: Catalog) -> Self {
        let (credentials, headers, http, models) = Default::default();
        Self {
            catalog,
            credentials,
            headers,
            http,
            models,
        }
    }

    /// Gives one provider its credential, which goes to no other.
    #[must_use]
    pub fn with_credential(mut self, provider: impl Into<String>, credential: Credential) -> Self {
        self.credentials.insert(provider.into(), credential);
        self.models.lock().clear();
        self
    }

    /// Adds a header to one provider's requests, in place of any of that name. Its value is kept as secret as a
    /// key. A header that can't be sent is an error when one of the provider's models is opened.
    #[must_use]
    pub fn with_header(mut self, provider: impl Into<String>, name: &str, value: &str) -> Self {
        self.headers
            .entry(provider.into())
            .or_default()
            .push((name.into(), value.into()));
        self.models.lock().clear();
        self
    }

    /// Whether this provider was given a credential.
    pub fn has_credential(&self, provider: &str) -> bool {
        self.credentials.contains_key(provider)
    }

    /// Runs a ChatGPT sign-in as a new installation. `visit` is given the address that the user must open in a
    /// browser.
    pub async fn sign_in_to_chatgpt(
        &self,
        sign_in: &SignIn,
        visit: impl FnOnce(&str),
    ) -> Result<ChatGptTokens, SignInError> {
        self.sign_in_to_chatgpt_as(&Registration::new()?, sign_in, visit)
            .await
    }

    /// The same as an installation that is kept from one sign-in to the next.
    pub async fn sign_in_to_chatgpt_as(
        &self,
        registration: &Registration,
        sign_in: &SignIn,
        visit: impl FnOnce(&str),
    ) -> Result<ChatGptTokens, SignInError> {
        Ok(chatgpt::sign_in(&self.http, sign_in, registration, visit).await?)
    }

    /// Has ChatGPT revoke a sign-in's tokens.
    pub async fn sign_out_of_chatgpt(
        &self,
        sign_in: &SignIn,
        tokens: &ChatGptTokens,
    ) -> Result<(), SignInError> {
        Ok(chatgpt::revoke(&self.http, sign_in, tokens).await?)
    }

    /// Finds out whether a GitHub token is of a kind that Copilot takes, and is not rejected by GitHub.
    pub async fn check_github_token(
        &self,
        sign_in: &SignIn,
        token: &str,
    ) -> Result<(), SignInError> {
        Ok(github::host(&self.http, sign_in, token).await.map(drop)?)
    }
}

impl ModelSource for Providers {
    fn open(&self, spec: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        let rejected = |message: String| ModelError::new(ModelErrorKind::Rejected, message);
        let provider = self
            .catalog
            .require(spec.model.provider())
            .map_err(|error| rejected(error.to_string()))?;
        provider
            .address(spec.wire)
            .map_err(|missing| rejected(format!("`{}`: {missing}", spec.model)))?;
        let credential = self.credentials.get(&provider.id).cloned();
        if credential.is_none() && provider.needs_key() {
            let message = format!(
                "`{}` needs a key: {}. To use another model instead, map it under `[aliases]` in the settings; \
                 `depute explain AGENT` says what chose this one",
                spec.model,
                how_to_sign_in(provider),
            );
            return Err(ModelError::new(ModelErrorKind::Credentials, message));
        }
        let adapter = wire::adapter(spec.wire)
            .ok_or_else(|| rejected(format!("the {} wire isn't supported", spec.wire)))?;
        let line = match self.models.lock().entry(spec.model.clone()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let headers = self
                    .headers
                    .get(&provider.id)
                    .map_or(&[][..], Vec::as_slice);
                let headers = endpoint::custom_headers(provider, headers).map_err(rejected)?;
                let endpoint = Endpoint {
                    provider: provider.clone(),
                    credential,
                    headers,
                    http: self.http.clone(),
                };
                place.insert(Line::new(endpoint, spec).into()).clone()
            }
        };
        line.endpoint
            .url(spec, &adapter.path(spec), None)
            .map_err(|failure| rejected(failure.message))?;
        Ok(Box::new(Transport::new(line, spec, adapter)))
    }
}
