//! The loopback address to which a browser comes back from a sign-in.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::Url;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const HTTP_PORT: u16 = 80;

/// Why a sign-in's callback was not received.
#[derive(Debug, thiserror::Error)]
pub enum CallbackError {
    /// Nothing can listen on the port.
    #[error("port {port} can't be used ({cause}); free it, or set `callback_port`")]
    PortUnavailable {
        /// The port that was asked for.
        port: u16,
        /// What the system said.
        cause: io::Error,
    },
    /// The redirect address is not one at which this machine can listen.
    #[error("its `callback_url` must be an http:// address at localhost, 127.0.0.1 or [::1]")]
    NotLoopback,
    /// Nothing can listen on the port of the redirect address.
    #[error("port {port} can't be used ({cause}); free it, or change `callback_url`")]
    AddressUnavailable {
        /// The address's port.
        port: u16,
        /// What the system said.
        cause: io::Error,
    },
    /// The browser didn't come back in time.
    #[error("the browser didn't come back within ten minutes")]
    TimedOut,
}

/// The target of an OAuth redirect, on a loopback port. It listens until it is dropped.
#[derive(Debug)]
pub struct Callback {
    listener: TcpListener,
    /// A browser may take `localhost` to mean either version of IP.
    ipv6_listener: Option<TcpListener>,
    url: Url,
}

impl Callback {
    /// Starts listening for a redirect to `path`. Port 0 takes any free port.
    pub async fn listen(port: u16, path: &str) -> Result<Self, CallbackError> {
        Self::bind(port, path)
            .await
            .map_err(|cause| CallbackError::PortUnavailable { port, cause })
    }

    async fn bind(port: u16, path: &str) -> io::Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let mut url = Url::parse(&origin).map_err(io::Error::other)?;
        url.set_path(path);
        Ok(Self {
            listener,
            ipv6_listener: None,
            url,
        })
    }

    /// Starts listening for a redirect to `address`, which must be on this machine. Port 0 takes any free port.
    pub async fn listen_at(address: &str) -> Result<Self, CallbackError> {
        let url = Url::parse(address).map_err(|_| CallbackError::NotLoopback)?;
        let ip: IpAddr = match (url.scheme(), url.host_str()) {
            ("http", Some("localhost" | "127.0.0.1")) => Ipv4Addr::LOCALHOST.into(),
            ("http", Some("[::1]")) => Ipv6Addr::LOCALHOST.into(),
            _ => return Err(CallbackError::NotLoopback),
        };
        let port = url.port().unwrap_or(HTTP_PORT);
        Self::bind_at(url, ip, port)
            .await
            .map_err(|cause| CallbackError::AddressUnavailable { port, cause })
    }

    async fn bind_at(mut url: Url, ip: IpAddr, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((ip, port)).await?;
        let port = listener.local_addr()?.port();
        url.set_port(Some(port))
            .map_err(|()| io::ErrorKind::InvalidInput)?;
        let ipv6_listener = match url.host_str() {
            Some("localhost") => bind_ipv6(port).await?,
            _ => None,
        };
        Ok(Self {
            listener,
            ipv6_listener,
            url,
        })
    }

    /// The address to which the sign-in service is to send the browser.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Waits up to ten minutes for a request with this OAuth `state`, and returns its whole URL.
    pub async fn wait_for_redirect(&self, state: &str) -> Result<Url, CallbackError> {
        tokio::time::timeout(SIGN_IN_TIMEOUT, self.serve_until_redirect(state))
            .await
            .map_err(|_| CallbackError::TimedOut)
    }

    async fn serve_until_redirect(&self, state: &str) -> Url {
        // A browser opens idle connections too, so all are served concurrently.
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.accept() => {
                    if let Ok(stream) = accepted {
                        connections.push(self.serve(stream, state));
                    }
                }
                Some(served) = connections.next() => {
                    if let Some(url) = served {
                        return url;
                    }
                }
            }
        }
    }

    async fn accept(&self) -> io::Result<TcpStream> {
        let (stream, _) = match &self.ipv6_listener {
            Some(ipv6_listener) => tokio::select! {
                accepted = self.listener.accept() => accepted?,
                accepted = ipv6_listener.accept() => accepted?,
            },
            None => self.listener.accept().await?,
        };
        Ok(stream)
    }

    /// Answers one request, and returns its URL if it is the expected redirect.
    async fn serve(&self, mut stream: TcpStream, state: &str) -> Option<Url> {
        let target = read_request_target(&mut stream).await?;
        let url = self.url.join(&target).ok()?;
        let has_state = url
            .query_pairs()
            .any(|(name, value)| name == "state" && value == state);
        if url.path() == self.url.path() && has_state {
            let text = "You can close this page and go back to Depute.";
            respond(&mut stream, "200 OK", text).await;
            Some(url)
        } else {
            let text = "This is not the sign-in that Depute is waiting for.";
            respond(&mut stream, "400 Bad Request", text).await;
            None
        }
    }
}

/// Listens on the IPv6 loopback address, if this machine has one.
async fn bind_ipv6(port: u16) -> io::Result<Option<TcpListener>> {
    match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
        Ok(listener) => Ok(Some(listener)),
        // The browser could hand the sign-in's code to the program that has the port.
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(error),
        Err(_) => Ok(None),
    }
}

/// Reads a request up to the end of its headers, and returns its path and query.
async fn read_request_target(stream: &mut TcpStream) -> Option<String> {
    let mut lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines();
    let request_line = lines.next_line().await.ok()??;
    let target = request_line.split(' ').nth(1)?;
    loop {
        let header = lines.next_line().await.ok()??;
        if header.is_empty() {
            return Some(target.to_owned());
        }
    }
}

async fn respond(stream: &mut TcpStream, status: &str, text: &str) {
    let length = text.len();
    let response = format!(
        "HTTP/1.1 {status}\r\n\
         content-type: text/plain\r\n\
         content-length: {length}\r\n\
         connection: close\r\n\r\n{text}"
    );
    // The sign-in counts even if the browser has already gone.
    let _ = stream.write_all(response.as_bytes()).await;
}
