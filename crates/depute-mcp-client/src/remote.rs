//! A server at an address.

use std::{collections::BTreeSet, fmt, sync::Arc, time::Duration};

use reqwest::{
    Client, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use rmcp::transport::{
    common::client_side_sse::FixedInterval,
    streamable_http_client::StreamableHttpClientTransportConfig,
};

use crate::{error::Error, sign_in_store::SignInStore};

/// A server that speaks streamable HTTP.
#[derive(Clone, Default)]
pub struct Remote {
    /// Its address.
    pub url: String,
    /// Further headers for its requests, which go to no other host.
    pub headers: Vec<(String, String)>,
    /// Where its sign-in is kept. Without one, it can't be signed in to.
    pub store: Option<Arc<dyn SignInStore>>,
    /// An OAuth client that was registered beforehand.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<String>,
    /// The address of a document that describes the client, for a service that takes one in place of a registration.
    pub client_metadata_url: Option<String>,
    /// The loopback port to which a browser comes back; 0 takes a free one.
    pub callback_port: u16,
    /// The whole loopback address to which a browser comes back, in place of `callback_port`.
    pub callback_url: Option<String>,
    /// The only scopes that a sign-in asks for. Without them, it asks for those that the server wants.
    pub scopes: Option<BTreeSet<String>>,
}

/// Leaves out everything, since even the address may hold a key.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}

impl Remote {
    /// A server without headers or a sign-in.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            ..Self::default()
        }
    }

    pub(crate) fn address(&self) -> Result<Url, Error> {
        let url = depute_http::parse_http_url(self.url.trim());
        url.ok_or_else(|| Error::Failed("its `url` must start with http:// or https://".into()))
    }

    fn header_map(&self) -> Result<HeaderMap, Error> {
        // Neither the name nor the value is quoted, since a slip may have put the key in either.
        let invalid = || Error::Failed("one of its `headers` can't be sent".into());
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let name = HeaderName::try_from(name.trim()).map_err(|_| invalid())?;
            let mut value = HeaderValue::try_from(value.trim()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.try_insert(name, value).map_err(|_| invalid())?;
        }
        Ok(headers)
    }

    pub(crate) async fn client(
        &self,
    ) -> Result<(Client, StreamableHttpClientTransportConfig), Error> {
        let url = self.address()?;
        let builder = depute_http::authenticated_client(&url).default_headers(self.header_map()?);
        // Building a client reads the system's certificates.
        let client = tokio::task::spawn_blocking(|| builder.build())
            .await
            .map_err(|error| Error::from_source(&error))?
            .map_err(|error| Error::from_source(&error))?;
        let mut config =
            StreamableHttpClientTransportConfig::with_uri(url.as_str()).max_concurrent_requests(64);
        // By default a broken stream is tried for ever, and a call to a server that has died waits for its timeout.
        let mut retries = FixedInterval::default();
        retries.max_times = Some(3);
        retries.duration = Duration::from_millis(250);
        config.retry_config = Arc::new(retries);
        Ok((client, config))
    }

    /// A message without the keys that a server, or the client itself, may have put in it.
    pub(crate) fn redact(&self, message: &str) -> String {
        let message = match self.address() {
            Ok(url) => message.replace(url.as_str(), &url.origin().ascii_serialization()),
            Err(_) => message.to_owned(),
        };
        let values = self.headers.iter().map(|(_, value)| value.trim());
        depute_http::redact_secrets(&message, self.client_secret.as_deref(), values)
    }
}
