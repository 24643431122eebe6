//! Requests that are rejected for an optional part, and sent again without it.

use std::sync::Arc;

use depute_testkit::{Reply, Server, Wire, assert_has};
use depute_types::{Image, Message, ThinkingLevel, ToolOutput};
use serde_json::json;

use crate::{Conversation, model_on, on_every_wire, refusal};

/// A server that gives `rejection` to any request that contains `text`, and otherwise calls a tool.
fn rejecting(text: &'static str, rejection: Reply) -> Server {
    Server::start(move |request| {
        if request.text.contains(text) {
            rejection.clone()
        } else {
            Reply::call("look", json!({}))
        }
    })
}

fn picture(media_type: &str) -> ToolOutput {
    let mut picture = ToolOutput::from("A picture");
    picture.images = vec![Image::new(media_type, "AAAA")];
    picture
}

#[tokio::test]
async fn a_rejected_thinking_level_is_changed_for_the_whole_conversation() {
    let cases = [
        (
            "ollama/smol",
            ThinkingLevel::High,
            "\"smol\" does not support thinking",
            "/reasoning_effort",
            None,
        ),
        (
            "openrouter/a/b",
            ThinkingLevel::Off,
            "Reasoning is mandatory for this endpoint",
            "/reasoning/effort",
            Some("minimal"),
        ),
    ];
    for (model, level, words, field, accepted) in cases {
        let server = Server::start(move |request| {
            match request.body.pointer(field).and_then(|value| value.as_str()) {
                _ if request.wire.is_none() => Reply::http(404, ""),
                sent if sent == accepted => Reply::call("look", json!({})),
                _ => refusal(400, words),
            }
        });
        let mut conversation = Conversation::new(&server, model);
        conversation.thinking = Some(level);
        conversation.round_trip("Seen").await;
        conversation.round_trip("Seen").await;
        assert_eq!(server.requests_for("Task").len(), 3, "{model}");
        assert_eq!(conversation.warnings.lock().len(), 1, "{model}");
    }
}

#[tokio::test]
async fn thinking_signed_for_another_prefix_is_removed_and_later_thinking_is_kept() {
    let server = Server::sequence(vec![Reply::call("look", json!({})).thinking()]);
    let mut conversation = Conversation::new(&server, "anthropic/claude-opus-5-5");
    conversation.round_trip("One").await;
    conversation.round_trip("Two").await;
    conversation.history[0] = Arc::new(Message::User("Task, as it is after a resume".into()));
    conversation.round_trip("Three").await;
    conversation.round_trip("Four").await;
    let thoughts: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.text.matches("Hmm.").count())
        .collect();
    assert_eq!(thoughts, vec![0, 1, 2, 0, 1]);
    assert_eq!(server.take_violations().len(), 1);
}

#[tokio::test]
async fn a_rejected_image_is_left_out_and_the_model_is_told() {
    let refusals = [
        (
            400,
            "At least one of the image dimensions exceed max allowed size",
        ),
        (400, "Request contains an invalid argument."),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported"),
    ];
    for (status, words) in refusals {
        on_every_wire(async |wire| {
            let server = rejecting("image/gif", refusal(status, words));
            let mut conversation = Conversation::new(&server, model_on(wire));
            for media_type in ["image/png", "image/gif", "image/png", "image/gif"] {
                conversation.round_trip(picture(media_type)).await;
            }
            conversation.ask().await.unwrap();
            let sent = server.requests().pop().unwrap();
            let images: Vec<_> = sent
                .results()
                .iter()
                .map(|result| result.image.is_some())
                .collect();
            assert_eq!(images, vec![true, false, true, false]);
            assert_eq!(server.requests().len(), 7);
            assert_has!(sent.results()[1].text, "A picture", "left out");

            // After a resume, nothing tells which of them it was.
            let mut resumed = Conversation {
                history: conversation.history,
                ..Conversation::new(&server, model_on(wire))
            };
            resumed.ask().await.unwrap();
        })
        .await;
    }
}

#[tokio::test]
async fn a_refusal_that_no_fixup_helps_is_still_an_error() {
    let server = Server::sequence(vec![
        Reply::call("look", json!({})),
        refusal(400, "No such parameter"),
    ]);
    let mut conversation = Conversation::new(&server, model_on(Wire::Chat));
    conversation.round_trip(picture("image/png")).await;
    assert_has!(conversation.ask().await.unwrap_err(), "No such parameter");
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn a_server_error_removes_an_image_only_if_it_is_about_that() {
    for (status, words, faults, is_kept) in [
        (503, "Image service is down", 4, true),
        (500, "Internal server error", 4, true),
        (500, "png: invalid format", 1, false),
    ] {
        let fault = refusal(status, words);
        let mut replies = vec![fault.header("retry-after-ms", "1"); faults];
        replies.insert(0, Reply::call("look", json!({})));
        replies.push(Reply::text("Seen"));
        let server = Server::sequence(replies);
        let mut conversation = Conversation::new(&server, model_on(Wire::Chat));
        conversation.round_trip(picture("image/png")).await;
        conversation.ask().await.unwrap();
        assert_eq!(
            server.requests().pop().unwrap().text.contains("image/png"),
            is_kept
        );
    }
}

#[tokio::test]
async fn a_template_that_wants_turns_to_alternate_gets_them() {
    let server = Server::start(
        |request| match request.user_texts().len() - request.turn() {
            1 => Reply::text("Hi"),
            _ => refusal(
                400,
                "Conversation roles must alternate user/assistant/user/assistant/...",
            ),
        },
    );
    let mut conversation = Conversation::new(&server, model_on(Wire::Chat));
    conversation
        .history
        .push(Arc::new(Message::User("That didn't count".into())));
    assert_eq!(conversation.ask().await.unwrap().message.text, "Hi");
}

#[tokio::test]
async fn a_temperature_goes_to_a_model_that_may_take_one_until_it_is_refused() {
    let cases = [
        ("anthropic/claude-haiku-4-5", None, Some("/temperature")),
        (
            "anthropic/claude-haiku-4-5",
            Some(ThinkingLevel::High),
            None,
        ),
        ("anthropic/claude-haiku-5-5", None, None),
        ("openai/gpt-4.1", None, Some("/temperature")),
        ("openai/gpt-6-luna", None, None),
        (
            "google/gemini-3.6-flash",
            None,
            Some("/generationConfig/temperature"),
        ),
        ("openrouter/a/b", None, Some("/temperature")),
    ];
    for (model, thinking, field) in cases {
        let message = "Unsupported value: 'temperature' does not support 0.25 with this model";
        let server = rejecting("temperature", refusal(400, message));
        let mut conversation = Conversation::new(&server, model);
        conversation.thinking = thinking;
        conversation.temperature = Some(0.25);
        conversation.round_trip("Seen").await;
        conversation.round_trip("Seen").await;
        let requests = server.requests();
        let refusals = usize::from(field.is_some());
        assert_eq!(requests.len(), 2 + refusals, "{model}");
        assert_eq!(conversation.warnings.lock().len(), refusals, "{model}");
        if let Some(field) = field {
            assert_eq!(requests[0].body.pointer(field), Some(&json!(0.25)));
        }
    }
}

#[tokio::test]
async fn a_server_that_refuses_the_cache_breakpoint_gets_none() {
    let field = "prompt_cache_breakpoint";
    let server = rejecting(
        field,
        refusal(
            400,
            &format!("Unknown parameter: 'input[0].content[0].{field}'."),
        ),
    );
    let mut conversation = Conversation::new(&server, "openai/gpt-6.2-sol");
    conversation.round_trip("Seen").await;
    conversation.round_trip("Seen").await;
    assert_eq!(server.requests().len(), 3);
}
