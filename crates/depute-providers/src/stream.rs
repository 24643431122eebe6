//! Reads a stream of server-sent events into a reply, within bounds of size and time.

use std::{
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use depute_types::{ModelSpec, OpenBill, Progress, Reply, Request};
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::{
    failure::Failure,
    wire::{Adapter, Flow},
};

const MAX_EVENT_BYTES: usize = 8 << 20;
const MAX_STREAM_BYTES: usize = 128 << 20;
/// Any bytes show life, but a server may not keep us for ever with them.
const MAX_IDLE: Duration = Duration::from_secs(30 * 60);
/// After the terminal event, or one that fails: time for late usage, and for the end that lets the connection be reused.
const LINGER: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Broken(Failure);

pub(crate) fn stalled(after: Duration) -> Failure {
    Failure::transient(format!(
        "the server was silent for {} s",
        after.as_secs_f64()
    ))
}

/// A deadline so far from now, where a huge `duration` means as good as never.
pub(crate) fn after(duration: Duration) -> Instant {
    Instant::now() + capped(duration)
}

fn capped(duration: Duration) -> Duration {
    duration.min(Duration::from_secs(1 << 30))
}

pub(crate) async fn decode(
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
    adapter: &dyn Adapter,
    spec: &ModelSpec,
    request: &Request<'_>,
    mut on_progress: impl FnMut(),
) -> Result<Reply, Failure> {
    let (event_bytes, mut stream_bytes) = (AtomicUsize::new(0), 0);
    let (mut decoder, lines) = (adapter.decoder(), adapter.streams_lines());
    let last_bytes = Mutex::new(Instant::now());
    // The last line may lack its end.
    let chunks = chunks.chain(stream::iter(lines.then(|| Ok(Bytes::from("\n")))));
    let bounded = chunks.map(|chunk| {
        let chunk = chunk.map_err(Broken)?;
        *last_bytes.lock() = Instant::now();
        stream_bytes += chunk.len();
        if event_bytes.fetch_add(chunk.len(), Relaxed) > MAX_EVENT_BYTES {
            return Err(Broken(Failure::rejected(
                "an event of the reply is larger than 8 MiB",
            )));
        }
        if stream_bytes > MAX_STREAM_BYTES {
            return Err(Broken(Failure::rejected("the reply went on past 128 MiB")));
        }
        Ok(if lines { as_events(&chunk) } else { chunk })
    });
    let opening = stream::iter(lines.then(|| Ok(Bytes::from("data: "))));
    let mut events = pin!(sse_stream::SseByteStream::new(opening.chain(bounded)));
    let (silence, patience) = (
        capped(request.stall_timeout),
        MAX_IDLE.max(request.stall_timeout),
    );
    let mut progress_by = after(patience);
    let mut bill = OpenBill::new(request);
    // How the reply ended, once it has. Later events matter only for their usage.
    let mut ending: Option<Result<(), Failure>> = None;
    loop {
        let bytes_by = || *last_bytes.lock() + silence;
        let event = match timeout_at(progress_by.min(bytes_by()), events.next()).await {
            Ok(Some(Ok(event))) if Instant::now() < progress_by => event,
            _ if ending.is_some() => break,
            Ok(None) => return Err(Failure::transient("the reply ended early")),
            Ok(Some(Err(error))) => return Err(unwrap_fault(&error)),
            _ if Instant::now() >= bytes_by() => return Err(stalled(request.stall_timeout)),
            _ if Instant::now() >= progress_by => return Err(only_pings(patience)),
            _ => continue,
        };
        event_bytes.store(0, Relaxed);
        let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else {
            continue;
        };
        let has_failed = matches!(ending, Some(Err(_)));
        let on_text = |text: &str| {
            if !has_failed {
                (request.progress)(Progress::Text(text));
            }
        };
        let flow = decoder.feed(&data, &on_text);
        bill.update(decoder.bill(spec));
        match flow {
            _ if ending.is_some() => continue,
            Ok(Flow::Idle) => continue,
            Ok(Flow::Progress) => progress_by = after(patience),
            Ok(Flow::Done) => (progress_by, ending) = (after(LINGER), Some(Ok(()))),
            Err(failure) => {
                (progress_by, ending) = (after(LINGER), Some(Err(failure)));
                continue;
            }
        }
        on_progress();
    }
    if let Some(Err(failure)) = ending {
        return Err(failure);
    }
    let reply = decoder.finish(spec)?;
    bill.answered();
    Ok(reply)
}

/// Makes each of JSON Lines an event.
fn as_events(chunk: &[u8]) -> Bytes {
    Vec::from_iter(chunk.split(|&byte| byte == b'\n'))
        .join(&b"\n\ndata: "[..])
        .into()
}

/// It isn't sent again, since the model may have been thinking, and charging, all along.
fn only_pings(time: Duration) -> Failure {
    Failure::rejected(format!(
        "the server sent nothing but pings for {} minutes",
        time.as_secs() / 60
    ))
    .fixed_by("Resume the run to try again, or choose a lower thinking level")
}

fn unwrap_fault(error: &sse_stream::Error) -> Failure {
    match std::error::Error::source(error).and_then(|source| source.downcast_ref()) {
        Some(Broken(failure)) => failure.clone(),
        None => Failure::in_transit(error),
    }
}

#[cfg(test)]
mod tests;
