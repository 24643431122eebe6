use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use depute_types::{
    AssistantMessage, Bill, BoxFuture, Message, Model, ModelError, ModelErrorKind, ModelRef,
    ModelSource, ModelSpec, Opaque, OpenBill, Progress, Stop, ToolCall, Usage,
};
use parking_lot::Mutex;
use serde_json::json;

use crate::{Call, Outcome, Reply, Request, Step, reply::Ending, rules, script};

/// A source of models that follow a script, without a socket. It panics at a history that a service would reject.
///
/// A request's `body` has only `max_tokens`, `thinking` and `by_person`.
#[derive(Clone)]
pub struct ScriptedModel(Arc<Shared>);

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    in_flight: AtomicUsize,
    window: Mutex<Option<u32>>,
}

impl ScriptedModel {
    /// Replies with whatever `script` gives for each request.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (requests, in_flight, window) = Default::default();
        Self(Arc::new(Shared {
            script: Box::new(script),
            requests,
            in_flight,
            window,
        }))
    }

    /// Tells this window when it is asked, as a local server does.
    pub fn serve_window(&self, tokens: u32) {
        *self.0.window.lock() = Some(tokens);
    }

    /// As [`Server::scripted`](crate::Server::scripted).
    pub fn scripted<const N: usize>(scripts: [(&'static str, Vec<Reply>); N]) -> Self {
        Self::start(script::by_task(scripts))
    }

    /// As [`Server::sequence`](crate::Server::sequence).
    pub fn sequence(replies: Vec<Reply>) -> Self {
        Self::start(script::in_order(replies))
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests_for("")
    }

    /// The requests of the conversations whose task starts with `key`.
    pub fn requests_for(&self, key: &str) -> Vec<Request> {
        self.0
            .requests
            .lock()
            .iter()
            .filter(|request| request.task().starts_with(key))
            .cloned()
            .collect()
    }

    /// The latest request.
    pub fn last(&self) -> Request {
        self.0.requests.lock().last().unwrap().clone()
    }

    /// The most requests that were in flight at once.
    pub fn peak(&self) -> usize {
        self.0
            .requests
            .lock()
            .iter()
            .map(|request| request.in_flight)
            .max()
            .unwrap_or(0)
    }
}

impl ModelSource for ScriptedModel {
    fn open(&self, spec: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        Ok(Box::new(Line(self.0.clone(), spec.model.clone())))
    }
}

struct Line(Arc<Shared>, ModelRef);

struct InFlight<'a>(&'a AtomicUsize);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Model for Line {
    fn served_window<'a>(
        &'a mut self,
        _: depute_types::Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        Box::pin(std::future::ready(Ok(*self.0.window.lock())))
    }

    fn reply<'a>(
        &'a mut self,
        asked: depute_types::Request<'a>,
    ) -> BoxFuture<'a, Result<depute_types::Reply, ModelError>> {
        Box::pin(async move {
            let Self(shared, model) = &*self;
            let steps = Vec::from_iter(
                asked
                    .messages
                    .iter()
                    .flat_map(|message| steps(message, model)),
            );
            let request = Request {
                text: format!("{}{:?}{steps:?}", asked.system, asked.tools),
                body: json!({"max_tokens": asked.max_output_tokens, "thinking": asked.thinking, "by_person": asked.by_person}),
                model: model.id().into(),
                system: asked.system.into(),
                tools: asked
                    .tools
                    .iter()
                    .map(|tool| (tool.name.clone(), tool.description.clone()))
                    .collect(),
                steps,
                in_flight: shared.in_flight.fetch_add(1, SeqCst) + 1,
                ..Request::default()
            };
            let _counted = InFlight(&shared.in_flight);
            rules::check_history(&request).unwrap();
            let mut reply = (shared.script)(&request);
            let [input, cached, output] = reply.fill_in(&request);
            shared.requests.lock().push(request);
            let mut bill = Bill::new(Usage::new(input, output));
            (bill.usage.cache_read_tokens, bill.charged_usd) = (cached, reply.charged);

            (asked.progress)(Progress::Sending);
            for _ in 0..reply.failed_attempts {
                (asked.progress)(Progress::Unanswered(bill));
                retry(&asked, "the reply ended early", Duration::from_secs(1)).await?;
            }
            if let Some(delay) = reply.throttled {
                retry(&asked, "throttled", delay).await?;
            }
            if !reply.delay.is_zero() {
                tokio::time::sleep(reply.delay).await;
            }
            match (reply.error, &reply.http) {
                (Some(kind), _) => {
                    return Err(ModelError::new(kind, format!("scripted: {kind:?}")));
                }
                (_, Some((_, body))) => {
                    return Err(ModelError::new(ModelErrorKind::Rejected, body));
                }
                _ => reply
                    .pieces()
                    .iter()
                    .for_each(|piece| (asked.progress)(Progress::Text(piece))),
            }
            let mut open_bill = OpenBill::new(&asked);
            open_bill.update(bill);
            match reply.ending {
                Ending::Failed => {
                    return Err(ModelError::new(
                        ModelErrorKind::RetriesSpent,
                        "scripted: it failed",
                    ));
                }
                Ending::Endless(_) => std::future::pending().await,
                _ => open_bill.answered(),
            }
            let calls = reply
                .calls
                .into_iter()
                .map(|call| ToolCall::new(call.id, call.name, call.arguments));
            let mut message = AssistantMessage::new(reply.text, calls.collect());
            message.opaque = reply
                .signature
                .map(|signature| Opaque::new(model.clone(), signature.into()));
            let mut whole = depute_types::Reply::new(message, bill.usage);
            whole.stop = if reply.cut_off {
                Stop::CutOff
            } else {
                Stop::Finished
            };
            if reply.garbled {
                whole.stop = Stop::Garbled("MALFORMED_FUNCTION_CALL".into());
            }
            whole.charged_usd = reply.charged;
            Ok(whole)
        })
    }
}

async fn retry(
    asked: &depute_types::Request<'_>,
    cause: &str,
    delay: Duration,
) -> Result<(), ModelError> {
    (asked.progress)(Progress::Waiting(cause, Some(delay)));
    tokio::time::sleep(delay).await;
    asked.admit_retry().await?;
    (asked.progress)(Progress::Sending);
    Ok(())
}

fn steps(message: &Message, model: &ModelRef) -> Vec<Step> {
    match message {
        Message::User(text) => vec![Step::User(text.clone())],
        Message::Assistant(reply) => {
            // As every wire does, it sends an object in place of broken arguments.
            let sound = |json: &str| {
                serde_json::from_str::<serde_json::Value>(json).is_ok_and(|it| it.is_object())
            };
            let calls = reply.calls.iter().map(
                |ToolCall {
                     id,
                     name,
                     arguments,
                     ..
                 }| Call {
                    id: id.clone(),
                    name: name.clone(),
                    arguments: if sound(arguments) {
                        arguments.clone()
                    } else {
                        "{}".into()
                    },
                },
            );
            let signature = reply
                .opaque
                .as_ref()
                .filter(|it| it.model == *model)
                .and_then(|it| it.data.as_str());
            vec![Step::Assistant(
                reply.text.clone(),
                calls.collect(),
                signature.map(Into::into),
            )]
        }
        Message::Results(results) => Vec::from_iter(results.iter().map(|result| {
            let image = result.image.as_ref().map(|image| image.media_type.clone());
            Step::Result(Outcome {
                id: result.call_id.clone(),
                text: result.text.clone(),
                is_error: result.is_error,
                image,
            })
        })),
        other => panic!("{other:?} has no form as a step"),
    }
}
