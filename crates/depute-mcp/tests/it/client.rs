//! A client that talks to a server in this process, over pipes.

use std::{
    fmt::Display,
    io::{BufRead, BufReader, Lines, PipeReader, PipeWriter, Write, pipe},
    thread::JoinHandle,
};

use depute::{Project, runtime::SessionBuilder, types::Cancel};
use serde_json::{Value, json};

/// The id of a request whose response is awaited at once.
const AWAITED_ID: u32 = 100;

#[derive(Clone, Copy)]
pub(crate) enum Revision {
    /// 2025-11-25, which begins with a handshake.
    Handshake,
    /// 2026-07-28, in which each request describes its client.
    Stateless,
}

pub(crate) const REVISIONS: [Revision; 2] = [Revision::Handshake, Revision::Stateless];

pub(crate) struct Client {
    pub(crate) server: JoinHandle<()>,
    pub(crate) stop: Cancel,
    input: PipeWriter,
    output: Lines<BufReader<PipeReader>>,
    /// What each request carries as `_meta`.
    meta: Value,
}

impl Client {
    pub(crate) fn start(
        project: Project,
        session: SessionBuilder,
        revision: Revision,
        capabilities: Value,
    ) -> Self {
        let (requests, input) = pipe().unwrap();
        let (output, responses) = pipe().unwrap();
        let stop = Cancel::new();
        let serving =
            depute_mcp::serve(project, session.build(), stop.clone(), requests, responses);
        let server = std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime.unwrap().block_on(serving).unwrap();
        });
        let mut client = Self {
            server,
            stop,
            input,
            output: BufReader::new(output).lines(),
            meta: json!({}),
        };
        client.introduce(revision, capabilities);
        client
    }

    fn introduce(&mut self, revision: Revision, capabilities: Value) {
        let info = json!({"name": "test", "version": "1"});
        match revision {
            Revision::Handshake => {
                let params = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": info});
                self.ask("initialize", params);
                self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
            }
            Revision::Stateless => {
                self.meta = json!({
                    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientInfo": info,
                    "io.modelcontextprotocol/clientCapabilities": capabilities,
                });
            }
        }
    }

    /// Closes the server's input, and waits for it to end.
    pub(crate) fn hang_up(self) {
        drop(self.input);
        self.server.join().unwrap();
    }

    pub(crate) fn send(&mut self, line: impl Display) {
        writeln!(self.input, "{line}").unwrap();
    }

    /// Sends a request, whose id is also its progress token.
    pub(crate) fn request(&mut self, id: u32, method: &str, mut params: Value) {
        params["_meta"] = self.meta.clone();
        params["_meta"]["progressToken"] = id.into();
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    /// Skips messages until one is `wanted`.
    pub(crate) fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.output
            .by_ref()
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .find(wanted)
            .unwrap()
    }

    pub(crate) fn result_of(&mut self, id: u32) -> Value {
        self.next(|message| message["id"] == id)["result"].take()
    }

    /// Sends a request, and waits for its result.
    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request(AWAITED_ID, method, params);
        self.result_of(AWAITED_ID)
    }

    pub(crate) fn call(&mut self, params: Value) -> Value {
        self.ask("tools/call", params)
    }
}
