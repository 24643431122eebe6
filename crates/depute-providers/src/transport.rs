//! Sends one conversation's requests, and retries those that fail.

mod advice;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use depute_types::{
    BoxFuture, Model, ModelError, ModelErrorKind, ModelSpec, Progress, Reply, Request, Stop,
};
use futures_util::TryStreamExt;

use crate::{
    body::EncodedHistory,
    classify,
    endpoint::{Endpoint, HttpRequest},
    failure::{Class, Failure},
    fixups::RequestFixups,
    limiter::{Limiter, Slot},
    local::{LocalWindow, ProbeCache},
    preamble::{Preamble, PreambleCache},
    sign_in, stream,
    warming::{CacheWarmer, Permit},
    wire::Adapter,
};

const MAX_ATTEMPTS: u32 = 8;
/// A server that asks for a longer wait has, in effect, said no.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(300);
/// How much of a server's message is shown.
const MAX_MESSAGE_CHARS: usize = 500;

/// What all the conversations with one model share.
#[derive(Debug)]
pub(crate) struct SharedModel {
    pub(crate) endpoint: Endpoint,
    /// The spec that the model was first opened with. Conversations with an equal one share it.
    spec: Arc<ModelSpec>,
    limiter: Limiter,
    warmer: CacheWarmer,
    preambles: PreambleCache,
    probes: Arc<ProbeCache>,
    /// Whether the server has responded before, and so may have left a connection open.
    has_responded: AtomicBool,
}

impl SharedModel {
    pub(crate) fn new(endpoint: Endpoint, spec: &ModelSpec) -> Self {
        Self {
            endpoint,
            spec: Arc::new(spec.clone()),
            limiter: Limiter::default(),
            warmer: CacheWarmer::default(),
            preambles: PreambleCache::default(),
            probes: Arc::default(),
            has_responded: AtomicBool::new(false),
        }
    }

    /// Waits while another request is writing the preamble to the provider's cache.
    async fn wait_for_cache(
        &self,
        preamble: &Preamble,
        request: &Request<'_>,
    ) -> Option<Permit<'_>> {
        if self.endpoint.provider.local.is_some() {
            return None;
        }
        let prefix_hash = preamble.prefix_hash?;
        let on_wait = || {
            let cause = "another request is filling the prompt cache";
            (request.progress)(Progress::Waiting(cause, None));
        };
        Some(Box::pin(self.warmer.acquire(prefix_hash, on_wait)).await)
    }

    async fn wait_for_slot(&self, request: &Request<'_>) -> Slot<'_> {
        let on_wait = || {
            let cause = "throttled, so fewer requests go at once";
            (request.progress)(Progress::Waiting(cause, None));
        };
        self.limiter.acquire(on_wait).await
    }
}

/// One conversation's [`Model`], reached over HTTP.
pub(crate) struct Transport {
    shared: Arc<SharedModel>,
    spec: Arc<ModelSpec>,
    adapter: &'static dyn Adapter,
    /// `None` unless the provider is a local server.
    local_window: Option<LocalWindow>,
    history: EncodedHistory,
    fixups: RequestFixups,
}

impl Model for Transport {
    fn reply<'a>(&'a mut self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            self.served_window(request).await?;
            let reply = self.send_with_retries(request).await?;
            if let Some(window) = &mut self.local_window {
                window.note_reply();
            }
            Ok(reply)
        })
    }

    fn served_window<'a>(
        &'a mut self,
        request: Request<'a>,
    ) -> BoxFuture<'a, Result<Option<u32>, ModelError>> {
        Box::pin(async move {
            let mut failures = 0;
            loop {
                let Some(window) = &mut self.local_window else {
                    return Ok(None);
                };
                let spec = Arc::make_mut(&mut self.spec);
                let resolving =
                    window.resolve(&self.shared.endpoint, spec, &mut self.adapter, &request);
                // Boxed, so that requests to other providers don't allocate this large future.
                let failure = match Box::pin(resolving).await {
                    Ok(tokens) => return Ok(tokens),
                    Err(failure) => failure,
                };
                failures += 1;
                self.back_off(failure, failures, None, &request).await?;
            }
        })
    }
}

impl Transport {
    pub(crate) fn new(
        shared: Arc<SharedModel>,
        spec: &ModelSpec,
        adapter: &'static dyn Adapter,
    ) -> Self {
        let spec = if *shared.spec == *spec {
            shared.spec.clone()
        } else {
            Arc::new(spec.clone())
        };
        let local_server = shared.endpoint.provider.local;
        let local_window =
            local_server.map(|server| LocalWindow::new(server, shared.probes.clone()));
        Self {
            shared,
            spec,
            adapter,
            local_window,
            history: EncodedHistory::default(),
            fixups: RequestFixups::default(),
        }
    }

    async fn send_with_retries(&mut self, original: Request<'_>) -> Result<Reply, ModelError> {
        let shared = self.shared.clone();
        self.fixups.note_new_request();
        let mut failures = 0;
        loop {
            let messages = self.fixups.messages(original.messages);
            let mut request = original;
            request.messages = &messages;
            request.thinking = self.fixups.thinking_level(&original);
            request.temperature = self.fixups.temperature(&self.spec, &original);

            let preamble = shared
                .preambles
                .get_or_encode(self.adapter, &self.spec, &request);
            let permit = shared.wait_for_cache(&preamble, &request).await;
            let slot = shared.wait_for_slot(&request).await;
            (request.progress)(Progress::Sending);
            let failure = match self.attempt(&request, &preamble, permit).await {
                Ok(reply) => {
                    slot.succeeded();
                    self.fixups.note_accepted(&self.spec, &original);
                    return Ok(reply);
                }
                Err(failure) => classify::without_echoes(failure, &request),
            };

            if self.fixups.try_fix(&failure, &mut self.spec, &original) {
                // `admit_retry` may wait for other requests, which may need this slot.
                drop(slot);
            } else {
                failures += 1;
                self.back_off(failure, failures, Some(slot), &original)
                    .await?;
            }
            original.admit_retry().await?;
        }
    }

    async fn attempt(
        &mut self,
        request: &Request<'_>,
        preamble: &Preamble,
        mut permit: Option<Permit<'_>>,
    ) -> Result<Reply, Failure> {
        let endpoint = &self.shared.endpoint;
        let body =
            self.history
                .build_body(self.adapter, &self.spec, &preamble.json, request.messages);
        let http_request = HttpRequest {
            spec: &self.spec,
            route: self.adapter.route(&self.spec),
            body: Some(body.into()),
            headers: self.headers(request),
            key_header: self.adapter.key_header(),
            timeout: request.stall_timeout,
        };
        let (response, token) = match endpoint.send(&http_request).await {
            // A server closes a connection that has been idle, and that shows only once it is used again.
            Err(failure) if failure.is_hang_up && self.shared.has_responded.load(Relaxed) => {
                Box::pin(endpoint.send(&http_request)).await?
            }
            outcome => outcome?,
        };
        self.shared.has_responded.store(true, Relaxed);
        // The body may be large, and the reply may take minutes.
        drop(http_request);

        let chunks = response
            .bytes_stream()
            .map_err(|error| Failure::connection(&error));
        let on_progress = || {
            if let Some(permit) = permit.take() {
                permit.mark_cached();
            }
        };
        let mut reply = stream::decode(chunks, self.adapter, &self.spec, request, on_progress)
            .await
            .map_err(|failure| endpoint.redact_failure(failure, token.as_deref()))?;
        if let Stop::Refused(reason) = &mut reply.stop {
            let redacted = endpoint.redact(reason, token.as_deref());
            *reason = depute_text::one_line(&redacted, MAX_MESSAGE_CHARS);
        }
        Ok(reply)
    }

    fn headers<'a>(&'a self, request: &Request<'a>) -> Vec<(&'a str, &'a str)> {
        let provider = &self.shared.endpoint.provider;
        let mut headers = vec![("accept", "text/event-stream")];
        if let Some(name) = &provider.session_header {
            headers.push((name, request.conversation));
        }
        headers.extend(self.adapter.headers(&self.spec, request));
        headers.extend(sign_in::request_headers(provider, request));
        headers
    }

    /// Frees `slot` and sleeps until the next attempt is due, or returns the error that ends the
    /// request. `failures` counts this one.
    async fn back_off(
        &self,
        failure: Failure,
        failures: u32,
        slot: Option<Slot<'_>>,
        request: &Request<'_>,
    ) -> Result<(), ModelError> {
        let cause = depute_text::one_line(&failure.message, MAX_MESSAGE_CHARS);
        let is_spent = failure.class == Class::Permanent(ModelErrorKind::Quota);
        if let Some(time) = failure.retry_after
            && (is_spent
                || (time > MAX_RETRY_DELAY && !matches!(failure.class, Class::Permanent(_))))
        {
            return Err(self.limit_reached(&cause, time));
        }
        if let Class::Permanent(kind) = failure.class {
            return Err(self.error(kind, &cause, failure.advice));
        }
        let delay = failure
            .retry_after
            .unwrap_or_else(|| default_delay(failures));
        if let Some(slot) = slot
            && failure.class == Class::Throttled
        {
            slot.throttled(failure.retry_after.unwrap_or_default());
        }
        if failures == MAX_ATTEMPTS {
            return Err(self.error(ModelErrorKind::RetriesSpent, &cause, None));
        }
        (request.progress)(Progress::Waiting(&cause, Some(delay)));
        tokio::time::sleep(delay).await;
        Ok(())
    }
}

/// The wait after so many failures, if the server names none: half a second, doubling to eight.
/// Up to a quarter is taken off at random, so that a burst of requests spreads out.
fn default_delay(failures: u32) -> Duration {
    let doublings = (failures - 1).min(4);
    let jitter = 1.0 - fastrand::f64() / 4.0;
    Duration::from_millis(500 << doublings).mul_f64(jitter)
}
