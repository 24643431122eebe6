//! The loopback address to which the browser comes back.

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::Url;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::error::Error;

const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) struct Callback {
    listener: TcpListener,
    pub(crate) url: Url,
}

impl Callback {
    pub(crate) async fn listen(port: u16) -> Result<Self, Error> {
        let busy = |error| {
            Error::Failed(format!("port {port} can't be used ({error}); free it, or set `callback_port`"))
        };
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(busy)?;
        let url = format!("http://{}/callback", listener.local_addr().map_err(busy)?);
        Ok(Self { listener, url: url.parse().map_err(|error| Error::of(&error))? })
    }

    /// The address of the first visit that knows `state`. A browser opens idle connections too.
    pub(crate) async fn visited(&self, state: &str) -> Result<Url, Error> {
        let mut visits = FuturesUnordered::new();
        let first = async {
            loop {
                tokio::select! {
                    accepted = self.listener.accept() => visits.extend(accepted.map(|(stream, _)| self.serve(stream, state))),
                    Some(visit) = visits.next() => if let Some(url) = visit { break url },
                }
            }
        };
        tokio::time::timeout(PATIENCE, first)
            .await
            .map_err(|_| Error::Failed("the browser didn't come back within ten minutes".into()))
    }

    async fn serve(&self, mut stream: TcpStream, state: &str) -> Option<Url> {
        let mut head = BufReader::new((&mut stream).take(64 << 10)).lines();
        let visited = self.url.join(head.next_line().await.ok()??.split(' ').nth(1)?).ok()?;
        while head.next_line().await.ok()?.is_some_and(|line| !line.is_empty()) {}
        let is_ours = visited.query_pairs().any(|(name, value)| name == "state" && value == state);
        let reply = match is_ours {
            true => {
                "HTTP/1.0 200 OK\r\ncontent-type: text/plain\r\n\r\nYou can close this page and go back to Depute."
            }
            false => "HTTP/1.0 404 Not Found\r\n\r\n",
        };
        let _ = stream.write_all(reply.as_bytes()).await;
        is_ours.then_some(visited)
    }
}
