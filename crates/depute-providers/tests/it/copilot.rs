//! GitHub tokens, and the hosts that serve their accounts.

use depute_catalog::Catalog;
use depute_providers::{Credential, Providers};
use depute_testkit::{Reply, Server, assert_has};
use depute_types::ModelSpec;
use futures_util::future::join_all;
use serde_json::json;

use crate::Conversation;

fn copilot(github: &Server, usual_host: &Server, credential: Credential) -> (Providers, ModelSpec) {
    let mut catalog = Catalog::bundled();
    let mut provider = catalog.provider("github-copilot").unwrap().clone();
    let sign_in = provider.sign_in.as_mut().unwrap();
    sign_in.url = github.url().into();
    sign_in.base_url = Some(usual_host.url().into());
    provider.base_url = usual_host.url().into();
    catalog.insert(provider);
    let spec = catalog
        .spec(&"github-copilot/claude-haiku-4.5".parse().unwrap())
        .unwrap();
    (
        Providers::new(catalog).with_credential("github-copilot", credential),
        spec,
    )
}

#[tokio::test]
async fn the_github_token_goes_as_it_is_to_the_host_of_its_account() {
    for credential in [
        Credential::bearer("gho_decoy"),
        Credential::key("gho_decoy"),
    ] {
        let own = Server::sequence(vec![Reply::text("Hi")]);
        let usual = Server::sequence(vec![Reply::http(403, "")]);
        let account = json!({"endpoints": {"api": own.url()}});
        let github = Server::start(move |request| match request.path.as_str() {
            "/copilot_internal/user" => Reply::http(200, &account),
            _ => Reply::http(404, "Not Found"),
        });
        let source = copilot(&github, &usual, credential);
        join_all((0..8).map(async |_| Conversation::on(&source).ask().await.unwrap())).await;
        assert_eq!(github.requests().len(), 1);
        assert_eq!(own.requests().len(), 8);
        assert_eq!(
            own.requests()[0].header("authorization"),
            "Bearer gho_decoy"
        );
    }
}

#[tokio::test]
async fn an_account_that_names_no_host_has_the_usual_one() {
    for reply in [Reply::http(200, "{}"), Reply::http(404, "Not Found")] {
        let github = Server::sequence(vec![reply]);
        let usual = Server::sequence(vec![Reply::text("Hi")]);
        Conversation::on(&copilot(&github, &usual, Credential::bearer("gho_decoy")))
            .ask()
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn a_kind_of_token_that_cannot_work_is_named_and_goes_nowhere() {
    for (token, kind) in [
        ("ghp_decoy", "classic"),
        ("github_pat_decoy", "fine-grained"),
    ] {
        let server = Server::sequence(vec![Reply::http(500, "")]);
        let error = Conversation::on(&copilot(&server, &server, Credential::key(token)))
            .ask()
            .await
            .unwrap_err();
        assert_has!(error, kind, "gho_");
        assert!(server.requests().is_empty() && !error.to_string().contains("decoy"));
    }
}
