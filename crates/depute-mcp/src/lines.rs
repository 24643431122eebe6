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
/// How long the client may take over the last messages.
const LAST_CALL: Duration = Duration::from_millis(500);

/// A line, and whom to tell once it is written.
type Outgoing = (String, oneshot::Sender<()>);

#[derive(Clone)]
pub(crate) struct Lines {
    incoming: Arc<Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    outgoing: mpsc::UnboundedSender<Outgoing>,
    stop: Cancel,
}

impl Lines {
    /// The end of either stream throws `stop`.
    pub(crate) fn open(
        input: impl Read + Send + 'static,
        mut output: impl Write + Send + 'static,
        stop: Cancel,
    ) -> Self {
        let ((sender, incoming), (outgoing, mut queue)) =
            (mpsc::channel(16), mpsc::unbounded_channel::<Outgoing>());
        let (refusals, broken) = (outgoing.clone(), stop.clone());
        std::thread::spawn(move || read(BufReader::new(input), &sender, &refusals));
        std::thread::spawn(move || {
            while let Some((line, written)) = queue.blocking_recv()
                && output
                    .write_all(line.as_bytes())
                    .and_then(|()| output.flush())
                    .is_ok()
            {
                let _ = written.send(());
            }
            broken.cancel();
        });
        Self {
            incoming: Arc::new(Mutex::new(incoming)),
            outgoing,
            stop,
        }
    }

    pub(crate) async fn flush(&self) {
        let _ = tokio::time::timeout(LAST_CALL, enqueue(&self.outgoing, String::new())).await;
    }
}

fn enqueue(outgoing: &mpsc::UnboundedSender<Outgoing>, line: String) -> oneshot::Receiver<()> {
    let (sender, written) = oneshot::channel();
    let _ = outgoing.send((line, sender));
    written
}

fn read(
    mut input: impl BufRead,
    sender: &mpsc::Sender<ClientJsonRpcMessage>,
    outgoing: &mpsc::UnboundedSender<Outgoing>,
) -> io::Result<()> {
    let refuse = |id: &Value, code: i32, message: &str| {
        let refusal =
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}});
        enqueue(outgoing, format!("{refusal}\n"))
            .blocking_recv()
            .map_err(io::Error::other)
    };
    let mut line = Vec::new();
    while (&mut input)
        .take(MAX_MESSAGE_BYTES)
        .read_until(b'\n', &mut line)?
        > 0
    {
        match serde_json::from_slice::<Value>(&line) {
            _ if line.len() as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") => {
                input.skip_until(b'\n')?;
                refuse(
                    &Value::Null,
                    INVALID_REQUEST,
                    "the message is larger than 16 MiB",
                )?;
            }
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(error) => refuse(
                &Value::Null,
                PARSE_ERROR,
                &format!("the message is not JSON: {error}"),
            )?,
            Ok(value) => match serde_json::from_slice(&line) {
                Ok(message) => sender
                    .blocking_send(message)
                    .map_err(|_| io::ErrorKind::BrokenPipe)?,
                Err(_) => refuse(
                    &value["id"],
                    INVALID_REQUEST,
                    "this is not a JSON-RPC message of MCP",
                )?,
            },
        }
        line.clear();
    }
    Ok(())
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let written =
            serde_json::to_string(&message).map(|line| enqueue(&self.outgoing, line + "\n"));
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
