//! A scripted model server, on a socket.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::State,
    response::Response,
    serve::ListenerExt,
};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{oneshot, watch};

use crate::{
    Reply, Request, Wire,
    cache::Cache,
    reply::{Ending, TokenCounts},
    rules::{self, Violation},
    script,
};

/// A model server on a free loopback port.
pub struct Server {
    url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    forgets: AtomicBool,
    cache: Mutex<Option<Cache>>,
    violations: Mutex<Vec<Violation>>,
    in_flight: AtomicUsize,
    peak: watch::Sender<usize>,
}

impl Server {
    /// Serves whatever `script` gives for each request.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            forgets: AtomicBool::new(false),
            cache: Mutex::default(),
            violations: Mutex::default(),
            in_flight: AtomicUsize::new(0),
            peak: watch::Sender::new(0),
        });
        let app = Router::new().fallback(serve).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        let (address_sender, address) = mpsc::channel();
        // With a runtime of its own, the server works for tests that block or that pause their clock.
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.block_on(listen(app, address_sender, stopped));
        });
        Self {
            url: format!("http://{}", address.recv().unwrap()),
            shared,
            _stop: stop,
        }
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

    /// Keeps no requests, for a long benchmark.
    #[must_use]
    pub fn forgetful(self) -> Self {
        self.shared.forgets.store(true, SeqCst);
        self
    }

    /// Gives the server a prompt cache, which holds a prefix only once a reply to that has begun.
    #[must_use]
    pub fn caching(self) -> Self {
        *self.shared.cache.lock() = Some(Cache::default());
        self
    }

    /// What a [caching](Self::caching) server has billed for input, in tokens at the plain price.
    pub fn billed(&self) -> f64 {
        self.bills().iter().sum()
    }

    /// The same, for each request that it has answered.
    pub fn bills(&self) -> Vec<f64> {
        self.shared.cache.lock().as_ref().unwrap().bills.clone()
    }

    /// The server's address, such as `http://127.0.0.1:40000`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }

    /// The requests of the conversations whose task starts with `key`.
    pub fn requests_for(&self, key: &str) -> Vec<Request> {
        self.shared
            .requests
            .lock()
            .iter()
            .filter(|request| request.task().starts_with(key))
            .cloned()
            .collect()
    }

    /// The most requests that were in flight at once.
    pub fn peak(&self) -> usize {
        *self.shared.peak.borrow()
    }

    /// Takes what was rejected so far, for a test of the server itself.
    pub fn take_violations(&self) -> Vec<String> {
        let mut violations = self.shared.violations.lock();
        violations
            .drain(..)
            .map(|violation| violation.to_string())
            .collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let violations = self.take_violations();
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "the server rejected requests: {violations:?}"
        );
    }
}

struct InFlight(Arc<Shared>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, SeqCst);
    }
}

async fn listen(app: Router, address: mpsc::Sender<SocketAddr>, stopped: oneshot::Receiver<()>) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap();
    address.send(listener.local_addr().unwrap()).unwrap();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::select! {
        _ = axum::serve(listener, app).into_future() => {}
        _ = stopped => {}
    }
}

impl Shared {
    /// Fills in the request's common form, and checks it as a real service would.
    fn validate(&self, request: &mut Request) -> Result<(), Violation> {
        let Some(wire) = request.wire else {
            return Ok(());
        };
        wire.parse(request)?;
        match rules::check(request) {
            // Anthropic takes a history without its earlier thinking. That is a mistake of the
            // client's, unless the thinking has been rejected.
            Err(Violation::DroppedSignature)
                if self.violations.lock().contains(&Violation::UnboundThinking) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn reject(&self, violation: Violation) -> Reply {
        let error = json!({"type": "invalid_request_error", "message": violation.to_string()});
        self.violations.lock().push(violation);
        Reply::http(400, json!({"error": error}))
    }

    fn raise_peak(&self, in_flight: usize) {
        self.peak.send_if_modified(|peak| {
            let is_higher = in_flight > *peak;
            if is_higher {
                *peak = in_flight;
            }
            is_higher
        });
    }

    async fn wait_for_peak(&self, requests: usize) {
        let mut peak = self.peak.subscribe();
        let reached = peak.wait_for(|peak| *peak >= requests);
        if tokio::time::timeout(Duration::from_secs(30), reached)
            .await
            .is_err()
        {
            let message = format!("{requests} requests were never in flight at once");
            self.violations.lock().push(Violation::Other(message));
        }
    }
}

async fn read_request(request: axum::extract::Request) -> Option<Request> {
    let (head, body) = request.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.ok()?;
    let headers = head
        .headers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
    Some(Request {
        wire: Wire::of(head.uri.path()),
        path: head.uri.to_string(),
        headers: headers.collect(),
        body: serde_json::from_slice(&bytes).unwrap_or_default(),
        text: String::from_utf8_lossy(&bytes).into_owned(),
        ..Request::default()
    })
}

async fn serve(State(shared): State<Arc<Shared>>, request: axum::extract::Request) -> Response {
    let Some(mut request) = read_request(request).await else {
        return Response::default();
    };
    request.in_flight = shared.in_flight.fetch_add(1, SeqCst) + 1;
    let _counted = InFlight(shared.clone());
    shared.raise_peak(request.in_flight);
    let mut reply = match shared.validate(&mut request) {
        Ok(()) => (shared.script)(&request),
        Err(violation) => shared.reject(violation),
    };
    let charge = match &mut *shared.cache.lock() {
        Some(cache) if reply.http.is_none() => Some(cache.charge(&request)),
        _ => None,
    };
    if let Some(charge) = &charge {
        reply.usage = Some(TokenCounts {
            input: charge.input,
            cached: charge.read,
            output: 1,
        });
        reply.cache_write_tokens = charge.written;
    }

    let delay = reply.delay;
    let awaited_peak = reply.awaited_peak;
    let response = respond(reply, &request);
    if !shared.forgets.load(SeqCst) {
        shared.requests.lock().push(request);
    }
    shared.wait_for_peak(awaited_peak).await;
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    if let Some(charge) = charge
        && let Some(cache) = &mut *shared.cache.lock()
    {
        cache.store(charge);
    }
    response
}

fn respond(mut reply: Reply, request: &Request) -> Response {
    let mut response = Response::builder();
    for (name, value) in &reply.headers {
        response = response.header(name, value);
    }
    if let Some((status, body)) = reply.http {
        return response.status(status).body(body.into()).unwrap();
    }
    let usage = reply.fill_in(request);
    let Some(wire) = request.wire else {
        panic!("{} is on no wire, so it needs `Reply::http`", request.path)
    };
    let (start, end) = wire.events(&reply, usage);
    let body = match reply.ending {
        Ending::Whole | Ending::Failed => Body::from(start + &end),
        Ending::Broken(tail) => Body::from(start + &tail),
        Ending::Endless(filler) => {
            let fillers = stream::repeat(filler).then(async |filler| {
                tokio::time::sleep(Duration::from_millis(2)).await;
                filler
            });
            Body::from_stream(
                stream::iter([start])
                    .chain(fillers)
                    .map(Ok::<_, Infallible>),
            )
        }
    };
    response
        .header("content-type", "text/event-stream")
        .body(body)
        .unwrap()
}
