//! How an HTTP client is set up.

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Url, redirect};

const USER_AGENT: &str = concat!("depute/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The most requests in one chain of redirects, the first included.
const MAX_REDIRECT_CHAIN: usize = 5;

/// Parses a URL that starts with `http://` or `https://`.
pub fn parse_http_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// Whether the URL's host is `localhost` or a loopback address. No name is looked up.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// The ways in which Depute's HTTP clients differ from one another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClientOptions {
    /// Whether the client loads the system's certificates. That blocks, and only HTTPS needs them.
    pub supports_https: bool,
    /// Whether the client ignores the proxy that the environment names.
    pub bypasses_proxy: bool,
}

impl ClientOptions {
    /// The options for requests to `url`. A loopback address is never reached through a proxy.
    pub fn for_url(url: &Url) -> Self {
        Self {
            supports_https: url.scheme() == "https",
            bypasses_proxy: is_loopback(url),
        }
    }

    /// Starts a client with these options and Depute's user agent.
    pub fn builder(self) -> ClientBuilder {
        let mut builder = Client::builder().user_agent(USER_AGENT);
        if !self.supports_https {
            builder = builder.tls_certs_only([]);
        }
        if self.bypasses_proxy {
            builder = builder.no_proxy();
        }
        builder
    }
}

/// Starts a client for requests to `url` that carry a key.
///
/// Keys travel in headers that reqwest doesn't know to strip, so the client follows no redirect to
/// another origin.
pub fn authenticated_client(url: &Url) -> ClientBuilder {
    ClientOptions::for_url(url)
        .builder()
        .redirect(redirect::Policy::custom(follow_within_origin))
        .connect_timeout(CONNECT_TIMEOUT)
}

fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let chain = attempt.previous();
    let is_same_origin = chain
        .first()
        .is_some_and(|first| first.origin() == attempt.url().origin());
    if is_same_origin && chain.len() < MAX_REDIRECT_CHAIN {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
