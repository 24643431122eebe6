//! JSON-RPC messages, one to a line.

use depute::types::Cancel;
use serde_json::Value;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

use crate::client::RpcError;

const MAX_MESSAGE_BYTES: u64 = 16 << 20;

/// The next message, or why its line is none. It is `None` once the input has ended.
pub(crate) async fn read_message(
    input: &mut (impl AsyncBufRead + Unpin),
) -> Option<Result<Value, RpcError>> {
    let mut is_too_large = false;
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut *input).take(MAX_MESSAGE_BYTES);
        let length = limited.read_until(b'\n', &mut line).await.ok()?;
        if length == 0 {
            return None;
        }
        if length as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            // The rest of the line is read too, and dropped.
            is_too_large = true;
        } else if is_too_large {
            return Some(Err(RpcError::invalid_request(
                "the message is larger than 16 MiB",
            )));
        } else if !line.trim_ascii().is_empty() {
            return Some(serde_json::from_slice(&line).map_err(RpcError::not_json));
        }
    }
}

/// Writes each message until there are no more. If the client can't be written to, that cancels `stop`.
pub(crate) async fn write_lines(
    mut messages: mpsc::UnboundedReceiver<Value>,
    mut output: impl AsyncWrite + Unpin,
    stop: Cancel,
) {
    while let Some(message) = messages.recv().await {
        let line = format!("{message}\n");
        if output.write_all(line.as_bytes()).await.is_err() || output.flush().await.is_err() {
            stop.cancel();
            return;
        }
    }
}
