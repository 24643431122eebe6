//! The transport. `rmcp`'s own passes over a line that isn't JSON in silence, and a client would wait for ever.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    sync::Arc,
    time::Duration,
};

use depute::types::Cancel;
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const PARSE_ERROR: i32 = -32_700;
const INVALID_REQUEST: i32 = -32_600;
/// How long the client may take to read the last messages.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

struct OutgoingLine {
    text: String,
    /// Is told once the line is written.
    written: oneshot::Sender<()>,
}

/// Takes lines to the thread that writes them.
#[derive(Clone)]
struct Outbox(mpsc::UnboundedSender<OutgoingLine>);

impl Outbox {
    /// Queues a line. The receiver is told once that is written.
    fn send(&self, text: String) -> oneshot::Receiver<()> {
        let (written, receiver) = oneshot::channel();
        let _ = self.0.send(OutgoingLine { text, written });
        receiver
    }

    /// Sends a JSON-RPC error, and blocks until that is written.
    fn refuse(&self, id: &Value, code: i32, message: &str) -> io::Result<()> {
        let error =
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}});
        let written = self.send(format!("{error}\n"));
        written.blocking_recv().map_err(io::Error::other)
    }
}

/// JSON-RPC messages, one to a line.
#[derive(Clone)]
pub(crate) struct Lines {
    incoming: Arc<Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    outbox: Outbox,
    stop: Cancel,
}

impl Lines {
    /// Starts a thread for each stream. The end of either cancels `stop`.
    pub(crate) fn open(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
        stop: Cancel,
    ) -> Self {
        let (messages, incoming) = mpsc::channel(16);
        let (outgoing, queue) = mpsc::unbounded_channel();
        let lines = Self {
            incoming: Arc::new(Mutex::new(incoming)),
            outbox: Outbox(outgoing),
            stop: stop.clone(),
        };
        let outbox = lines.outbox.clone();
        std::thread::spawn(move || read_messages(BufReader::new(input), &messages, &outbox));
        std::thread::spawn(move || {
            let _ = write_lines(output, queue);
            stop.cancel();
        });
        lines
    }

    /// Waits briefly for all that was sent to be written.
    pub(crate) async fn flush(&self) {
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, self.outbox.send(String::new())).await;
    }
}

fn write_lines(
    mut output: impl Write,
    mut queue: mpsc::UnboundedReceiver<OutgoingLine>,
) -> io::Result<()> {
    while let Some(line) = queue.blocking_recv() {
        output.write_all(line.text.as_bytes())?;
        output.flush()?;
        let _ = line.written.send(());
    }
    Ok(())
}

fn read_messages(
    mut input: impl BufRead,
    messages: &mpsc::Sender<ClientJsonRpcMessage>,
    outbox: &Outbox,
) -> io::Result<()> {
    let mut line = Vec::new();
    loop {
        line.clear();
        let length = (&mut input)
            .take(MAX_MESSAGE_BYTES)
            .read_until(b'\n', &mut line)?;
        if length == 0 {
            return Ok(());
        }
        if length as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            outbox.refuse(
                &Value::Null,
                INVALID_REQUEST,
                "the message is larger than 16 MiB",
            )?;
        } else if let Ok(message) = serde_json::from_slice(&line) {
            messages
                .blocking_send(message)
                .map_err(|_| io::ErrorKind::BrokenPipe)?;
        } else if !line.trim_ascii().is_empty() {
            refuse_malformed(&line, outbox)?;
        }
    }
}

fn refuse_malformed(line: &[u8], outbox: &Outbox) -> io::Result<()> {
    match serde_json::from_slice::<Value>(line) {
        Ok(json) => outbox.refuse(
            &json["id"],
            INVALID_REQUEST,
            "this is not a JSON-RPC message of MCP",
        ),
        Err(error) => outbox.refuse(
            &Value::Null,
            PARSE_ERROR,
            &format!("the message is not JSON: {error}"),
        ),
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let written = serde_json::to_string(&message).map(|line| self.outbox.send(line + "\n"));
        let stop = self.stop.clone();
        async move {
            tokio::select! {
                written = written? => written.map_err(io::Error::other),
                // A client that has stopped reading must not keep the server from ending.
                () = stop.cancelled() => Ok(()),
            }
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut messages = self.incoming.lock().await;
        let message = tokio::select! {
            message = messages.recv() => message,
            () = self.stop.cancelled() => None,
        };
        if message.is_none() {
            self.stop.cancel();
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
