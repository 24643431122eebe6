//! A client, which holds each message of the agent's to the protocol's own types.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    thread::JoinHandle,
    time::Duration,
};

use agent_client_protocol_schema::v1 as protocol;
use depute::{RunOptions, host::Environment, settings::Settings, types::Cancel};
use depute_acp::Setup;
use depute_testkit::World;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub(crate) struct Editor {
    stream: UnixStream,
    lines: BufReader<UnixStream>,
    server: Option<JoinHandle<()>>,
    /// The method of each request so far. Its position is the request's id.
    methods: Vec<String>,
    /// The `params` of each `session/update` so far.
    pub(crate) updates: Vec<Value>,
    /// Responses and requests that nobody has asked for yet.
    unread: Vec<Value>,
    cwd: String,
}

/// Fails unless the protocol's type takes `sent`, and finds a use for each of its fields.
#[track_caller]
fn assert_fits<T: DeserializeOwned + Serialize>(sent: &Value) {
    let parsed: T =
        serde_json::from_value(sent.clone()).unwrap_or_else(|error| panic!("{error}: {sent}"));
    assert!(
        is_within(sent, &json!(parsed)),
        "{sent} was read as {}",
        json!(parsed)
    );
}

fn is_within(sent: &Value, read: &Value) -> bool {
    match (sent, read) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .all(|(name, value)| is_within(value, &read[name])),
        (Value::Array(items), _) => items
            .iter()
            .enumerate()
            .all(|(index, item)| is_within(item, &read[index])),
        // The types leave out what is the default.
        (_, Value::Null) => sent.is_null() || sent == "pending" || sent == "other",
        _ => sent == read,
    }
}

impl Editor {
    pub(crate) fn start(world: &World, capabilities: Value) -> Self {
        let (stream, theirs) = UnixStream::pair().unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        let variables = world.variables();
        let setup = Setup {
            load_settings: Box::new(move || {
                let environment = Environment::new(variables.clone())?;
                let settings = Settings::load(&environment.settings_file())?;
                Ok((environment, settings))
            }),
            options: RunOptions::default(),
            model: None,
        };
        let server = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.block_on(async {
                theirs.set_nonblocking(true).unwrap();
                let (input, output) = tokio::net::UnixStream::from_std(theirs)
                    .unwrap()
                    .into_split();
                depute_acp::serve(setup, Cancel::new(), input, output).await;
            });
        });
        let mut editor = Self {
            lines: BufReader::new(stream.try_clone().unwrap()),
            stream,
            server: Some(server),
            methods: Vec::new(),
            updates: Vec::new(),
            unread: Vec::new(),
            cwd: world.project.to_string(),
        };
        let hello = editor.call(
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": capabilities}),
        );
        assert_eq!(hello["result"]["protocolVersion"], 1);
        editor
    }

    pub(crate) fn write(&mut self, line: impl std::fmt::Display) {
        self.stream
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    /// Sends a request, and returns its id.
    pub(crate) fn send(&mut self, method: &str, params: Value) -> usize {
        let id = self.methods.len();
        self.methods.push(method.into());
        self.write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    fn read_one(&mut self) {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        let mut message: Value = serde_json::from_str(&line).unwrap();
        match message["method"].as_str() {
            Some("session/update") => {
                assert_fits::<protocol::SessionNotification>(&message["params"]);
                return self.updates.push(message["params"].take());
            }
            Some("session/request_permission") => {
                assert_fits::<protocol::RequestPermissionRequest>(&message["params"])
            }
            Some(_) => assert_fits::<protocol::CancelRequestNotification>(&message["params"]),
            None => self.check_response(&message),
        }
        self.unread.push(message);
    }

    fn check_response(&self, response: &Value) {
        let Some(result) = response.get("result") else {
            return assert_fits::<protocol::Error>(&response["error"]);
        };
        match self.methods[response["id"].as_u64().unwrap() as usize].as_str() {
            "initialize" => assert_fits::<protocol::InitializeResponse>(result),
            "session/new" => assert_fits::<protocol::NewSessionResponse>(result),
            "session/load" => assert_fits::<protocol::LoadSessionResponse>(result),
            "session/resume" => assert_fits::<protocol::ResumeSessionResponse>(result),
            "session/list" => assert_fits::<protocol::ListSessionsResponse>(result),
            "session/prompt" => assert_fits::<protocol::PromptResponse>(result),
            _ => assert_eq!(*result, json!({})),
        }
    }

    /// The next response or request that `is_wanted` accepts.
    pub(crate) fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            match self.unread.iter().position(&is_wanted) {
                Some(position) => return self.unread.remove(position),
                None => self.read_one(),
            }
        }
    }

    pub(crate) fn response(&mut self, id: usize) -> Value {
        self.next(|message| message["id"] == id && message["method"].is_null())
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    /// Reads until some update's JSON holds `text`, and returns that update.
    pub(crate) fn update_with(&mut self, text: &str) -> Value {
        loop {
            match self
                .updates
                .iter()
                .find(|update| update.to_string().contains(text))
            {
                Some(update) => return update.clone(),
                None => self.read_one(),
            }
        }
    }

    /// The updates so far of this kind.
    pub(crate) fn updates_of(&self, session: &str, kind: &str) -> Vec<&Value> {
        let own = self
            .updates
            .iter()
            .filter(|update| update["sessionId"] == session);
        own.map(|update| &update["update"])
            .filter(|update| update["sessionUpdate"] == kind)
            .collect()
    }

    /// All that the agent of a session has said so far.
    pub(crate) fn said(&self, session: &str) -> String {
        let chunks = self.updates_of(session, "agent_message_chunk").into_iter();
        chunks
            .map(|chunk| chunk["content"]["text"].as_str().unwrap())
            .collect()
    }

    pub(crate) fn open(&mut self, method: &str, mut params: Value) -> Value {
        params["cwd"] = self.cwd.as_str().into();
        self.call(method, params)
    }

    pub(crate) fn new_session(&mut self) -> String {
        let response = self.open("session/new", json!({"mcpServers": []}));
        response["result"]["sessionId"]
            .as_str()
            .unwrap_or_else(|| panic!("{response}"))
            .into()
    }

    pub(crate) fn begin_prompt(&mut self, session: &str, text: &str) -> usize {
        self.send(
            "session/prompt",
            json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}),
        )
    }

    /// Sends a prompt, and waits for its stop reason.
    pub(crate) fn prompt(&mut self, session: &str, text: &str) -> Value {
        let id = self.begin_prompt(session, text);
        self.response(id)["result"]["stopReason"].take()
    }

    pub(crate) fn cancel(&mut self, session: &str) {
        self.write(
            json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}),
        );
    }

    pub(crate) fn question(&mut self) -> Value {
        self.next(|message| message["method"] == "session/request_permission")
    }

    pub(crate) fn choose(&mut self, question: &Value, option: &str) {
        let outcome = json!({"outcome": "selected", "optionId": option});
        self.write(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"outcome": outcome}}));
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(std::net::Shutdown::Write);
        let _ = self.server.take().map(JoinHandle::join);
    }
}
