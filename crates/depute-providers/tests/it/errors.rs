//! How errors are classified, retried and reported.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use depute_catalog::{Catalog, Provider};
use depute_providers::{Credential, Providers};
use depute_testkit::{Reply, Server, Wire, assert_has};
use depute_types::ModelErrorKind::{
    self, Credentials, Overflow, Quota, Rejected, RetriesSpent, UnknownModel,
};
use depute_types::{Progress, Request};
use serde_json::json;

use crate::{Conversation, KEY, model_on, on_every_wire, refusal};

/// How many attempts a request takes if the first gets `first` and the second succeeds.
async fn attempts_after(first: Reply) -> Result<usize, ModelErrorKind> {
    let server = Server::sequence(vec![first, Reply::text("Hi")]);
    let mut conversation = Conversation::new(&server, model_on(Wire::Messages));
    match conversation.ask().await {
        Ok(_) => Ok(server.requests().len()),
        Err(error) => Err(error.kind()),
    }
}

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
        (
            429,
            json!({"status": "RESOURCE_EXHAUSTED", "details": daily}),
            Quota,
        ),
        (401, json!({"type": "CreditsError"}), Quota),
        (402, json!({}), Quota),
        (401, json!({"type": "authentication_error"}), Credentials),
        (
            400,
            json!({"details": [{"reason": "API_KEY_INVALID"}]}),
            Credentials,
        ),
        (
            404,
            json!({"type": "not_found_error", "detail": "model: claude-2"}),
            UnknownModel,
        ),
        (404, json!({"code": "model_not_found"}), UnknownModel),
        (
            404,
            json!({"status": "NOT_FOUND", "detail": "models/gemini-1 is not found"}),
            UnknownModel,
        ),
        (404, json!({"code": "DeploymentNotFound"}), UnknownModel),
        (
            400,
            json!({"detail": "The requested model is not available for integrator x"}),
            UnknownModel,
        ),
        (400, json!({"detail": "Model is unavailable"}), UnknownModel),
        (
            503,
            json!({"detail": "Endpoint is unavailable"}),
            RetriesSpent,
        ),
        (
            429,
            json!({"status": "RESOURCE_EXHAUSTED", "detail": "Your prepayment credits are depleted"}),
            Quota,
        ),
        (
            400,
            json!({"detail": "the input is longer than the context length"}),
            Overflow,
        ),
        (400, json!({"code": "model_not_supported"}), UnknownModel),
        (401, json!({"type": "ModelError"}), UnknownModel),
        (400, json!({"detail": "Prompt is too long"}), Overflow),
        (
            400,
            json!({"detail": "This model's maximum prompt length is 500000"}),
            Overflow,
        ),
        (
            400,
            json!({"detail": "Range of input length should be [1, 262144]"}),
            Overflow,
        ),
        (413, json!({}), Overflow),
        (400, json!({"type": "invalid_request_error"}), Rejected),
        (
            429,
            json!({"type": "rate_limit_error", "detail": "exceeds the limit of 5 a minute"}),
            RetriesSpent,
        ),
        (529, json!({"type": "overloaded_error"}), RetriesSpent),
        (500, json!({}), RetriesSpent),
    ];
    for (status, mut error, kind) in cases {
        error["message"] = format!("You sent {KEY}").into();
        for &wire in Wire::ALL {
            let server = Server::sequence(vec![
                Reply::http(status, json!({"error": error})).header("retry-after-ms", "1"),
            ]);
            let failure = Conversation::new(&server, model_on(wire))
                .ask()
                .await
                .unwrap_err();
            assert_eq!(failure.kind(), kind, "{error}");
            assert_eq!(
                server.requests().len(),
                if kind == RetriesSpent { 8 } else { 1 },
                "{error}"
            );
            assert_has!(failure, model_on(wire), "You sent [key]");
        }
    }
}

#[tokio::test]
async fn the_should_retry_header_makes_a_rejection_transient() {
    let rejection = Reply::http(400, "")
        .header("x-should-retry", "true")
        .header("retry-after", "0");
    assert_eq!(attempts_after(rejection).await, Ok(2));
}

#[tokio::test]
async fn the_should_retry_header_makes_a_server_error_permanent() {
    let error = Reply::http(500, "").header("x-should-retry", "false");
    assert_eq!(attempts_after(error).await, Err(Rejected));
}

#[tokio::test]
async fn retry_after_may_be_a_date() {
    let throttled = Reply::http(429, "").header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT");
    assert_eq!(attempts_after(throttled).await, Ok(2));
}

#[tokio::test]
async fn a_very_long_delay_counts_as_a_spent_quota() {
    let in_header = Reply::http(429, "").header("retry-after", "86400");
    let in_body = Reply::http(
        429,
        json!({"error": {"details": [{"retryDelay": "900.5s"}]}}),
    );
    assert_eq!(attempts_after(in_header).await, Err(Quota));
    assert_eq!(attempts_after(in_body).await, Err(Quota));
}

#[tokio::test]
async fn a_deprecated_model_is_retired_but_a_deprecated_parameter_is_not() {
    for (message, kind) in [
        ("The model `gpt-5.4-mini` has been deprecated", UnknownModel),
        ("gpt-5.4-mini has been deprecated", UnknownModel),
        ("`top_k` has been deprecated for this model", Rejected),
    ] {
        let server = Server::sequence(vec![refusal(400, message)]);
        assert_eq!(
            Conversation::new(&server, model_on(Wire::Responses))
                .ask()
                .await
                .unwrap_err()
                .kind(),
            kind
        );
    }
}

#[tokio::test]
async fn a_wrong_address_is_named_and_is_no_unknown_model() {
    let replies: [fn(&str) -> Reply; _] = [
        |_| {
            Reply::http(
                404,
                json!({"type": "error", "error": {"type": "not_found_error", "message": "Not Found"}}),
            )
        },
        |_| {
            Reply::http(
                404,
                json!({"error": {"status": "NOT_FOUND", "message": "Requested entity was not found."}}),
            )
        },
        |_| Reply::http(404, ""),
        |_| Reply::http(405, "Method Not Allowed"),
        |path| refusal(404, &format!("Invalid URL (POST {path})")),
        |_| Reply::http(404, "<html><a href=/models>Our models</a></html>"),
        |_| {
            Reply::http(200, "<html>Welcome</html>")
                .header("content-type", "text/html; charset=utf-8")
        },
    ];
    for reply in replies {
        on_every_wire(async |wire| {
            let server = Server::start(move |request| reply(&request.path));
            let error = Conversation::new(&server, model_on(wire))
                .ask()
                .await
                .unwrap_err();
            let [request] = &server.requests()[..] else {
                panic!("{error}")
            };
            assert_eq!(error.kind(), Rejected, "{error}");
            assert_has!(
                error,
                format!("{}{}", server.url(), request.path.replace("?alt=sse", "")),
                "base_url"
            );
        })
        .await;
    }
}

#[tokio::test]
async fn a_rejected_key_names_every_variable_that_may_have_given_it() {
    let server = Server::sequence(vec![refusal(401, "Expired")]);
    let error = Conversation::new(&server, "azure/mine")
        .ask()
        .await
        .unwrap_err();
    assert_has!(
        error,
        "set AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN, or run `depute login azure`"
    );
}

#[tokio::test]
async fn openrouter_shows_the_error_from_behind_it() {
    let raw = r#"{"error":{"message":"tools.0.name: too long"}}"#;
    let error =
        json!({"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}});
    for reply in [
        Reply::http(400, json!({"error": error})),
        crate::events(&[json!({"error": error})]),
    ] {
        let server = Server::sequence(vec![reply]);
        assert_has!(
            Conversation::new(&server, "openrouter/a/b")
                .ask()
                .await
                .unwrap_err(),
            "name: too long"
        );
    }
}

#[tokio::test]
async fn an_unknown_certificate_authority_gets_one_attempt() {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = Arc::new(
        config
            .with_single_cert(vec![own.cert.der().clone()], key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connections = Arc::new(AtomicUsize::new(0));
    let mut catalog = Catalog::bundled();
    let counted = connections.clone();
    let address = format!("https://{}", listener.local_addr().unwrap());
    catalog.insert(Provider::new("lab", address, depute_types::Wire::Chat));
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            counted.fetch_add(1, SeqCst);
            let _ = rustls::ServerConnection::new(config.clone())
                .unwrap()
                .complete_io(&mut socket);
        }
    });
    let spec = catalog.spec(&"lab/x".parse().unwrap()).unwrap();
    assert_has!(
        Conversation::on(&(Providers::new(catalog), spec))
            .ask()
            .await
            .unwrap_err(),
        "SSL_CERT_FILE"
    );
    assert_eq!(connections.load(SeqCst), 1);
}

/// Passes connections on to `server`. Once `hangs_up` is set, the next request on an open one is answered by closing it.
fn closing_proxy(server: &Server, hangs_up: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let address = server.url().trim_start_matches("http://").to_owned();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut upstream = TcpStream::connect(&address).unwrap();
            let mut replies = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut replies.0, &mut replies.1));
            let hangs_up = hangs_up.clone();
            thread::spawn(move || {
                let mut buffer = [0; 8192];
                while let Ok(count @ 1..) = client.read(&mut buffer)
                    && !hangs_up.swap(false, SeqCst)
                {
                    upstream.write_all(&buffer[..count]).unwrap();
                }
                client.shutdown(Shutdown::Both)
            });
        }
    });
    url
}

#[tokio::test]
async fn a_connection_that_the_server_closed_is_tried_again_without_a_wait() {
    let server = Server::start(|_| Reply::text("Hi"));
    let hangs_up = Arc::new(AtomicBool::new(false));
    let mut catalog = Catalog::bundled();
    let spec = catalog
        .spec(&model_on(Wire::Messages).parse().unwrap())
        .unwrap();
    let mut provider = catalog.provider("anthropic").unwrap().clone();
    provider.set_base_url(closing_proxy(&server, hangs_up.clone()));
    catalog.insert(provider);
    let providers = Providers::new(catalog).with_credential("anthropic", Credential::key(KEY));
    let mut conversation = Conversation::on(&(providers, spec));

    conversation.ask().await.unwrap();
    hangs_up.store(true, SeqCst);
    let waits = AtomicUsize::new(0);
    let count_waits = |progress: Progress<'_>| {
        waits.fetch_add(matches!(progress, Progress::Waiting(..)).into(), SeqCst);
    };
    let mut request = Request::new("System", &conversation.history);
    request.progress = &count_waits;
    conversation.model.reply(request).await.unwrap();
    assert_eq!((waits.load(SeqCst), hangs_up.load(SeqCst)), (0, false));
}

#[tokio::test]
async fn words_of_ours_that_an_error_echoes_do_not_decide_its_class() {
    let long = "The log of last night says that the prompt is too long, and we must find out why. "
        .repeat(4);
    let error =
        |message: String| json!({"error": {"type": "invalid_request_error", "message": message}});
    let overflow =
        "This model's maximum context length is 8192 tokens. However, you requested more.";
    for (task, body, kind) in [
        (
            "Fix rate_limit in api.py",
            error("invalid value: Fix rate_limit in api.py".into()),
            Rejected,
        ),
        (
            "go",
            error("tools.3.name: mcp__api__rate_limit is taken".into()),
            Rejected,
        ),
        (
            "insufficient_quota",
            error("Invalid value: 'insufficient_quota'.".into()),
            Rejected,
        ),
        (
            &long,
            error(format!("Invalid text: {}…", &long[..100])),
            Rejected,
        ),
        (
            "go",
            json!({"detail": [{"msg": "Field required", "input": "invalid_api_key"}]}),
            Rejected,
        ),
        (
            &long,
            error(format!("\"{long}\" is not of type 'array'")),
            Rejected,
        ),
        (
            "Fix context_length_exceeded in api.py",
            error("Bad [input_value='Fix context_length_exceeded...i.py']".into()),
            Rejected,
        ),
        (
            "too long",
            error("prompt is too long: 210000 tokens > 200000 maximum".into()),
            Overflow,
        ),
        (
            overflow,
            error(format!("BadRequestError: OpenAIException - {overflow}")),
            Overflow,
        ),
        // An agent may have read the very words that its provider then uses.
        (
            &long,
            error("prompt is too long: 210000 tokens > 200000 maximum".into()),
            Overflow,
        ),
        (
            &long,
            error("Upstream error: prompt is too long".into()),
            Overflow,
        ),
        (overflow, error(overflow.into()), Overflow),
    ] {
        let server = Server::sequence(vec![Reply::http(400, &body), Reply::text("Hi")]);
        let mut conversation = Conversation::new(&server, model_on(Wire::Messages));
        conversation.history[0] = Arc::new(depute_types::Message::User(task.into()));
        assert_eq!(conversation.ask().await.unwrap_err().kind(), kind, "{body}");
    }
}

#[tokio::test]
async fn a_usage_limit_says_when_it_ends_only_if_the_provider_does() {
    let in_an_hour = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3630;
    let daily = json!([{"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "5s"}]);
    let refused = |error| Reply::http(429, json!({"error": error}));
    for (reply, minutes) in [
        (
            refused(json!({"type": "usage_limit_reached", "resets_at": in_an_hour})),
            Some(60),
        ),
        (
            refused(json!({"type": "rate_limit_error"})).header("retry-after", "600"),
            Some(10),
        ),
        (refused(json!({"code": "insufficient_quota"})), None),
        (refused(json!({"details": daily})), None),
    ] {
        let server = Server::sequence(vec![reply]);
        let error = Conversation::new(&server, model_on(Wire::Responses))
            .ask()
            .await
            .unwrap_err();
        assert_eq!(
            (
                error.kind(),
                error.ends_in().map(|time| time.as_secs() / 60)
            ),
            (Quota, minutes)
        );
    }
}
