//! Streams that were recorded from real servers, and slow ones.

use depute_types::{ModelRef, Stop, Wire};

use super::*;

async fn decoded(wire: Wire, chunks: &[&[u8]]) -> Result<Reply, Failure> {
    let chunks =
        futures_util::stream::iter(chunks.iter().map(|chunk| Ok(Bytes::copy_from_slice(chunk))));
    decoded_stream(wire, chunks).await
}

async fn decoded_stream(
    wire: Wire,
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
) -> Result<Reply, Failure> {
    let spec = ModelSpec::new(ModelRef::new("a", "b"), wire);
    decode(
        chunks,
        crate::wire::adapter_for(wire).unwrap(),
        &spec,
        &Request::new("", &[]),
        || {},
    )
    .await
}

const PINGS: [&str; 3] = [
    ": comment\n\n",
    "event: ping\ndata: {\"type\":\"ping\"}\n\n",
    "\n",
];

/// Decodes a reply that comes after one ping a minute, for so many minutes.
async fn decoded_after_pings(ping: &'static str, minutes: usize) -> Result<Reply, Failure> {
    let reply = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"},\"finish_reason\":\"stop\"}]}\n\n\
                 data: [DONE]\n\n";
    let texts = stream::repeat(ping)
        .take(minutes)
        .chain(stream::iter([reply]));
    let chunks = texts.then(async |text| {
        tokio::time::sleep(Duration::from_secs(60)).await;
        Ok(Bytes::from(text))
    });
    decoded_stream(Wire::Chat, chunks).await
}

#[tokio::test(start_paused = true)]
async fn pings_keep_a_stream_alive() {
    for ping in PINGS {
        let reply = decoded_after_pings(ping, 28).await.unwrap();
        assert_eq!(reply.message.text, "Hi");
    }
}

#[tokio::test(start_paused = true)]
async fn half_an_hour_of_nothing_but_pings_is_a_failure() {
    for ping in PINGS {
        let start = Instant::now();
        let outcome = decoded_after_pings(ping, 90).await;
        assert_eq!(outcome, Err(only_pings(MAX_IDLE)));
        assert_eq!(start.elapsed().as_secs() / 60, 30);
    }
}

fn describe(reply: &Reply) -> String {
    let calls: Vec<_> = reply
        .message
        .calls
        .iter()
        .map(|call| format!("{} {}", call.name, call.arguments))
        .collect();
    let Reply {
        message,
        stop,
        usage,
        ..
    } = reply;
    format!(
        "{:?} {calls:?} {stop:?} in={} cached={} out={}",
        message.text, usage.input_tokens, usage.cache_read_tokens, usage.output_tokens
    )
}

struct Recording {
    name: String,
    wire: Wire,
    bytes: Vec<u8>,
}

/// The recorded streams. Each file's name starts with its wire's.
fn recordings() -> Vec<Recording> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/streams");
    let mut recordings = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().unwrap() != "sse" {
            continue;
        }
        let name = path.file_stem().unwrap().to_str().unwrap();
        let wire = name.split('-').next().unwrap();
        recordings.push(Recording {
            name: name.to_owned(),
            wire: serde_json::from_value(wire.into()).unwrap(),
            bytes: std::fs::read(&path).unwrap(),
        });
    }
    recordings
}

#[tokio::test]
async fn recorded_streams_decode() {
    let mut lines = Vec::new();
    for Recording { name, wire, bytes } in recordings() {
        let reply = decoded(wire, &[&bytes]).await.unwrap();
        lines.push(format!("{name}: {}", describe(&reply)));
    }
    lines.sort();
    insta::assert_snapshot!(lines.join("\n"));
}

#[tokio::test]
async fn chunk_boundaries_and_unknown_events_change_nothing() {
    let unknown_events = b"event: new\ndata: {\"type\":\"new\"}\n\nnew: field\ndata: plain\n\n";
    for Recording { name, wire, bytes } in recordings() {
        let expected = describe(&decoded(wire, &[&bytes]).await.unwrap());
        let noisy = [&unknown_events[..], &bytes].concat();
        // Byte by byte is every split at once.
        for size in [1, 2, 3, 7, 64] {
            let chunks: Vec<_> = noisy.chunks(size).collect();
            let reply = decoded(wire, &chunks).await.unwrap();
            assert_eq!(describe(&reply), expected, "{name}");
        }
    }
}

#[tokio::test]
async fn a_truncated_stream_never_counts_as_finished() {
    for Recording { name, wire, bytes } in recordings() {
        for length in (0..bytes.trim_ascii_end().len()).rev().step_by(23) {
            let outcome = decoded(wire, &[&bytes[..length]]).await;
            let is_finished = outcome.is_ok_and(|reply| reply.stop == Stop::Finished);
            assert!(!is_finished, "{name} cut at {length}");
        }
    }
}
