//! What some services send or need, and the mock doesn't.

use std::time::Duration;

use depute_types::{
    Effect, Message, ModelErrorKind, ModelRef, ModelSpec, Reply, Request, Stop, ToolSpec,
};
use serde_json::{Value, json};

use super::*;
use crate::failure::{Class, Failure};

fn spec(wire: Wire) -> ModelSpec {
    ModelSpec::new(ModelRef::new("a", "b"), wire)
}

fn decoded(wire: Wire, events: &[Value]) -> Result<Reply, Failure> {
    let mut decoder = adapter_for(wire).unwrap().decoder();
    for event in events {
        if decoder.feed(&event.to_string(), &|_| {})? == EventOutcome::Done {
            break;
        }
    }
    decoder.finish(&spec(wire))
}

fn replayed(wire: Wire, events: &[Value]) -> Vec<Value> {
    let message = Message::Assistant(decoded(wire, events).unwrap().message);
    adapter_for(wire)
        .unwrap()
        .encode_message(&spec(wire), &message)
}

#[test]
fn messages_counts_thinking_within_the_output() {
    let usage = json!({"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 7}});
    let end =
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage});
    let usage = decoded(Wire::Messages, &[end]).unwrap().usage;
    assert_eq!(usage.output_tokens, 9);
    assert_eq!(usage.reasoning_tokens, 7);
}

#[test]
fn messages_passes_over_fields_of_other_types_and_keeps_earlier_counts() {
    let usage = json!({"input_tokens": 5, "output_tokens": 1});
    let events = [
        json!({"type": "notice", "message": "a gateway's own event", "delta": 3}),
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "content_block_start", "content_block": {"type": "text"}}),
        json!({"type": "content_block_delta", "delta": {"text": "Hi", "thinking": 7}}),
        json!({"type": "content_block_delta", "delta": "nothing"}),
        json!({"type": "message_delta", "delta": null, "usage": {"input_tokens": null}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": []}),
    ];
    let reply = decoded(Wire::Messages, &events).unwrap();
    assert_eq!(reply.message.text, "Hi");
    assert_eq!(reply.usage.input_tokens, 5);
    assert_eq!(reply.usage.output_tokens, 1);
}

#[test]
fn messages_fails_on_text_that_it_cannot_read() {
    let mut decoder = adapter_for(Wire::Messages).unwrap().decoder();
    let start = r#"{"type": "content_block_start", "content_block": {"type": "text"}}"#;
    decoder.feed(start, &|_| {}).unwrap();
    let half_a_pair = r#"{"type": "content_block_delta", "delta": {"text": "\ud83d"}}"#;
    let failure = decoder.feed(half_a_pair, &|_| {}).unwrap_err();
    assert_eq!(failure.class, Class::Transient);
}

#[test]
fn messages_leaves_most_of_the_window_to_the_input() {
    let mut spec = spec(Wire::Messages);
    spec.context_window = 204_800;
    spec.max_output = Some(131_072);
    assert_eq!(
        messages::Messages
            .envelope(&spec, &Request::new("", &[]))
            .fields["max_tokens"],
        68_266
    );
}

fn item(stage: &str, item: &Value) -> Value {
    json!({"type": format!("response.output_item.{stage}"), "item": item})
}

fn completed(output: &[&Value]) -> Value {
    json!({"type": "response.completed", "response": {"output": output}})
}

fn call(id: &str) -> Value {
    json!({"type": "function_call", "id": id, "call_id": "c", "name": "look", "arguments": "{}"})
}

#[test]
fn responses_loses_no_item_that_lacks_its_end() {
    let first = call("fc_1");
    let second = call("fc_2");
    let calls = |output: &[&Value]| {
        let events = [
            item("added", &first),
            item("done", &first),
            item("added", &second),
            completed(output),
        ];
        decoded(Wire::Responses, &events)
            .map(|reply| reply.message.calls.len())
            .map_err(|failure| failure.class)
    };
    assert_eq!(
        [calls(&[&first, &second]), calls(&[])],
        [Ok(2), Err(Class::Transient)]
    );
}

#[test]
fn responses_replays_late_ciphertext_and_only_valid_call_ids() {
    let bare = json!({"type": "reasoning", "id": "rs_1"});
    let sealed = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"});
    let calls = ["fc_1", &"x+/".repeat(140)].map(|id| item("done", &call(id)));
    let items = replayed(
        Wire::Responses,
        &[&[item("done", &bare)], &calls[..], &[completed(&[&sealed])]].concat(),
    );
    assert_eq!(&items[0], &sealed);
    assert_eq!(&items[1]["id"], &json!("fc_1"));
    assert_eq!(items[2].get("id"), None);
}

#[test]
fn a_failed_response_is_judged_by_its_error_alone() {
    let rejected = Class::Permanent(ModelErrorKind::Rejected);
    for (code, message, class, milliseconds) in [
        ("server_error", "Oops", Class::Transient, None),
        ("bio_policy", "No", rejected, None),
        ("image_too_large", "No", rejected, None),
        (
            "rate_limit_exceeded",
            "Please try again in 11.5s.",
            Class::Throttled,
            Some(11_500),
        ),
        (
            "rate_limit_exceeded",
            "Please try again in 20ms.",
            Class::Throttled,
            Some(20),
        ),
    ] {
        let tools = json!([{"description": "Fails with insufficient_quota."}]);
        let response = json!({"error": {"code": code, "message": message}, "tools": tools});
        let failure = decoded(
            Wire::Responses,
            &[json!({"type": "response.failed", "response": response})],
        )
        .unwrap_err();
        assert_eq!(failure.class, class, "{code}");
        assert_eq!(
            failure.retry_after,
            milliseconds.map(Duration::from_millis),
            "{code}"
        );
    }
}

#[test]
fn chat_replays_the_last_opaque_value_and_whole_signed_blocks() {
    let chunk = |opaque: &str, detail: Value| {
        let delta = json!({"reasoning_opaque": opaque, "reasoning_details": [detail]});
        json!({"choices": [{"delta": delta, "finish_reason": "stop"}]})
    };
    let events = [
        chunk(
            "first",
            json!({"type": "reasoning.text", "index": 0, "text": "Hmm"}),
        ),
        chunk(
            "last",
            json!({"type": "reasoning.text", "signature": "signed"}),
        ),
    ];
    let item = replayed(Wire::Chat, &events).remove(0);
    let block = json!({"type": "reasoning.text", "index": 0, "text": "Hmm", "signature": "signed"});
    assert_eq!(&item["reasoning_opaque"], &json!("last"));
    assert_eq!(&item["reasoning_details"], &json!([block]));
}

#[test]
fn chat_reports_a_full_window_as_cut_off() {
    let end = json!({"choices": [{"finish_reason": "model_context_window_exceeded"}]});
    assert_eq!(decoded(Wire::Chat, &[end]).unwrap().stop, Stop::CutOff);
}

#[test]
fn gemini_reads_past_an_unspecified_reason() {
    let chunk = |text, reason| json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]});
    let reply = decoded(
        Wire::Gemini,
        &[chunk("a", "FINISH_REASON_UNSPECIFIED"), chunk("b", "STOP")],
    )
    .unwrap();
    assert_eq!(reply.message.text.as_str(), "ab");
    assert_eq!(reply.stop, Stop::Finished);
}

#[test]
fn gemini_is_given_an_enum_for_a_const() {
    let schema = |only: Value| json!({"properties": {"const": {"anyOf": [{"items": only}], "default": {"const": 1}}}});
    let tools = [ToolSpec::new(
        "look",
        Effect::Read,
        "Looks.",
        schema(json!({"const": "a"})),
    )];
    let mut request = Request::new("System", &[]);
    request.tools = &tools;
    let fields = gemini::Gemini
        .envelope(&spec(Wire::Gemini), &request)
        .fields;
    assert_eq!(
        fields["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"],
        schema(json!({"enum": ["a"]}))
    );
}
