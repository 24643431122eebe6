//! Reads a stream of server-sent events into a reply, within limits of size and time.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use depute_types::{ModelSpec, OpenBill, Reply, Request};
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout_at};

use crate::{
    failure::Failure,
    http::{deadline_after, deadline_in},
    wire::{Adapter, EventOutcome, OnOutput},
};

const MAX_EVENT_BYTES: usize = 8 << 20;
const MAX_STREAM_BYTES: usize = 128 << 20;
/// How long a server may send pings and nothing else.
const MAX_IDLE: Duration = Duration::from_secs(30 * 60);
/// How long to read on after the last event: for late usage, and for the end of the response, which
/// lets the connection be reused.
const DRAIN_TIME: Duration = Duration::from_millis(100);

/// Decodes a response's body into a reply. `on_progress` is called for each event that adds to it.
pub(crate) async fn decode(
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
    adapter: &dyn Adapter,
    spec: &ModelSpec,
    request: &Request<'_>,
    mut on_progress: impl FnMut(),
) -> Result<Reply, Failure> {
    let meter = Mutex::new(Meter::new());
    let bytes = as_sse(chunks, adapter.streams_json_lines(), &meter);
    let mut events = pin!(SseByteStream::new(bytes));
    let mut decoder = adapter.decoder();
    let mut bill = OpenBill::new(request);

    let idle_timeout = MAX_IDLE.max(request.stall_timeout);
    let mut idle_deadline = deadline_in(idle_timeout);
    let stall_deadline = || deadline_after(meter.lock().last_chunk_at, request.stall_timeout);
    let ending = loop {
        let deadline = idle_deadline.min(stall_deadline());
        let event = match timeout_at(deadline, events.next()).await {
            Ok(Some(Ok(event))) if Instant::now() < idle_deadline => event,
            Ok(None) => return Err(Failure::transient("the reply ended early")),
            Ok(Some(Err(error))) => return Err(to_failure(&error)),
            _ if Instant::now() >= stall_deadline() => {
                return Err(Failure::stalled(request.stall_timeout));
            }
            _ if Instant::now() >= idle_deadline => return Err(only_pings(idle_timeout)),
            // Bytes came that were no whole event, and they moved the stall deadline.
            _ => continue,
        };
        let Some(data) = meter.lock().end_event(event.data) else {
            continue;
        };
        let outcome = decoder.feed(&data, request.progress);
        bill.update(decoder.bill(spec));
        match outcome {
            Ok(EventOutcome::Idle) => {}
            Ok(EventOutcome::Progress) => {
                idle_deadline = deadline_in(idle_timeout);
                on_progress();
            }
            Ok(EventOutcome::Done) => {
                on_progress();
                break Ok(());
            }
            Err(failure) => break Err(failure),
        }
    };

    let drain_deadline = deadline_in(DRAIN_TIME);
    let on_late_output: &OnOutput<'_> = if ending.is_ok() {
        request.progress
    } else {
        &|_| {}
    };
    while let Ok(Some(Ok(event))) =
        timeout_at(drain_deadline.min(stall_deadline()), events.next()).await
        && Instant::now() < drain_deadline
    {
        let Some(data) = meter.lock().end_event(event.data) else {
            continue;
        };
        // How the reply ended is settled, so an error in a late event changes nothing.
        let _ = decoder.feed(&data, on_late_output);
        bill.update(decoder.bill(spec));
    }

    ending?;
    let reply = decoder.finish(spec)?;
    bill.answered();
    Ok(reply)
}

/// Measures a response as its chunks arrive.
struct Meter {
    last_chunk_at: Instant,
    total_bytes: usize,
    /// The bytes since the last whole event.
    event_bytes: usize,
}

impl Meter {
    fn new() -> Self {
        Self {
            last_chunk_at: Instant::now(),
            total_bytes: 0,
            event_bytes: 0,
        }
    }

    /// Counts a chunk, and fails if the event or the stream has grown too large.
    fn add_chunk(&mut self, chunk: &[u8]) -> Result<(), Failure> {
        // Checked before the chunk is counted, since one chunk may hold many events.
        if self.event_bytes > MAX_EVENT_BYTES {
            return Err(Failure::rejected(
                "an event of the reply is larger than 8 MiB",
            ));
        }
        self.last_chunk_at = Instant::now();
        self.event_bytes += chunk.len();
        self.total_bytes += chunk.len();
        if self.total_bytes > MAX_STREAM_BYTES {
            return Err(Failure::rejected("the reply went on past 128 MiB"));
        }
        Ok(())
    }

    /// Notes the end of an event, and returns its data unless that is blank.
    fn end_event(&mut self, data: Option<String>) -> Option<String> {
        self.event_bytes = 0;
        data.filter(|data| !data.trim().is_empty())
    }
}

/// Measures the chunks, and reframes JSON Lines as server-sent events.
fn as_sse(
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
    is_json_lines: bool,
    meter: &Mutex<Meter>,
) -> impl Stream<Item = Result<Bytes, Failure>> {
    let if_json_lines =
        |text: &'static str| stream::iter(is_json_lines.then(|| Ok(Bytes::from(text))));
    // The last line may lack its line break.
    let chunks = chunks.chain(if_json_lines("\n")).map(move |chunk| {
        let chunk = chunk?;
        meter.lock().add_chunk(&chunk)?;
        Ok(if is_json_lines {
            lines_to_events(&chunk)
        } else {
            chunk
        })
    });
    if_json_lines("data: ").chain(chunks)
}

/// Replaces each line break with the end of one event and the start of the next.
fn lines_to_events(chunk: &[u8]) -> Bytes {
    let lines: Vec<&[u8]> = chunk.split(|&byte| byte == b'\n').collect();
    lines.join(&b"\n\ndata: "[..]).into()
}

/// The failure of a stream that had only pings. It is permanent, since the model may have been
/// thinking, and charging, all along.
fn only_pings(duration: Duration) -> Failure {
    let minutes = duration.as_secs() / 60;
    Failure::rejected(format!(
        "the server sent nothing but pings for {minutes} minutes"
    ))
    .with_advice("Resume the run to try again, or choose a lower thinking level")
}

/// Recovers the failure that the event parser has wrapped, if it was one of ours.
fn to_failure(error: &sse_stream::Error) -> Failure {
    let source = std::error::Error::source(error);
    match source.and_then(|source| source.downcast_ref::<Failure>()) {
        Some(failure) => failure.clone(),
        None => Failure::connection(error),
    }
}

#[cfg(test)]
mod tests;
