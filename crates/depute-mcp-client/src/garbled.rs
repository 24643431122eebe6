//! Notices an answer of a program's that can't be parsed. The SDK skips such a line, and its call would wait in vain.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use rmcp::{model::ServerJsonRpcMessage, transport::async_rw::DEFAULT_MAX_LINE_LENGTH};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, ReadBuf},
    sync::broadcast,
};

/// How many garbled answers may be waiting for the calls to look at them.
const BACKLOG: usize = 64;

/// An answer that can't be parsed.
#[derive(Debug, Clone)]
pub(crate) struct Garbled {
    /// The number of its request, if that can still be made out.
    pub(crate) id: Option<i64>,
    pub(crate) cause: String,
}

/// A program's output, whose lines are looked at as they pass.
pub(crate) struct WatchedOutput<R> {
    output: R,
    /// The line so far. The SDK itself reports one that is past its limit.
    line: Vec<u8>,
    garbled: broadcast::Sender<Garbled>,
}

impl<R> WatchedOutput<R> {
    /// Also returns the channel on which garbled answers are told.
    pub(crate) fn new(output: R) -> (Self, broadcast::Sender<Garbled>) {
        let garbled = broadcast::Sender::new(BACKLOG);
        let watched = Self {
            output,
            line: Vec::new(),
            garbled: garbled.clone(),
        };
        (watched, garbled)
    }

    fn watch(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= DEFAULT_MAX_LINE_LENGTH {
                self.line.extend_from_slice(piece);
            }
            if !piece.ends_with(b"\n") {
                continue;
            }
            let line = std::mem::take(&mut self.line);
            if line.len() <= DEFAULT_MAX_LINE_LENGTH
                && let Some(garbled) = garbled_answer(&line)
            {
                // It fails only if no call is waiting.
                let _ = self.garbled.send(garbled);
            }
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for WatchedOutput<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.output).poll_read(context, buffer))?;
        self.watch(&buffer.filled()[start..]);
        Poll::Ready(Ok(()))
    }
}

/// It is `None` for a sound message, and for a line that isn't meant as an answer, such as a log's.
fn garbled_answer(line: &[u8]) -> Option<Garbled> {
    let text = String::from_utf8_lossy(line);
    let text = text.trim();
    let is_message = text.starts_with('{') && text.contains("\"jsonrpc\"");
    if !is_message && !text.starts_with("{\"result\"") {
        return None;
    }
    let body_starts = ["\"result\"", "\"error\""].map(|key| text.find(key));
    let body_start = body_starts
        .into_iter()
        .flatten()
        .min()
        .unwrap_or(text.len());
    let head = &text[..body_start];
    if head.contains("\"method\"") {
        return None;
    }
    let error = serde_json::from_slice::<ServerJsonRpcMessage>(line).err()?;
    // A log in JSON may hold a whole message.
    if serde_json::from_slice::<Value>(line).is_ok_and(|json| json.get("jsonrpc").is_none()) {
        return None;
    }
    // The id stands before the body, or after all of it.
    let tail = text
        .rsplit_once("\"id\"")
        .filter(|(_, rest)| rest.matches('}').count() == 1);
    let after_key = head.split_once("\"id\"").or(tail).map(|(_, rest)| rest);
    Some(Garbled {
        id: after_key.and_then(number_after_colon),
        cause: error.to_string(),
    })
}

fn number_after_colon(text: &str) -> Option<i64> {
    let value = text.trim_start().strip_prefix(':')?;
    value.split([',', '}']).next()?.trim().parse().ok()
}
