//! The client against mock servers: a Python program, and a loopback HTTP server.

#![allow(clippy::unwrap_used)]

mod answers;

use std::{
    collections::HashMap,
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use depute_mcp_client::{Error, Listed, Program, Remote, Server, SignInStore};
use depute_testkit::{Reply, Request, World, assert_has, is_locked, wait_until};
use depute_types::{Effect, RunId, ToolContext, ToolOutput, ToolSpec};
use parking_lot::Mutex;
use serde_json::{Value, json};

fn server(world: &World, more: &[&str], seconds: u64) -> Server {
    let arguments = world
        .mcp_server("docs")
        .into_iter()
        .chain(more.iter().map(|&it| it.into()));
    let mut program = Program::new("python3", arguments, &world.project);
    program.environment = world
        .variables()
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    Server::with_timeout("docs", program, Duration::from_secs(seconds))
}

async fn call(server: &Server, tool: &str, arguments: Value) -> Result<ToolOutput, String> {
    let members = server
        .tools()
        .await
        .map_err(|error| error.to_string())?
        .members;
    let (tool, _) = members
        .iter()
        .find(|(_, spec)| spec.name == format!("mcp__docs__{tool}"))
        .unwrap();
    let mut context = ToolContext::new(RunId::new("run"), "tester");
    context.takes_images = true;
    tool.call(arguments, &context)
        .await
        .map_err(|error| error.to_string())
}

/// What the mock server offers.
async fn listed() -> Listed {
    server(&World::new(), &[], 30).tools().await.unwrap()
}

fn spec<'a>(listed: &'a Listed, name_end: &str) -> &'a ToolSpec {
    let mut specs = listed.members.iter().map(|(_, spec)| spec);
    specs.find(|spec| spec.name.ends_with(name_end)).unwrap()
}

#[tokio::test]
async fn only_a_tool_that_says_so_is_read_only() {
    let listed = listed().await;
    assert_eq!(spec(&listed, "echo").effect, Effect::Read);
    assert_eq!(spec(&listed, "write").effect, Effect::Execute);
    let read_only = listed
        .members
        .iter()
        .filter(|(_, spec)| spec.effect == Effect::Read);
    assert_eq!(read_only.count(), 1);
}

#[tokio::test]
async fn no_name_is_longer_than_providers_take() {
    assert!(
        listed()
            .await
            .members
            .iter()
            .all(|(_, spec)| spec.name.len() <= 64)
    );
}

#[tokio::test]
async fn references_in_a_schema_are_inlined() {
    let tree =
        json!({"type": "object", "properties": {"kids": {"type": "array", "items": {}}, "up": {}}});
    let expected = json!({"type": "object", "properties": {"a": tree, "b": {}}});
    assert_eq!(spec(&listed().await, "tangled").parameters, expected);
}

#[tokio::test]
async fn an_unusable_tool_is_left_out_with_a_warning() {
    let listed = listed().await;
    assert_eq!(listed.members.len(), 12);
    assert_has!(
        listed.warnings.join("\n"),
        "`odata`",
        "`$top`",
        "`invalid`",
        "`bare`",
        "it has no name"
    );
}

#[tokio::test]
async fn a_renamed_tool_is_called_by_its_own_name() {
    let world = World::new();
    let output = call(&server(&world, &[], 30), "dotted_name", json!({})).await;
    assert_eq!(output.unwrap().text, "dotted.name {}");
}

#[tokio::test]
async fn an_image_in_a_result_is_passed_on() {
    let world = World::new();
    let output = call(&server(&world, &[], 30), "picture", json!({})).await;
    assert_eq!(output.unwrap().images[0].media_type, "image/png");
}

#[tokio::test]
async fn a_server_that_dies_hangs_or_floods_costs_only_that_call() {
    for (tool, seconds, cause, starts) in [
        (
            "die",
            60,
            "(exit status: 3); it last said: out of cheese",
            2,
        ),
        ("hang", 4, "no answer in 4 s", 2),
        ("flood", 4, "no answer in 4 s", 2),
        ("huge", 60, "16 MiB", 1),
    ] {
        let world = World::new();
        let server = server(&world, &[], seconds);
        assert_has!(call(&server, tool, json!({})).await.unwrap_err(), cause);
        assert_eq!(
            call(&server, "echo", json!({})).await.unwrap().text,
            "echo {}"
        );
        assert_eq!(world.mcp_starts("docs"), starts, "{tool}");
        drop(server);
        wait_until(|| !is_locked(&world.path("~/docs.log")));
    }
}

#[tokio::test]
async fn an_older_server_may_ignore_the_newer_handshake_or_exit_at_it() {
    for manner in ["die", "ignore"] {
        let world = World::new();
        assert!(
            call(&server(&world, &[manner], 4), "echo", json!({}))
                .await
                .is_ok(),
            "{manner}"
        );
    }
}

#[derive(Default)]
struct Memory(Mutex<Option<Value>>);

impl SignInStore for Memory {
    fn load(&self) -> std::io::Result<Option<Value>> {
        Ok(self.0.lock().clone())
    }

    fn save(&self, sign_in: Value) -> std::io::Result<()> {
        // Only a thread that may block can do this.
        tokio::runtime::Handle::current().block_on(async {});
        *self.0.lock() = Some(sign_in);
        Ok(())
    }
}

/// A server and its sign-in service, which take only the token with the number `valid`.
fn protected(request: &Request, valid: usize) -> Reply {
    let own = format!("http://{}", request.header("host"));
    let body = &request.body;
    let json = |value: Value| Reply::http(200, value).header("content-type", "application/json");
    let result =
        |result: Value| json(json!({"jsonrpc": "2.0", "id": body["id"], "result": result}));
    match (
        request.path.split('?').next().unwrap(),
        body["method"].as_str().unwrap_or_default(),
    ) {
        ("/resource", _) | ("/.well-known/oauth-protected-resource/mcp", _) => {
            json(json!({"resource": format!("{own}/mcp"), "authorization_servers": [own]}))
        }
        ("/.well-known/oauth-authorization-server", _) => json(json!({
            "issuer": own, "authorization_endpoint": format!("{own}/start"), "token_endpoint": format!("{own}/token"),
            "registration_endpoint": format!("{own}/register"), "code_challenge_methods_supported": ["S256"],
            "scopes_supported": ["read", "write", "admin", "offline_access"],
        })),
        ("/register", _) => json(
            json!({"client_id": "id", "client_secret": "secret", "redirect_uris": body["redirect_uris"]}),
        ),
        // `id:secret`, in Base64.
        ("/token", _) if request.header("authorization") == "Basic aWQ6c2VjcmV0" => json(
            json!({"access_token": format!("t{valid}"), "refresh_token": "again", "token_type": "Bearer"}),
        ),
        ("/mcp", _) if request.header("authorization") != format!("Bearer t{valid}") => {
            Reply::http(401, "").header(
                "www-authenticate",
                &format!("Bearer resource_metadata=\"{own}/resource\""),
            )
        }
        ("/mcp", "server/discover") => result(json!({
            "resultType": "complete", "ttlMs": 0, "cacheScope": "private", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
        })),
        ("/mcp", "tools/list") => {
            result(json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}))
        }
        ("/mcp", "tools/call") => {
            result(json!({"content": [{"type": "text", "text": request.header("x-team")}]}))
        }
        _ => Reply::http(404, ""),
    }
}

/// Signs in as a user who agrees, and returns the parameters of the address that the browser was given.
async fn sign_in(server: &Server) -> Result<HashMap<String, String>, Error> {
    let mut asked = HashMap::new();
    let browse = |start: &str| {
        let start = reqwest::Url::parse(start).unwrap();
        asked.extend(start.query_pairs().into_owned());
        let back = format!(
            "{}?code=abc&state={}",
            asked["redirect_uri"], asked["state"]
        );
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        tokio::spawn(client.get(back).send());
    };
    server.sign_in(browse).await?;
    Ok(asked)
}

#[tokio::test]
async fn a_sign_in_is_kept_renewed_and_sent_to_no_other_address() {
    let valid = Arc::new(AtomicUsize::new(1));
    let store = Arc::new(Memory::default());
    let now = valid.clone();
    let site = depute_testkit::Server::start(move |request| protected(request, now.load(SeqCst)));
    let at = |path: &str| {
        let mut remote = Remote::new(format!("{}{path}", site.url()));
        remote.store = Some(store.clone() as _);
        remote.headers = vec![("X-Team".into(), "blue".into())];
        Server::new("docs", remote)
    };
    assert_eq!(at("/mcp").tools().await.err(), Some(Error::SignIn));
    sign_in(&at("/mcp")).await.unwrap();
    assert_eq!(
        call(&at("/mcp"), "echo", json!({})).await.unwrap().text,
        "blue"
    );
    valid.store(2, SeqCst);
    assert_eq!(
        call(&at("/mcp"), "echo", json!({})).await.unwrap().text,
        "blue"
    );
    assert_eq!(at("/mcp?other").tools().await.err(), Some(Error::SignIn));
}

#[tokio::test]
async fn a_refusal_that_echoes_a_key_is_redacted() {
    let site = depute_testkit::Server::start(|request| match request.body["method"].as_str() {
        Some("tools/call") => {
            let error = json!({"code": -32000, "message": "no session decoy-one"});
            let body = json!({"jsonrpc": "2.0", "id": request.body["id"], "error": error});
            Reply::http(200, body).header("content-type", "application/json")
        }
        _ => protected(request, 1),
    });
    let mut remote = Remote::new(format!("{}/mcp", site.url()));
    remote.headers = vec![
        ("Authorization".into(), "Bearer t1".into()),
        ("Cookie".into(), "s=decoy-one; b=2".into()),
    ];
    assert_has!(
        call(&Server::new("docs", remote), "echo", json!({}))
            .await
            .unwrap_err(),
        "no session [key]"
    );
}

#[tokio::test]
async fn a_sign_in_that_an_earlier_release_stored_is_renewed_and_used() {
    let site = depute_testkit::Server::start(|request| protected(request, 1));
    let world = depute_testkit::World::new();
    world.restore_fixture("format-3/mcp/credentials.json", "credentials.json");
    // The server refuses the stored token, and gives a new one only to the stored client.
    let stored = world
        .read("credentials.json")
        .replace("https://issues.example", site.url())
        .replace("decoy-client", "id")
        .replace("decoy-secret", "secret");
    let stored: Value = serde_json::from_str(&stored).unwrap();
    let store = Memory::default();
    *store.0.lock() = Some(stored["servers"]["issues"].clone());

    let mut remote = Remote::new(format!("{}/mcp", site.url()));
    remote.store = Some(Arc::new(store));
    remote.headers = vec![("X-Team".into(), "blue".into())];
    assert_eq!(
        call(&Server::new("docs", remote), "echo", json!({}))
            .await
            .unwrap()
            .text,
        "blue"
    );
}

/// A server that asks for `read write` at first, and for `admin` at each call. All its clients share one store.
struct Greedy {
    site: depute_testkit::Server,
    store: Arc<Memory>,
    valid_token: Arc<AtomicUsize>,
}

impl Greedy {
    fn start() -> Self {
        let valid_token = Arc::new(AtomicUsize::new(1));
        let valid = valid_token.clone();
        let site = depute_testkit::Server::start(move |request| {
            let valid = valid.load(SeqCst);
            let is_signed_in = request.header("authorization") == format!("Bearer t{valid}");
            let refuse =
                |status, challenge| Reply::http(status, "").header("www-authenticate", challenge);
            if request.path == "/mcp" && !is_signed_in {
                refuse(401, r#"Bearer scope="read write""#)
            } else if request.body["method"] == "tools/call" {
                refuse(
                    403,
                    r#"Bearer error="insufficient_scope", scope="read admin""#,
                )
            } else {
                protected(request, valid)
            }
        });
        Self {
            site,
            store: Arc::default(),
            valid_token,
        }
    }

    fn remote(&self) -> Remote {
        let mut remote = Remote::new(format!("{}/mcp", self.site.url()));
        remote.store = Some(self.store.clone());
        remote
    }

    fn pinned_to(&self, scopes: &[&str]) -> Server {
        let mut remote = self.remote();
        remote.scopes = Some(scopes.iter().map(|&scope| scope.into()).collect());
        Server::new("docs", remote)
    }

    fn calling_back_at(&self, address: &str) -> Server {
        let mut remote = self.remote();
        remote.callback_url = Some(address.into());
        Server::new("docs", remote)
    }

    fn requests_to(&self, path: &str) -> Vec<Request> {
        let mut requests = self.site.requests();
        requests.retain(|request| request.path == path);
        requests
    }
}

#[tokio::test]
async fn without_a_pin_a_sign_in_asks_for_all_that_the_server_has_wanted() {
    let greedy = Greedy::start();
    let server = Server::new("docs", greedy.remote());
    let asked = sign_in(&server).await.unwrap();
    assert_eq!(asked["scope"], "offline_access read write");

    assert_has!(
        call(&server, "echo", json!({})).await.unwrap_err(),
        "it wants a sign-in"
    );
    let asked = sign_in(&server).await.unwrap();
    assert_eq!(asked["scope"], "admin offline_access read write");
}

#[tokio::test]
async fn only_pinned_scopes_are_asked_for_at_first_on_a_step_up_and_on_a_renewal() {
    let greedy = Greedy::start();
    let server = greedy.pinned_to(&["read"]);
    assert_eq!(sign_in(&server).await.unwrap()["scope"], "read");

    assert_has!(
        call(&server, "echo", json!({})).await.unwrap_err(),
        "it wants `admin`, which its `scopes` leave out"
    );
    assert_eq!(sign_in(&server).await.unwrap()["scope"], "read");

    greedy.valid_token.store(2, SeqCst);
    assert!(server.tools().await.is_ok());
    let renewal = greedy.requests_to("/token").pop().unwrap().text;
    assert_has!(renewal, "grant_type=refresh_token");
    assert!(!renewal.contains("scope"), "{renewal}");

    let registrations = greedy.requests_to("/register");
    let registered: Vec<_> = registrations.iter().map(|it| &it.body["scope"]).collect();
    assert_eq!(registered, ["read", "read"]);
}

#[tokio::test]
async fn a_stored_sign_in_is_used_only_if_it_lies_within_the_pin() {
    let greedy = Greedy::start();
    let works_with = async |scopes: &[&str]| match greedy.pinned_to(scopes).tools().await {
        Err(Error::SignIn) => false,
        listed => listed.map(|_| true).unwrap(),
    };
    sign_in(&Server::new("docs", greedy.remote()))
        .await
        .unwrap();
    assert!(works_with(&["read", "write", "admin", "offline_access"]).await);
    assert!(!works_with(&["read", "write"]).await);

    let asked = sign_in(&greedy.pinned_to(&["read", "write"]))
        .await
        .unwrap();
    assert_eq!(asked["scope"], "read write");
    assert!(works_with(&["read", "write"]).await);
    assert!(!works_with(&["read"]).await);
}

#[tokio::test]
async fn an_empty_pin_opens_no_browser() {
    let error = sign_in(&Greedy::start().pinned_to(&[])).await.unwrap_err();
    assert_has!(error.to_string(), "its `scopes` are empty");
}

#[tokio::test]
async fn the_service_is_given_the_callback_url_as_it_is_written() {
    for pattern in ["http://localhost:PORT/oauth/back", "http://127.0.0.1:PORT"] {
        let greedy = Greedy::start();
        let free = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let address = pattern.replace("PORT", &free.port().to_string());
        let asked = sign_in(&greedy.calling_back_at(&address)).await.unwrap();
        assert_eq!(asked["redirect_uri"], address);
        assert_eq!(
            greedy.requests_to("/register")[0].body["redirect_uris"],
            json!([address])
        );
    }
}

#[tokio::test]
async fn a_callback_url_with_port_zero_takes_a_free_port() {
    let greedy = Greedy::start();
    let asked = sign_in(&greedy.calling_back_at("http://localhost:0/callback")).await;
    let back = reqwest::Url::parse(&asked.unwrap()["redirect_uri"]).unwrap();
    assert_eq!(back.host_str(), Some("localhost"));
    assert!(back.port().unwrap() > 0);
}

#[tokio::test]
async fn a_callback_url_that_cannot_be_listened_at_is_named() {
    let greedy = Greedy::start();
    let error_at = async |address: &str| {
        let error = sign_in(&greedy.calling_back_at(address)).await.unwrap_err();
        error.to_string()
    };
    for address in [
        "https://localhost:0/",
        "http://localhost:0@a.invalid/",
        "back",
    ] {
        assert_has!(error_at(address).await, "`callback_url` must be");
    }
    // A machine may lack IPv6.
    for taken in ["127.0.0.1:0", "[::1]:0"]
        .into_iter()
        .flat_map(TcpListener::bind)
    {
        let port = taken.local_addr().unwrap().port();
        assert_has!(
            error_at(&format!("http://localhost:{port}/")).await,
            format!("port {port} can't be used")
        );
    }
}
