//! Custom headers, and keys that are fetched.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use depute_providers::Credential;
use depute_testkit::{Reply, Server, Wire, assert_has};
use depute_types::ModelSource;
use futures_util::future::join_all;
use serde_json::json;

use crate::{Conversation, events, model_on, on_every_wire, providers, refusal};

#[tokio::test]
async fn a_custom_header_is_sent_and_never_shown() {
    let echo =
        r#"I got Basic decoy-gate, or decoy-gate, and "{\"k\":\"decoy-json\"}", which is true"#;
    let in_stream =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": echo}});
    for reply in [refusal(400, echo), events(&[in_stream])] {
        on_every_wire(async |wire| {
            let server = Server::sequence(vec![reply.clone()]);
            let (configured, spec) = providers(&server, model_on(wire));
            let configured =
                configured.with_header(spec.model.provider(), "X-Gate", " Basic decoy-gate ");
            let configured =
                configured.with_header(spec.model.provider(), "x-json", r#"{"k":"decoy-json"}"#);
            let configured = configured.with_header(spec.model.provider(), "x-log", "true");
            let configured = configured.with_header("another", "x-other", "value");
            assert!(!format!("{configured:?}").contains("decoy"));
            assert_has!(
                Conversation::on(&(configured, spec))
                    .ask()
                    .await
                    .unwrap_err(),
                r#"I got [key], or [key], and "{\"k\":\"[key]\"}", which is true"#
            );
            let sent = server.requests().remove(0);
            assert_eq!(sent.header("x-gate"), "Basic decoy-gate");
            assert_eq!(sent.header("x-other"), "");
        })
        .await;
    }
}

#[test]
fn a_header_that_cannot_be_sent_is_named_without_its_value() {
    let server = Server::sequence(vec![Reply::text("Hi")]);
    for (name, value, cause) in [
        ("Bearer decoy", "", "no valid name"),
        ("x-a", "decoy\r\nx-b: 1", "line break"),
        ("Host", "decoy", "can't be set"),
    ] {
        let (configured, spec) = providers(&server, model_on(Wire::Messages));
        let error = configured
            .with_header("anthropic", name, value)
            .open(&spec)
            .err()
            .unwrap()
            .to_string();
        assert_has!(
            error,
            cause,
            "[providers.anthropic]",
            "ANTHROPIC_CUSTOM_HEADERS"
        );
        assert!(!error.contains("decoy"));
    }
}

#[tokio::test]
async fn a_key_is_fetched_once_for_all_and_again_only_after_a_401() {
    for (status, accepted, fetches, succeeds) in [
        (401, "key-0", 1, true),
        (401, "key-1", 2, true),
        (403, "", 1, false),
    ] {
        let server = Server::start(move |request| match request.header("x-api-key") {
            key if key == accepted => Reply::text("Hi"),
            key => refusal(status, &format!("Not {key}")),
        });
        let count = Arc::new(AtomicUsize::new(0));
        let (configured, spec) = providers(&server, model_on(Wire::Messages));
        let counted = count.clone();
        let fetch = move || {
            std::future::ready(std::io::Result::Ok(format!(
                "key-{}",
                counted.fetch_add(1, SeqCst)
            )))
        };
        let source = (
            configured.with_credential("anthropic", Credential::fetched(fetch)),
            spec,
        );
        for outcome in join_all((0..16).map(async |_| Conversation::on(&source).ask().await)).await
        {
            assert_eq!(
                outcome
                    .inspect_err(|error| assert_has!(error, "Not [key]", "api_key_command"))
                    .is_ok(),
                succeeds
            );
        }
        assert_eq!(count.load(SeqCst), fetches);
    }
}
