//! What attempts without a reply are reported to have used.

use std::time::Duration;

use depute_testkit::{Reply, Server, Wire};
use depute_types::{Bill, BoxFuture, ModelError, ModelErrorKind, Progress, Request, RetryGate};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

use crate::{Conversation, events, model_on, on_every_wire};

/// Takes the bills of unanswered attempts, and admits retries until it has `limit` of them.
#[derive(Default)]
struct Payer {
    bills: Mutex<Vec<Bill>>,
    limit: Option<usize>,
    abandons_at_text: bool,
}

impl RetryGate for Payer {
    fn admit(&self) -> BoxFuture<'_, Result<(), ModelError>> {
        let is_spent = self.limit == Some(self.bills.lock().len());
        let verdict = if is_spent {
            Err(ModelError::new(ModelErrorKind::Rejected, "spent"))
        } else {
            Ok(())
        };
        Box::pin(std::future::ready(verdict))
    }
}

impl Payer {
    /// `None` if it abandoned the request.
    async fn ask(
        &self,
        server: &Server,
        model: &str,
    ) -> Option<Result<depute_types::Reply, ModelError>> {
        let Conversation {
            mut model, history, ..
        } = Conversation::new(server, model);
        let text_came = Notify::new();
        let progress = |progress: Progress<'_>| match progress {
            Progress::Unanswered(bill) => self.bills.lock().push(bill),
            Progress::Text(_) => text_came.notify_one(),
            _ => {}
        };
        let mut request = Request::new("System", &history);
        request.progress = &progress;
        request.retry_gate = Some(self);
        request.stall_timeout = Duration::from_secs(2);
        tokio::select! {
            reply = model.reply(request) => Some(reply),
            () = text_came.notified(), if self.abandons_at_text => None,
        }
    }

    /// Each bill's input, and the cached part of it.
    fn inputs(&self) -> Vec<(u64, u64)> {
        self.bills
            .lock()
            .iter()
            .map(|bill| (bill.usage.input_tokens, bill.usage.cache_read_tokens))
            .collect()
    }
}

fn half() -> Reply {
    Reply::text("Half").usage(1000, 400, 50)
}

/// What a wire has reported of [`half`] before the events that end it.
fn reported_early(wire: Wire) -> Vec<(u64, u64)> {
    match wire {
        Wire::Messages | Wire::Gemini => vec![(1000, 400)],
        Wire::Responses | Wire::Chat => Vec::new(),
    }
}

#[tokio::test]
async fn each_failed_attempt_is_reported_once_and_apart_from_the_reply() {
    on_every_wire(async |wire| {
        let busy = Reply::http(503, "Down").header("retry-after-ms", "1");
        let server = Server::sequence(vec![
            half().failed(),
            busy,
            Reply::text("Whole").usage(7, 0, 2),
        ]);
        let payer = Payer::default();
        let reply = payer.ask(&server, model_on(wire)).await.unwrap().unwrap();
        assert_eq!(payer.inputs(), vec![(1000, 400)], "{wire:?}");
        assert_eq!(reply.usage.tokens(), 9, "{wire:?}");
    })
    .await;
}

#[tokio::test]
async fn a_stream_that_ends_early_or_stalls_counts_for_what_it_had_reported() {
    for fault in [half().broken(""), half().endless("")] {
        on_every_wire(async |wire| {
            let server = Server::sequence(vec![fault.clone(), Reply::text("Whole")]);
            let payer = Payer::default();
            payer.ask(&server, model_on(wire)).await.unwrap().unwrap();
            assert_eq!(payer.inputs(), reported_early(wire), "{wire:?}");
        })
        .await;
    }
}

#[tokio::test]
async fn an_abandoned_attempt_counts_for_what_it_had_reported() {
    on_every_wire(async |wire| {
        let server = Server::sequence(vec![half().endless(": ping\n\n")]);
        let payer = Payer {
            abandons_at_text: true,
            ..Payer::default()
        };
        assert!(payer.ask(&server, model_on(wire)).await.is_none());
        assert_eq!(payer.inputs(), reported_early(wire), "{wire:?}");
    })
    .await;
}

#[tokio::test]
async fn no_retry_goes_out_that_the_gate_refuses() {
    on_every_wire(async |wire| {
        let server = Server::start(|_| half().failed());
        let payer = Payer {
            limit: Some(2),
            ..Payer::default()
        };
        let error = payer
            .ask(&server, model_on(wire))
            .await
            .unwrap()
            .unwrap_err();
        assert_eq!(error.to_string().as_str(), "spent", "{wire:?}");
        assert_eq!(server.requests().len(), 2, "{wire:?}");
    })
    .await;
}

#[tokio::test]
async fn a_charge_counts_though_the_reply_is_unusable() {
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 10, "cost": 0.5}});
    let bad_endings = [
        json!({"choices": [{"finish_reason": "network_error"}]}),
        json!({"error": {"code": 502, "message": "Provider disconnected"}}),
    ];
    for ending in bad_endings {
        let server = Server::sequence(vec![events(&[ending, usage.clone()])]);
        let payer = Payer {
            limit: Some(1),
            ..Payer::default()
        };
        payer
            .ask(&server, "openrouter/a/b")
            .await
            .unwrap()
            .unwrap_err();
        assert_eq!(payer.bills.lock()[0].charged_usd, Some(0.5));
    }
}

#[tokio::test]
async fn a_sibling_reads_the_prefix_of_a_model_that_caches_only_at_breakpoints() {
    let server = Server::sequence(vec![Reply::text("Hi")]).caching();
    let system = "Mind the details. ".repeat(2000);
    let mut cached = Vec::new();
    for task in ["One", "Two"] {
        let mut model = Conversation::new(&server, "openai/gpt-6.2-sol").model;
        let history = [depute_types::Message::User(task.into()).into()];
        let reply = model.reply(Request::new(&system, &history)).await.unwrap();
        cached.push(reply.usage.cached_percent().unwrap());
    }
    assert_eq!(cached, [0, 99]);
}
