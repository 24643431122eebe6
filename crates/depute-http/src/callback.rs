//! The loopback address to which a browser comes back from a sign-in.

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::Url;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

const PATIENCE: Duration = Duration::from_secs(600);

/// Listens until it is dropped. Its errors are for the user to read.
#[derive(Debug)]
pub struct Callback {
    listener: TcpListener,
    /// Where the service is to send the browser.
    pub url: Url,
}

impl Callback {
    /// Port 0 takes a free one.
    pub async fn listen(port: u16, path: &str) -> Result<Self, String> {
        let busy =
            |error| format!("port {port} can't be used ({error}); free it, or set `callback_port`");
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(busy)?;
        let url = format!("http://{}{path}", listener.local_addr().map_err(busy)?);
        Ok(Self {
            listener,
            url: url.parse().map_err(|error| format!("{url}: {error}"))?,
        })
    }

    /// The address of the first visit that knows `state`. A browser opens idle connections too, so they are
    /// served side by side.
    pub async fn visited(&self, state: &str) -> Result<Url, String> {
        let mut visits = FuturesUnordered::new();
        let first = async {
            loop {
                tokio::select! {
                    accepted = self.listener.accept() => visits.extend(accepted.map(|(stream, _)| self.serve(stream, state))),
                    Some(visit) = visits.next() => if let Some(url) = visit { break url },
                }
            }
        };
        let visit = tokio::time::timeout(PATIENCE, first).await;
        visit.map_err(|_| "the browser didn't come back within ten minutes".into())
    }

    async fn serve(&self, mut stream: TcpStream, state: &str) -> Option<Url> {
        let mut head = BufReader::new((&mut stream).take(64 << 10)).lines();
        let visited = self
            .url
            .join(head.next_line().await.ok()??.split(' ').nth(1)?)
            .ok()?;
        while !head.next_line().await.ok()??.is_empty() {}
        let is_ours = visited.path() == self.url.path()
            && visited
                .query_pairs()
                .any(|(name, value)| name == "state" && value == state);
        let (status, text) = match is_ours {
            true => ("200 OK", "You can close this page and go back to Depute."),
            false => (
                "400 Bad Request",
                "This is not the sign-in that Depute is waiting for.",
            ),
        };
        let headers = format!(
            "content-type: text/plain\r\ncontent-length: {}\r\nconnection: close",
            text.len()
        );
        let _ = stream
            .write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}").as_bytes())
            .await;
        is_ours.then_some(visited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_visit_with_the_path_and_the_state_counts() {
        let callback = Callback::listen(0, "/back").await.unwrap();
        let browser = async {
            let _idle = TcpStream::connect(callback.listener.local_addr().unwrap())
                .await
                .unwrap();
            let (client, mut statuses) = (crate::client(false, true).build().unwrap(), Vec::new());
            for target in [
                "/back?state=other",
                "/icon?state=ours",
                "/back?state=ours&code=1",
            ] {
                let response = client
                    .get(callback.url.join(target).unwrap())
                    .send()
                    .await
                    .unwrap();
                statuses.push(response.status().as_u16());
            }
            statuses
        };
        let (visited, statuses) = tokio::join!(callback.visited("ours"), browser);
        assert_eq!(
            (visited.unwrap().query(), statuses),
            (Some("state=ours&code=1"), vec![400, 400, 200])
        );
    }
}
