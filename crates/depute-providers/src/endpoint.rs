//! One provider's server: where a request goes, what it is signed with, and what may be said of its failure.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use depute_catalog::Provider;
use depute_types::{ModelErrorKind, ModelSpec};
use reqwest::{
    RequestBuilder, Response, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout_at;

use crate::{
    Credential,
    failure::{Class, Failure},
    http::{self, Http},
    sign_in::{self, Access},
    stream,
    wire::Path,
};

/// These frame the request, so they are the client's to set.
const FRAMING: &[&str] = &["host", "content-length", "transfer-encoding"];

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) provider: Provider,
    pub(crate) credential: Option<Credential>,
    pub(crate) headers: HeaderMap,
    pub(crate) http: Arc<Http>,
}

pub(crate) struct Call<'a> {
    pub(crate) spec: &'a ModelSpec,
    pub(crate) path: Path,
    /// Without one, it is a GET.
    pub(crate) body: Option<Bytes>,
    pub(crate) headers: Vec<(&'a str, &'a str)>,
    /// The wire's header for an API key, unless that is `Authorization`.
    pub(crate) key_header: Option<&'static str>,
    pub(crate) timeout: Duration,
}

/// The user's own headers. Neither a value nor a faulty name is ever quoted, since either may be a secret.
pub(crate) fn custom_headers(
    provider: &Provider,
    given: &[(SecretString, SecretString)],
) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let fault = |cause: String| {
            let variable = provider
                .headers_env
                .as_ref()
                .map(|name| format!(", or a `Name: value` line of {name}"));
            format!(
                "{cause}; mend `headers` under `[providers.{}]`{}",
                provider.id,
                variable.unwrap_or_default()
            )
        };
        let name = HeaderName::try_from(name.expose_secret().trim())
            .map_err(|_| fault("a custom header has no valid name".into()))?;
        if FRAMING.contains(&name.as_str()) {
            return Err(fault(format!("the header `{name}` can't be set")));
        }
        let mut value = HeaderValue::try_from(value.expose_secret().trim()).map_err(|_| {
            fault(format!(
                "the header `{name}` has a line break or a control character"
            ))
        })?;
        value.set_sensitive(true);
        headers
            .try_insert(name, value)
            .map_err(|_| fault("there are too many custom headers".into()))?;
    }
    Ok(headers)
}

impl Endpoint {
    /// Gives a successful response, and what it was asked with. A token that can be renewed may be revoked before
    /// it expires, so it is renewed once. A key is never tried again.
    pub(crate) async fn send(
        &self,
        call: &Call<'_>,
    ) -> Result<(Response, Option<Arc<Access>>), Failure> {
        let mut rejected = None;
        loop {
            let access = match &self.credential {
                Some(credential) => Some(
                    credential
                        .access(&self.http, &self.provider, rejected.as_ref())
                        .await?,
                ),
                None => None,
            };
            let failure = match self.send_with(call, access.as_deref()).await {
                Ok(response) => return Ok((response, access)),
                Err(failure) => self.without_secrets(failure, access.as_deref()),
            };
            let expired = failure.class == Class::Final(ModelErrorKind::Credentials)
                && failure.status != Some(403);
            if !expired
                || rejected.is_some()
                || !self.credential.as_ref().is_some_and(Credential::renews)
            {
                return Err(failure);
            }
            rejected = access;
        }
    }

    pub(crate) fn without_secrets(&self, failure: Failure, access: Option<&Access>) -> Failure {
        let values = self
            .headers
            .values()
            .filter_map(|value| str::from_utf8(value.as_bytes()).ok());
        failure.without(access.map(|access| access.secret.expose_secret()), values)
    }

    /// A signed-in provider's address follows its token, unless the user has fixed it.
    pub(crate) fn url(
        &self,
        spec: &ModelSpec,
        path: &Path,
        access: Option<&Access>,
    ) -> Result<Url, Failure> {
        let base = match access.and_then(|access| access.base_url.clone()) {
            Some(base) => base,
            None => self
                .provider
                .address(spec.wire)
                .map_err(|missing| Failure::rejected(missing.to_string()))?,
        };
        let base = base.trim_end_matches('/');
        http::url(&match path {
            Path::BeneathBase(path) => format!("{base}{path}"),
            Path::FromRoot(path) => format!("{}{path}", base.strip_suffix("/v1").unwrap_or(base)),
        })
    }

    async fn send_with(
        &self,
        call: &Call<'_>,
        access: Option<&Access>,
    ) -> Result<Response, Failure> {
        let (url, deadline) = (
            self.url(call.spec, &call.path, access)?,
            stream::after(call.timeout),
        );
        let sent = timeout_at(deadline, self.prepare(call, &url, access).await?.send()).await;
        let response =
            sent.map_err(|_| stream::stalled(call.timeout))?
                .map_err(|error| match error.is_builder() {
                    true => Failure::new(
                        Class::Final(ModelErrorKind::Credentials),
                        "the key can't go in a header",
                    ),
                    false => Failure::in_transit(&error),
                })?;
        let (status, headers) = (response.status(), response.headers());
        let is_page = headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if status.is_success() && !is_page {
            return Ok(response);
        }
        let headers = headers.clone();
        let body = timeout_at(deadline, http::text(response))
            .await
            .unwrap_or_default();
        Err(Failure::at(
            &url,
            call.spec.model.id(),
            status.as_u16(),
            &headers,
            &body,
        ))
    }

    async fn prepare(
        &self,
        call: &Call<'_>,
        url: &Url,
        access: Option<&Access>,
    ) -> Result<RequestBuilder, Failure> {
        let client = self.http.client(url).await?;
        let mut request = match &call.body {
            Some(body) => client
                .post(url.clone())
                .header(CONTENT_TYPE, "application/json")
                .body(body.clone()),
            None => client.get(url.clone()),
        };
        for &(name, value) in &call.headers {
            request = request.header(name, value);
        }
        if let Some(access) = access {
            for (name, value) in sign_in::account_headers(&self.provider, access) {
                request = request.header(name, value);
            }
            let key_header = self.provider.key_header.as_deref().or(call.key_header);
            request = match key_header.filter(|_| !access.bearer && !self.provider.always_bearer) {
                Some(name) => request.header(name, access.secret.expose_secret()),
                None => request.bearer_auth(access.secret.expose_secret()),
            };
        }
        // As in the SDKs, the user's headers replace ours.
        Ok(request.headers(self.headers.clone()))
    }
}
