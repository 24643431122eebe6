//! A server at an address.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use reqwest::{
    Client, Url,
    header::{HeaderName, HeaderValue},
};
use rmcp::transport::{
    common::client_side_sse::FixedInterval,
    streamable_http_client::StreamableHttpClientTransportConfig,
};

use crate::{error::Error, sign_in::SignInStore};

/// A server that speaks streamable HTTP.
#[derive(Clone, Default)]
#[non_exhaustive]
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
}

/// It leaves out everything, since even the address may hold a key.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}

impl Remote {
    /// One without headers or a sign-in.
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

    pub(crate) async fn client(
        &self,
    ) -> Result<(Client, StreamableHttpClientTransportConfig), Error> {
        let (url, mut headers) = (self.address()?, HashMap::new());
        for (name, value) in &self.headers {
            // Neither is quoted, since a slip may have put the key in either.
            let header = HeaderName::try_from(name.trim())
                .ok()
                .zip(HeaderValue::try_from(value.trim()).ok());
            let (name, mut value) =
                header.ok_or_else(|| Error::Failed("one of its `headers` can't be sent".into()))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let builder =
            depute_http::authenticated_client(&url).default_headers(headers.into_iter().collect());
        // It reads the system's certificates.
        let building = tokio::task::spawn_blocking(|| builder.build());
        let client = building
            .await
            .map_err(|error| Error::of(&error))?
            .map_err(|error| Error::of(&error))?;
        let mut config =
            StreamableHttpClientTransportConfig::with_uri(url.as_str()).max_concurrent_requests(64);
        // By default a broken stream is tried for ever, and a call to a server that has died waits for its timeout.
        let mut retries = FixedInterval::default();
        (retries.max_times, retries.duration) = (Some(3), Duration::from_millis(250));
        config.retry_config = Arc::new(retries);
        Ok((client, config))
    }

    /// A message without the keys that a server, or the client itself, may have put in it.
    pub(crate) fn without_secrets(&self, message: &str) -> String {
        let message = match self.address() {
            Ok(url) => message.replace(url.as_str(), &url.origin().ascii_serialization()),
            Err(_) => message.to_owned(),
        };
        let values = self.headers.iter().map(|(_, value)| value.trim());
        depute_http::redact_secrets(&message, self.client_secret.as_deref(), values)
    }
}
