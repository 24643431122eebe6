//! Replies in the forms that real services and loose servers give them.

use depute_testkit::{Reply, Server, Wire, assert_has};
use depute_types::Stop;
use serde_json::{Value, json};

use crate::{Conversation, events, model_on, refusal};

fn chat(deltas: &[Value], reason: &str, usage: Value) -> Reply {
    let mut chunks: Vec<_> = deltas
        .iter()
        .map(|delta| json!({"choices": [{"delta": delta}]}))
        .collect();
    chunks.push(json!({"choices": [{"finish_reason": reason}], "usage": usage}));
    events(&chunks)
}

#[tokio::test]
async fn calls_without_an_index_or_an_id_are_told_apart() {
    let piece = |name: Option<&str>, arguments: &str| json!({"function": {"name": name, "arguments": arguments}});
    let a = r#"{"at":"a"}"#;
    let b = r#"{"at":"b"}"#;
    let at_zero =
        |arguments| json!({"index": 0, "function": {"name": "look", "arguments": arguments}});
    let same_id = |arguments| json!({"index": 0, "id": "call_0", "function": {"name": "look", "arguments": arguments}});
    let two = [("look", a), ("look", b)];
    let cases = [
        (
            vec![piece(Some("look"), a), piece(Some("look"), b)],
            &two[..],
        ),
        (
            vec![
                piece(Some("look"), ""),
                piece(None, a),
                piece(Some("look"), ""),
                piece(None, b),
            ],
            &two,
        ),
        (vec![at_zero(json!(a)), at_zero(json!({"at": "b"}))], &two),
        (vec![same_id(a), same_id(b)], &two),
        (
            vec![piece(Some("look"), "{}"), piece(None, a)],
            &[("look", a)],
        ),
        (
            vec![piece(Some("list"), ""), piece(Some("look"), b)],
            &[("list", ""), ("look", b)],
        ),
        (
            vec![
                piece(Some("look"), r#"{"at":"#),
                piece(Some("look"), "{}}"),
                piece(Some("look"), ""),
            ],
            &[("look", r#"{"at":{}}"#)],
        ),
    ];
    for (pieces, expected) in cases {
        let one_each: Vec<_> = pieces
            .iter()
            .map(|piece| json!({"tool_calls": [piece]}))
            .collect();
        for deltas in [one_each, vec![json!({"tool_calls": pieces})]] {
            let server = Server::sequence(vec![chat(&deltas, "tool_calls", Value::Null)]);
            let calls = Conversation::new(&server, model_on(Wire::Chat))
                .ask()
                .await
                .unwrap()
                .message
                .calls;
            let decoded: Vec<_> = calls
                .iter()
                .map(|call| (&*call.name, &*call.arguments))
                .collect();
            assert_eq!(decoded, expected);
            assert!(calls[1..].iter().all(|call| call.id != calls[0].id));
        }
    }
}

#[tokio::test]
async fn a_gemini_signature_goes_back_through_chat() {
    let server = Server::start(|request| {
        let extra = json!({"google": {"thought_signature": "c2ln"}});
        let call = json!({"id": "c", "function": {"name": "look", "arguments": "{}"}, "extra_content": extra});
        let replayed = &request.body["messages"][2];
        match request.turn() {
            0 => chat(&[json!({"tool_calls": [call]})], "stop", Value::Null),
            _ if replayed["tool_calls"][0]["extra_content"] == extra
                && replayed.as_object().unwrap().len() == 3 =>
            {
                Reply::text("Seen")
            }
            _ => refusal(400, "Function call is missing a thought_signature"),
        }
    });
    let mut conversation = Conversation::new(&server, "openrouter/google/gemini-3.6-flash");
    conversation.round_trip("A view").await;
    assert_eq!(conversation.ask().await.unwrap().message.text, "Seen");
}

#[tokio::test]
async fn a_garbled_call_is_told_from_a_refusal() {
    let gemini = |reason| events(&[json!({"candidates": [{"finishReason": reason}]})]);
    let cases = [
        (Wire::Gemini, gemini("MALFORMED_FUNCTION_CALL")),
        (Wire::Gemini, gemini("UNEXPECTED_TOOL_CALL")),
        (
            Wire::Chat,
            chat(
                &[],
                "function_call_filter: MALFORMED_FUNCTION_CALL",
                Value::Null,
            ),
        ),
        (
            Wire::Chat,
            events(&[
                json!({"choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
            ]),
        ),
    ];
    for (wire, garbled) in cases {
        let server = Server::sequence(vec![garbled]);
        let stop = Conversation::new(&server, model_on(wire))
            .ask()
            .await
            .unwrap()
            .stop;
        assert!(
            matches!(&stop, Stop::Garbled(how) if how.contains("_CALL")),
            "{stop:?}"
        );
    }
}

#[tokio::test]
async fn commentary_is_replayed_but_is_no_part_of_the_answer() {
    let item = |index, phase: Value, text| {
        let content = json!([{"type": "output_text", "text": text}]);
        let item =
            json!({"type": "message", "role": "assistant", "phase": phase, "content": content});
        json!({"type": "response.output_item.done", "output_index": index, "item": item})
    };
    let server = Server::sequence(vec![events(&[
        item(0, "commentary".into(), "Let me see."),
        item(1, Value::Null, "One."),
        item(2, "final_answer".into(), "Two."),
        json!({"type": "response.completed", "response": {}}),
    ])]);
    let message = Conversation::new(&server, model_on(Wire::Responses))
        .ask()
        .await
        .unwrap()
        .message;
    assert_eq!(message.text, "One.\n\nTwo.");
    assert_has!(message.opaque.unwrap().data, "Let me see.");
}

#[tokio::test]
async fn a_refusal_keeps_its_reason() {
    let details = json!({"category": "cyber", "explanation": "It asks for malware."});
    let server = Server::sequence(vec![events(&[
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}),
        json!({"type": "message_stop"}),
    ])]);
    let stop = Conversation::new(&server, model_on(Wire::Messages))
        .ask()
        .await
        .unwrap()
        .stop;
    assert_eq!(
        stop,
        Stop::Refused("refusal: cyber: It asks for malware.".into())
    );
}

#[tokio::test]
async fn only_openrouter_states_a_charge() {
    let upstream = json!({"upstream_inference_cost": 2.0});
    for (model, usage, charged) in [
        (
            "openrouter/a/b",
            json!({"cost": 0.5, "cost_details": upstream}),
            Some(0.5),
        ),
        (
            "openrouter/a/b",
            json!({"cost": 0.5, "is_byok": true, "cost_details": upstream}),
            Some(2.5),
        ),
        ("openrouter/a/b", json!({"cost": -1}), None),
        (model_on(Wire::Chat), json!({"cost": 0}), None),
    ] {
        let server = Server::sequence(vec![chat(&[json!({"content": "Hi"})], "stop", usage)]);
        assert_eq!(
            Conversation::new(&server, model)
                .ask()
                .await
                .unwrap()
                .charged_usd,
            charged
        );
    }
}
