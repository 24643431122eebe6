//! The loopback address to which the browser comes back.

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::Url;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::failure::Failure;

const PATH: &str = "/auth/callback";
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) url: String,
}

impl Callback {
    pub(super) async fn listen(port: u16) -> Result<Self, Failure> {
        let unavailable = |error| {
            Failure::rejected(format!(
                "port {port} can't be used ({error}); free it, or set the provider's `callback_port`"
            ))
        };
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(unavailable)?;
        Ok(Self { url: format!("http://{}{PATH}", listener.local_addr().map_err(unavailable)?), listener })
    }

    /// The query of the first visit that knows `state`. Browsers open idle connections too, so they are
    /// served side by side.
    pub(super) async fn answer(&self, state: &str) -> Result<Value, Failure> {
        let (mut visits, deadline) = (FuturesUnordered::new(), tokio::time::Instant::now() + PATIENCE);
        loop {
            tokio::select! {
                accepted = self.listener.accept() => visits.extend(accepted.map(|(stream, _)| serve(stream, state))),
                Some(visit) = visits.next() => if let Some(query) = visit {
                    return Ok(query);
                },
                () = tokio::time::sleep_until(deadline) => {
                    return Err(Failure::rejected("the browser didn't come back within ten minutes"));
                }
            }
        }
    }
}

async fn serve(mut stream: TcpStream, state: &str) -> Option<Value> {
    let mut lines = BufReader::new((&mut stream).take(64 * 1024)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = Url::parse(&format!("http://127.0.0.1{}", first.split(' ').nth(1)?)).ok()?;
    let query = Some(Value::from_iter(url.query_pairs()))
        .filter(|query| url.path() == PATH && query["state"] == state);
    let (status, text) = match query {
        Some(_) => ("200 OK", "You can close this page and go back to Depute."),
        None => ("400 Bad Request", "This is not the sign-in that Depute is waiting for."),
    };
    let headers = format!("content-type: text/plain\r\ncontent-length: {}\r\nconnection: close", text.len());
    let _ = stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}").as_bytes()).await;
    query
}
