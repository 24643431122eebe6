//! One request, to an address that has been judged, within bounds of size and time.

use std::{
    collections::HashMap,
    error::Error,
    io::Read,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use depute_text::one_line;
use parking_lot::Mutex;
use reqwest::{
    Client, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use tokio::{net::lookup_host, sync::OnceCell, task::spawn_blocking, time::timeout};

use crate::{address::is_public, text};

const MAX_BYTES: usize = 10 << 20;
const TOO_LARGE: &str = "it is larger than the limit of 10 MiB";
const TIME_LIMIT: Duration = Duration::from_secs(30);
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

/// What one request gave.
#[derive(Debug)]
pub(crate) enum Hop {
    Page(String),
    Redirect(Url),
}

/// As a rule spells it: without a last dot, or an IPv6 address's brackets.
pub(crate) fn host(url: &Url) -> &str {
    url.host_str()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .trim_end_matches('.')
}

/// Gives each name the addresses that were judged, so that a second lookup can't give others.
#[derive(Debug, Default)]
struct Judged(Mutex<HashMap<String, Vec<SocketAddr>>>);

impl Resolve for Judged {
    fn resolve(&self, name: Name) -> Resolving {
        let judged = self.0.lock().get(name.as_str()).cloned();
        Box::pin(async move {
            let addresses = match judged {
                Some(none) if none.is_empty() => return Err("that name is not known".into()),
                Some(addresses) => addresses,
                // It is the user's proxy.
                None => lookup_host((name.as_str(), 0)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Downloader {
    /// By whether the address is private, then by whether it is secure. Each is built when it is first needed.
    clients: [[OnceCell<Client>; 2]; 2],
    /// By whether the addresses are private.
    judged: [Arc<Judged>; 2],
}

impl Downloader {
    /// The error says why, as a clause.
    pub(crate) async fn get(&self, url: &Url, may_be_private: bool) -> Result<Hop, String> {
        let late = |_| Err(format!("it took more than {} s", TIME_LIMIT.as_secs()));
        timeout(TIME_LIMIT, self.request(url, may_be_private))
            .await
            .unwrap_or_else(late)
    }

    async fn request(&self, url: &Url, may_be_private: bool) -> Result<Hop, String> {
        let client = self.client_for(url, may_be_private).await?;
        let request = client
            .get(url.clone())
            .header("accept", ACCEPTED)
            .header("accept-encoding", "gzip");
        let mut response = request.send().await.map_err(|error| cause(&error))?;
        let header = |name| {
            response
                .headers()
                .get(name)
                .map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned())
        };
        let (status, kind, encoding) = (
            response.status(),
            header("content-type"),
            header("content-encoding"),
        );
        if let Some(location) = header("location").filter(|_| status.is_redirection()) {
            return url
                .join(&location)
                .map(Hop::Redirect)
                .map_err(|_| "it redirects to no valid address".into());
        }
        if response
            .content_length()
            .is_some_and(|length| length > MAX_BYTES as u64)
        {
            return Err(TOO_LARGE.into());
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| cause(&error))? {
            if bytes.len() + chunk.len() > MAX_BYTES {
                return Err(TOO_LARGE.into());
            }
            bytes.extend_from_slice(&chunk);
        }
        let url = url.clone();
        let read = move || {
            text::of(
                &unpacked(bytes, encoding.as_deref())?,
                &kind.unwrap_or_default(),
                &url,
            )
        };
        match (
            spawn_blocking(read).await.map_err(|_| "it can't be read")?,
            status.is_success(),
        ) {
            (text, true) => text.map(Hop::Page),
            (text, false) => Err(format!(
                "the server answered {status}. {}",
                one_line(&text.unwrap_or_default(), 300)
            )),
        }
    }

    async fn client_for(&self, url: &Url, may_be_private: bool) -> Result<&Client, String> {
        let name = url.host_str().unwrap_or_default();
        let addresses = match host(url).parse::<IpAddr>() {
            Ok(address) => vec![SocketAddr::new(address, 0)],
            // A proxy may know a name that this machine doesn't.
            Err(_) => lookup_host((name, 0)).await.into_iter().flatten().collect(),
        };
        let private = addresses
            .iter()
            .map(SocketAddr::ip)
            .find(|&address| !is_public(address));
        if let Some(address) = private.filter(|_| !may_be_private) {
            return Err(format!(
                "{address} is a private or loopback address, which takes a rule of the user's that names the host: --allow \
                 'web_fetch(domain:{})'",
                host(url)
            ));
        }
        let (is_private, is_secure) = (private.is_some(), url.scheme() == "https");
        let judged = self.judged[usize::from(is_private)].clone();
        judged.0.lock().insert(name.into(), addresses);
        let build = move || {
            let builder = depute_http::ClientOptions {
                supports_https: is_secure,
                bypasses_proxy: is_private,
            }
            .builder()
            .redirect(redirect::Policy::none());
            builder
                .dns_resolver(judged)
                .build()
                .map_err(|error| cause(&error))
        };
        let first_use = async || {
            spawn_blocking(build)
                .await
                .map_err(|error| error.to_string())?
        };
        self.clients[usize::from(is_private)][usize::from(is_secure)]
            .get_or_try_init(first_use)
            .await
    }
}

fn unpacked(bytes: Vec<u8>, encoding: Option<&str>) -> Result<Vec<u8>, String> {
    match encoding.unwrap_or_default().trim().to_lowercase().as_str() {
        "" | "identity" => Ok(bytes),
        "gzip" | "x-gzip" => {
            let mut plain = Vec::new();
            let read = flate2::read::MultiGzDecoder::new(&bytes[..])
                .take(MAX_BYTES as u64 + 1)
                .read_to_end(&mut plain);
            match read.map_err(|error| format!("it can't be unpacked: {error}"))? {
                0..=MAX_BYTES => Ok(plain),
                _ => Err(format!("unpacked, {TOO_LARGE}")),
            }
        }
        other => Err(format!(
            "it is packed as `{}`, which wasn't asked for",
            one_line(other, 40)
        )),
    }
}

fn cause(error: &(dyn Error + 'static)) -> String {
    depute_http::root_cause(error).to_string()
}
