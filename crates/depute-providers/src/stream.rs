//! Reads a stream of server-sent events into a reply, within bounds of size and time.

use std::{
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use depute_types::{ModelSpec, Progress, Reply, Request};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use crate::{
    failure::Failure,
    wire::{Decoder, Flow},
};

const MAX_EVENT_BYTES: usize = 8 << 20;
const MAX_STREAM_BYTES: usize = 128 << 20;
/// After the terminal event: time for late usage, and for the end that lets the connection be reused.
const LINGER: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Broken(Failure);

pub(crate) fn stalled(after: Duration) -> Failure {
    Failure::transient(format!("the server was silent for {} s", after.as_secs_f64()))
}

/// A deadline so far from now, where a huge `duration` means as good as never.
pub(crate) fn after(duration: Duration) -> Instant {
    Instant::now() + duration.min(Duration::from_secs(1 << 30))
}

pub(crate) async fn decode(
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
    mut decoder: Box<dyn Decoder>,
    spec: &ModelSpec,
    request: &Request<'_>,
) -> Result<Reply, Failure> {
    let (event_bytes, mut stream_bytes) = (AtomicUsize::new(0), 0);
    let bounded = chunks.map(|chunk| {
        let chunk = chunk.map_err(Broken)?;
        stream_bytes += chunk.len();
        if event_bytes.fetch_add(chunk.len(), Relaxed) > MAX_EVENT_BYTES {
            return Err(Broken(Failure::rejected("an event of the reply is larger than 8 MiB")));
        }
        if stream_bytes > MAX_STREAM_BYTES {
            return Err(Broken(Failure::rejected("the reply went on past 128 MiB")));
        }
        Ok(chunk)
    });
    let mut events = pin!(sse_stream::SseByteStream::new(bounded));
    let (mut deadline, mut done) = (after(request.stall_timeout), false);
    loop {
        let event = match timeout_at(deadline, events.next()).await {
            Ok(Some(Ok(event))) if Instant::now() < deadline => event,
            _ if done => return decoder.finish(spec),
            Ok(None) => return Err(Failure::transient("the reply ended early")),
            Ok(Some(Err(error))) => return Err(unwrap_fault(&error)),
            Ok(Some(Ok(_))) | Err(_) => return Err(stalled(request.stall_timeout)),
        };
        event_bytes.store(0, Relaxed);
        let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { continue };
        match decoder.feed(&data, &|text| (request.progress)(Progress::Text(text))) {
            _ if done => {}
            // Pings don't count, or a server could keep us for ever.
            Ok(Flow::Idle) => {}
            Ok(Flow::Progress) => deadline = after(request.stall_timeout),
            Ok(Flow::Done) => (deadline, done) = (after(LINGER), true),
            Err(failure) => return Err(failure),
        }
    }
}

fn unwrap_fault(error: &sse_stream::Error) -> Failure {
    match std::error::Error::source(error).and_then(|source| source.downcast_ref()) {
        Some(Broken(failure)) => failure.clone(),
        None => Failure::in_transit(error),
    }
}

#[cfg(test)]
mod tests;
