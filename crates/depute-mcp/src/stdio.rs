//! The transport. `rmcp`'s own passes over a line that isn't JSON in silence, and a client would wait for ever.

use std::{
    io::{self, BufRead, Read, Write},
    sync::Arc,
};

use depute::types::Cancel;
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const PARSE_ERROR: i32 = -32_700;
const INVALID_REQUEST: i32 = -32_600;

#[derive(Clone)]
pub(crate) struct Stdio {
    messages: Arc<Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    stop: Cancel,
}

impl Stdio {
    /// The end of the input throws `stop`.
    pub(crate) fn open(stop: Cancel) -> Self {
        let (sender, messages) = mpsc::channel(16);
        std::thread::spawn(move || read(&sender));
        Self { messages: Arc::new(Mutex::new(messages)), stop }
    }
}

fn write(message: &impl serde::Serialize) -> io::Result<()> {
    let (line, mut stdout) = (serde_json::to_string(message)? + "\n", io::stdout().lock());
    stdout.write_all(line.as_bytes()).and_then(|()| stdout.flush())
}

fn read(sender: &mpsc::Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    let refuse = |id: &Value, code: i32, message: &str| {
        write(&json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
    };
    let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
    while (&mut stdin).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)? > 0 {
        match serde_json::from_slice::<Value>(&line) {
            _ if line.len() as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") => {
                stdin.skip_until(b'\n')?;
                refuse(&Value::Null, INVALID_REQUEST, "the message is larger than 16 MiB")?;
            }
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(error) => refuse(&Value::Null, PARSE_ERROR, &format!("the message is not JSON: {error}"))?,
            Ok(value) => match serde_json::from_slice(&line) {
                Ok(message) => sender.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe)?,
                Err(_) => refuse(&value["id"], INVALID_REQUEST, "this is not a JSON-RPC message of MCP")?,
            },
        }
        line.clear();
    }
    Ok(())
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(write(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut messages = self.messages.lock().await;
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
