//! The other end of the connection: what is sent to it, and the answers that are awaited from it.

use std::{collections::HashMap, fmt::Display, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;

/// Why a request failed, as JSON-RPC says it.
pub(crate) struct RpcError {
    code: i32,
    message: String,
}

impl RpcError {
    fn new(code: i32, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }

    pub(crate) fn not_json(cause: impl Display) -> Self {
        Self::new(-32_700, format!("the message is not JSON: {cause}"))
    }

    pub(crate) fn invalid_request(message: impl Display) -> Self {
        Self::new(-32_600, message)
    }

    pub(crate) fn no_such_method(method: &str) -> Self {
        Self::new(-32_601, format!("Depute has no method `{method}`"))
    }

    pub(crate) fn invalid_params(message: impl Display) -> Self {
        Self::new(-32_602, message)
    }

    /// The request was in order, and its work failed.
    pub(crate) fn failed(message: impl Display) -> Self {
        Self::new(-32_603, message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(-32_002, message)
    }
}

/// Takes the result of a request of ours. After an error, that is `null`.
type OnAnswer = Box<dyn FnOnce(&Value) + Send>;

/// Sends messages in the order of its calls, without waiting. Clones are the same connection.
#[derive(Clone)]
pub(crate) struct Client {
    outgoing: mpsc::UnboundedSender<Value>,
    requests: Arc<Mutex<Requests>>,
}

#[derive(Default)]
struct Requests {
    sent: u64,
    open: HashMap<u64, OnAnswer>,
}

impl Client {
    /// Also returns the messages that are to be written.
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Value>) {
        let (outgoing, messages) = mpsc::unbounded_channel();
        let client = Self {
            outgoing,
            requests: Arc::default(),
        };
        (client, messages)
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        // Once the client has gone, the server is ending anyway.
        let _ = self.outgoing.send(message);
    }

    pub(crate) fn respond(&self, id: &Value, outcome: Result<Value, RpcError>) {
        self.send(match outcome {
            Ok(result) => json!({"id": id, "result": result}),
            Err(RpcError { code, message }) => {
                json!({"id": id, "error": {"code": code, "message": message}})
            }
        });
    }

    /// Sends a session an update of this `kind`.
    pub(crate) fn update(&self, session: &str, kind: &str, mut fields: Value) {
        fields["sessionUpdate"] = kind.into();
        self.send(
            json!({"method": "session/update", "params": {"sessionId": session, "update": fields}}),
        );
    }

    /// Sends a request, and returns its id.
    pub(crate) fn request(
        &self,
        method: &str,
        params: Value,
        on_answer: impl FnOnce(&Value) + Send + 'static,
    ) -> u64 {
        let mut requests = self.requests.lock();
        requests.sent += 1;
        let id = requests.sent;
        requests.open.insert(id, Box::new(on_answer));
        self.send(json!({"id": id, "method": method, "params": params}));
        id
    }

    /// Takes a request back, unless it has been answered.
    pub(crate) fn withdraw(&self, id: u64) {
        if self.requests.lock().open.remove(&id).is_some() {
            self.send(json!({"method": "$/cancel_request", "params": {"requestId": id}}));
        }
    }

    /// Hands the client's response to whoever sent its request.
    pub(crate) fn take_response(&self, response: &Value) {
        let id = response["id"].as_u64();
        let on_answer = id.and_then(|id| self.requests.lock().open.remove(&id));
        if let Some(on_answer) = on_answer {
            on_answer(&response["result"]);
        }
    }
}

/// A block of content that holds Markdown.
pub(crate) fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Markdown that shows `text` exactly as it is.
pub(crate) fn verbatim(text: &str) -> String {
    let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}
