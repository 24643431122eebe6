use std::{
    convert::Infallible,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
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
use serde_json::json;
use tokio::sync::{oneshot, watch};

use crate::{Reply, Request, Wire, cache::Cache, reply::Ending, rules, script};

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
    violations: Mutex<Vec<String>>,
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
        let (app, (stop, stopped)) = (
            Router::new().fallback(serve).with_state(shared.clone()),
            oneshot::channel(),
        );
        let (sender, address) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let socket = tokio::net::TcpSocket::new_v4().unwrap();
                socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
                let listener = socket.listen(4096).unwrap();
                sender.send(listener.local_addr().unwrap()).unwrap();
                let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
                tokio::select! { _ = axum::serve(listener, app).into_future() => {}, _ = stopped => {} }
            });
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

    /// Gives it a prompt cache, which has a prefix only once a reply to that has begun.
    #[must_use]
    pub fn caching(self) -> Self {
        *self.shared.cache.lock().unwrap() = Some(Cache::default());
        self
    }

    /// What a [caching](Self::caching) server has billed for input, in tokens at the plain price.
    pub fn billed(&self) -> f64 {
        self.shared.cache.lock().unwrap().as_ref().unwrap().billed
    }

    /// Such as `http://127.0.0.1:40000`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The requests of the conversations whose task starts with `key`.
    pub fn requests_for(&self, key: &str) -> Vec<Request> {
        self.shared
            .requests
            .lock()
            .unwrap()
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
        std::mem::take(&mut self.shared.violations.lock().unwrap())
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

async fn serve(State(shared): State<Arc<Shared>>, request: axum::extract::Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(bytes) = to_bytes(body, usize::MAX).await else {
        return Response::default();
    };
    let mut request = Request {
        wire: Wire::of(head.uri.path()),
        path: head.uri.to_string(),
        headers: head
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
            .collect(),
        body: serde_json::from_slice(&bytes).unwrap_or_default(),
        text: String::from_utf8_lossy(&bytes).into_owned(),
        in_flight: shared.in_flight.fetch_add(1, SeqCst) + 1,
        ..Request::default()
    };
    let _counted = InFlight(shared.clone());
    shared.peak.send_if_modified(|peak| {
        std::mem::replace(peak, request.in_flight.max(*peak)) < request.in_flight
    });
    let checked = request.wire.map_or(Ok(()), |wire| {
        wire.parse(&mut request)
            .and_then(|()| rules::check(&request))
    });
    // Anthropic takes a history without its earlier reasoning. Unless it has refused that reasoning, it is a slip.
    let was_unbound = || {
        shared
            .violations
            .lock()
            .unwrap()
            .iter()
            .any(|it| it == rules::UNBOUND)
    };
    let checked = checked.or_else(|it| {
        if it == rules::DROPPED && was_unbound() {
            Ok(())
        } else {
            Err(it)
        }
    });
    let mut reply = match checked {
        Ok(()) => (shared.script)(&request),
        Err(violation) => {
            shared.violations.lock().unwrap().push(violation.clone());
            Reply::http(
                400,
                json!({"error": {"type": "invalid_request_error", "message": violation}}),
            )
        }
    };
    let charge = shared
        .cache
        .lock()
        .unwrap()
        .as_mut()
        .filter(|_| reply.http.is_none())
        .map(|it| it.charge(&request));
    if let Some(charge) = &charge {
        (reply.usage, reply.written) = (Some([charge.input, charge.read, 1]), charge.written);
    }
    let (delay, after_live) = (reply.delay, reply.after_live);
    let response = respond(reply, &request);
    if !shared.forgets.load(SeqCst) {
        shared.requests.lock().unwrap().push(request);
    }
    let mut peak = shared.peak.subscribe();
    if tokio::time::timeout(
        Duration::from_secs(30),
        peak.wait_for(|peak| *peak >= after_live),
    )
    .await
    .is_err()
    {
        shared.violations.lock().unwrap().push(format!(
            "{after_live} requests were never in flight at once"
        ));
    }
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    if let Some((cache, charge)) = shared.cache.lock().unwrap().as_mut().zip(charge) {
        cache.store(charge);
    }
    response
}

fn respond(mut reply: Reply, request: &Request) -> Response {
    let response = reply
        .headers
        .iter()
        .fold(Response::builder(), |response, (name, value)| {
            response.header(name, value)
        });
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
