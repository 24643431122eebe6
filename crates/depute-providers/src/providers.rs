//! The crate's entry point, which opens models and runs sign-ins.

use std::{collections::HashMap, sync::Arc};

use depute_catalog::{Catalog, Provider, SignIn};
use depute_types::{Model, ModelError, ModelErrorKind, ModelRef, ModelSource, ModelSpec};
use parking_lot::Mutex;

use crate::{
    credential::Credential,
    custom_headers::{self, CustomHeader},
    endpoint::Endpoint,
    http::HttpClients,
    sign_in::{ChatGptTokens, Registration, SignInError, chatgpt, github, how_to_sign_in},
    transport::{SharedModel, Transport},
    wire,
};

/// Every provider of a catalogue, as a source of models. Share one between all agents, since it holds
/// the connections and the rate limiters.
#[derive(Debug)]
pub struct Providers {
    catalog: Catalog,
    credentials: HashMap<String, Credential>,
    headers: HashMap<String, Vec<CustomHeader>>,
    http: Arc<HttpClients>,
    models: Mutex<HashMap<ModelRef, Arc<SharedModel>>>,
}

impl Providers {
    /// The catalogue's providers, without credentials.
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            credentials: HashMap::new(),
            headers: HashMap::new(),
            http: Arc::default(),
            models: Mutex::default(),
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
            .push(CustomHeader {
                name: name.into(),
                value: value.into(),
            });
        self.models.lock().clear();
        self
    }

    /// Whether this provider was given a credential.
    pub fn has_credential(&self, provider: &str) -> bool {
        self.credentials.contains_key(provider)
    }

    /// Runs a ChatGPT sign-in for the installation that `registration` identifies. `open_browser` is
    /// given the address that the user must visit.
    pub async fn sign_in_to_chatgpt_as(
        &self,
        registration: &Registration,
        sign_in: &SignIn,
        open_browser: impl FnOnce(&str),
    ) -> Result<ChatGptTokens, SignInError> {
        Ok(chatgpt::sign_in(&self.http, sign_in, registration, open_browser).await?)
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
        github::account_base_url(&self.http, sign_in, token).await?;
        Ok(())
    }

    /// The state that all conversations with `spec`'s model share, made on first use.
    fn shared_model(
        &self,
        provider: &Provider,
        spec: &ModelSpec,
    ) -> Result<Arc<SharedModel>, ModelError> {
        let mut models = self.models.lock();
        if let Some(shared) = models.get(&spec.model) {
            return Ok(shared.clone());
        }
        let headers = self
            .headers
            .get(&provider.id)
            .map_or(&[][..], Vec::as_slice);
        let custom_headers = custom_headers::to_header_map(headers)
            .map_err(|error| rejected(error.message_for(provider)))?;
        let endpoint = Endpoint {
            provider: provider.clone(),
            credential: self.credentials.get(&provider.id).cloned(),
            custom_headers,
            http: self.http.clone(),
        };
        let shared = Arc::new(SharedModel::new(endpoint, spec));
        models.insert(spec.model.clone(), shared.clone());
        Ok(shared)
    }
}

impl ModelSource for Providers {
    fn open(&self, spec: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        let provider = self
            .catalog
            .require(spec.model.provider())
            .map_err(|error| rejected(error.to_string()))?;
        provider
            .address(spec.wire)
            .map_err(|missing| rejected(format!("`{}`: {missing}", spec.model)))?;
        if provider.needs_key() && !self.has_credential(&provider.id) {
            return Err(missing_key(provider, spec));
        }
        let adapter = wire::adapter_for(spec.wire)
            .ok_or_else(|| rejected(format!("the {} wire isn't supported", spec.wire)))?;
        let shared = self.shared_model(provider, spec)?;
        // A malformed address is reported now, not at the first request.
        let route = adapter.route(spec);
        if let Err(failure) = shared.endpoint.url(spec, &route, None) {
            return Err(rejected(failure.message));
        }
        Ok(Box::new(Transport::new(shared, spec, adapter)))
    }
}

fn rejected(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::Rejected, message)
}

fn missing_key(provider: &Provider, spec: &ModelSpec) -> ModelError {
    let message = format!(
        "`{}` needs a key: {}. To use another model instead, map it under `[aliases]` in the \
         settings; `depute explain AGENT` says what chose this one",
        spec.model,
        how_to_sign_in(provider),
    );
    ModelError::new(ModelErrorKind::Credentials, message)
}
