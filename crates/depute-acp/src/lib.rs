#![doc = include_str!("../README.md")]

mod calls;
mod client;
mod history;
mod opening;
mod permission;
mod prompt;
mod server;
mod session;
mod transport;
mod updates;

use std::time::Duration;

use depute::types::Cancel;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};

pub use crate::opening::Setup;
use crate::{client::Client, server::Server};

/// How long the client may take to read the last messages.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// Serves one client until `input` ends, `output` can't be written or `stop` is cancelled, and then cancels its runs.
pub async fn serve(
    setup: Setup,
    stop: Cancel,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin + Send + 'static,
) {
    let (client, outgoing) = Client::new();
    let writing = tokio::spawn(transport::write_lines(outgoing, output, stop.clone()));
    let mut server = Server::new(setup, client);
    let mut input = BufReader::new(input);
    loop {
        let message = tokio::select! {
            message = transport::read_message(&mut input) => message,
            () = stop.cancelled() => None,
        };
        match message {
            Some(message) => server.take(message).await,
            None => break,
        }
    }
    server.close_all().await;
    let _ = tokio::time::timeout(FLUSH_TIMEOUT, writing).await;
}
