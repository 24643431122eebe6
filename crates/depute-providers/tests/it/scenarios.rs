//! Whole conversations, on every wire.

use std::{sync::Arc, time::Duration};

use depute_testkit::{Reply, Server, Wire, assert_has};
use depute_types::{
    Image, Message, ModelErrorKind, Stop, ThinkingLevel, ToolError, ToolOutput, ToolResult,
};
use serde_json::json;

use crate::{Conversation, KEY, model_on, on_every_wire};

fn two_calls() -> Server {
    let mut calls = Reply::text("Looking.").and_call("look", json!({"at": "é"}));
    calls = calls.and_call("look", json!({"at": 2})).thinking();
    Server::scripted([("Task", vec![calls, Reply::text("Seen.").thinking()])])
}

async fn after_one_turn(server: &Server, wire: Wire) -> Conversation {
    let mut conversation = Conversation::new(server, model_on(wire));
    conversation.thinking = Some(ThinkingLevel::High);
    let message = conversation.ask().await.unwrap().message;
    assert_eq!(
        (message.text.as_str(), message.calls[0].arguments.as_str()),
        ("Looking.", "{\"at\":\"é\"}")
    );
    let mut picture = ToolOutput::from("A picture");
    picture.images = vec![Image::new("image/png", "AAAA")];
    let outcomes = [Err(ToolError::new("No")), Ok(picture)];
    let results = message
        .calls
        .iter()
        .zip(outcomes)
        .map(|(call, outcome)| ToolResult::new(call, outcome))
        .collect();
    conversation
        .history
        .extend([Message::Assistant(message), Message::Results(results)].map(Arc::new));
    conversation
}

#[tokio::test]
async fn parallel_calls_images_and_signed_reasoning_make_a_round_trip() {
    on_every_wire(async |wire| {
        let server = two_calls();
        let reply = after_one_turn(&server, wire).await.ask().await.unwrap();
        assert_eq!(reply.message.text.as_str(), "Seen.");
        assert_eq!(reply.stop, Stop::Finished);
        let mut sent = server.requests().pop().unwrap();
        assert_eq!(sent.results()[1].image.as_deref(), Some("image/png"));
        sent.headers
            .retain(|name, _| !["host", "content-length", "user-agent"].contains(&name.as_str()));
        let signature = sent
            .text
            .split('"')
            .find(|word| word.starts_with("sig") && word.len() == 19)
            .unwrap();
        let shown = format!(
            "POST {}\n{:#}\n{:#}",
            sent.path,
            json!(sent.headers),
            sent.body
        );
        insta::assert_snapshot!(wire.name(), shown.replace(signature, "SIGNATURE"));
    })
    .await;
}

#[tokio::test]
async fn a_damaged_history_is_rejected() {
    type Damage = fn(&mut Vec<Arc<Message>>);
    let drop_signature: Damage = |history| {
        let Message::Assistant(message) = Arc::make_mut(&mut history[1]) else {
            panic!()
        };
        message.opaque = None;
    };
    let damages: [(Damage, _); _] = [
        (
            |history| history[0] = Arc::new(Message::User("Task, edited".into())),
            "prefix was edited",
        ),
        (
            |history| history[2] = Arc::new(Message::User("No results".into())),
            "every response|has no result",
        ),
        (drop_signature, "signature was dropped"),
    ];
    for (&wire, (damage, expected)) in Wire::ALL
        .iter()
        .flat_map(|wire| damages.map(|damage| (wire, damage)))
    {
        let server = two_calls();
        let mut conversation = after_one_turn(&server, wire).await;
        damage(&mut conversation.history);
        let has_fixup = wire == Wire::Messages && expected == "prefix was edited";
        let refusal = conversation.ask().await.err().map(|error| error.kind());
        assert_eq!(refusal, (!has_fixup).then_some(ModelErrorKind::Rejected));
        let violation = server.take_violations().remove(0);
        assert!(
            expected.split('|').any(|part| violation.contains(part)),
            "{wire:?}: {violation}"
        );
    }
}

#[tokio::test]
async fn too_small_a_thinking_budget_is_rejected() {
    let server = two_calls();
    let (providers, mut spec) = crate::providers(&server, model_on(Wire::Messages));
    spec.thinking.get_mut(&ThinkingLevel::Low).unwrap().fields["thinking"]["budget_tokens"] =
        json!(100);
    let mut conversation = Conversation::on(&(providers, spec));
    conversation.thinking = Some(ThinkingLevel::Low);
    assert!(conversation.ask().await.is_err());
    assert_has!(server.take_violations()[0], "thinking budget");
}

#[tokio::test]
async fn reasoning_goes_back_to_no_other_model() {
    let server = two_calls();
    let history = after_one_turn(&server, Wire::Messages).await.history;
    for model in [
        "anthropic/claude-opus-5-5",
        model_on(Wire::Responses),
        model_on(Wire::Chat),
        model_on(Wire::Gemini),
    ] {
        let mut other = Conversation {
            history: history.clone(),
            ..Conversation::new(&server, model)
        };
        other.ask().await.unwrap();
        assert!(!server.requests().pop().unwrap().text.contains("Hmm"));
    }
}

#[tokio::test]
async fn cached_tokens_are_counted_once_and_priced_lower() {
    // 200,000 fresh and 800,000 cached input tokens, and 10,000 of output.
    for (&wire, dollars) in Wire::ALL.iter().zip([0.33, 0.255, 0.059, 0.51]) {
        let server = Server::sequence(vec![Reply::text("Hi").usage(1_000_000, 800_000, 10_000)]);
        // A model whose price has no date.
        let model = if wire == Wire::Gemini {
            "google/gemini-3.5-flash"
        } else {
            model_on(wire)
        };
        let mut conversation = Conversation::new(&server, model);
        let usage = conversation.ask().await.unwrap().usage;
        assert_eq!(usage.input_tokens, 1_000_000);
        assert_eq!(usage.cache_read_tokens, 800_000);
        assert_eq!(usage.output_tokens, 10_000);
        assert!(
            (conversation.spec.price.unwrap().cost(&usage) - dollars).abs() < 1e-12,
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn a_cut_off_reply_says_so() {
    for &wire in Wire::ALL {
        let server = Server::sequence(vec![Reply::text("Half").cut_off()]);
        assert_eq!(
            Conversation::new(&server, model_on(wire))
                .ask()
                .await
                .unwrap()
                .stop,
            Stop::CutOff
        );
    }
}

#[tokio::test]
async fn a_stream_that_stalls_ends_early_or_fails_is_sent_again() {
    let half = || Reply::text("Half");
    let faults = [
        Reply::never(),
        half().broken(""),
        half()
            .broken("data: {\"type\":\"error\",\"error\":{\"type\":\"api_error\",\"message\":\"Oops\"}}\n\n"),
        half().broken("data: {\"torn\n\ndata: [DONE]\n\n"),
        half().endless(""),
    ];
    let each_fault = faults.map(|fault| {
        on_every_wire(async move |wire| {
            let server = Server::sequence(vec![fault.clone(), Reply::text("Whole")]);
            let mut conversation = Conversation::new(&server, model_on(wire));
            conversation.stall_timeout = Duration::from_secs(1);
            assert_eq!(conversation.ask().await.unwrap().message.text, "Whole");
        })
    });
    futures_util::future::join_all(each_fault).await;
}

#[tokio::test]
async fn an_event_without_end_is_refused() {
    let server = Server::sequence(vec![Reply::text("Hi").endless(&"x".repeat(1 << 20))]);
    assert_has!(
        Conversation::new(&server, model_on(Wire::Chat))
            .ask()
            .await
            .unwrap_err(),
        "larger than 8 MiB"
    );
}

#[tokio::test]
async fn a_key_follows_a_redirect_only_within_its_origin() {
    on_every_wire(async |wire| {
        let elsewhere = Server::sequence(vec![Reply::text("Stolen")]);
        let target = elsewhere.url().to_owned();
        let server = Server::start(move |request| match request.path.strip_prefix("/moved") {
            None => Reply::http(307, "").header("location", &format!("/moved{}", request.path)),
            Some(path) => Reply::http(307, "").header("location", &format!("{target}{path}")),
        });
        assert_has!(
            Conversation::new(&server, model_on(wire))
                .ask()
                .await
                .unwrap_err(),
            "redirects to",
            elsewhere.url()
        );
        assert!(
            server.requests()[1]
                .headers
                .values()
                .any(|value| value.contains(KEY))
                && elsewhere.requests().is_empty()
        );
    })
    .await;
}
