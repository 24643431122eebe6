//! A server at an address.

use std::{collections::HashMap, fmt, net::IpAddr, sync::Arc, time::Duration};

use reqwest::{
    Client, Url,
    header::{HeaderName, HeaderValue},
    redirect,
};
use rmcp::transport::{
    common::client_side_sse::FixedInterval, streamable_http_client::StreamableHttpClientTransportConfig,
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
        Self { url: url.into(), ..Self::default() }
    }

    pub(crate) fn address(&self) -> Result<Url, Error> {
        let url = Url::parse(self.url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.ok_or_else(|| Error::Failed("its `url` must start with http:// or https://".into()))
    }

    pub(crate) async fn client(&self) -> Result<(Client, StreamableHttpClientTransportConfig), Error> {
        let (url, mut headers) = (self.address()?, HashMap::new());
        for (name, value) in &self.headers {
            // Neither is quoted, since a slip may have put the key in either.
            let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, mut value) =
                header.ok_or_else(|| Error::Failed("one of its `headers` can't be sent".into()))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_local =
            host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let same_origin = redirect::Policy::custom(|attempt| match attempt.previous() {
            earlier @ [first, ..] if earlier.len() < 5 && first.origin() == attempt.url().origin() => {
                attempt.follow()
            }
            _ => attempt.stop(),
        });
        let builder = Client::builder().redirect(same_origin).default_headers(headers.into_iter().collect());
        let builder = builder
            .connect_timeout(Duration::from_secs(30))
            .user_agent(concat!("depute/", env!("CARGO_PKG_VERSION")));
        let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
        // It reads the system's certificates.
        let building =
            tokio::task::spawn_blocking(move || if is_local { builder.no_proxy() } else { builder }.build());
        let client = building.await.map_err(|error| Error::of(&error))?.map_err(|error| Error::of(&error))?;
        let mut config =
            StreamableHttpClientTransportConfig::with_uri(url.as_str()).max_concurrent_requests(64);
        // By default a broken stream is tried for ever, and a call to a server that has died waits for its timeout.
        let mut retries = FixedInterval::default();
        (retries.max_times, retries.duration) = (Some(3), Duration::from_millis(250));
        config.retry_config = Arc::new(retries);
        Ok((client, config))
    }

    /// A message without the keys that a server, or the client itself, may have put in it.
    pub(crate) fn without_secrets(&self, message: String) -> String {
        let origin = self.address().map(|url| (url.to_string(), url.origin().ascii_serialization()));
        let message = origin.map_or(message.clone(), |(whole, origin)| message.replace(&whole, &origin));
        let values = self
            .headers
            .iter()
            .flat_map(|(_, value)| value.split_whitespace())
            .chain(self.client_secret.as_deref());
        values
            .filter(|value| value.len() > "Bearer".len())
            .fold(message, |message, value| message.replace(value, "[hidden]"))
    }
}
