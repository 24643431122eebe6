//! A scripted model that runs in process.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use depute_types::{
    AssistantMessage, Bill, BoxFuture, Message, Model, ModelError, ModelErrorKind, ModelRef,
    ModelSource, ModelSpec, Opaque, OpenBill, Progress, Stop, ToolCall, ToolResult, Usage,
};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    Call, Outcome, Reply, Request, Step,
    reply::{Ending, TokenCounts},
    rules, script,
};

/// A source of models that follow a script, without a socket. It panics at a history that a service would reject.
///
/// A request's `body` has only `max_tokens`, `thinking` and `is_prompted_by_person`.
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
        Self(Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            in_flight: AtomicUsize::new(0),
            window: Mutex::default(),
        }))
    }

    /// Reports this context window when it is asked, as a local server does.
    pub fn serve_window(&self, tokens: u32) {
        *self.0.window.lock() = Some(tokens);
    }

    /// Gives each conversation whose task starts with a key that key's replies, one for each turn. The
    /// last one repeats.
    pub fn scripted<const N: usize>(scripts: [(&'static str, Vec<Reply>); N]) -> Self {
        Self::start(script::by_task(scripts))
    }

    /// Gives these replies in order, whatever is asked. The last one repeats.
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
        Ok(Box::new(OpenModel {
            shared: self.0.clone(),
            model: spec.model.clone(),
        }))
    }
}

/// One conversation's model.
struct OpenModel {
    shared: Arc<Shared>,
    model: ModelRef,
}

struct InFlight<'a>(&'a AtomicUsize);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Model for OpenModel {
    fn served_window<'a>(
        &'a mut self,
        _: depute_types::Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        Box::pin(std::future::ready(Ok(*self.shared.window.lock())))
    }

    fn reply<'a>(
        &'a mut self,
        asked: depute_types::Request<'a>,
    ) -> BoxFuture<'a, Result<depute_types::Reply, ModelError>> {
        Box::pin(self.respond(asked))
    }
}

impl OpenModel {
    async fn respond(
        &self,
        asked: depute_types::Request<'_>,
    ) -> Result<depute_types::Reply, ModelError> {
        let shared = &self.shared;
        let mut request = to_request(&asked, &self.model);
        request.in_flight = shared.in_flight.fetch_add(1, SeqCst) + 1;
        let _counted = InFlight(&shared.in_flight);
        rules::check_history(&request).unwrap();
        let mut reply = (shared.script)(&request);
        let TokenCounts {
            input,
            cached,
            output,
        } = reply.fill_in(&request);
        shared.requests.lock().push(request);
        let mut bill = Bill::new(Usage::new(input, output));
        bill.usage.cache_read_tokens = cached;
        bill.charged_usd = reply.charged;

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
        if let Some(time) = reply.limit_ends_in {
            return Err(ModelError::new(ModelErrorKind::Quota, "scripted: a limit").ending_in(time));
        }
        if let Some(kind) = reply.error {
            return Err(ModelError::new(kind, format!("scripted: {kind:?}")));
        }
        if let Some((_, body)) = &reply.http {
            return Err(ModelError::new(ModelErrorKind::Rejected, body));
        }
        for piece in reply.pieces() {
            (asked.progress)(Progress::Text(&piece));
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
        Ok(to_model_reply(reply, &self.model, bill.usage))
    }
}

fn to_request(asked: &depute_types::Request<'_>, model: &ModelRef) -> Request {
    let steps: Vec<Step> = asked
        .messages
        .iter()
        .flat_map(|message| steps(message, model))
        .collect();
    let tools = asked
        .tools
        .iter()
        .map(|tool| (tool.name.clone(), tool.description.clone()));
    Request {
        text: format!("{}{:?}{steps:?}", asked.system, asked.tools),
        body: json!({
            "max_tokens": asked.max_output_tokens,
            "thinking": asked.thinking,
            "is_prompted_by_person": asked.is_prompted_by_person,
        }),
        model: model.id().into(),
        system: asked.system.into(),
        tools: tools.collect(),
        steps,
        ..Request::default()
    }
}

fn to_model_reply(scripted: Reply, model: &ModelRef, usage: Usage) -> depute_types::Reply {
    let calls = scripted
        .calls
        .into_iter()
        .map(|call| ToolCall::new(call.id, call.name, call.arguments));
    let mut message = AssistantMessage::new(scripted.text, calls.collect());
    message.opaque = scripted
        .signature
        .map(|signature| Opaque::new(model.clone(), signature.into()));
    let mut reply = depute_types::Reply::new(message, usage);
    reply.stop = if scripted.garbled {
        Stop::Garbled("MALFORMED_FUNCTION_CALL".into())
    } else if scripted.cut_off {
        Stop::CutOff
    } else {
        Stop::Finished
    };
    reply.charged_usd = scripted.charged;
    reply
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
            let calls = reply.calls.iter().map(to_call);
            let signature = reply
                .opaque
                .as_ref()
                .filter(|opaque| opaque.model == *model)
                .and_then(|opaque| opaque.data.as_str());
            vec![Step::Assistant(
                reply.text.clone(),
                calls.collect(),
                signature.map(Into::into),
            )]
        }
        Message::Results(results) => results.iter().map(result_step).collect(),
        other => panic!("{other:?} has no form as a step"),
    }
}

/// As every wire does, this sends an empty object in place of invalid arguments.
fn to_call(call: &ToolCall) -> Call {
    let arguments = if rules::is_json_object(&call.arguments) {
        &call.arguments
    } else {
        "{}"
    };
    Call {
        id: call.id.clone(),
        name: call.name.clone(),
        arguments: arguments.into(),
    }
}

fn result_step(result: &ToolResult) -> Step {
    Step::Result(Outcome {
        id: result.call_id.clone(),
        text: result.text.clone(),
        is_error: result.is_error,
        image: result.images.first().map(|image| image.media_type.clone()),
    })
}
