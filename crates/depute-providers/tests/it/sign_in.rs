use std::{io::Write, net::TcpStream};

use depute_catalog::Catalog;
use depute_providers::Providers;
use depute_testkit::{Reply, Server, assert_has};
use reqwest::Url;
use serde_json::{Value, json};

#[tokio::test]
async fn a_chatgpt_grant_that_calls_no_model_is_refused() {
    let sign_in = async |scope: &str| {
        let tokens = json!({"access_token": "a", "refresh_token": "r", "scope": scope});
        let (server, catalog) = (
            Server::start(move |_| Reply::http(200, &tokens)),
            Catalog::bundled(),
        );
        let mut sign_in = catalog
            .provider("openai-codex")
            .unwrap()
            .sign_in
            .clone()
            .unwrap();
        (sign_in.url, sign_in.callback_port) = (server.url().to_owned(), 0);
        let browser = |address: &str| {
            let query = Value::from_iter(Url::parse(address).unwrap().query_pairs());
            let [back, state] = ["redirect_uri", "state"].map(|name| query[name].as_str().unwrap());
            let mut visit = TcpStream::connect(Url::parse(back).unwrap().authority()).unwrap();
            write!(
                visit,
                "GET /auth/callback?code=c&client_id=i&state={state} HTTP/1.1\r\n\r\n"
            )
            .unwrap();
        };
        Providers::new(catalog)
            .sign_in_to_chatgpt(&sign_in, browser)
            .await
    };
    assert!(sign_in("openid chatgpt.tokens.use.direct").await.is_ok());
    assert_has!(sign_in("openid").await.unwrap_err(), "did not grant");
}
