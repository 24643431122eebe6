//! Many agents against a server that throttles or fails.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use depute_testkit::{Reply, Server, Wire};
use futures_util::future::join_all;

use crate::{Conversation, model_on, providers};

async fn sixty_four_agents_of_five_turns(server: &Server) {
    let shared = providers(server, model_on(Wire::Messages));
    let agent = async |_| {
        let mut conversation = Conversation::on(&shared);
        for _ in 0..5 {
            assert_eq!(conversation.ask().await.unwrap().message.text, "Hi");
        }
    };
    join_all((0..64).map(agent)).await;
}

#[tokio::test]
async fn a_server_that_takes_eight_at_once_rejects_fewer_than_half() {
    let server = Server::start(|request| {
        if request.in_flight > 8 {
            Reply::http(429, "")
        } else {
            Reply::text("Hi").after_ms(30)
        }
    });
    sixty_four_agents_of_five_turns(&server).await;
    let requests = server.requests().len();
    assert!((321..640).contains(&requests), "{requests}");
}

#[tokio::test]
async fn all_complete_when_one_request_in_five_fails() {
    let served = Arc::new(AtomicUsize::new(0));
    let server = Server::start(move |_| match served.fetch_add(1, SeqCst) % 5 {
        0 => Reply::http(500, "").header("retry-after-ms", "20"),
        _ => Reply::text("Hi"),
    });
    sixty_four_agents_of_five_turns(&server).await;
    assert_eq!(server.requests().len(), 400);
}
