use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::host;

fn read() -> Reply {
    Reply::call("read_file", json!({"path": "notes.txt"})).thinking()
}

#[tokio::test]
async fn the_defaults_are_checked_as_a_run_would_choose_them() {
    let server = Server::start(|request| match request.turn() {
        _ if request.model.contains("haiku-4-5") => {
            Reply::http(404, json!({"error": {"message": "model: it"}}))
        }
        0 => read().usage(1000, 0, 0),
        _ => Reply::echo().usage(1000, 0, 0),
    });
    let checks = host(&World::new().with_anthropic(&server))
        .check_default_models()
        .await;
    let seen = Vec::from_iter(
        checks
            .iter()
            .map(|it| (&*it.model, it.ok, it.warnings.len())),
    );
    assert_eq!(
        seen,
        [
            ("anthropic/claude-sonnet-5-5", true, 0),
            ("anthropic/claude-haiku-5-5", true, 1)
        ]
    );
    assert_eq!(
        (checks[0].usage.cost_usd, server.requests().len()),
        (Some(0.004), 5)
    );
}

#[tokio::test]
async fn a_check_counts_an_attempt_that_failed() {
    let replies = [read().failed(), read(), Reply::echo()].map(|reply| reply.usage(1000, 0, 0));
    let server = Server::sequence(replies.into());
    let check = host(&World::new().with_anthropic(&server))
        .check_model("sonnet")
        .await;
    assert_eq!((check.ok, check.usage.input_tokens), (true, 3000));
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
            "3 attempts failed: check the server at 127.0.0.1",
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
            vec![read()],
            "the request with the tool's result",
            "no answer",
        ),
        (
            vec![read(), Reply::http(400, "Bad role")],
            "the request with the tool's result",
            "Bad role",
        ),
    ] {
        let server = Server::sequence(replies);
        let check = host(&World::new().with_anthropic(&server))
            .check_model("sonnet")
            .await;
        assert!(!check.ok);
        assert_has!(check.error.unwrap(), step, fix);
    }
    assert_has!(
        host(&World::new())
            .check_model("openai/gpt-5")
            .await
            .error
            .unwrap(),
        "setting up",
        "OPENAI_API_KEY"
    );
}
