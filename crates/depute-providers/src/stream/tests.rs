//! Streams that were recorded from real servers.

use depute_types::{ModelRef, Stop, Wire};

use super::*;

async fn decoded(wire: Wire, chunks: &[&[u8]]) -> Result<Reply, Failure> {
    let chunks = futures_util::stream::iter(chunks.iter().map(|chunk| Ok(Bytes::copy_from_slice(chunk))));
    let (decoder, spec) =
        (crate::wire::adapter(wire).unwrap().decoder(), ModelSpec::new(ModelRef::new("a", "b"), wire));
    decode(chunks, decoder, &spec, &Request::new("", &[])).await
}

fn describe(reply: &Reply) -> String {
    let calls =
        Vec::from_iter(reply.message.calls.iter().map(|call| format!("{} {}", call.name, call.arguments)));
    let Reply { message, stop, usage, .. } = reply;
    format!(
        "{:?} {calls:?} {stop:?} in={} cached={} out={}",
        message.text, usage.input_tokens, usage.cache_read_tokens, usage.output_tokens
    )
}

#[tokio::test]
async fn recorded_streams_decode_at_any_split_and_never_pass_for_whole_when_cut() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/streams")).unwrap();
    let mut all = Vec::new();
    for path in folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "sse") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let wire = serde_json::from_value(name.split('-').next().unwrap().into()).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        let whole = describe(&decoded(wire, &[&bytes]).await.unwrap());

        // Byte by byte is every split at once.
        let noisy =
            [&b"event: new\ndata: {\"type\":\"new\"}\n\nnew: field\ndata: plain\n\n"[..], &bytes].concat();
        for size in [1, 2, 3, 7, 64] {
            assert_eq!(
                describe(&decoded(wire, &Vec::from_iter(noisy.chunks(size))).await.unwrap()),
                whole,
                "{name}"
            );
        }
        for cut in (0..bytes.trim_ascii_end().len()).rev().step_by(23) {
            let early = decoded(wire, &[&bytes[..cut]]).await;
            assert!(!early.is_ok_and(|reply| reply.stop == Stop::Finished), "{name} cut at {cut}");
        }
        all.push(format!("{name}: {whole}"));
    }
    all.sort();
    insta::assert_snapshot!(all.join("\n"));
}
