//! Makes one request, to an address that has been checked, within limits of size and time.

use std::{collections::HashMap, io::Read, net::SocketAddr, sync::Arc, time::Duration};

use depute_http::ClientOptions;
use depute_text::one_line;
use flate2::read::MultiGzDecoder;
use parking_lot::Mutex;
use reqwest::{
    Client, Response, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use tokio::{net::lookup_host, sync::OnceCell, task::spawn_blocking, time::timeout};

use crate::{address::is_public, error::FetchError, text};

const MAX_BYTES: usize = 10 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(30);
const ACCEPTED_TYPES: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

/// What one request gave.
#[derive(Debug)]
pub(crate) enum Fetched {
    Page(String),
    Redirect(Url),
}

/// A URL's host as rules spell it: without a final dot, or an IPv6 address's brackets.
pub(crate) fn host(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default();
    host.trim_matches(['[', ']']).trim_end_matches('.')
}

/// Resolves each name to the addresses that were checked, so that a second lookup can't give others.
#[derive(Debug, Default)]
struct PinnedResolver {
    addresses: Mutex<HashMap<String, Vec<SocketAddr>>>,
}

impl Resolve for PinnedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let pinned = self.addresses.lock().get(name.as_str()).cloned();
        Box::pin(async move {
            let addresses = match pinned {
                Some(addresses) if addresses.is_empty() => {
                    return Err("that name is not known".into());
                }
                Some(addresses) => addresses,
                // The only name that isn't pinned is the user's proxy.
                None => lookup_host((name.as_str(), 0)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// The clients for public addresses, or those for private ones. Each is built on first use.
#[derive(Debug, Default)]
struct Clients {
    resolver: Arc<PinnedResolver>,
    http: OnceCell<Client>,
    https: OnceCell<Client>,
}

impl Clients {
    async fn get(&self, options: ClientOptions) -> Result<&Client, FetchError> {
        let cell = if options.supports_https {
            &self.https
        } else {
            &self.http
        };
        cell.get_or_try_init(|| self.build(options)).await
    }

    async fn build(&self, options: ClientOptions) -> Result<Client, FetchError> {
        // The tool follows redirects itself, to check each one.
        let builder = options
            .builder()
            .redirect(redirect::Policy::none())
            .dns_resolver(self.resolver.clone());
        let built = spawn_blocking(|| builder.build())
            .await
            .map_err(FetchError::other)?;
        built.map_err(FetchError::other)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Downloader {
    public: Clients,
    private: Clients,
}

impl Downloader {
    pub(crate) async fn get(&self, url: &Url, allows_private: bool) -> Result<Fetched, FetchError> {
        let seconds = TIME_LIMIT.as_secs();
        timeout(TIME_LIMIT, self.request(url, allows_private))
            .await
            .map_err(|_| FetchError::TimedOut { seconds })?
    }

    async fn request(&self, url: &Url, allows_private: bool) -> Result<Fetched, FetchError> {
        let client = self.client_for(url, allows_private).await?;
        let request = client
            .get(url.clone())
            .header("accept", ACCEPTED_TYPES)
            .header("accept-encoding", "gzip");
        let response = request.send().await.map_err(FetchError::other)?;
        let status = response.status();
        if status.is_redirection()
            && let Some(location) = header(&response, "location")
        {
            let target = url
                .join(&location)
                .map_err(|_| FetchError::InvalidRedirect)?;
            return Ok(Fetched::Redirect(target));
        }

        let content_type = header(&response, "content-type").unwrap_or_default();
        let compression = header(&response, "content-encoding").unwrap_or_default();
        let body = read_body(response).await?;
        let url = url.clone();
        let convert =
            move || text::from_body(&decompress(body, &compression)?, &content_type, &url);
        let text = spawn_blocking(convert)
            .await
            .map_err(|_| FetchError::Unreadable)?;
        if !status.is_success() {
            let excerpt = one_line(&text.unwrap_or_default(), 300);
            return Err(FetchError::Status { status, excerpt });
        }
        text.map(Fetched::Page)
    }

    /// Looks up the URL's host, checks its addresses, and returns a client that is pinned to them.
    async fn client_for(&self, url: &Url, allows_private: bool) -> Result<&Client, FetchError> {
        let name = url.host_str().unwrap_or_default();
        let addresses = if let Ok(address) = host(url).parse() {
            vec![SocketAddr::new(address, 0)]
        } else {
            // A failed lookup is no error yet, since a proxy may know the name.
            let found = lookup_host((name, 0)).await;
            found.map(Iterator::collect).unwrap_or_default()
        };
        let private_address = addresses
            .iter()
            .map(SocketAddr::ip)
            .find(|&address| !is_public(address));
        let clients = match private_address {
            None => &self.public,
            Some(_) if allows_private => &self.private,
            Some(address) => {
                let host = host(url).to_owned();
                return Err(FetchError::PrivateAddress { address, host });
            }
        };
        clients
            .resolver
            .addresses
            .lock()
            .insert(name.into(), addresses);
        let options = ClientOptions {
            supports_https: url.scheme() == "https",
            bypasses_proxy: private_address.is_some(),
        };
        clients.get(options).await
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    let value = response.headers().get(name)?;
    Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, FetchError> {
    if response
        .content_length()
        .is_some_and(|length| length > MAX_BYTES as u64)
    {
        return Err(FetchError::TooLarge);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(FetchError::other)? {
        if body.len() + chunk.len() > MAX_BYTES {
            return Err(FetchError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn decompress(body: Vec<u8>, compression: &str) -> Result<Vec<u8>, FetchError> {
    match compression.trim().to_lowercase().as_str() {
        "" | "identity" => Ok(body),
        "gzip" | "x-gzip" => {
            let mut decompressed = Vec::new();
            MultiGzDecoder::new(&body[..])
                .take(MAX_BYTES as u64 + 1)
                .read_to_end(&mut decompressed)
                .map_err(|error| FetchError::InvalidGzip(error.to_string()))?;
            if decompressed.len() > MAX_BYTES {
                return Err(FetchError::TooLargeDecompressed);
            }
            Ok(decompressed)
        }
        other => Err(FetchError::UnknownCompression(one_line(other, 40))),
    }
}
