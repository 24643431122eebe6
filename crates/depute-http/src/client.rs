//! How a client is set up.

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Url, redirect};

const USER_AGENT: &str = concat!("depute/", env!("CARGO_PKG_VERSION"));

/// The URL, if it starts with `http://` or `https://`.
pub fn web_address(text: &str) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether it names this machine without a lookup.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// Only building a secure one reads the system's certificates. A direct one takes no proxy.
pub fn client(is_secure: bool, is_direct: bool) -> ClientBuilder {
    let builder = Client::builder().user_agent(USER_AGENT);
    let builder = if is_secure {
        builder
    } else {
        builder.tls_certs_only([])
    };
    if is_direct {
        builder.no_proxy()
    } else {
        builder
    }
}

/// Keys travel in headers that reqwest doesn't know to strip, so a redirect may not leave the origin.
pub fn client_for_keys(url: &Url) -> ClientBuilder {
    let same_origin = redirect::Policy::custom(|attempt| match attempt.previous() {
        earlier @ [first, ..] if earlier.len() < 5 && first.origin() == attempt.url().origin() => {
            attempt.follow()
        }
        _ => attempt.stop(),
    });
    client(url.scheme() == "https", is_loopback(url))
        .redirect(same_origin)
        .connect_timeout(Duration::from_secs(30))
}
