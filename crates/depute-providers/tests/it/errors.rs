use depute_testkit::{Reply, Server, Wire, assert_has};
use depute_types::ModelErrorKind::{Credentials, Overflow, Quota, Rejected, RetriesSpent, UnknownModel};
use serde_json::json;

use crate::{Conversation, KEY, model_on};

#[tokio::test]
async fn each_error_is_classified_on_every_wire_and_never_holds_the_key() {
    let daily = json!([{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]);
    let cases = [
        (
            429,
            json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
            Quota,
        ),
        (429, json!({"code": "insufficient_quota"}), Quota),
        (429, json!({"type": "usage_limit_reached"}), Quota),
        (429, json!({"type": "GoUsageLimitError"}), Quota),
        (429, json!({"status": "RESOURCE_EXHAUSTED", "details": daily}), Quota),
        (401, json!({"type": "CreditsError"}), Quota),
        (402, json!({}), Quota),
        (401, json!({"type": "authentication_error"}), Credentials),
        (400, json!({"details": [{"reason": "API_KEY_INVALID"}]}), Credentials),
        (404, json!({"type": "not_found_error"}), UnknownModel),
        (404, json!({"code": "model_not_found"}), UnknownModel),
        (404, json!({"status": "NOT_FOUND"}), UnknownModel),
        (400, json!({"code": "model_not_supported"}), UnknownModel),
        (401, json!({"type": "ModelError"}), UnknownModel),
        (400, json!({"detail": "Prompt is too long"}), Overflow),
        (400, json!({"detail": "This model's maximum prompt length is 500000"}), Overflow),
        (400, json!({"detail": "Range of input length should be [1, 262144]"}), Overflow),
        (413, json!({}), Overflow),
        (400, json!({"type": "invalid_request_error"}), Rejected),
        (429, json!({"type": "rate_limit_error", "detail": "exceeds the limit of 5 a minute"}), RetriesSpent),
        (529, json!({"type": "overloaded_error"}), RetriesSpent),
        (500, json!({}), RetriesSpent),
    ];
    for (status, mut error, kind) in cases {
        error["message"] = format!("You sent {KEY}").into();
        for &wire in Wire::ALL {
            let server = Server::sequence(vec![
                Reply::http(status, json!({"error": error})).header("retry-after-ms", "1"),
            ]);
            let failure = Conversation::new(&server, model_on(wire)).ask().await.unwrap_err();
            assert_eq!(
                (failure.kind(), server.requests().len()),
                (kind, if kind == RetriesSpent { 8 } else { 1 }),
                "{error}"
            );
            assert_has!(failure, model_on(wire), "You sent [key]");
        }
    }
}

#[tokio::test]
async fn the_server_has_the_last_word_on_retrying() {
    let attempts = async |first: Reply| {
        let server = Server::sequence(vec![first, Reply::text("Hi")]);
        Conversation::new(&server, model_on(Wire::Messages))
            .ask()
            .await
            .map(|_| server.requests().len())
            .map_err(|it| it.kind())
    };
    assert_eq!(
        attempts(Reply::http(400, "").header("x-should-retry", "true").header("retry-after", "0")).await,
        Ok(2)
    );
    assert_eq!(attempts(Reply::http(500, "").header("x-should-retry", "false")).await, Err(Rejected));
    assert_eq!(
        attempts(Reply::http(429, "").header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")).await,
        Ok(2)
    );
    assert_eq!(attempts(Reply::http(429, "").header("retry-after", "86400")).await, Err(Quota));
    assert_eq!(
        attempts(Reply::http(429, json!({"error": {"details": [{"retryDelay": "900.5s"}]}}))).await,
        Err(Quota)
    );
}
