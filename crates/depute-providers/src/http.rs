//! The HTTP clients.

use depute_http::{client_for_keys, is_loopback, root_cause, web_address};
use reqwest::{Client, Url};
use tokio::{sync::OnceCell, task::spawn_blocking};

use crate::failure::Failure;

pub(crate) fn url(text: &str) -> Result<Url, Failure> {
    web_address(text).ok_or_else(|| {
        Failure::rejected(format!(
            "the address `{text}` must be a URL that starts with http:// or https://"
        ))
    })
}

/// Loading TLS roots takes milliseconds, so each client is built when it is first needed.
#[derive(Debug, Default)]
pub(crate) struct Http {
    /// By whether the address is secure, then by whether it is on this machine.
    clients: [[OnceCell<Client>; 2]; 2],
}

impl Http {
    pub(crate) async fn client(&self, url: &Url) -> Result<&Client, Failure> {
        let (secure, local) = (url.scheme() == "https", is_loopback(url));
        let first_use = async || {
            let builder = client_for_keys(url);
            // Only a secure client reads files.
            let client = if secure {
                spawn_blocking(|| builder.build()).await?
            } else {
                builder.build()
            };
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(client?)
        };
        let client = self.clients[usize::from(secure)][usize::from(local)]
            .get_or_try_init(first_use)
            .await;
        client.map_err(|error| {
            Failure::rejected(format!("TLS can't be set up: {}", root_cause(&*error))).fixed_by(
                "If SSL_CERT_FILE or SSL_CERT_DIR is set, it must lead to certificates in PEM form; otherwise \
                 install the system's `ca-certificates`",
            )
        })
    }
}

/// The start of a response's body, as text.
pub(crate) async fn text(mut response: reqwest::Response) -> String {
    let mut bytes = Vec::new();
    while let Ok(Some(chunk)) = response.chunk().await {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > 256 * 1024 {
            break;
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
