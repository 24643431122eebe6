//! The HTTP clients, and helpers for reading their responses.

use std::{error::Error, time::Duration};

use depute_http::{ClientOptions, authenticated_client, parse_http_url, root_cause};
use reqwest::{Client, Response, Url, header::HeaderMap};
use tokio::{
    sync::OnceCell,
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use crate::failure::Failure;

const MAX_TEXT_BYTES: usize = 256 * 1024;
/// As good as for ever, and still safe to add to an `Instant`.
const MAX_TIMEOUT: Duration = Duration::from_secs(1 << 30);

pub(crate) fn parse_url(text: &str) -> Result<Url, Failure> {
    parse_http_url(text).ok_or_else(|| {
        Failure::rejected(format!(
            "the address `{text}` must be a URL that starts with http:// or https://"
        ))
    })
}

/// The moment that is `timeout` from now. A huge timeout doesn't overflow.
pub(crate) fn deadline_in(timeout: Duration) -> Instant {
    deadline_after(Instant::now(), timeout)
}

/// The moment that is `timeout` after `start`. A huge timeout doesn't overflow.
pub(crate) fn deadline_after(start: Instant, timeout: Duration) -> Instant {
    start + timeout.min(MAX_TIMEOUT)
}

/// One client for each kind of address. Loading TLS roots takes milliseconds, so each is built when
/// it is first needed.
#[derive(Debug, Default)]
pub(crate) struct HttpClients {
    /// Indexed by whether the client supports HTTPS, then by whether it bypasses the proxy.
    clients: [[OnceCell<Client>; 2]; 2],
}

impl HttpClients {
    pub(crate) async fn client_for(&self, url: &Url) -> Result<&Client, Failure> {
        let options = ClientOptions::for_url(url);
        let cell =
            &self.clients[usize::from(options.supports_https)][usize::from(options.bypasses_proxy)];
        let client = cell.get_or_try_init(|| build_client(url)).await;
        client.map_err(|error| {
            Failure::rejected(format!("TLS can't be set up: {}", root_cause(&*error))).with_advice(
                "If SSL_CERT_FILE or SSL_CERT_DIR is set, it must lead to certificates in PEM \
                 form; otherwise install the system's `ca-certificates`",
            )
        })
    }
}

async fn build_client(url: &Url) -> Result<Client, Box<dyn Error + Send + Sync>> {
    let builder = authenticated_client(url);
    // Only a client for HTTPS reads files.
    if ClientOptions::for_url(url).supports_https {
        Ok(spawn_blocking(|| builder.build()).await??)
    } else {
        Ok(builder.build()?)
    }
}

/// A response that is not what was asked for, with the start of its body.
pub(crate) struct ErrorResponse {
    pub(crate) status: u16,
    pub(crate) body: String,
    headers: HeaderMap,
}

impl ErrorResponse {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let value = self.headers.get(name)?;
        value.to_str().ok().map(str::trim)
    }
}

/// Reads a failed response. A body that hasn't come by `deadline` counts as empty.
pub(crate) async fn read_error_response(response: Response, deadline: Instant) -> ErrorResponse {
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    let body = timeout_at(deadline, read_text(response))
        .await
        .unwrap_or_default();
    ErrorResponse {
        status,
        body,
        headers,
    }
}

/// Reads a response's body as text, until it ends, breaks or passes 256 KiB.
pub(crate) async fn read_text(mut response: Response) -> String {
    let mut bytes = Vec::new();
    while let Ok(Some(chunk)) = response.chunk().await {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_TEXT_BYTES {
            break;
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
