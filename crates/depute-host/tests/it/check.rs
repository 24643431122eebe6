//! `Host::check_model` and `Host::check_default_models`.

use depute_host::ModelCheck;
use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::host;

fn read_call() -> Reply {
    Reply::call("read_file", json!({"path": "notes.txt"})).thinking()
}

/// Checks a model that gives these replies.
async fn check_with(replies: Vec<Reply>) -> ModelCheck {
    let server = Server::sequence(replies);
    let world = World::new().with_anthropic(&server);
    host(&world).check_model("sonnet").await
}

#[tokio::test]
async fn the_defaults_are_checked_as_a_run_would_choose_them() {
    let server = Server::start(|request| {
        if request.model.contains("haiku-4-5") {
            Reply::http(404, json!({"error": {"message": "model: it"}}))
        } else if request.turn() == 0 {
            read_call().usage(1000, 0, 0)
        } else {
            Reply::echo().usage(1000, 0, 0)
        }
    });
    let world = World::new().with_anthropic(&server);

    let checks = host(&world).check_default_models().await;

    assert_eq!(checks.len(), 2);
    assert!(checks.iter().all(|check| check.ok));
    assert_eq!(checks[0].model, "anthropic/claude-sonnet-5-5");
    assert_eq!(checks[0].warnings.len(), 0);
    assert_eq!(checks[0].usage.cost_usd, Some(0.004));
    assert_eq!(checks[1].model, "anthropic/claude-haiku-5-5");
    assert_eq!(checks[1].warnings.len(), 1);
    assert_eq!(server.requests().len(), 5);
}

#[tokio::test]
async fn a_check_counts_an_attempt_that_failed() {
    let replies = [read_call().failed(), read_call(), Reply::echo()];
    let check = check_with(replies.map(|reply| reply.usage(1000, 0, 0)).into()).await;
    assert!(check.ok);
    assert_eq!(check.usage.input_tokens, 3000);
}

#[tokio::test]
async fn a_check_names_the_step_that_failed_and_the_fix() {
    let busy = Reply::http(503, "Down").header("retry-after-ms", "1");
    for (replies, step, fix) in [
        (
            vec![Reply::http(401, World::KEY)],
            "the first request: HTTP 401: [key]",
            "ANTHROPIC_API_KEY",
        ),
        (
            vec![busy],
            "the first request: HTTP 503",
            "3 attempts failed: check the server at 127.0.0.1:",
        ),
        (
            vec![Reply::text("<tool_call>{}</tool_call>")],
            "the tool call",
            "--jinja",
        ),
        (
            vec![Reply::default().and_call("read_file", "{broken")],
            "the tool call",
            "broken arguments",
        ),
        (
            vec![Reply::call("bogus", json!({}))],
            "the tool call",
            "wrong name",
        ),
        (
            vec![read_call()],
            "the request with the tool's result",
            "no answer",
        ),
        (
            vec![read_call(), Reply::http(400, "Bad role")],
            "the request with the tool's result",
            "Bad role",
        ),
    ] {
        let check = check_with(replies).await;
        assert!(!check.ok);
        assert_has!(check.error.unwrap(), step, fix);
    }
}

#[tokio::test]
async fn a_check_without_a_key_names_the_variable() {
    let check = host(&World::new()).check_model("openai/gpt-5").await;
    assert_has!(check.error.unwrap(), "setting up", "OPENAI_API_KEY");
}
