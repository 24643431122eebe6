//! "Sign in with ChatGPT".

use std::{io::Write, net::TcpStream};

use depute_catalog::Catalog;
use depute_providers::{ChatGptTokens, Providers, Registration, SignInError};
use depute_testkit::{Reply, Server, assert_has};
use reqwest::Url;
use serde_json::{Value, json};

/// Stands in for a user who approves the sign-in at `address`.
fn approve(address: &str) {
    let query: Value = Url::parse(address).unwrap().query_pairs().collect();
    let callback = Url::parse(query["redirect_uri"].as_str().unwrap()).unwrap();
    let state = query["state"].as_str().unwrap();
    let mut stream = TcpStream::connect(callback.authority()).unwrap();
    let target = format!("/auth/callback?code=c&client_id=i&state={state}");
    write!(stream, "GET {target} HTTP/1.1\r\n\r\n").unwrap();
}

async fn sign_in_granting(scope: &str) -> Result<ChatGptTokens, SignInError> {
    let tokens = json!({"access_token": "a", "refresh_token": "r", "scope": scope});
    let server = Server::start(move |_| Reply::http(200, &tokens));
    let catalog = Catalog::bundled();
    let provider = catalog.provider("openai-codex").unwrap();
    let mut sign_in = provider.sign_in.clone().unwrap();
    sign_in.url = server.url().to_owned();
    sign_in.callback_port = 0;
    let registration = Registration::new().unwrap();
    Providers::new(catalog)
        .sign_in_to_chatgpt_as(&registration, &sign_in, approve)
        .await
}

#[tokio::test]
async fn a_grant_with_the_model_scope_yields_tokens() {
    let tokens = sign_in_granting("openid chatgpt.tokens.use.direct")
        .await
        .unwrap();
    assert_eq!(tokens.client_id, "i");
    assert_eq!(tokens.access_token, "a");
    assert_eq!(tokens.refresh_token, "r");
}

#[tokio::test]
async fn a_grant_without_the_model_scope_is_refused() {
    assert_has!(
        sign_in_granting("openid").await.unwrap_err(),
        "did not grant"
    );
}

#[test]
fn a_new_installation_has_a_random_uuid() {
    let id = Registration::new().unwrap().host_id;
    assert_eq!(uuid::Uuid::parse_str(&id).unwrap().get_version_num(), 4);
    assert_ne!(id, Registration::new().unwrap().host_id);
}
