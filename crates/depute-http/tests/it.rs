//! The shared client setup, redaction and sign-in callback, against loopback servers.

#![allow(clippy::unwrap_used)]

use std::{error::Error, io};

use depute_http::{
    Callback, CallbackError, ClientOptions, authenticated_client, is_loopback, parse_http_url,
    redact_secrets, root_cause,
};
use depute_testkit::{Reply, Server};
use reqwest::{Response, Url};
use tokio::net::TcpStream;

async fn get(url: &str) -> Response {
    let url = Url::parse(url).unwrap();
    let client = authenticated_client(&url).build().unwrap();
    client.get(url).send().await.unwrap()
}

fn redirect_to(location: &str) -> Reply {
    Reply::http(307, "").header("location", location)
}

#[test]
fn only_http_and_https_urls_parse() {
    for text in ["http://example.com", "HTTPS://example.com/a?b"] {
        assert!(parse_http_url(text).is_some(), "{text}");
    }
    for text in ["", "example.com", "example.com:80", "file:///a", "ftp://a"] {
        assert_eq!(parse_http_url(text), None, "{text}");
    }
}

#[test]
fn loopback_hosts_are_recognized_without_a_lookup() {
    for (host, expected) in [
        ("localhost", true),
        ("127.0.0.1", true),
        ("127.8.9.10:80", true),
        ("[::1]", true),
        ("localhost.example.com", false),
        ("192.0.2.1", false),
    ] {
        let url = Url::parse(&format!("http://{host}/")).unwrap();
        assert_eq!(is_loopback(&url), expected, "{host}");
    }
}

#[test]
fn options_follow_the_scheme_and_the_host() {
    let options = |url: &str| ClientOptions::for_url(&url.parse().unwrap());
    let remote = options("https://example.com");
    assert!(remote.supports_https && !remote.bypasses_proxy);
    let local = options("http://localhost");
    assert!(!local.supports_https && local.bypasses_proxy);
}

#[tokio::test]
async fn requests_name_depute_as_their_user_agent() {
    let server = Server::start(|_| Reply::http(200, ""));
    get(server.url()).await;
    let expected = concat!("depute/", env!("CARGO_PKG_VERSION"));
    assert_eq!(server.requests()[0].header("user-agent"), expected);
}

#[tokio::test]
async fn a_redirect_within_the_origin_is_followed() {
    let server = Server::start(|request| match request.path.as_str() {
        "/moved" => Reply::http(200, "Here"),
        _ => redirect_to("/moved"),
    });
    assert_eq!(get(server.url()).await.text().await.unwrap(), "Here");
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_not_followed() {
    let elsewhere = Server::start(|_| Reply::http(200, ""));
    let server = Server::sequence(vec![redirect_to(elsewhere.url())]);
    assert_eq!(get(server.url()).await.status(), 307);
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_loop_ends_after_five_requests() {
    let server = Server::start(|_| redirect_to("/again"));
    assert_eq!(get(server.url()).await.status(), 307);
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn no_part_of_a_secret_is_left() {
    let headers = ["s=abcdefg; b=abcdefghij", "Bearer token-1", "true"];
    let message = "abcdefghij, abcdefg and k9 are no Bearer like token-1, true";
    assert_eq!(
        redact_secrets(message, Some("k9"), headers),
        "[key], [key] and [key] are no Bearer like [key], true"
    );
}

#[test]
fn an_empty_key_redacts_nothing() {
    assert_eq!(redact_secrets("Not found", Some(""), []), "Not found");
    assert_eq!(
        redact_secrets("max_tokens exceeds x.", Some("x"), []),
        "max_tokens exceeds [key]."
    );
}

#[test]
fn the_root_cause_is_the_innermost_source() {
    #[derive(Debug, thiserror::Error)]
    #[error("wrapper")]
    struct Wrapper(#[source] Box<dyn Error>);

    let cause = io::Error::other("cause");
    assert_eq!(root_cause(&cause).to_string(), "cause");
    let wrapped = Wrapper(Wrapper(cause.into()).into());
    assert_eq!(root_cause(&wrapped).to_string(), "cause");
}

#[tokio::test]
async fn only_the_request_with_the_path_and_the_state_ends_the_wait() {
    let callback = Callback::listen(0, "/back").await.unwrap();
    let browser = async {
        let _idle = TcpStream::connect(callback.url().authority())
            .await
            .unwrap();
        let mut statuses = Vec::new();
        for target in [
            "/back?state=other",
            "/icon?state=ours",
            "/back?state=ours&code=1",
        ] {
            let url = callback.url().join(target).unwrap();
            statuses.push(get(url.as_str()).await.status());
        }
        statuses
    };
    let (redirect, statuses) = tokio::join!(callback.wait_for_redirect("ours"), browser);
    assert_eq!(redirect.unwrap().query(), Some("state=ours&code=1"));
    assert_eq!(statuses, [400, 400, 200]);
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let first = Callback::listen(0, "/back").await.unwrap();
    let taken = first.url().port().unwrap();
    let error = Callback::listen(taken, "/back").await.unwrap_err();
    assert!(matches!(error, CallbackError::PortUnavailable { port, .. } if port == taken));
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_a_browser_ends_after_ten_minutes() {
    let callback = Callback::listen(0, "/back").await.unwrap();
    let start = tokio::time::Instant::now();
    let error = callback.wait_for_redirect("ours").await.unwrap_err();
    assert!(matches!(error, CallbackError::TimedOut));
    assert_eq!(start.elapsed().as_secs(), 600);
}
