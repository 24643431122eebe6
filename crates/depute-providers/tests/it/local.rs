//! The windows of local servers.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use depute_catalog::Catalog;
use depute_providers::Providers;
use depute_testkit::{Reply, Server, assert_has};
use depute_types::{ModelErrorKind, ModelSpec, Request, ThinkingLevel};
use serde_json::{Value, json};

use crate::Conversation;

fn local(server: &Server, model: &str, setting: Option<u32>) -> (Providers, ModelSpec) {
    let mut catalog = Catalog::bundled();
    let model = model.parse::<depute_types::ModelRef>().unwrap();
    let mut provider = catalog.provider(model.provider()).unwrap().clone();
    provider.set_base_url(format!("{}/v1", server.url()));
    provider.context_window = setting;
    catalog.insert(provider);
    let spec = catalog.spec(&model).unwrap();
    (Providers::new(catalog), spec)
}

async fn window(conversation: &mut Conversation) -> Option<u32> {
    conversation
        .model
        .served_window(Request::new("", &[]))
        .await
        .unwrap()
}

/// An Ollama whose model can't think, was trained for `most` tokens, and has memory for `memory`.
fn ollama(most: u64, memory: u64, parameters: &'static str) -> Server {
    let loaded = AtomicU64::new(0);
    Server::start(move |request| {
        let body = &request.body;
        let refuse = |status, text: &str| Reply::http(status, json!({"error": text}));
        let asked = body["options"]["num_ctx"]
            .as_u64()
            .unwrap_or(4096)
            .min(most);
        let messages = body["messages"].as_array().map_or(&[][..], Vec::as_slice);
        match request.path.as_str() {
            "/api/ps" => {
                let models = match loaded.load(SeqCst) {
                    0 => json!([]),
                    tokens => json!([{"name": "smol:latest", "context_length": tokens}]),
                };
                Reply::http(200, json!({"models": models}))
            }
            _ if body["model"] != "smol" => refuse(404, "model 'other' not found"),
            "/api/show" => Reply::http(
                200,
                json!({"parameters": parameters, "model_info": {"llama.context_length": most}}),
            ),
            "/api/chat" if asked > memory => refuse(500, "model requires more system memory"),
            "/api/chat" if messages.is_empty() => {
                loaded.store(asked, SeqCst);
                Reply::http(200, json!({"done": true, "done_reason": "load"}))
            }
            _ if body["think"].is_string() => refuse(400, "\"smol\" does not support thinking"),
            _ if body["truncate"] != false => panic!("it would drop the task to make room"),
            _ if request.text.len() as u64 / 4 > asked => {
                refuse(400, "the input length exceeds the context length")
            }
            _ if messages
                .iter()
                .any(|message| message["tool_calls"][0]["function"]["arguments"].is_string()) =>
            {
                refuse(400, "cannot unmarshal string")
            }
            _ => {
                let call = |at| json!({"function": {"name": "look", "arguments": {"at": at}}});
                let said = |message: Value| json!({"message": message, "done": false});
                let end = json!({"done": true, "done_reason": "stop", "prompt_eval_count": 70, "eval_count": 9});
                let lines = [
                    said(json!({"content": "Looking."})),
                    said(json!({"tool_calls": [call(1), call(2)]})),
                    end,
                ];
                Reply::http(200, lines.map(|line| line.to_string()).join("\n"))
            }
        }
    })
}

#[tokio::test]
async fn ollama_is_given_a_usable_window_or_the_user_is_told_how() {
    const ROOMY: u64 = 1 << 20;
    for (server, setting, tokens, is_warned) in [
        (ollama(131_072, ROOMY, ""), None, 32_768, false),
        (ollama(131_072, ROOMY, ""), Some(65_536), 65_536, false),
        (
            ollama(131_072, ROOMY, "stop \"x\"\nnum_ctx    16384"),
            None,
            16_384,
            false,
        ),
        (ollama(8192, ROOMY, ""), None, 8192, false),
        (ollama(131_072, 5000, ""), None, 4096, true),
        (ollama(131_072, 5000, ""), Some(65_536), 4096, true),
    ] {
        let mut conversation = Conversation::on(&local(&server, "ollama/smol", setting));
        conversation.round_trip("Seen").await;
        let sent = server.requests().pop().unwrap();
        assert_eq!(window(&mut conversation).await, Some(tokens));
        assert_eq!(&sent.body["options"]["num_ctx"], &json!(tokens));
        assert_eq!(
            conversation
                .warnings
                .lock()
                .concat()
                .contains("OLLAMA_CONTEXT_LENGTH"),
            is_warned
        );
    }
}

#[tokio::test]
async fn tool_calls_make_a_round_trip_on_ollamas_own_api() {
    let server = ollama(8192, 8192, "");
    let mut conversation = Conversation::on(&local(&server, "ollama/smol", None));
    conversation.thinking = Some(ThinkingLevel::Low);
    let reply = conversation.round_trip("Seen").await;
    let calls: Vec<_> = reply
        .message
        .calls
        .iter()
        .map(|call| call.arguments.as_str())
        .collect();
    assert_eq!(&*reply.message.text, "Looking.");
    assert_eq!(calls, vec![r#"{"at":1}"#, r#"{"at":2}"#]);
    assert_eq!(reply.usage.tokens(), 79);
    conversation.ask().await.unwrap();
}

#[tokio::test]
async fn ollama_rejects_a_history_that_overflows_its_window() {
    let server = ollama(8192, 8192, "");
    let mut conversation = Conversation::on(&local(&server, "ollama/smol", None));
    conversation.round_trip("Seen").await;
    conversation.round_trip("x".repeat(20_000)).await;
    assert_eq!(
        conversation.ask().await.unwrap_err().kind(),
        ModelErrorKind::Overflow
    );
}

#[tokio::test]
async fn a_model_that_ollama_lacks_gets_advice_to_pull_it() {
    let server = ollama(8192, 8192, "");
    let error = Conversation::on(&local(&server, "ollama/other", None))
        .ask()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ModelErrorKind::UnknownModel);
    assert_has!(error, "ollama pull");
}

#[tokio::test]
async fn each_server_tells_its_window_once_for_all_conversations() {
    let instance = |id, tokens| json!({"key": id, "loaded_instances": [{"id": id, "config": {"context_length": tokens}}]});
    let cases = [
        (
            "llama-cpp/m",
            "/props",
            json!({"default_generation_settings": {"n_ctx": 9000}}),
        ),
        (
            "vllm/m",
            "/v1/models",
            json!({"data": [{"id": "n", "max_model_len": 1}, {"id": "m", "max_model_len": 9000}]}),
        ),
        (
            "lmstudio/m",
            "/api/v1/models",
            json!({"models": [instance("n", 1), instance("m", 9000)]}),
        ),
        // Behind a proxy that passes little but `/v1`.
        (
            "ollama/m",
            "/api/ps",
            json!({"models": [{"name": "m:latest", "context_length": 9000}]}),
        ),
    ];
    for (model, path, told) in cases {
        let server = Server::start(move |request| match request.wire {
            Some(_) => Reply::text("Hi"),
            None if request.path == path => Reply::http(200, &told),
            None => Reply::http(404, "Not Found"),
        });
        for (setting, tokens) in [(None, 9000), (Some(5000), 5000), (Some(50_000), 9000)] {
            let source = local(&server, model, setting);
            assert_eq!(
                window(&mut Conversation::on(&source)).await,
                Some(tokens),
                "{model}"
            );
            let asked = server.requests().len();
            Conversation::on(&source).ask().await.unwrap();
            assert_eq!(server.requests().len(), asked + 1);
        }
    }
}

#[tokio::test]
async fn lm_studio_is_asked_again_once_it_has_loaded_the_model() {
    let is_loaded = AtomicBool::new(false);
    let server = Server::start(move |request| {
        if request.wire.is_some() {
            is_loaded.store(true, SeqCst);
            return Reply::text("Hi");
        }
        let mut instances = Vec::new();
        if is_loaded.load(SeqCst) {
            instances.push(json!({"config": {"context_length": 4096}}));
        }
        Reply::http(
            200,
            json!({"models": [{"key": "m", "loaded_instances": instances}]}),
        )
    });
    let mut conversation = Conversation::on(&local(&server, "lmstudio/m", None));
    assert_eq!(window(&mut conversation).await, None);
    conversation.ask().await.unwrap();
    assert_eq!(window(&mut conversation).await, Some(4096));
}
