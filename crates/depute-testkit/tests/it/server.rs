//! The scripted server, given handwritten requests.

use depute_testkit::{Reply, Server, Wire, assert_has};
use serde_json::{Value, json};

const CHAT_PATH: &str = "/chat/completions";

/// Posts `body`, and returns the response's status and text.
async fn post(server: &Server, path: &str, body: &Value) -> (u16, String) {
    let url = depute_http::parse_http_url(&format!("{}{path}", server.url())).unwrap();
    let client = depute_http::authenticated_client(&url).build().unwrap();
    let request = client.post(url).header("anthropic-version", "2023-06-01");
    let response = request.body(body.to_string()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

fn chat(messages: &[&Value]) -> Value {
    let options = json!({"include_usage": true});
    json!({"model": "m", "stream": true, "stream_options": options, "messages": messages})
}

fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

/// The path and the body of a request with the prompt "System" and the task "Task".
fn request_on(wire: Wire) -> (&'static str, Value) {
    let task = message("user", "Task");
    match wire {
        Wire::Chat => (CHAT_PATH, chat(&[&message("system", "System"), &task])),
        Wire::Messages => (
            "/v1/messages",
            json!({
                "model": "m", "stream": true, "max_tokens": 9, "system": [{"text": "System"}],
                "messages": [{"role": "user", "content": [{"type": "text", "text": "Task"}]}],
            }),
        ),
        Wire::Responses => (
            "/responses",
            json!({
                "model": "m", "stream": true, "store": false, "prompt_cache_key": "k",
                "input": [message("developer", "System"), task],
            }),
        ),
        Wire::Gemini => (
            "/v1beta/models/m:streamGenerateContent?alt=sse",
            json!({
                "systemInstruction": {"parts": [{"text": "System"}]},
                "contents": [{"role": "user", "parts": [{"text": "Task"}]}],
            }),
        ),
    }
}

/// Asserts that a Chat request is rejected, for this reason alone.
async fn assert_rejected(body: &Value, reason: &str) {
    let server = Server::sequence(vec![Reply::text("Hi")]);
    let (status, _) = post(&server, CHAT_PATH, body).await;
    assert_eq!(server.take_violations(), [reason]);
    assert_eq!(status, 400);
}

#[tokio::test]
async fn a_request_has_one_form_on_every_wire() {
    for &wire in Wire::ALL {
        let server = Server::sequence(vec![Reply::text("Hello").in_pieces(9)]);
        let (path, body) = request_on(wire);
        let (_, events) = post(&server, path, &body).await;
        assert_has!(events, "data: ", "Hello");
        let request = &server.requests()[0];
        assert_eq!(request.wire, Some(wire));
        assert_eq!(request.model, "m");
        assert_eq!(request.system, "System");
        assert_eq!(request.user_texts(), ["Task"]);
    }
}

#[tokio::test]
async fn a_history_that_a_service_would_reject_is_rejected() {
    let user = message("user", "Task");
    let result = json!({"role": "tool", "tool_call_id": "c", "content": "Seen"});
    let call = |arguments: &str| {
        let call = json!({"id": "c", "function": {"name": "look", "arguments": arguments}});
        json!({"role": "assistant", "content": "", "tool_calls": [call]})
    };
    for (body, reason) in [
        (chat(&[]), "the history must start with a user message"),
        (
            chat(&[&user, &message("assistant", "Hi")]),
            "the history ends with a reply",
        ),
        (
            chat(&[&user, &message("assistant", " "), &user]),
            "an empty reply is in the history",
        ),
        (chat(&[&user, &result]), "a result has no call"),
        (chat(&[&user, &call("{}"), &user]), "a call has no result"),
        (
            chat(&[&user, &call("[]"), &result]),
            "a call's arguments are not an object",
        ),
    ] {
        assert_rejected(&body, reason).await;
    }
}

#[tokio::test]
async fn a_tool_that_a_service_would_reject_is_rejected() {
    for (name, schema, reason) in [
        (
            "a.b",
            json!({"properties": {}}),
            "a tool's name is not valid",
        ),
        (
            "look",
            json!({"anyOf": []}),
            "a schema combines at its root",
        ),
        ("look", json!({}), "a schema has no properties"),
        (
            "look",
            json!({"properties": {"$top": {}}}),
            "an argument's name is not valid",
        ),
        (
            "look",
            json!({"properties": {"a": {"type": "array"}}}),
            "an array has no items",
        ),
        (
            "look",
            json!({"properties": {"a": {"$ref": "#/b"}}}),
            "a reference leads nowhere",
        ),
    ] {
        let mut body = chat(&[&message("user", "Task")]);
        body["tools"] = json!([{"function": {"name": name, "parameters": schema}}]);
        assert_rejected(&body, reason).await;
    }
}

#[tokio::test]
#[should_panic(expected = "the server rejected requests")]
async fn a_rejection_that_nobody_looked_at_fails_the_test() {
    let server = Server::sequence(vec![Reply::text("Hi")]);
    post(&server, CHAT_PATH, &chat(&[])).await;
}

#[tokio::test]
async fn a_path_of_no_wire_gets_a_plain_response() {
    let server = Server::sequence(vec![Reply::http(418, "Tea")]);
    assert_eq!(
        post(&server, "/token", &Value::Null).await,
        (418, "Tea".into())
    );
    assert_eq!(server.requests()[0].wire, None);
}

#[tokio::test]
async fn a_reply_can_wait_for_requests_to_overlap() {
    let server = Server::sequence(vec![Reply::text("Hi").once_live(2)]);
    let (path, body) = request_on(Wire::Chat);
    tokio::join!(post(&server, path, &body), post(&server, path, &body));
    assert_eq!(server.peak(), 2);
}

#[tokio::test]
async fn a_cached_prefix_is_billed_at_a_tenth() {
    let server = Server::sequence(vec![Reply::text("Hi")]).caching();
    let body = chat(&[&message("user", &"long ".repeat(2000))]);
    post(&server, CHAT_PATH, &body).await;
    let first = server.billed();
    post(&server, CHAT_PATH, &body).await;
    assert!((server.billed() / first - 1.1).abs() < 1e-9);
}
