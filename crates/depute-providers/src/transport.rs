//! One conversation's requests: sending, waiting and trying again.

use std::{sync::Arc, time::Duration};

use depute_text as text;
use depute_types::{
    BoxFuture, Model, ModelError, ModelErrorKind, ModelSpec, Progress, Reply, Request, Stop,
};
use futures_util::TryStreamExt;

use crate::{
    body::History,
    endpoint::{Call, Endpoint},
    failure::{Blame, Class, Failure},
    limiter::{Limiter, Slot},
    local::{LastAnswer, Window},
    mends::Mends,
    opening::Openings,
    sign_in::{self, how_to_sign_in},
    stream,
    warming::{Turn, Warming},
    wire::Adapter,
};

const MAX_ATTEMPTS: u32 = 8;
/// A server that asks for a longer wait has, in effect, said no.
const MAX_DELAY: Duration = Duration::from_secs(300);

/// What all the conversations with one model share.
#[derive(Debug)]
pub(crate) struct Line {
    pub(crate) endpoint: Endpoint,
    /// The first that was asked for. Those that are like it need no copy of their own.
    spec: Arc<ModelSpec>,
    limiter: Limiter,
    warming: Warming,
    openings: Openings,
    last_answer: LastAnswer,
}

impl Line {
    pub(crate) fn new(endpoint: Endpoint, spec: &ModelSpec) -> Self {
        let (limiter, warming, openings, last_answer) = Default::default();
        Self {
            endpoint,
            spec: spec.clone().into(),
            limiter,
            warming,
            openings,
            last_answer,
        }
    }
}

pub(crate) struct Transport {
    line: Arc<Line>,
    spec: Arc<ModelSpec>,
    adapter: &'static dyn Adapter,
    /// For a local server.
    window: Option<Window>,
    history: History,
    mends: Mends,
}

impl Model for Transport {
    fn reply<'a>(&'a mut self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            self.served_window(request).await?;
            let reply = self.persist(request).await?;
            self.window.iter_mut().for_each(Window::model_has_run);
            Ok(reply)
        })
    }

    fn served_window<'a>(
        &'a mut self,
        request: Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        Box::pin(async move {
            let mut attempts = 0;
            while let Some(window) = &mut self.window {
                let learning = window.learn(
                    &self.line.endpoint,
                    Arc::make_mut(&mut self.spec),
                    &mut self.adapter,
                    &request,
                );
                match Box::pin(learning).await {
                    Ok(tokens) => return Ok(tokens),
                    Err(failure) => {
                        self.wait_after(failure, &mut attempts, None, &request)
                            .await?
                    }
                }
            }
            Ok(None)
        })
    }
}

/// Half a second, doubling to eight, less up to a quarter so that a burst spreads out.
fn backoff(attempt: u32) -> Duration {
    Duration::from_millis(500 << (attempt - 1).min(4)).mul_f64(1.0 - fastrand::f64() / 4.0)
}

impl Transport {
    pub(crate) fn new(line: Arc<Line>, spec: &ModelSpec, adapter: &'static dyn Adapter) -> Self {
        let spec = if *line.spec == *spec {
            line.spec.clone()
        } else {
            spec.clone().into()
        };
        let window = line
            .endpoint
            .provider
            .local
            .map(|server| Window::new(server, line.last_answer.clone()));
        Self {
            line,
            spec,
            adapter,
            window,
            history: History::default(),
            mends: Mends::default(),
        }
    }

    async fn persist(&mut self, asked: Request<'_>) -> Result<Reply, ModelError> {
        let (mut attempts, line) = (0, self.line.clone());
        let Line {
            limiter,
            warming,
            openings,
            ..
        } = &*line;
        loop {
            let messages = self.mends.messages(asked.messages);
            let mut request = asked;
            (request.messages, request.thinking) = (&messages, self.mends.level(asked.thinking));
            request.temperature = self.mends.temperature(&self.spec, &asked);
            let opening = openings.of(self.adapter, &self.spec, &request);
            let follows = || {
                (asked.progress)(Progress::Waiting(
                    "another request is filling the prompt cache",
                    None,
                ))
            };
            let turn = match opening.prefix.filter(|_| self.window.is_none()) {
                Some(prefix) => Some(Box::pin(warming.turn(prefix, follows)).await),
                None => None,
            };
            let queued = || {
                (asked.progress)(Progress::Waiting(
                    "throttled, so fewer requests go at once",
                    None,
                ))
            };
            let slot = limiter.slot(queued).await;
            (asked.progress)(Progress::Sending);
            let mut failure = match self.attempt(&request, &opening.json, turn).await {
                Ok(reply) => {
                    slot.succeeded();
                    self.mends.accepted();
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            // A local server answers 500 to an image that it can't decode, and may not say so.
            if failure.status == Some(500) && attempts > 1 {
                failure.blame.get_or_insert(Blame::NewImages);
            }
            if self.mends.mend(&failure, &self.spec, &asked) {
                // The gate may wait for requests that need this slot.
                drop(slot);
            } else {
                self.wait_after(failure, &mut attempts, Some(slot), &asked)
                    .await?;
            }
            asked.admit_retry().await?;
        }
    }

    async fn attempt(
        &mut self,
        request: &Request<'_>,
        opening: &[u8],
        mut turn: Option<Turn<'_>>,
    ) -> Result<Reply, Failure> {
        let (provider, adapter) = (&self.line.endpoint.provider, self.adapter);
        let mut headers = vec![("accept", "text/event-stream")];
        headers.extend(
            provider
                .session_header
                .as_deref()
                .map(|name| (name, request.conversation)),
        );
        headers.extend(adapter.headers(&self.spec, request));
        headers.extend(sign_in::request_headers(provider, request));
        let call = Call {
            spec: &self.spec,
            path: adapter.path(&self.spec),
            body: Some(
                self.history
                    .body(adapter, &self.spec, opening, request.messages)
                    .into(),
            ),
            headers,
            key_header: adapter.key_header(),
            timeout: request.stall_timeout,
        };
        let (response, access) = self.line.endpoint.send(&call).await?;
        drop(call);
        let chunks = response
            .bytes_stream()
            .map_err(|error| Failure::in_transit(&error));
        let without_secrets = |failure| {
            self.line
                .endpoint
                .without_secrets(failure, access.as_deref())
        };
        let on_progress = || turn.take().into_iter().for_each(Turn::begun);
        let mut reply = stream::decode(chunks, adapter, &self.spec, request, on_progress)
            .await
            .map_err(without_secrets)?;
        if let Stop::Refused(reason) = &mut reply.stop {
            *reason = text::one_line(&without_secrets(Failure::rejected(&**reason)).message, 500);
        }
        Ok(reply)
    }

    /// Returns when it is time for another attempt, if there is to be one.
    async fn wait_after(
        &self,
        failure: Failure,
        attempts: &mut u32,
        slot: Option<Slot<'_>>,
        request: &Request<'_>,
    ) -> Result<(), ModelError> {
        *attempts += 1;
        let cause = text::one_line(&failure.message, 500);
        let delay = failure.delay.unwrap_or_else(|| backoff(*attempts));
        match (failure.class, slot) {
            (Class::Final(kind), _) => return Err(self.error(kind, &cause, failure.fix)),
            _ if delay > MAX_DELAY => {
                let cause = format!("{cause} (it asks for a wait of {} s)", delay.as_secs());
                return Err(self.error(ModelErrorKind::Quota, &cause, None));
            }
            (Class::Throttled, Some(slot)) => slot.throttled(failure.delay.unwrap_or_default()),
            _ => {}
        }
        if *attempts == MAX_ATTEMPTS {
            return Err(self.error(ModelErrorKind::RetriesSpent, &cause, None));
        }
        (request.progress)(Progress::Waiting(&cause, Some(delay)));
        tokio::time::sleep(delay).await;
        Ok(())
    }

    fn error(&self, kind: ModelErrorKind, cause: &str, fix: Option<String>) -> ModelError {
        let url = self
            .line
            .endpoint
            .url(&self.spec, &self.adapter.path(&self.spec), None);
        let address = url
            .map(|url| url.origin().ascii_serialization())
            .unwrap_or_default();
        let Endpoint {
            provider,
            credential,
            ..
        } = &self.line.endpoint;
        let fix = fix.unwrap_or_else(|| match kind {
            ModelErrorKind::Credentials => {
                let advice = credential.as_ref().and_then(|it| it.advice(provider));
                advice.unwrap_or_else(|| {
                    format!("The key was not accepted: {}", how_to_sign_in(provider))
                })
            }
            ModelErrorKind::Quota => {
                "The account's quota is spent: add credit, wait, or choose another model".into()
            }
            ModelErrorKind::UnknownModel => {
                "Choose another from `depute models`, or map this one under `[aliases]`".into()
            }
            ModelErrorKind::Overflow => "The request doesn't fit the model's window".into(),
            ModelErrorKind::RetriesSpent => {
                format!("All {MAX_ATTEMPTS} attempts failed: check the server at {address}")
            }
            _ => format!("The server at {address} refused the request"),
        });
        ModelError::new(
            kind,
            format!(
                "{}: {}. {fix}",
                self.spec.model,
                cause.trim_end_matches('.')
            ),
        )
    }
}
