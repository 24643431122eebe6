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
        crate::wire::adapter(wire).unwrap(),
        &spec,
        &Request::new("", &[]),
        || {},
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn any_bytes_show_life_but_half_an_hour_of_them_alone_is_the_end() {
    let end = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";
    for ping in [
        ": comment\n\n",
        "event: ping\ndata: {\"type\":\"ping\"}\n\n",
        "\n",
    ] {
        let after_pings = async |minutes| {
            let chunks = stream::repeat(ping)
                .take(minutes)
                .chain(stream::iter([end]))
                .then(async |text| {
                    tokio::time::sleep(Duration::from_secs(60)).await;
                    Ok(Bytes::from(text))
                });
            let start = Instant::now();
            (
                decoded_stream(Wire::Chat, chunks).await,
                start.elapsed().as_secs() / 60,
            )
        };
        assert_eq!(after_pings(28).await.0.unwrap().message.text, "Hi");
        assert_eq!(after_pings(90).await, (Err(only_pings(MAX_IDLE)), 30));
    }
}

fn describe(reply: &Reply) -> String {
    let calls = Vec::from_iter(
        reply
            .message
            .calls
            .iter()
            .map(|call| format!("{} {}", call.name, call.arguments)),
    );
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

#[tokio::test]
async fn recorded_streams_decode_at_any_split_and_never_pass_for_whole_when_cut() {
    let folder = std::fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../fixtures/streams"
    ))
    .unwrap();
    let mut all = Vec::new();
    for path in folder
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "sse")
    {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let wire = serde_json::from_value(name.split('-').next().unwrap().into()).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        let whole = describe(&decoded(wire, &[&bytes]).await.unwrap());

        // Byte by byte is every split at once.
        let noisy = [
            &b"event: new\ndata: {\"type\":\"new\"}\n\nnew: field\ndata: plain\n\n"[..],
            &bytes,
        ]
        .concat();
        for size in [1, 2, 3, 7, 64] {
            assert_eq!(
                describe(
                    &decoded(wire, &Vec::from_iter(noisy.chunks(size)))
                        .await
                        .unwrap()
                ),
                whole,
                "{name}"
            );
        }
        for cut in (0..bytes.trim_ascii_end().len()).rev().step_by(23) {
            let early = decoded(wire, &[&bytes[..cut]]).await;
            assert!(
                !early.is_ok_and(|reply| reply.stop == Stop::Finished),
                "{name} cut at {cut}"
            );
        }
        all.push(format!("{name}: {whole}"));
    }
    all.sort();
    insta::assert_snapshot!(all.join("\n"));
}
