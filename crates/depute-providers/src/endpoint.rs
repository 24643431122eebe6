//! One provider's server: addresses a request, authenticates it and sends it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use depute_catalog::Provider;
use depute_types::{ModelErrorKind, ModelSpec};
use reqwest::{
    RequestBuilder, Response, Url,
    header::{CONTENT_TYPE, HeaderMap},
};
use secrecy::ExposeSecret;
use tokio::time::timeout_at;

use crate::{
    classify,
    credential::Credential,
    failure::{Class, Failure},
    http::{self, HttpClients},
    sign_in::{self, AccessToken},
    wire::Route,
};

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) provider: Provider,
    pub(crate) credential: Option<Credential>,
    pub(crate) custom_headers: HeaderMap,
    pub(crate) http: Arc<HttpClients>,
}

/// A request to a provider, before it has an address and a credential.
pub(crate) struct HttpRequest<'a> {
    pub(crate) spec: &'a ModelSpec,
    pub(crate) route: Route,
    /// The JSON to POST. A request without a body is a GET.
    pub(crate) body: Option<Bytes>,
    pub(crate) headers: Vec<(&'a str, &'a str)>,
    /// The wire's header for an API key, unless that is `Authorization`.
    pub(crate) key_header: Option<&'static str>,
    /// How long to wait for the response's headers.
    pub(crate) timeout: Duration,
}

impl Endpoint {
    /// Sends a request, and returns its successful response with the token that it was sent with.
    ///
    /// A token may be revoked before it expires, so a rejected one is renewed once, if it can be. A
    /// fixed key is never tried again.
    pub(crate) async fn send(
        &self,
        request: &HttpRequest<'_>,
    ) -> Result<(Response, Option<Arc<AccessToken>>), Failure> {
        let mut rejected = None;
        loop {
            let token = self.access_token(rejected.as_ref()).await?;
            let failure = match self.send_once(request, token.as_deref()).await {
                Ok(response) => return Ok((response, token)),
                Err(failure) => self.redact_failure(failure, token.as_deref()),
            };
            if rejected.is_some() || !self.renewal_may_fix(&failure) {
                return Err(failure);
            }
            rejected = token;
        }
    }

    async fn access_token(
        &self,
        rejected: Option<&Arc<AccessToken>>,
    ) -> Result<Option<Arc<AccessToken>>, Failure> {
        let Some(credential) = &self.credential else {
            return Ok(None);
        };
        let token = credential
            .access_token(&self.http, &self.provider, rejected)
            .await?;
        Ok(Some(token))
    }

    fn renewal_may_fix(&self, failure: &Failure) -> bool {
        // A 403 says that the token is valid, and lacks a right.
        failure.class == Class::Permanent(ModelErrorKind::Credentials)
            && failure.status != Some(403)
            && self
                .credential
                .as_ref()
                .is_some_and(Credential::is_renewable)
    }

    /// Removes the token and the custom headers' values from text that the server sent.
    pub(crate) fn redact(&self, text: &str, token: Option<&AccessToken>) -> String {
        let key = token.map(|token| token.secret.expose_secret());
        let header_values = self
            .custom_headers
            .values()
            .filter_map(|value| str::from_utf8(value.as_bytes()).ok());
        depute_http::redact_secrets(text, key, header_values)
    }

    pub(crate) fn redact_failure(
        &self,
        mut failure: Failure,
        token: Option<&AccessToken>,
    ) -> Failure {
        failure.message = self.redact(&failure.message, token);
        failure
    }

    /// The URL of `route`. A token that names a base URL overrides the provider's.
    pub(crate) fn url(
        &self,
        spec: &ModelSpec,
        route: &Route,
        token: Option<&AccessToken>,
    ) -> Result<Url, Failure> {
        let base = match token.and_then(|token| token.base_url.clone()) {
            Some(base) => base,
            None => self
                .provider
                .address(spec.wire)
                .map_err(|missing| Failure::rejected(missing.to_string()))?,
        };
        let base = base.trim_end_matches('/');
        let url = match route {
            Route::UnderBaseUrl(path) => format!("{base}{path}"),
            Route::UnderRoot(path) => {
                let root = base.strip_suffix("/v1").unwrap_or(base);
                format!("{root}{path}")
            }
        };
        http::parse_url(&url)
    }

    async fn send_once(
        &self,
        request: &HttpRequest<'_>,
        token: Option<&AccessToken>,
    ) -> Result<Response, Failure> {
        let url = self.url(request.spec, &request.route, token)?;
        let deadline = http::deadline_in(request.timeout);
        let builder = self.build(request, &url, token).await?;
        let response = match timeout_at(deadline, builder.send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if error.is_builder() => {
                return Err(Failure::bad_credentials("the key can't go in a header"));
            }
            Ok(Err(error)) => return Err(Failure::connection(&error)),
            Err(_) => return Err(Failure::stalled(request.timeout)),
        };
        if response.status().is_success() && !is_web_page(&response) {
            return Ok(response);
        }
        let reading = http::read_error_response(response, deadline);
        Err(classify::model_response(
            &reading.await,
            &url,
            request.spec.model.id(),
        ))
    }

    async fn build(
        &self,
        request: &HttpRequest<'_>,
        url: &Url,
        token: Option<&AccessToken>,
    ) -> Result<RequestBuilder, Failure> {
        let client = self.http.client_for(url).await?;
        let mut builder = match &request.body {
            Some(body) => client
                .post(url.clone())
                .header(CONTENT_TYPE, "application/json")
                .body(body.clone()),
            None => client.get(url.clone()),
        };
        for &(name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        if let Some(token) = token {
            for (name, value) in sign_in::account_headers(&self.provider, token) {
                builder = builder.header(name, value);
            }
            let secret = token.secret.expose_secret();
            let is_bearer = token.is_bearer || self.provider.always_bearer;
            builder = match self.provider.key_header.as_deref().or(request.key_header) {
                Some(name) if !is_bearer => builder.header(name, secret),
                _ => builder.bearer_auth(secret),
            };
        }
        // As in the providers' SDKs, the user's headers replace ours.
        Ok(builder.headers(self.custom_headers.clone()))
    }
}

fn is_web_page(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/html"))
}
